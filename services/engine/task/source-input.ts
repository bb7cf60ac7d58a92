/** A source as one task reads it. Here a record gets its time and its place in the order, and is judged, once, for lateness. */

import { BadValueError } from '../diagnostics/errors.js'
import { type Key, keyOfValues, tableKeyReader } from '../keys/keys.js'
import type { StepCounts } from '../operators/step-counts.js'
import type { TimeRange } from '../plan/missed-input.js'
import { isReference } from '../plan/plan.js'
import type { SourceStep } from '../plan/steps.js'
import type { Envelope } from '../records/envelope.js'
import { isFileLane, NANOSECOND_LANES, Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { StateTable } from '../state/store.js'
import type { EventTimeReader } from '../time/event-time.js'
import { eventTimeReader } from '../time/event-time.js'
import { IdleTimer, type JobProgress, type PartitionProgress } from '../time/idleness.js'
import { isLate, latenessDeadlineReader } from '../time/lateness.js'
import { positionMark } from '../time/log-position.js'
import { PartitionTime } from '../time/partition-time.js'
import { tableTime } from '../time/table-order.js'
import { tombstoneMark } from '../time/tombstone.js'
import type { TaskOptions, Terminal } from './ports.js'
import type { Frontier } from './watermark-policy.js'

export interface SourceSnapshot {
  readonly partitions: [partition: number, progress: number, watermark: number, jumps: readonly number[]][]
  readonly greatest: number
}

/** What a task with none of a source's partitions reads instead: one that follows the least watermark of them all. */
export const NO_PARTITION = -1

export class SourceInput implements Frontier {
  readonly partitions = new Map<number, SourcePartition>()
  /** The range of the event times read. */
  earliest = Infinity
  greatest = -Infinity
  /** More of its first reading is still to come than its partitions have, so it gives no watermark. */
  isLoading = false
  readonly stamp = new Stamp()
  /** How many records were passed over for being outside the range. */
  outside = 0
  readonly timeOf: EventTimeReader | undefined
  readonly keyOf: ((row: Row) => Key) | undefined
  /** Of a table: what its rows have shown of their messages' keys. The formats keep it. */
  readonly messageKeys: StateTable<unknown> | undefined
  /** Whether time moves as records are read. */
  readonly ticks: boolean
  /** Undefined if every record counts. */
  readonly range: Required<TimeRange> | undefined
  /** The times that a snapshot already holds, and that the user has not asked to pass over. */
  readonly held: Required<TimeRange>
  /** Where the rows of files with no time stand in the order. */
  readonly files: { readonly time: number; readonly lanes: number }
  readonly deadlineOf: (time: number) => number

  constructor(
    readonly step: SourceStep,
    options: TaskOptions,
    readonly counts: StepCounts,
    readonly next: Required<Omit<Terminal, 'check'>>,
    snapshot: SourceSnapshot | undefined,
  ) {
    this.timeOf = eventTimeReader(step, options.values.timeParser(step.formats), () => this.greatest)
    this.keyOf = step.tableKey && tableKeyReader(step.tableKey)
    this.messageKeys = step.tableKey && options.store.table(step.id, 'message-keys')
    this.ticks = options.mode === 'live' && step.time !== undefined
    const bounds = options.boundsOf?.(step)
    const { cut = -Infinity, files = 0, greatest = -1 } = bounds ?? {}
    const from = Math.max(options.range?.from ?? -Infinity, bounds?.from ?? -Infinity)
    const until = Math.min(options.range?.until ?? Infinity, bounds?.until ?? Infinity)
    // A table's rows from before the range still hold in it.
    const first = Math.max(cut, step.tableKey ? -Infinity : from)
    this.range = step.time && (first > -Infinity || until < Infinity) ? { from: first, until } : undefined
    this.held = { from, until: step.time ? cut : -Infinity }
    this.files = step.tableKey
      ? { time: Math.floor(greatest) + 1, lanes: 0 }
      : { time: 0, lanes: step.time ? 0 : files }
    this.deadlineOf = latenessDeadlineReader(options.plan, step)
    this.greatest = snapshot?.greatest ?? -Infinity
    for (const [number, progress, watermark, jumps] of snapshot?.partitions ?? []) {
      this.partitions.set(number, new SourcePartition(this, new PartitionTime(progress, jumps), watermark))
    }
  }

  /** The least of its partitions'. Each of them must be asked for, by `partition`, before the task first advances. */
  get watermark(): number {
    let least = this.partitions.size === 0 || this.isLoading ? -Infinity : Infinity
    for (const { watermark } of this.partitions.values()) least = Math.min(least, watermark)
    return least
  }

  /** A new partition starts at the task's watermark, which must never go back. */
  partition(number: number): SourcePartition {
    let partition = this.partitions.get(number)
    if (partition === undefined) {
      partition = new SourcePartition(this, new PartitionTime(), this.watermark)
      this.partitions.delete(NO_PARTITION)
      this.partitions.set(number, partition)
    }
    return partition
  }

  save(): SourceSnapshot {
    const partitions = [...this.partitions].map(([number, each]) => [number, each.progress, each.watermark, each.jumps])
    return { partitions: partitions as SourceSnapshot['partitions'], greatest: this.greatest }
  }
}

/** What a reader hands its records to. */
export type MessageTarget = Pick<SourcePartition, 'push' | 'remove' | 'truncate' | 'atPosition' | 'messageKeys'>

/** To be spread, by a target that does only some things its own way. */
export function forwardingTo(target: MessageTarget): MessageTarget {
  return {
    messageKeys: target.messageKeys,
    atPosition: (position) => target.atPosition(position),
    push: (...record) => target.push(...record),
    remove: (...removal) => target.remove(...removal),
    truncate: (...place) => target.truncate(...place),
  }
}

export class SourcePartition implements PartitionProgress {
  /** The least grace that would have admitted the latest late record. */
  graceNeeded = 0
  /** How far the latest record's event time was ahead of its timestamp, which then holds time back. */
  aheadOfTimestamp = 0
  private position = ''
  private readonly silence: IdleTimer
  private readonly grace: number

  constructor(
    private readonly input: SourceInput,
    private readonly reached: PartitionTime,
    public watermark: number,
  ) {
    this.silence = new IdleTimer(input.step)
    this.grace = input.step.grace ?? 0
  }

  get messageKeys(): StateTable<unknown> | undefined {
    return this.input.messageKeys
  }

  get progress(): number {
    return this.reached.time
  }

  get jumps(): readonly number[] {
    return this.reached.jumps
  }

  /** The timestamp to push the partition's next record with. For a table with no time it never goes back. */
  timestampOf(timestamp: number, isLoaded: boolean): number {
    if (!isReference(this.input.step)) return timestamp
    this.reached.time = tableTime(this.reached.time, timestamp, isLoaded)
    return this.reached.time
  }

  get quiet(): boolean {
    return this.silence.quiet
  }

  /**
   * Runs a record through the steps after the source, and returns false if it was late. `timestamp` is Kafka's; files have none.
   * A BadValueError means that the record is bad and has reached nothing. Any other error ends the run.
   * `late` is for a replay of records that a live run has already judged.
   */
  push(row: Row, lane: number, seq: number, timestamp = Infinity, late = false, envelope?: Envelope): boolean {
    const { input } = this
    const time = input.timeOf === undefined ? timelessTime(input, lane, timestamp) : input.timeOf(row)
    if (input.range !== undefined && (time < input.range.from || time >= input.range.until)) {
      if (timestamp === Infinity && time >= input.held.from && time < input.held.until) throw beforeCut(input, time)
      input.outside++
      return true
    }
    if (this.reached.jumps.length > 0) {
      this.reached.meet(Math.min(time, timestamp))
      this.followProgress()
    }
    const stamp = this.stampOf(time, lane, seq, late)
    if (input.timeOf !== undefined && input.timeOf.nanos !== 0) stamp.lane += input.timeOf.nanos * NANOSECOND_LANES
    if (input.keyOf !== undefined) stamp.key = input.keyOf(row)
    // It is the same young object for a whole fetch, and storing one in an old object calls the garbage collector.
    if (stamp.envelope !== envelope) stamp.envelope = envelope
    input.next.push(row, stamp)
    this.count(stamp)
    if (input.ticks) {
      this.aheadOfTimestamp = time - timestamp
      this.reached.note(Math.min(time, timestamp))
      this.followProgress()
    }
    return !stamp.late
  }

  /**
   * A null value in a table's topic deletes the row with these key values. Its time is its timestamp, which says
   * when it was written and not how far the table's rows have come, so it moves no progress.
   */
  remove(
    key: readonly unknown[],
    lane: number,
    seq: number,
    timestamp: number,
    late = false,
    envelope?: Envelope,
  ): boolean {
    const stamp = this.stampOf(
      this.input.timeOf === undefined ? timelessTime(this.input, lane, timestamp) : timestamp,
      lane,
      seq,
      late,
    )
    if (this.isOutside(stamp.time)) return true
    stamp.key = keyOfValues(key)
    if (this.input.timeOf !== undefined) stamp.rest = tombstoneMark(this.input.greatest)
    // A dump notes a tombstone in the row that it deletes, so the two have one position.
    else if (timestamp === Infinity) stamp.rest ||= 'after its row'
    stamp.envelope = envelope
    this.input.next.remove(stamp)
    this.count(stamp)
    return !stamp.late
  }

  /** The records that come next are changes at this position in their database's log. */
  atPosition(position: number): void {
    this.position = positionMark(position)
  }

  /** Deletes every row of the table that comes before. Its time is as a tombstone's. */
  truncate(lane: number, seq: number, timestamp: number, late = false): boolean {
    const time = this.input.timeOf === undefined ? timelessTime(this.input, lane, timestamp) : timestamp
    const stamp = this.stampOf(time, lane, seq, late)
    if (this.isOutside(time)) return true
    this.input.next.truncate(stamp)
    this.count(stamp)
    return !stamp.late
  }

  private isOutside(time: number): boolean {
    const { range } = this.input
    return range !== undefined && (time < range.from || time >= range.until)
  }

  private stampOf(time: number, lane: number, seq: number, late: boolean): Stamp {
    const { input } = this
    const { stamp } = input
    stamp.time = time
    stamp.lane = input.files.lanes > 0 && isFileLane(lane) ? lane + input.files.lanes : lane
    stamp.seq = seq
    stamp.rest = this.position
    stamp.late = late || (input.ticks && isLate(time, this.watermark, input.deadlineOf))
    return stamp
  }

  private count({ time, late }: Stamp): void {
    const { input } = this
    input.counts.recordsOut++
    if (time > input.greatest) input.greatest = time
    if (time < input.earliest) input.earliest = time
    if (late && input.ticks) this.graceNeeded = this.watermark + this.grace - input.deadlineOf(time)
  }

  /** Moves progress on to a time, and the watermark with it. Neither goes back. */
  reach(time: number): void {
    this.reached.reach(time)
    this.followProgress()
  }

  private followProgress(): void {
    const watermark = this.reached.time - this.grace
    if (watermark > this.watermark) this.watermark = watermark
  }

  /** No record is left to confirm a jump, so one that the wall clock has reached counts. */
  caughtUp(now: number): void {
    if (this.reached.jumps.length === 0) return
    this.reached.confirm(now)
    this.followProgress()
  }

  /** For the stand-in of a task that has no partition: takes the least watermark of the real ones. */
  follow(watermark: number): void {
    if (isReference(this.input.step)) this.end()
    else if (this.input.ticks && watermark > this.watermark) this.watermark = watermark
  }

  /** A fetch found records, good or bad. */
  heard(): void {
    this.silence.broken()
  }

  /** A fetch that was sent at `sentAt`, by the wall clock, found the partition read to its end. */
  foundNothing(sentAt: number, now: number, job: JobProgress): void {
    if (isReference(this.input.step)) this.end()
    else if (this.input.ticks) {
      this.watermark = Math.max(
        this.watermark,
        Math.floor(this.silence.foundNothing(sentAt, now, job, this.watermark + this.grace)) - this.grace,
      )
    }
  }

  /** Bounded input has been read to its end, or a reference table to the end that it had at the start. */
  end(): void {
    this.watermark = Infinity
  }
}

/**
 * Records from files have no time but their order, in a replay and, so that the answer is the same, once loaded.
 * But a table's loaded rows must take their place among the rows that they correct.
 */
function timelessTime({ step, files }: SourceInput, lane: number, timestamp: number): number {
  return isFileLane(lane) && (step.tableKey === undefined || timestamp === Infinity) ? files.time : timestamp
}

function beforeCut({ step, held }: SourceInput, time: number): BadValueError {
  const cut = new Date(held.until).toISOString()
  return new BadValueError(
    `is before the snapshot's cut, so it may have been counted already. To pass over such records, add --from ${cut}`,
    typeof step.time === 'string' ? step.time : 'its time',
    new Date(time).toISOString(),
  )
}
