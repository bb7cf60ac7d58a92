/** Reads late and bad records back, for people to look at. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { SideOutputRecord } from '../../engine/reports/job.js'
import { printJson } from '../../formats/json/print-any.js'
import { MessageCodecs, SchemaNeeded, type ValueDecoder } from '../../formats/messages/codecs.js'
import type { MessageSettings } from '../../formats/messages/settings.js'
import { messageShapeOf } from '../../formats/messages/step-codecs.js'
import { Admin, type Cluster, partitionsOf, readPartition } from '../../kafka/index.js'
import { internalTopic } from '../job/internal-topics.js'
import { readSideOutputHeaders, type SideOutputHeaders } from './headers.js'

const LONGEST_SHOWN = 2000

export interface SideOutputQuery {
  readonly appId: string
  readonly kind: SideOutputRecord['kind']
  readonly limit: number
  /** How many of the newest to pass over. */
  readonly skip: number
  /** With it, values are decoded as their source would. */
  readonly plan?: Plan
  readonly messages: MessageSettings
}

/** Newest first. */
export async function recentSideOutput(
  cluster: Cluster,
  { appId, kind, limit: wanted, skip, plan, messages }: SideOutputQuery,
  signal?: AbortSignal,
): Promise<SideOutputRecord[]> {
  const admin = new Admin(cluster)
  const places = partitionsOf(
    await admin.describeTopic(internalTopic(appId, kind === 'late' ? 'late' : 'deadLetters'), signal),
  )
  const [earliest, ends] = await Promise.all([
    admin.listOffsets(places, 'earliest', signal),
    admin.listOffsets(places, 'lastStable', signal),
  ])
  const show = recordPresenter({ kind, plan, messages }, signal)
  const limit = skip + wanted
  let found: ShownRecord[] = []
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
          found.push({
            ...readSideOutputHeaders(records),
            keptAt: records.timestamp,
            key: records.key(),
            value: records.value(),
          })
        }
        found = newestRecords(found, limit)
      }
      endOffset = offset
    }
  }
  const shown: SideOutputRecord[] = []
  for (const letter of found.slice(skip)) shown.push(await show(letter))
  return shown
}

export function newestRecords(letters: readonly ShownRecord[], limit: number): ShownRecord[] {
  return letters
    .toSorted((a, b) => b.keptAt - a.keptAt || b.offset - a.offset || b.partition - a.partition)
    .slice(0, limit)
}

export interface ShownRecord extends SideOutputHeaders {
  readonly keptAt: number
  readonly key: Buffer | null
  readonly value: Buffer | null
}

export function recordPresenter(
  { kind, plan, messages }: Pick<SideOutputQuery, 'kind' | 'plan' | 'messages'>,
  signal?: AbortSignal,
): (letter: ShownRecord) => Promise<SideOutputRecord> {
  const codecs = new MessageCodecs(messages, { signal })
  const decoders = new Map(plan?.sources.map((source) => [source.name, codecs.decoder(messageShapeOf(source))]))
  return async ({ source, topic, partition, offset, reason, keptAt, step, cutFrom, key, value }) => ({
    ...{ kind, source, topic, partition, offset, reason, keptAt },
    key: key && cutShort(shownBytes(key)),
    value: cutShort(await shownValue(value, step === '' ? decoders.get(source) : undefined)),
    valueBytes: cutFrom || (value?.length ?? 0),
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

function cutShort(text: string): string {
  return text.length > LONGEST_SHOWN ? `${text.slice(0, LONGEST_SHOWN)}…` : text
}

/** Enough of them to show, and to tell that there are more. */
function shownBytes(bytes: Buffer): string {
  const text = bytes.toString('utf8', 0, 4 * LONGEST_SHOWN)
  return /[\p{Cc}\uFFFD]/u.test(text.replace(/[\t\r\n]/g, '').slice(0, LONGEST_SHOWN / 2))
    ? `0x${bytes.toString('hex', 0, LONGEST_SHOWN / 2)}`
    : text
}
