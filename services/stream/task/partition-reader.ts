/** Reads one source partition into its task. Every record is admitted, late, bad, null or of another type, and the late and bad are kept. */

import { BadValueError, OtherTypeError, TidemarkError } from '../../engine/diagnostics/errors.js'
import { StepError } from '../../engine/operators/step-errors.js'
import { firstTimeDependent } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { fileLane, partitionLane } from '../../engine/records/order.js'
import type { PartitionReport } from '../../engine/reports/job.js'
import type { SourceInput, SourcePartition } from '../../engine/task/source-input.js'
import type { WorkSlice } from '../../engine/task/work-slice.js'
import { formatDuration } from '../../engine/time/duration.js'
import { SchemaNeeded } from '../../formats/messages/codecs.js'
import type { SourceCodec } from '../../formats/messages/step-codecs.js'
import { deliverMessage } from '../../formats/messages/step-codecs.js'
import type { BufferedPartition, FetchResult, Outbox, OutputTopic, RecordCursor } from '../../kafka/index.js'
import { originOf } from '../../kafka/records/origin.js'
import { timeOfSource } from '../group/job-view.js'
import { type PartitionStatus, partitionId } from '../group/partition-status.js'
import { DEFAULT_MAX_BAD_IN_A_ROW } from '../settings.js'
import { NOT_A_RETRY, type SideOutputHeaders, sideOutputRecord } from '../side-outputs/headers.js'
import { recordTotalsOf, type SourcePosition } from './checkpoint-record.js'
import type { ThreadContext } from './context.js'
import { WatermarkAlignment } from './watermark-alignment.js'

export interface RecordCounts {
  admitted: number
  late: number
  bad: number
  null: number
  otherType: number
}

export interface ReaderParts {
  readonly input: SourceInput
  readonly clock: SourcePartition
  readonly from: SourcePosition
  /** Where a bounded run stops. */
  readonly end: number
  /** Where it stops holding time back: that end, or for a reference table the end that it had when the job first read it. */
  readonly loadedAt: number
  readonly feed: BufferedPartition
  readonly outbox: Outbox
  readonly context: ThreadContext
}

/** Clocks differ a little, which is not worth a warning. */
const CLOCK_SKEW_MS = 60_000

export class PartitionReader {
  readonly counts: RecordCounts = { admitted: 0, late: 0, bad: 0, null: 0, otherType: 0 }
  readonly clock: SourcePartition
  /** The next offset to read, and the same as of the last checkpoint that was started. */
  offset: number
  taken: number
  committed: SourcePosition
  private epoch: number
  private badInARow: number
  private stableEnd: number | undefined
  readonly step: SourceStep
  private readonly codec: SourceCodec
  private readonly sourceIndex: number
  private readonly lane: number
  private readonly shift: number
  private readonly key: string
  private readonly alignment: WatermarkAlignment | undefined
  /** The cursor stands at a record that waited for its schema. */
  private again = false
  /** The offset in the retries topic of the record that is being read, and how many have been. */
  private retryOffset = NOT_A_RETRY
  private retried = 0

  constructor(private readonly parts: ReaderParts) {
    const { input, from, context } = parts
    this.clock = parts.clock
    this.step = input.step
    this.offset = this.taken = from.offset
    this.committed = from
    this.epoch = from.epoch
    this.key = partitionId(parts.feed)
    this.badInARow = from.badInARow
    this.codec = context.codecs.source(this.step, parts.feed.topic)
    this.sourceIndex = context.job.record.sources[this.step.name].index
    this.shift = context.job.record.sources[this.step.name].shifts?.[from.partition] ?? 0
    this.lane = partitionLane(this.sourceIndex, from.partition)
    this.alignment =
      input.ticks && firstTimeDependent(context.plan, this.step.id).length > 0 ? new WatermarkAlignment() : undefined
    if (this.offset >= parts.loadedAt) this.clock.end()
  }

  get lag(): number {
    // A fetch may have waited its turn for minutes, so the end that it told is only a floor.
    const end = Math.max(this.stableEnd ?? 0, this.parts.context.ends.get(this.key) ?? 0)
    return Math.max(0, Math.min(end, this.parts.end) - this.offset)
  }

  private get readCount(): number {
    const { counts } = this
    return counts.admitted + counts.late + counts.bad + counts.null + counts.otherType
  }

  /** In the job's life. */
  get totalCount(): number {
    return this.parts.from.count + this.readCount - this.retried
  }

  get paused(): boolean {
    return this.parts.feed.paused
  }

  get hasBacklog(): boolean {
    return this.lag > 0 && !this.paused
  }

  /** Reads for as long as the slice allows. Returns whether it got to the end of the fetch, or a promise to wait for first. */
  read(result: FetchResult, slice: WorkSlice): boolean | Promise<void> {
    const { records } = result
    this.stableEnd = result.lastStableOffset
    const before = this.offset
    for (;;) {
      if (!slice.allows() && !this.isInBadRun) return this.moved(before, false)
      if (!this.again && !records.next()) break
      this.again = false
      try {
        this.readRecord(records)
        this.badInARow = 0
      } catch (error) {
        if (error instanceof SchemaNeeded) {
          this.again = true
          this.moved(before, false)
          return this.codec.values.learn(error)
        }
        this.setAside(records, error)
      }
      this.offset = records.offset + 1
      this.epoch = records.epoch
    }
    this.moved(before, true)
    this.offset = result.nextOffset
    this.epoch = result.nextEpoch
    this.alignment?.read(result.byteCount, this.clock.progress)
    if (this.offset >= result.lastStableOffset) this.clock.caughtUp(Date.now())
    if (this.offset >= this.parts.loadedAt) this.clock.end()
    // An open transaction may hold records of any time, so the end is the high watermark.
    else if (this.offset >= result.highWatermark)
      this.clock.foundNothing(result.asOf, Date.now(), timeOfSource(this.parts.context.view, this.step.name))
    return true
  }

  /** Reads a dead letter of this partition again, in its old place in the order. After a promise it must be given once more. */
  retry(
    record: RecordCursor,
    { offset, timestamp }: SideOutputHeaders,
    retryOffset: number,
  ): Promise<void> | undefined {
    const { place } = record
    Object.assign(record, { offset, timestamp, place: this.parts.feed })
    this.retryOffset = retryOffset
    try {
      this.readRecord(record)
    } catch (error) {
      if (error instanceof SchemaNeeded) return this.codec.values.learn(error)
      this.setAside(record, error)
    } finally {
      Object.assign(record, { place })
      this.retryOffset = NOT_A_RETRY
    }
    this.retried++
    return undefined
  }

  /** A checkpoint in the middle of a run that stops the job would make dead letters of records that a fix could read. */
  private get isInBadRun(): boolean {
    const longest = Math.min(this.parts.context.settings.maxBadInARow, DEFAULT_MAX_BAD_IN_A_ROW)
    return this.badInARow > 0 && this.badInARow < longest
  }

  private moved(before: number, finished: boolean): boolean {
    if (this.offset === before) return finished
    this.clock.heard()
    const ahead = this.clock.aheadOfTimestamp
    if (this.alignment !== undefined && ahead > CLOCK_SKEW_MS) {
      this.warn(
        'ahead',
        `Event times in ${this.place} are ${formatDuration(Math.round(ahead / 1000) * 1000)} ahead of their Kafka timestamps, which hold time back`,
        this.offset - 1,
      )
    }
    const early = this.alignment && this.aheadOfClock(this.clock.jumps[0] ?? -Infinity)
    if (early)
      this.warn(
        'clock',
        `A record in ${this.place} is dated ${early}, and time follows only if ten more agree`,
        this.offset - 1,
      )
    return finished
  }

  private aheadOfClock(time: number): string | undefined {
    const ahead = time - Date.now()
    return ahead > CLOCK_SKEW_MS
      ? `${formatDuration(Math.round(ahead / 60_000) * 60_000)} ahead of this worker's clock`
      : undefined
  }

  private readRecord(record: RecordCursor): void {
    const { clock, codec, counts } = this
    const origin = originOf(record)
    const lane = origin ? fileLane(this.sourceIndex, origin.file) : this.lane
    const seq = origin ? origin.row : record.offset + this.shift
    // A retried record keeps its old place in the order.
    const timestamp =
      this.retryOffset === NOT_A_RETRY ? clock.timestampOf(record.timestamp, origin !== undefined) : record.timestamp
    const inTime = deliverMessage(record, codec, clock, lane, seq, false, timestamp)

    if (!inTime) this.keepLate(record)
    else if (record.valueIsNull) counts.null++
    else counts.admitted++
  }

  private keepLate(record: RecordCursor): void {
    const { late } = this.parts.context.job.topics
    // Rounded up to a value that one would write.
    const needed = this.clock.graceNeeded
    const grace = formatDuration(needed > 1000 ? Math.ceil(needed / 1000) * 1000 : needed)
    const early = this.aheadOfClock(this.clock.progress)
    const reason = early
      ? `earlier records took its partition's time ${early}, so a producer's clock may be fast`
      : `a grace of ${grace} would have admitted it`
    this.counts.late++
    this.keep(late, record, `It is late: ${reason}`)
    this.warn('late', `A record in ${this.place} is late, and is kept in "${late.name}": ${reason}`, record.offset)
  }

  private setAside(record: RecordCursor, error: unknown): void {
    if (error instanceof OtherTypeError && this.step.otherTypes === 'skip') {
      this.counts.otherType++
      this.badInARow = 0
      return
    }
    const at = `offset ${record.offset} of ${this.place}`
    if (error instanceof StepError) throw new StepError(`${error.message} (at ${at})`, { cause: error })
    if (!(error instanceof BadValueError)) throw error
    const { job, settings } = this.parts.context
    const { deadLetters } = job.topics
    if (this.retryOffset === NOT_A_RETRY && ++this.badInARow >= settings.maxBadInARow && settings.maxBadInARow > 0) {
      throw new TidemarkError(
        `${this.badInARow} records in a row are bad, the last at ${at}: ${error.redacted}\n` +
          `If the job is right and they are bad, add --max-bad-in-a-row 0 to let them through to "${deadLetters.name}".`,
      )
    }
    this.counts.bad++
    this.keep(deadLetters, record, error.message)
    this.warn(
      'bad',
      `A record in ${this.place} is bad, and is kept in "${deadLetters.name}": ${error.redacted}`,
      record.offset,
    )
  }

  private keep(into: OutputTopic, record: RecordCursor, reason: string): void {
    const { topic, partition } = this.parts.feed
    const { offset, timestamp } = record
    const when = { generation: this.parts.context.job.record.generation, retry: this.retryOffset }
    const own = { key: record.key(), value: record.value(), headers: record.headers() }
    const kept = { source: this.step.name, topic, partition, offset, timestamp, reason, step: '', ...when }
    this.parts.outbox.partition(into, partition % into.partitions).add(sideOutputRecord(into, own, kept))
  }

  private warn(kind: string, message: string, offset: number): void {
    const { topic, partition } = this.parts.feed
    const source = this.step.name
    this.parts.context.warnings.warn(`${kind} ${source}`, () => [{ source, topic, partition, offset }, message])
  }

  private get place(): string {
    return `partition ${this.parts.feed.partition} of "${this.parts.feed.topic}"`
  }

  /** Its progress, if steps that wait for time are waiting for its unread records. */
  get awaitedProgress(): number {
    return this.alignment !== undefined && this.lag > 0 ? this.clock.progress : Infinity
  }

  /** Undefined if it has not passed that time, or if nothing waits for time. */
  bytesBeyond(time: number): number | undefined {
    return this.clock.progress > time ? this.alignment?.bytesBeyond(time) : undefined
  }

  /** Stops or resumes fetching, as the user and the other partitions' progress say. */
  throttle(leastInTask: number): void {
    const { feed, context } = this.parts
    if (
      context.paused ||
      this.alignment?.isFarAheadOf(leastInTask, timeOfSource(context.view, this.step.name).leastUnread)
    )
      feed.pause()
    else feed.resume()
  }

  takePosition(): SourcePosition {
    this.taken = this.offset
    const { from } = this.parts
    return {
      ...from,
      offset: this.offset,
      epoch: this.epoch,
      badInARow: this.badInARow,
      count: this.totalCount,
      late: from.late + this.counts.late,
      bad: from.bad + this.counts.bad,
      null: from.null + this.counts.null,
      otherType: (from.otherType ?? 0) + this.counts.otherType,
    }
  }

  partitionStatus(): PartitionStatus {
    const { topic, partition } = this.parts.feed
    const { progress, watermark, quiet } = this.clock
    const behind = this.stableEnd === undefined || this.lag > 0
    const [{ offset }, counts] = [this.committed, recordTotalsOf(this.committed)]
    return { topic, partition, offset, progress, watermark, quiet, behind, finished: false, counts }
  }

  report(): PartitionReport {
    const { feed, context } = this.parts
    const { counts, clock } = this
    return {
      source: this.step.name,
      topic: feed.topic,
      partition: feed.partition,
      read: this.readCount,
      ...counts,
      position: this.offset,
      lag: this.lag,
      watermark: Number.isFinite(clock.watermark) ? clock.watermark : null,
      quiet: clock.quiet,
      paused: feed.paused && !context.paused,
      holdsTimeBack: context.view.holder === this.key,
    }
  }
}
