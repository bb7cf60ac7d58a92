/** A topic as a replay's source: its committed records, up to where it ends at the start. */
import { BadValueError, OtherTypeError, TidemarkError } from '../../engine/diagnostics/errors.js'
import { StepError } from '../../engine/operators/step-errors.js'
import { isReference } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { fileLane, partitionLane } from '../../engine/records/order.js'
import { tableTime } from '../../engine/time/table-order.js'
import { MessageCodecs, SchemaNeeded, type ValueDecoder } from '../../formats/messages/codecs.js'
import type { MessageSettings } from '../../formats/messages/settings.js'
import { deliverMessage, type SourceCodec, sourceCodec } from '../../formats/messages/step-codecs.js'
import { isPlainData, type KafkaConfig, placeOf } from '../../kafka/config.js'
import {
  Admin,
  Cluster,
  partitionsOf,
  type ReadFrom,
  type RecordCursor,
  readPartition,
  TopicMissingError,
} from '../../kafka/index.js'
import { latestRecords } from '../../kafka/latest-records.js'
import { offsetsFrom } from '../../kafka/offsets-for-time.js'
import { originOf } from '../../kafka/records/origin.js'
import { isSelection, namedIn, selectedTopics } from '../../kafka/topic-selection.js'
import { shortOfCut } from '../../snapshot/retention.js'
import { checkTopicName } from '../transfer/transfer.js'
import type { Intake, SourceDriver, SourcePort } from './ports.js'

/** Plain data. It holds secrets. */
export interface TopicBinding {
  readonly kafka: KafkaConfig
  readonly messages: MessageSettings
  readonly topic: string
}

export type Stretch = ReadFrom & { readonly endOffset: number }

interface Split {
  readonly binding: TopicBinding
  /** Its number counts through the source's topics, in the order of their names. */
  readonly stretch: Stretch & { readonly number: number }
}

/** Kafka does not tell a topic's size to a plain reader, so progress is in offsets, and this is a guess. */
export const RECORD_BYTES = 64

export async function connected<T>(
  { kafka }: TopicBinding,
  signal: AbortSignal | undefined,
  work: (cluster: Cluster) => Promise<T>,
): Promise<T> {
  const cluster = await Cluster.connect(kafka, { signal })
  return work(cluster).finally(() => cluster.close())
}

export async function topicSource(
  binding: TopicBinding,
  source: SourceStep,
  { cut, from = cut, sample }: { readonly cut?: number; readonly from?: number; readonly sample?: number },
  signal: AbortSignal,
): Promise<SourcePort<Split>> {
  const { topic: selection } = binding
  if (!isSelection(selection)) checkTopicName(selection)
  const stretches = await connected(binding, signal, async (cluster) => {
    const admin = new Admin(cluster)
    const topics = await selectedTopics(admin, selection, signal)
    const absent = namedIn(selection).find((name) => !topics.some((topic) => topic.name === name))
    if (absent !== undefined) throw new TopicMissingError(absent)
    if (topics.length === 0) throw new TidemarkError(`No topic fits ${selection}, which source "${source.name}" reads.`)
    const places = topics.flatMap(partitionsOf)
    const short =
      cut !== undefined &&
      from !== undefined &&
      from <= cut &&
      (await shortOfCut({ cluster, messages: binding.messages, signal }, source, places, cut))
    if (short) throw new TidemarkError(`${short} Replay the records between from files first.`)
    const starts = await (from === undefined
      ? admin.listOffsets(places, 'earliest', signal)
      : offsetsFrom(admin, topics, source, from, signal))
    const ends = await admin.listOffsets(places, sample === undefined ? 'highWatermark' : 'lastStable', signal)
    const whole = places.map((place, number) => ({ ...place, number, offset: starts[number], endOffset: ends[number] }))
    // A part of a table would leave most look-ups with no row.
    return sample === undefined || source.tableKey ? whole : latestRecords(cluster, whole, sample, signal)
  })
  const filled = stretches.filter(({ offset, endOffset }) => offset < endOffset)
  const bytes = filled.reduce((sum, { offset, endOffset }) => sum + endOffset - offset, 0)
  return {
    driver: isPlainData(binding.kafka) ? driver : { read },
    bytes,
    weight: bytes * RECORD_BYTES,
    splits: async () => filled.map((stretch) => ({ binding, stretch })),
  }
}

/** `visit` is called again for a record whose schema had to be fetched first. `rest` gets the offsets passed since. */
export async function eachRecord(
  cluster: Cluster,
  stretch: Stretch,
  decoder: Pick<ValueDecoder, 'learn'>,
  visit: (record: RecordCursor) => void,
  rest: (offsets: number) => Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  let position = stretch.offset
  for await (const { records, nextOffset } of readPartition(cluster, stretch, signal)) {
    for (let more = records.next(); more; ) {
      try {
        visit(records)
        more = records.next()
      } catch (error) {
        if (!(error instanceof SchemaNeeded)) throw error
        await decoder.learn(error)
      }
    }
    await rest(nextOffset - position)
    position = nextOffset
  }
}

/** For each record of one partition in turn: the timestamp that a live job orders it by. */
export function timestampOrder(source: SourceStep): (record: RecordCursor) => number {
  if (!isReference(source)) return ({ timestamp }) => timestamp
  let latest = -Infinity
  return (record) => {
    latest = tableTime(latest, record.timestamp, originOf(record) !== undefined)
    return latest
  }
}

/** Gives a record the place in the order that a live job gives it. `index` is its source's. */
export function pushRecord(
  record: RecordCursor,
  codec: SourceCodec,
  into: Intake['partition'],
  index: number,
  partition: number,
  late = false,
  timestamp = record.timestamp,
  shift = 0,
): void {
  const origin = originOf(record)
  const lane = origin ? fileLane(index, origin.file) : partitionLane(index, partition)
  const seq = origin ? origin.row : record.offset + shift
  deliverMessage(record, codec, into, lane, seq, late, timestamp)
}

export const driver: SourceDriver<Split> = { url: import.meta.url, read }

function read(
  { binding, stretch }: Split,
  { source, wanted, partition, reject, progress, passedOver }: Intake,
): Promise<void> {
  const codec = sourceCodec(new MessageCodecs(binding.messages), source, wanted, stretch.topic)
  const order = timestampOrder(source)
  const visit = (record: RecordCursor): void => {
    try {
      pushRecord(record, codec, partition, source.index, stretch.number, false, order(record))
      if (record.valueIsNull && source.tableKey === undefined) passedOver?.('tombstone', 1)
    } catch (error) {
      if (error instanceof OtherTypeError && source.otherTypes === 'skip') {
        passedOver?.('of other types', 1)
        return
      }
      if (!(error instanceof BadValueError || error instanceof StepError)) throw error
      const message = `Offset ${record.offset} of ${placeOf(stretch)}: ${error.message}`
      if (reject === undefined || error instanceof StepError) throw new TidemarkError(message, { cause: error })
      const raw = (record.value() ?? record.key())?.toString('base64') ?? ''
      reject({ file: `kafka:${stretch.topic}`, line: null, column: null, error: message, raw })
    }
  }
  return connected(binding, undefined, (cluster) => eachRecord(cluster, stretch, codec.values, visit, progress))
}
