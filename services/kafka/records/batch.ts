import { crc32c } from '@node-rs/crc32'
import { COMPRESSIONS, type Compression } from '../config.js'
import type { ProducerIdentity } from '../protocol/produce.js'
import { writeInt64 } from '../protocol/wire.js'
import { compress } from './compression.js'
import * as At from './layout.js'

/** Records that belong to no producer yet. `bytes` begins with room for the header. */
export interface Batch {
  readonly bytes: Buffer
  readonly count: number
  readonly baseTimestamp: number
  readonly maxTimestamp: number
}

export interface ProducerStamp extends ProducerIdentity {
  readonly sequence: number
  readonly transactional: boolean
}

/** Below this, compressing costs both sides more than the bytes that it saves. */
const SMALLEST_COMPRESSED = 1024

/** The batch as it is sent. Its buffer is used up. Compression that saves nothing is left out, so it never grows. */
export function seal(batch: Batch, compression: Compression, stamp: ProducerStamp): Buffer {
  const records = batch.bytes.subarray(At.RECORDS)
  const packed = records.length < SMALLEST_COMPRESSED ? records : compress(compression, records)
  const isPacked = packed.length < records.length
  if (isPacked) records.set(packed)
  const bytes = isPacked ? batch.bytes.subarray(0, At.RECORDS + packed.length) : batch.bytes
  const codec = isPacked ? COMPRESSIONS.indexOf(compression) : 0
  writeInt64(bytes, At.BASE_OFFSET, 0)
  bytes.writeInt32BE(bytes.length - At.LEADER_EPOCH, At.LENGTH)
  bytes.writeInt32BE(-1, At.LEADER_EPOCH)
  bytes[At.MAGIC] = 2
  bytes.writeInt16BE(codec | (stamp.transactional ? At.TRANSACTIONAL : 0), At.ATTRIBUTES)
  bytes.writeInt32BE(batch.count - 1, At.LAST_OFFSET_DELTA)
  writeInt64(bytes, At.BASE_TIMESTAMP, batch.baseTimestamp)
  writeInt64(bytes, At.MAX_TIMESTAMP, batch.maxTimestamp)
  writeInt64(bytes, At.PRODUCER_ID, stamp.producerId)
  bytes.writeInt16BE(stamp.producerEpoch, At.PRODUCER_EPOCH)
  bytes.writeInt32BE(stamp.sequence, At.BASE_SEQUENCE)
  bytes.writeInt32BE(batch.count, At.RECORD_COUNT)
  bytes.writeUInt32BE(crc32c(bytes.subarray(At.ATTRIBUTES)), At.CRC)
  return bytes
}
