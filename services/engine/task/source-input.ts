/** A source as one task reads it. Here a record gets its time and its place in the order, and is judged, once, for lateness. */
import { type Key, keyOfValues, tableKeyReader } from '../keys.js'
import type { StepCounts } from '../operators/stateless.js'
import { isFileLane, NANOSECOND_LANES, Stamp } from '../order.js'
import type { TimeRange } from '../plan/gaps.js'
import { isReference } from '../plan/plan.js'
import type { SourceStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import type { StateTable } from '../state/store.js'
import { deadlineReader } from '../time/deadline.js'
import type { EventTimeReader } from '../time/event-time.js'
import { eventTimeReader } from '../time/event-time.js'
import { type JobProgress, type PartitionProgress, Silence } from '../time/quiet.js'
import type { Frontier } from './exchange.js'
import type { TaskOptions, Terminal } from './ports.js'

export interface SourceSnapshot {
  readonly partitions: [partition: number, progress: number, watermark: number][]
  readonly greatest: number
}

/** What a task with none of a source's partitions reads instead: one that is always empty. */
export const NO_PARTITION = -1

export class SourceInput implements Frontier {
  readonly partitions = new Map<number, SourcePartition>()
  /** The range of the event times read. */
  earliest = Infinity
  greatest = -Infinity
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
  readonly deadlineOf: (time: number) => number

  constructor(
    readonly step: SourceStep,
    options: TaskOptions,
    readonly counts: StepCounts,
    readonly next: Required<Terminal>,
    snapshot: SourceSnapshot | undefined,
  ) {
    this.timeOf = eventTimeReader(step, options.values.timeParser(step.formats), () => this.greatest)
    this.keyOf = step.tableKey && tableKeyReader(step.tableKey)
    this.messageKeys = step.tableKey && options.store.table(step.id, 'message-keys')
    this.ticks = options.mode === 'live' && step.time !== undefined
    const { from = -Infinity, until = Infinity } = options.range ?? {}
    // A table's rows from before the range still hold in it.
    this.range = options.range && step.time ? { from: step.tableKey ? -Infinity : from, until } : undefined
    this.deadlineOf = deadlineReader(options.plan, step)
    this.greatest = snapshot?.greatest ?? -Infinity
    for (const [number, progress, watermark] of snapshot?.partitions ?? []) {
      this.partitions.set(number, new SourcePartition(this, progress, watermark))
    }
  }

  /** The least of its partitions'. Each of them must be asked for, by `partition`, before the task first advances. */
  get watermark(): number {
    let least = this.partitions.size === 0 ? -Infinity : Infinity
    for (const { watermark } of this.partitions.values()) least = Math.min(least, watermark)
    return least
  }

  /** A new partition starts at the task's watermark, which must never go back. */
  partition(number: number): SourcePartition {
    let partition = this.partitions.get(number)
    if (partition === undefined) {
      partition = new SourcePartition(this, -Infinity, this.watermark)
      this.partitions.delete(NO_PARTITION)
      this.partitions.set(number, partition)
    }
    return partition
  }

  save(): SourceSnapshot {
    const partitions = [...this.partitions].map(([number, { progress, watermark }]) => [number, progress, watermark])
    return { partitions: partitions as SourceSnapshot['partitions'], greatest: this.greatest }
  }
}

export class SourcePartition implements PartitionProgress {
  /** The least grace that would have admitted the latest late record. */
  graceNeeded = 0
  /** How far the latest record's event time was ahead of its timestamp, which then holds time back. */
  aheadOfTimestamp = 0
  private readonly silence: Silence
  private readonly grace: number

  constructor(
    private readonly input: SourceInput,
    public progress: number,
    public watermark: number,
  ) {
    this.silence = new Silence(input.step)
    this.grace = input.step.grace ?? 0
  }

  get messageKeys(): StateTable<unknown> | undefined {
    return this.input.messageKeys
  }

  get quiet(): boolean {
    return this.silence.quiet
  }

  /**
   * Runs a record through the steps after the source, and returns false if it was late. `timestamp` is Kafka's; files have none.
   * A BadValueError means that the record is bad and has reached nothing. Any other error ends the run.
   * `late` is for a replay of records that a live run has already judged.
   */
  push(row: Row, lane: number, seq: number, timestamp = Infinity, late = false): boolean {
    const { input } = this
    const time = input.timeOf === undefined ? timelessTime(lane, timestamp) : input.timeOf(row)
    if (input.range !== undefined && (time < input.range.from || time >= input.range.until)) {
      input.outside++
      return true
    }
    const stamp = this.stampOf(time, lane, seq, late)
    if (input.timeOf !== undefined && input.timeOf.nanos !== 0) stamp.lane += input.timeOf.nanos * NANOSECOND_LANES
    if (input.keyOf !== undefined) stamp.key = input.keyOf(row)
    input.next.push(row, stamp)
    return this.passed(stamp, timestamp)
  }

  /** A null value in a table's topic deletes the row with these key values. Its time is its timestamp. */
  remove(key: readonly unknown[], lane: number, seq: number, timestamp: number, late = false): boolean {
    const stamp = this.stampOf(
      this.input.timeOf === undefined ? timelessTime(lane, timestamp) : timestamp,
      lane,
      seq,
      late,
    )
    if (timestamp >= (this.input.range?.until ?? Infinity)) return true
    stamp.key = keyOfValues(key)
    this.input.next.remove(stamp)
    return this.passed(stamp, timestamp)
  }

  private stampOf(time: number, lane: number, seq: number, late: boolean): Stamp {
    const { input } = this
    const { stamp } = input
    stamp.time = time
    stamp.lane = lane
    stamp.seq = seq
    stamp.rest = ''
    stamp.late = late || (input.ticks && time < this.watermark && input.deadlineOf(time) < this.watermark)
    return stamp
  }

  private passed({ time, late }: Stamp, timestamp: number): boolean {
    const { input } = this
    input.counts.recordsOut++
    if (time > input.greatest) input.greatest = time
    if (time < input.earliest) input.earliest = time
    if (!input.ticks) return !late
    if (late) this.graceNeeded = this.watermark + this.grace - input.deadlineOf(time)
    this.aheadOfTimestamp = time - timestamp
    this.reach(time < timestamp ? time : timestamp)
    return !late
  }

  /** Moves progress on to a time, and the watermark with it. Neither goes back. */
  reach(time: number): void {
    const reached = Math.floor(time)
    if (reached <= this.progress) return
    this.progress = reached
    if (reached - this.grace > this.watermark) this.watermark = reached - this.grace
  }

  /** A fetch found records, good or bad. */
  heard(): void {
    this.silence.broken()
  }

  /** A fetch that was sent at `sentAt`, by the wall clock, found the partition read to its end. */
  foundNothing(sentAt: number, now: number, job: JobProgress): void {
    if (isReference(this.input.step)) this.end()
    else if (this.input.ticks) {
      this.watermark = Math.max(this.watermark, Math.floor(this.silence.foundNothing(sentAt, now, job)) - this.grace)
    }
  }

  /** Bounded input has been read to its end, or a reference table to the end that it had at the start. */
  end(): void {
    this.watermark = Infinity
  }
}

/** Records from files have no time but their order, in a replay and, so that the answer is the same, once loaded. */
function timelessTime(lane: number, timestamp: number): number {
  return isFileLane(lane) ? 0 : timestamp
}
