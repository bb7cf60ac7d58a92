/** How far back in event time a topic is whole, once retention has taken its oldest records. */
import { BadValueError } from '../engine/diagnostics/errors.js'
import type { SourceStep } from '../engine/plan/steps.js'
import type { Row } from '../engine/records/schema.js'
import type { MessageTarget } from '../engine/task/source-input.js'
import { eventTimeReader } from '../engine/time/event-time.js'
import { MessageCodecs, SchemaNeeded } from '../formats/messages/codecs.js'
import type { MessageSettings } from '../formats/messages/settings.js'
import { deliverMessage, sourceCodec } from '../formats/messages/step-codecs.js'
import { eventTimeParser } from '../formats/text/parse-time.js'
import { timeOptionsOf } from '../formats/value-rules.js'
import { placeOf } from '../kafka/config.js'
import { Admin, type Cluster, type PartitionOf, readPartition } from '../kafka/index.js'
import { createCache } from '../store/cache.js'
import { CachedStore } from '../store/cached-store.js'
import { MESSAGE_KEYS } from './source-state.js'

const FIRST_RECORDS = 3
const MOST_RECORDS = 100_000

export interface TopicReader {
  readonly cluster: Cluster
  readonly messages: MessageSettings
  readonly signal: AbortSignal
}

/** What the oldest records of a partition show of the times of those that were before them. */
class Survivors {
  count = 0
  private firstTime = -Infinity
  private firstTimestamp = -Infinity
  private progress = -Infinity
  private leastDelay = Infinity

  /** `disorder` is how far behind an earlier record one has been, which is at first what the source allows. */
  constructor(private disorder: number) {}

  add(time: number, timestamp: number): void {
    if (this.count++ < FIRST_RECORDS) {
      this.firstTime = Math.max(this.firstTime, time)
      this.firstTimestamp = Math.max(this.firstTimestamp, timestamp)
    }
    this.disorder = Math.max(this.disorder, this.progress - time)
    this.progress = Math.max(this.progress, Math.min(time, timestamp))
    this.leastDelay = Math.min(this.leastDelay, Math.max(0, timestamp - time))
  }

  /**
   * A record that is gone was no further ahead of the first that are left than records are out of order. Those may all be late, though. So
   * it may also have been as recent, when they were written, as any record has been.
   */
  get wholeFrom(): number {
    if (this.count === 0) return Infinity
    return Math.floor(Math.max(this.firstTime + this.disorder, this.firstTimestamp - this.leastDelay)) + 1
  }
}

/** The time from which a trimmed partition of a source with a time has every record, or Infinity if it has none left to tell by. */
export async function wholeFrom(
  { cluster, messages, signal }: TopicReader,
  source: SourceStep,
  place: PartitionOf & { readonly offset: number },
): Promise<number> {
  const timeOf = eventTimeReader(source, eventTimeParser(timeOptionsOf(source.formats))) as (row: Row) => number
  const codec = sourceCodec(new MessageCodecs(messages, { signal }), source, undefined, place.topic)
  const survivors = new Survivors(source.grace ?? 0)
  const into: MessageTarget = {
    messageKeys: new CachedStore(createCache(1), { get: () => undefined }).table(source.id, MESSAGE_KEYS),
    ...{ atPosition() {}, remove: () => true, truncate: () => true },
    push(row, _lane, _seq, timestamp) {
      survivors.add(timeOf(row), timestamp as number)
      return true
    },
  }
  for await (const { records } of readPartition(cluster, place, signal)) {
    for (let more = records.next(); more; ) {
      try {
        deliverMessage(records, codec, into, 0, 0, false, records.timestamp)
      } catch (error) {
        if (error instanceof SchemaNeeded) {
          await codec.values.learn(error)
          continue
        }
        if (!(error instanceof BadValueError)) throw error
      }
      if (survivors.count >= MOST_RECORDS) return survivors.wholeFrom
      more = records.next()
    }
  }
  return survivors.wholeFrom
}

/** A sentence on the first of a source's partitions that may have lost records from the cut on. */
export async function shortOfCut(
  reader: TopicReader,
  source: SourceStep,
  places: readonly PartitionOf[],
  cut: number,
): Promise<string | undefined> {
  const earliest = await new Admin(reader.cluster).listOffsets(places, 'earliest', reader.signal)
  const iso = (time: number): string => new Date(time).toISOString()
  for (const [at, place] of places.entries()) {
    const from = earliest[at] === 0 ? -Infinity : await wholeFrom(reader, source, { ...place, offset: earliest[at] })
    if (from <= cut) continue
    const left = from === Infinity ? 'has no record left' : `is whole only from ${iso(from)}`
    return `The snapshot's cut is at ${iso(cut)}, and ${placeOf(place)} ${left}, as its older records have been deleted.`
  }
  return undefined
}
