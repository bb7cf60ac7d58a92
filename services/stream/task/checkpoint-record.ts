/** What a task remembers beside its state: its positions, its watermarks, and a digest that proves a restore whole. */

import type { RecordTotals } from '../../engine/reports/job.js'
import type { TaskSnapshot } from '../../engine/task/task.js'
import { NO_EPOCH } from '../../kafka/config.js'
import type { Digest } from '../../store/digest.js'

/** The format of the checkpoint record and of all the state that it covers. */
export const CHECKPOINT_FORMAT = 2
/** Its key in the changelog. Every key of state starts with a stage's id, and so with no NUL. */
export const CHECKPOINT_KEY = '\0checkpoint'

export interface SourcePosition {
  readonly source: string
  readonly topicId: string
  /** Its number in the source. See `job/source-partitions.ts`. */
  readonly partition: number
  /** The next to read. */
  readonly offset: number
  /** The leader epoch of the batch before that. */
  readonly epoch: number
  readonly badInARow: number
  /** How many records have been read, from which `verify` learns that some are gone. */
  readonly count: number
  /** How many of those were late, bad, null and passed over for their type. */
  readonly late: number
  readonly bad: number
  readonly null: number
  readonly otherType?: number
}

/** A task's place in the shuffle. */
export interface ShufflePosition {
  /** After the last message read from its own partition. */
  readonly offset: number
  readonly epoch: number
  /** How many messages it has sent to each task, and had from each. */
  readonly sent: readonly number[]
  readonly received: readonly number[]
  /** The shuffle topic's changes of leader when it last told the other tasks what it had sent. */
  readonly leaderChanges: number
}

/** An entry of state that the changelog lacks: it is the value at this offset of the task's partition of the shuffle topic. */
export type BorrowedBlock = readonly [key: string, offset: number, checksum: number]

/** A task's going from one generation to another, with the greatest time that it had then reached in each source. */
export interface GenerationSwitch {
  readonly from: number
  readonly to: number
  readonly reached: ReadonlyMap<string, number>
}

/** The last message of each of a task's transactions in its changelog partition. */
export interface Checkpoint {
  /** From 1, with no gap. 0 is one of format 1. */
  readonly number: number
  /** How many entries its transaction logged. */
  readonly changed: number
  /** Of all the task's state. Format 1 has none. */
  readonly digest: Digest | undefined
  readonly generation: number
  readonly positions: readonly SourcePosition[]
  readonly shuffle: ShufflePosition
  readonly borrowed?: readonly BorrowedBlock[]
  /** The next to read in the task's partition of the retries topic. */
  readonly retryOffset: number
  /** How many rows it has given to sinks. */
  readonly written: number
  readonly snapshot: TaskSnapshot
  /** Results were due that it had not emitted yet. */
  readonly hasWork: boolean
  readonly switches: readonly GenerationSwitch[]
  /** Stages whose entries are still being deleted. */
  readonly dropping: readonly string[]
  /** Some of its entries are still to be moved. */
  readonly hasFormat1State?: boolean
}

export function recordTotalsOf({ count, late, bad, null: nulls, otherType = 0 }: SourcePosition): RecordTotals {
  return { read: count, late, bad, null: nulls, otherType }
}

export const SHUFFLE_START: ShufflePosition = { offset: 0, epoch: NO_EPOCH, sent: [], received: [], leaderChanges: 0 }
export const NOTHING_READ = { epoch: NO_EPOCH, badInARow: 0, count: 0, late: 0, bad: 0, null: 0 }
