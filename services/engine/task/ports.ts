/** All that a task needs from outside. The live worker, the replay and the test driver each provide it. */
import type { Layouts } from '../aggregates/columns.js'
import type { BadValueError } from '../diagnostics/errors.js'
import type { Key } from '../keys/keys.js'
import type { Address } from '../operators/sink-addressing.js'
import type { TimeRange } from '../plan/missed-input.js'
import type { Mode, Plan, Stage } from '../plan/plan.js'
import type { SinkStep, SourceStep } from '../plan/steps.js'
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { Block } from '../runs/block.js'
import type { StateStore } from '../state/store.js'
import type { ValueRules } from '../values/rules.js'

/** Where rows end. It must be done with the row and the stamp when it returns. */
export interface Terminal {
  push(row: Row, stamp: Stamp): void
  /** Throws what `push` would throw for a row that it cannot take, and changes nothing. */
  check?(row: Row, stamp: Stamp): void
  /** The table's row under `stamp.key` is gone. */
  remove?(stamp: Stamp): void
  /** All the table's rows so far are gone. */
  truncate?(stamp: Stamp): void
}

/** The same at a sink, which may say where each row goes. */
export interface SinkTerminal extends Pick<Terminal, 'remove'> {
  push(row: Row, stamp: Stamp, address?: Address): void
  check?(row: Row, stamp: Stamp, address?: Address): void
}

/** The source or stage whose rows reach a sink. */
export interface Origin {
  readonly id: string
  /** Whether it is a stage. Its rows then come in order only for each key. */
  readonly stateful: boolean
  /** The fields that `stamp.key` stands for, if its rows have a key. */
  readonly keyFields: readonly string[] | undefined
}

/** In place of a sender: the watermark is the least of all tasks'. See `progress-hub.ts`. */
export const EVERY_TASK = -1

export interface WatermarkMessage {
  readonly stage: string
  readonly input: number
  readonly from: number
  readonly watermark: number
  /** The greatest event time that the sender knows of. It counts once the watermark is infinite. */
  readonly greatest: number
  /** The latest time at which the stage may have missed a record, as far as the sender knows. */
  readonly missed: number
  /** For a stage that works in rounds: the source or stage whose watermark it is, and the round at whose end it held. */
  readonly at?: readonly [origin: string, round: number]
}

/** A task has sent all that these origins had for the rounds up to these. */
export interface RoundsMessage {
  readonly from: number
  readonly finished: readonly (readonly [origin: string, round: number])[]
}

/** The same for all tasks at once: by origin, then by task. */
export interface AllRoundsMessage {
  readonly byOrigin: readonly (readonly [origin: string, rounds: readonly number[]])[]
}

export type ProgressMessage = WatermarkMessage | RoundsMessage | AllRoundsMessage

/** What one task sends another must arrive in the order sent. */
export interface ShufflePort {
  /** The block is good only during the call. */
  send(task: number, stage: string, block: Block): void
  /** To a task that passes it on. */
  tell(task: number, message: ProgressMessage): void
  /** To every other task. */
  broadcast(message: ProgressMessage): void
}

/** The source record that a result was made for. In a file, `seq` is its position there, and in a partition its offset. */
export interface RecordOrigin {
  readonly source: string
  readonly isFile: boolean
  /** Of the file or the partition. */
  readonly number: number
  readonly seq: number
  /** Where the source has several topics, the one and the partition that its number stands for. */
  readonly place?: { readonly topic: string; readonly partition: number }
}

/** A result that the steps after it could not take. */
export interface FailedRow {
  /** The keyed step or `call` that gave it. */
  readonly step: string
  readonly row: Row
  readonly key: Key | undefined
  readonly time: number
  readonly origin: RecordOrigin | undefined
  readonly error: BadValueError
}

/** How a source is read in a run that begins from a snapshot, or ends in one. */
export interface SourceBounds {
  /** Records before it are in the snapshot already. A topic's are passed over, and a file's are bad unless they are before `from` too. */
  readonly cut?: number
  /** Records outside these are passed over, which cuts no window. */
  readonly from?: number
  readonly until?: number
  /** Of a source with no time: how many files it has read, and the latest place in time that it has given. Its next files come after those. */
  readonly files?: number
  readonly greatest?: number
}

/** A replay that begins from a snapshot, or ends in one. Its tables go to their sinks once, whole, at its end. */
export interface SnapshotReplay {
  /** All its input is of this one. */
  readonly round: number
}

export interface TaskOptions {
  readonly plan: Plan
  readonly mode: Mode
  /** Keys of this task are handed over in memory. With a number that no task has, all of them go to the shuffle. */
  readonly index: number
  readonly taskCount: number
  /** The app id, or the topology's name. */
  readonly job: string
  readonly store: StateStore
  readonly shuffle: ShufflePort
  /** Asked once for each origin that reaches the sink. */
  sink(step: SinkStep, origin: Origin): SinkTerminal
  readonly values: ValueRules
  /** False if a bad record ends the run, so that no care is needed for what it leaves behind. */
  readonly keepsBadRecords?: boolean
  /** Keeps a row under `onError: 'dead-letter'`. Without it the run fails all the same. */
  deadLetter?(failed: FailedRow): void
  /** The sources' names by their number in the order of records, where that is not their place in the plan. */
  readonly sourceNames?: ReadonlyMap<number, string>
  placeOf?(source: string, number: number): RecordOrigin['place']
  /** The most that a stage holds before the shuffle, combining or sorting, before it sends it on. */
  readonly bufferBytes: number
  /** Records outside it are passed over, and so are the windows that it cuts. */
  readonly range?: TimeRange
  /** Only the results of these times are given. See `plan/time-slices.ts`. */
  readonly slice?: TimeRange
  boundsOf?(source: SourceStep): SourceBounds | undefined
  readonly carrying?: SnapshotReplay
  /** Every layout that an aggregate's columns have had in this job. Without it they have had one. */
  layoutsOf?(stage: Stage): Layouts | undefined
  /** For a stage that is new to a running job: the greatest time that this task had read without it. */
  missedBy?(stage: Stage): number
}
