/** Reads late and bad records back, for people to look at. */
import { BadValueError } from '../../engine/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { KeptRecord } from '../../engine/report.js'
import { printJson } from '../../formats/json/print-any.js'
import { MessageCodecs, type MessageSettings, SchemaNeeded, type ValueDecoder } from '../../formats/messages/codecs.js'
import { messageShapeOf } from '../../formats/messages/steps.js'
import { Admin, type Cluster, partitionsOf, readPartition } from '../../kafka/index.js'
import { type Kept, readKept } from './kept.js'
import { internalTopic } from './topics.js'

const LONGEST_SHOWN = 2000

export interface KeptQuery {
  readonly appId: string
  readonly kind: KeptRecord['kind']
  readonly limit: number
  /** With it, values are decoded as their source would. */
  readonly plan?: Plan
  readonly messages: MessageSettings
}

/** Newest first. */
export async function recentKept(
  cluster: Cluster,
  { appId, kind, limit, plan, messages }: KeptQuery,
  signal?: AbortSignal,
): Promise<KeptRecord[]> {
  const admin = new Admin(cluster)
  const places = partitionsOf(
    await admin.describeTopic(internalTopic(appId, kind === 'late' ? 'late' : 'deadLetters'), signal),
  )
  const [earliest, ends] = await Promise.all([
    admin.listOffsets(places, 'earliest', signal),
    admin.listOffsets(places, 'lastStable', signal),
  ])
  const show = shower({ kind, plan, messages }, signal)
  const found: KeptRecord[] = []
  for (const [index, place] of places.entries()) {
    // Markers and aborted records take offsets too, so it may take more than one step back.
    for (
      let endOffset = ends[index], count = 0, step = 2 * limit;
      count < limit && endOffset > earliest[index];
      step *= 2
    ) {
      const offset = Math.max(earliest[index], endOffset - step)
      for await (const { records } of readPartition(cluster, { ...place, offset, endOffset }, signal)) {
        for (; records.next(); count++) {
          found.push(
            await show({ ...readKept(records), keptAt: records.timestamp, key: records.key(), value: records.value() }),
          )
        }
      }
      endOffset = offset
    }
  }
  return found.sort((a, b) => b.keptAt - a.keptAt || b.offset - a.offset).slice(0, limit)
}

export interface Letter extends Kept {
  readonly keptAt: number
  readonly key: Buffer | null
  readonly value: Buffer | null
}

export function shower(
  { kind, plan, messages }: Pick<KeptQuery, 'kind' | 'plan' | 'messages'>,
  signal?: AbortSignal,
): (letter: Letter) => Promise<KeptRecord> {
  const codecs = new MessageCodecs(messages, { signal })
  const decoders = new Map(plan?.sources.map((source) => [source.name, codecs.decoder(messageShapeOf(source))]))
  return async ({ source, topic, partition, offset, reason, keptAt, key, value }) => ({
    ...{ kind, source, topic, partition, offset, reason, keptAt },
    key: key && shownBytes(key),
    value: (await shownValue(value, decoders.get(source))).slice(0, LONGEST_SHOWN),
  })
}

async function shownValue(value: Buffer | null, decoder: ValueDecoder | undefined): Promise<string> {
  if (value === null || decoder === undefined) return value === null ? 'null' : shownBytes(value)
  try {
    return printJson(decoder.decode(value, 0, value.length))
  } catch (error) {
    if (error instanceof BadValueError) return shownBytes(value)
    if (!(error instanceof SchemaNeeded)) throw error
    await decoder.learn(error)
    return shownValue(value, decoder)
  }
}

function shownBytes(bytes: Buffer): string {
  const text = bytes.toString('utf8', 0, LONGEST_SHOWN)
  return /[\p{Cc}\uFFFD]/u.test(text.replace(/[\t\r\n]/g, '').slice(0, LONGEST_SHOWN / 2))
    ? `0x${bytes.toString('hex', 0, LONGEST_SHOWN / 2)}`
    : text
}
