/** The one contract between a task and what runs after a shuffle. Live runs, replays and the test driver all use it. */
import type { Layouts } from '../aggregates/columns.js'
import type { Key } from '../keys/keys.js'
import type { Mode, Stage } from '../plan/plan.js'
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { Block } from '../runs/block.js'
import type { StageState } from '../state/stage-state.js'
import type { WorkSlice } from '../task/work-slice.js'
import type { ValueRules } from '../values/rules.js'

export type Push = (row: Row, stamp: Stamp) => void

/** A table's row is replaced. `before` is null for a new row, and `after` for a deleted one. */
export type PushChange = (before: Row | null, after: Row | null, stamp: Stamp) => void

export interface StageClock {
  /** For each input: no record with an earlier time will come. */
  readonly inputs: readonly number[]
  /** The least of them. */
  readonly watermark: number
  /** The greatest event time of bounded input, once it has ended. */
  readonly greatest: number
  /** Every block of this round and the earlier ones has come. Infinite where there are no rounds. */
  readonly round: number
}

export type PlacedRow = readonly [place: string, key: Key, row: Row]

export interface Operator {
  /** Takes entries from the shuffle. It emits nothing. */
  receive(block: Block): void
  /** Emits what the clock releases, for as long as the slice allows. Returns whether that was all of it. */
  fire(clock: StageClock, slice: WorkSlice): boolean
  /** For one that holds blocks until their round is complete: the first round of which it could emit anything. */
  nextRound?(clock: StageClock): number
  /** Once `fire` has finished: no later result will have an earlier time than this. */
  watermarkAfter(clock: StageClock): number
  /** Puts in the store whatever it holds only in memory. */
  save(): void
  /** Of a table as it is now: its rows from a place on, of which the first is empty. Rows that share a place are given together. */
  list?(from: string): Iterable<PlacedRow>
  /** A key's state, for people to read. */
  inspect(key: Key): unknown[]
}

export interface OperatorContext {
  readonly stage: Stage
  readonly mode: Mode
  /** Its state outlasts the run, or began before it, and so is kept as a live job keeps it. */
  readonly isLasting: boolean
  /** The store holds nothing of this stage's from an earlier run. */
  readonly startsEmpty: boolean
  /** Where the operator declares its collections. */
  readonly state: StageState
  /** Of an aggregate's columns. */
  readonly layouts: Layouts | undefined
  readonly values: ValueRules
  readonly emit: Push
  readonly emitChange: PushChange
  /** Whether only sinks follow, with no step between. */
  readonly feedsSinksAlone: boolean
  /** Whether a later step looks at the order of the results. */
  readonly orderMatters: boolean
  /** The most that a table of partial results may hold before it is written out. */
  readonly combineBytes: number
}
