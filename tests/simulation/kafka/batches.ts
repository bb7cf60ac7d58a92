/** Record batches, uncompressed. */
import { crc32c } from '@node-rs/crc32'
import { Reader, Writer } from './wire.js'

export interface StoredRecord {
  offset: number
  timestamp: number
  key: Buffer | null
  value: Buffer | null
  headers: [name: string, value: Buffer | null][]
}

export interface Producer {
  producerId: number
  producerEpoch: number
}

export interface Batch extends Producer {
  baseOffset: number
  lastOffset: number
  leaderEpoch: number
  sequence: number
  maxTimestamp: number
  kind: 'plain' | 'transactional' | 'marker'
  bytes: Buffer
}

const ATTRIBUTES = { plain: 0, transactional: 0x10, marker: 0x30 }
const HEADER_BYTES = 61

export function parseBatch(bytes: Buffer): Batch {
  const attributes = bytes.readInt16BE(21)
  const baseOffset = Number(bytes.readBigInt64BE(0))
  return {
    baseOffset,
    lastOffset: baseOffset + bytes.readInt32BE(23),
    leaderEpoch: bytes.readInt32BE(12),
    maxTimestamp: Number(bytes.readBigInt64BE(35)),
    producerId: Number(bytes.readBigInt64BE(43)),
    producerEpoch: bytes.readInt16BE(51),
    sequence: bytes.readInt32BE(53),
    kind: attributes & 0x20 ? 'marker' : attributes & 0x10 ? 'transactional' : 'plain',
    bytes,
  }
}

export function recordsOf({ bytes, baseOffset }: Batch): StoredRecord[] {
  const reader = new Reader(bytes)
  const baseTimestamp = Number(bytes.readBigInt64BE(27))
  const field = () => reader.sized(reader.zigzag())
  reader.at = HEADER_BYTES
  return Array.from({ length: bytes.readInt32BE(57) }, () => {
    reader.zigzag()
    reader.int8()
    return {
      timestamp: baseTimestamp + reader.zigzag(),
      offset: baseOffset + reader.zigzag(),
      key: field(),
      value: field(),
      headers: Array.from({ length: reader.zigzag() }, () => [String(field()), field()]),
    }
  })
}

export function makeBatch(head: Omit<Batch, 'bytes' | 'maxTimestamp'>, records: StoredRecord[]): Batch {
  const baseTimestamp = records[0].timestamp
  const body = new Writer().int16(ATTRIBUTES[head.kind]).int32(head.lastOffset - head.baseOffset)
  body.int64(baseTimestamp).int64(records.reduce((most, { timestamp }) => Math.max(most, timestamp), baseTimestamp))
  body.int64(head.producerId).int16(head.producerEpoch).int32(head.sequence).int32(records.length)
  for (const { timestamp, offset, key, value, headers } of records) {
    const out = new Writer()
      .int8(0)
      .zigzag(timestamp - baseTimestamp)
      .zigzag(offset - head.baseOffset)
    const field = (bytes: Buffer | null) => (bytes ? out.zigzag(bytes.length).raw(bytes) : out.zigzag(-1))
    field(key)
    field(value).zigzag(headers.length)
    for (const [name, text] of headers) for (const part of [Buffer.from(name), text]) field(part)
    body.zigzag(out.finish().length).raw(out.finish())
  }
  const covered = body.finish()
  const whole = new Writer()
    .int64(head.baseOffset)
    .int32(covered.length + 9)
    .int32(head.leaderEpoch)
    .int8(2)
  return parseBatch(
    whole
      .int32(crc32c(covered) | 0)
      .raw(covered)
      .finish(),
  )
}

export function markerBatch(producer: Producer, commits: boolean): Batch {
  const record = { offset: 0, timestamp: Date.now(), key: Buffer.of(0, 0, 0, Number(commits)), value: Buffer.alloc(6) }
  const head = { ...producer, baseOffset: 0, lastOffset: 0, leaderEpoch: 0, sequence: -1, kind: 'marker' as const }
  return makeBatch(head, [{ ...record, headers: [] }])
}
