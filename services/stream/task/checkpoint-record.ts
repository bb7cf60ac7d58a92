import type { TaskSnapshot } from '../../engine/task/task.js'
import { decodeValue, encodeValue } from '../../engine/values/codec.js'
import { refuseNewerFormat } from '../job/record.js'

/** The format of the checkpoint record and of all the state that it covers. */
export const CHECKPOINT_FORMAT = 1
/** Its key in the changelog. Every key of state starts with a stage's id, and so with no NUL. */
export const CHECKPOINT_KEY = '\0checkpoint'

export interface SourcePosition {
  readonly source: string
  readonly topicId: string
  readonly partition: number
  /** The next to read. */
  readonly offset: number
  readonly badInARow: number
  /** How many records have been read, from which `verify` learns that some are gone. */
  readonly count: number
}

/** A task's going from one generation to another, with the greatest time that it had then reached in each source. */
export interface Switch {
  readonly from: number
  readonly to: number
  readonly reached: ReadonlyMap<string, number>
}

/** The last message of each of a task's transactions in its changelog partition. */
export interface Checkpoint {
  readonly generation: number
  readonly positions: readonly SourcePosition[]
  readonly shuffleOffset: number
  /** The next to read in the task's partition of the retries topic. */
  readonly retryOffset: number
  readonly snapshot: TaskSnapshot
  /** Results were due that it had not emitted yet. */
  readonly hasWork: boolean
  readonly switches: readonly Switch[]
  /** Stages whose entries are still being deleted. */
  readonly dropping: readonly string[]
}

export function encodeCheckpoint(checkpoint: Checkpoint): Buffer {
  return Buffer.concat([Buffer.of(CHECKPOINT_FORMAT), encodeValue(checkpoint)])
}

export function decodeCheckpoint(bytes: Buffer, task: number): Checkpoint {
  refuseNewerFormat(`The checkpoint of task ${task}`, bytes[0], CHECKPOINT_FORMAT)
  return decodeValue(bytes.subarray(1)) as Checkpoint
}
