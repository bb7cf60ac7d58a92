/** All that a task needs from outside. The live worker, the replay and the test driver each provide it. */
import type { Stamp } from '../order.js'
import type { TimeRange } from '../plan/gaps.js'
import type { Mode, Plan, Stage } from '../plan/plan.js'
import type { SinkStep } from '../plan/steps.js'
import type { Block } from '../runs/block.js'
import type { Row } from '../schema.js'
import type { StateStore } from '../state/store.js'
import type { ValueRules } from '../values/rules.js'

/** Where rows end. It must be done with the row and the stamp when it returns. */
export interface Terminal {
  push(row: Row, stamp: Stamp): void
  /** The table's row under `stamp.key` is gone. */
  remove?(stamp: Stamp): void
}

/** The source or stage whose rows reach a sink. */
export interface Origin {
  readonly id: string
  /** Whether it is a stage. Its rows then come in order only for each key. */
  readonly stateful: boolean
  /** The fields that `stamp.key` stands for, if its rows have a key. */
  readonly keyFields: readonly string[] | undefined
}

export interface WatermarkMessage {
  readonly stage: string
  readonly input: number
  readonly from: number
  readonly watermark: number
  /** The greatest event time that the sender knows of. It counts once the watermark is infinite. */
  readonly greatest: number
  /** The latest time at which the stage may have missed a record, as far as the sender knows. */
  readonly missed: number
}

/** What one task sends another must arrive in the order sent. */
export interface ShufflePort {
  send(task: number, stage: string, block: Block): void
  /** To every other task. */
  broadcast(message: WatermarkMessage): void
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
  sink(step: SinkStep, origin: Origin): Terminal
  readonly values: ValueRules
  /** The most that a stage holds before the shuffle, combining or sorting, before it sends it on. */
  readonly bufferBytes: number
  /** Records outside it are passed over, and so are the windows that it cuts. */
  readonly range?: TimeRange
  /** Only the results of these times are given. See `plan/slices.ts`. */
  readonly slice?: TimeRange
  /** For a stage that is new to a running job: the greatest time that this task had read without it. */
  missedBy?(stage: Stage): number
}
