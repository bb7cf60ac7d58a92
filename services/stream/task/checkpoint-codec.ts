/** The checkpoint record as bytes: the number of its format, and then the record as a stored value. */
import { decodeValue, encodeValue } from '../../engine/values/codec.js'
import { refuseNewerFormat } from '../../upgrade/stored-parts.js'
import { type Format1, fromFormat1 } from '../format-1/checkpoint.js'
import { CHECKPOINT_FORMAT, type Checkpoint } from './checkpoint-record.js'

export function encodeCheckpoint(checkpoint: Checkpoint): Buffer {
  return Buffer.concat([Buffer.of(CHECKPOINT_FORMAT), encodeValue(checkpoint)])
}

export function decodeCheckpoint(bytes: Buffer, task: number): Checkpoint {
  refuseNewerFormat(`The checkpoint of task ${task}`, bytes[0], CHECKPOINT_FORMAT)
  const stored = decodeValue(bytes.subarray(1))
  return bytes[0] === 1 ? fromFormat1(stored as Format1) : (stored as Checkpoint)
}
