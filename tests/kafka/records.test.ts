import { createRequire } from 'node:module'
import { gzipSync } from 'node:zlib'
import { crc32c } from '@node-rs/crc32'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { COMPRESSIONS, type Compression } from '../../services/kafka/config.js'
import {
  encodeHeaders,
  maxRecordBytes,
  Outbox,
  type OutgoingRecord,
  RecordTooLargeError,
  UnreadableBatchError,
} from '../../services/kafka/index.js'
import { writeInt64 } from '../../services/kafka/protocol/wire.js'
import { seal } from '../../services/kafka/records/batch.js'
import { compress, decompress, MAX_BATCH_BYTES } from '../../services/kafka/records/compression.js'
import { positionAfter, RecordCursor } from '../../services/kafka/records/cursor.js'
import * as At from '../../services/kafka/records/layout.js'

const require = createRequire(import.meta.url)
const offsetAfter = (at: typeof place, batches: Buffer, offset: number) =>
  positionAfter(at, batches, { offset, epoch: 0 }).offset
const place = { topic: 't', partition: 3 }
const topic = { name: 't', id: '', partitions: 4, maxMessageBytes: 3000, compression: 'none' } as const

/** The batches that a broker would hold, numbered from `base`. */
function logOf(
  records: readonly OutgoingRecord[],
  base = 0,
  compression: Compression = 'none',
  producerId = -1,
): Buffer[] {
  const outbox = new Outbox()
  for (const record of records) outbox.partition(topic, 3).add(record)
  let offset = base
  return outbox.drain()[0].batches.map((batch) => {
    const bytes = seal(batch, compression, {
      producerId,
      producerEpoch: 0,
      sequence: 0,
      transactional: producerId >= 0,
    })
    writeInt64(bytes, At.BASE_OFFSET, offset)
    offset += batch.count
    return bytes
  })
}

function withChecksum(batch: Buffer): Buffer {
  batch.writeInt32BE(batch.length - At.LEADER_EPOCH, At.LENGTH)
  batch.writeUInt32BE(crc32c(batch.subarray(At.ATTRIBUTES)), At.CRC)
  return batch
}

function readAll(cursor: RecordCursor) {
  const all = []
  while (cursor.next()) {
    all.push({
      offset: cursor.offset,
      timestamp: cursor.timestamp,
      key: cursor.key(),
      value: cursor.value(),
      headers: cursor.headers(),
    })
  }
  return all
}

const bytes = (maxLength: number) =>
  fc.option(fc.uint8Array({ maxLength, max: 3, size: 'max' }).map((each) => Buffer.from(each)))
const anyRecords = fc.array(
  fc.record(
    {
      timestamp: fc.oneof(fc.nat(100), fc.integer({ min: 0, max: 2 ** 45 })),
      key: bytes(70),
      value: bytes(400),
      headers: fc.array(fc.tuple(fc.string({ unit: 'grapheme', maxLength: 3 }), bytes(9)), { maxLength: 3 }),
    },
    { noNullPrototype: true },
  ),
  { minLength: 1, maxLength: 40, size: 'max' },
)

describe('record batches', () => {
  it('gives back what was put in, from any position, in batches under the limit', () => {
    const anyBase = fc.constantFrom(0, 2 ** 31 - 3, 2 ** 32 - 3, 2 ** 52)
    fc.assert(
      fc.property(
        anyRecords,
        fc.constantFrom(...COMPRESSIONS),
        anyBase,
        fc.nat(5),
        (records, compression, base, skipped) => {
          const batches = logOf(records, base, compression)
          expect(Math.max(...batches.map((batch) => batch.length))).toBeLessThanOrEqual(topic.maxMessageBytes)
          const fetched = Buffer.concat([...batches, batches[0].subarray(0, batches[0].length - 1 - skipped * 13)])
          expect(offsetAfter(place, fetched, base)).toBe(base + records.length)
          const expected = records.map((record, index) => ({ offset: base + index, ...record })).slice(skipped)
          expect(JSON.stringify(readAll(new RecordCursor(place, fetched, [], base + skipped)))).toBe(
            JSON.stringify(expected),
          )
        },
      ),
      { seed: 1, numRuns: 100 },
    )
  })

  it('reads and writes the same bytes as kafkajs', async () => {
    const { RecordBatch } = require('kafkajs/src/protocol/recordBatch/v0')
    const Record = require('kafkajs/src/protocol/recordBatch/record/v0')
    const records = Array.from({ length: 70 }, (_, index) => ({
      key: `k${index}`,
      value: index % 2 ? null : 'v',
      timestamp: 1e12 + index,
    }))
    const theirs = await RecordBatch({
      firstTimestamp: 1e12,
      maxTimestamp: 1e12 + 69,
      lastOffsetDelta: 69,
      partitionLeaderEpoch: -1,
      records: records.map(({ key, value }, index) =>
        Record({ key, value, offsetDelta: index, timestampDelta: index }),
      ),
    })
    expect(logOf(records)).toEqual([theirs.buffer])
  })

  it('walks 200,000 records of one batch', () => {
    const outbox = new Outbox()
    const partition = outbox.partition({ ...topic, maxMessageBytes: 2 ** 20 }, 0)
    for (let index = 0; index < 50_000; index++) partition.append(0, null, 0, 0, null, 0, 0)
    const [batch] = outbox.drain()[0].batches
    const records = batch.bytes.subarray(At.RECORDS)
    const large = { ...batch, count: 200_000, bytes: Buffer.concat([batch.bytes, records, records, records]) }
    const sealed = seal(large, 'zstd', { producerId: -1, producerEpoch: 0, sequence: 0, transactional: false })
    const cursor = new RecordCursor(place, sealed, [], 0)
    let count = 0
    while (cursor.next()) count++
    expect(count).toBe(200_000)
  })

  it('finds the last header of a name, and takes a null one for none', () => {
    const header = (name: string, value: string | null) => [name, value === null ? null : Buffer.from(value)] as const
    const headers = [
      header('time', 'old'),
      header('tim', 'x'),
      header('time', 'new'),
      header('null', null),
      header('z', ''),
    ]
    const cursor = new RecordCursor(place, logOf([{ value: 'v', headers }, { value: 'w' }])[0], [], 0)
    const find = (name: string) =>
      cursor.findHeader(Buffer.from(name)) && cursor.bytes.toString('utf8', cursor.headerStart, cursor.headerEnd)
    cursor.next()
    expect(['time', 'null', 'z', 'timer'].map(find)).toEqual(['new', false, '', false])
    cursor.next()
    expect([find('time'), String(cursor.value())]).toEqual([false, 'w'])
    expect(String(encodeHeaders([header('time', 'last')]).subarray(-4))).toBe('last')
  })

  it('filters by producer, whatever the order of the aborted list, until the abort marker', () => {
    const data = (producer: number, offset: number) =>
      logOf([{ value: `${producer}@${offset}` }], offset, 'none', producer)[0]
    const marker = (producer: number, offset: number, type: number) => {
      const [batch] = logOf([{ key: Buffer.of(0, 0, 0, type), value: '' }], offset, 'none', producer)
      batch.writeInt16BE(At.TRANSACTIONAL | At.CONTROL, At.ATTRIBUTES)
      return withChecksum(batch)
    }
    const log = [
      data(1, 0),
      marker(1, 1, 1),
      data(1, 2),
      data(2, 3),
      data(3, 4),
      marker(2, 5, 0),
      data(1, 6),
      data(2, 7),
      marker(1, 8, 0),
      data(1, 9),
    ]
    const aborted = [
      { producerId: 2, firstOffset: 3 },
      { producerId: 1, firstOffset: 2 },
    ]
    const values = readAll(new RecordCursor(place, Buffer.concat(log), aborted, 0)).map(({ value }) => String(value))
    expect(values).toEqual(['1@0', '3@4', '2@7', '1@9'])
  })

  it('moves past a batch that compaction emptied', () => {
    const emptied = Buffer.from(logOf([{ value: 'a' }, { value: 'b' }], 5)[0].subarray(0, At.RECORDS))
    emptied.writeInt32BE(0, At.RECORD_COUNT)
    expect(offsetAfter(place, withChecksum(emptied), 5)).toBe(7)
    expect(readAll(new RecordCursor(place, emptied, [], 5))).toEqual([])
  })

  it('gives no record of a batch with any one byte damaged, however often it is asked', () => {
    const [batch] = logOf([{ key: 'k', value: 'v' }], 40)
    for (let at = At.CRC; at < batch.length; at++) {
      const damaged = Buffer.from(batch)
      damaged[at] ^= 0x10
      const cursor = new RecordCursor(place, damaged, [], 0)
      expect(() => cursor.next()).toThrow('offset 40 of topic "t" partition 3: its checksum is wrong')
      expect(() => cursor.next()).toThrow(UnreadableBatchError)
    }
  })

  it('refuses the old formats, a wrong count, and a record that runs past its batch', () => {
    const [batch] = logOf([{ value: 'value' }])
    const cut = withChecksum(Buffer.from(batch.subarray(0, -3)))
    expect(() => new RecordCursor(place, cut, [], 0).next()).toThrow('a record is malformed')
    for (const count of [1, 3]) {
      const [pair] = logOf([{ value: 'a' }, { value: 'b' }])
      pair.writeInt32BE(count, At.RECORD_COUNT)
      expect(() => readAll(new RecordCursor(place, withChecksum(pair), [], 0))).toThrow(UnreadableBatchError)
    }
    batch[At.MAGIC] = 1
    expect(() => offsetAfter(place, batch, 0)).toThrow('before Kafka 0.11')
  })

  it('refuses a record over the limit without a trace, and counts what it holds', () => {
    const outbox = new Outbox()
    const partition = outbox.partition(topic, 0)
    partition.add({ value: 'a' })
    expect(() => partition.add({ value: Buffer.alloc(maxRecordBytes(topic)) })).toThrow(RecordTooLargeError)
    partition.add({ value: Buffer.alloc(maxRecordBytes(topic) - 1) })
    const { byteCount, recordCount } = outbox
    const sizes = outbox.drain()[0].batches.map((batch) => batch.bytes.length)
    expect([byteCount, recordCount]).toEqual([sizes[0] + sizes[1] - 2 * At.RECORDS, 2])
    expect(sizes[1]).toBeLessThanOrEqual(topic.maxMessageBytes)
    expect([outbox.byteCount, outbox.drain()]).toEqual([0, []])
  })
})

describe('the limit on a decompressed batch', () => {
  const mebibyte = Buffer.alloc(2 ** 20)
  const repeated = (part: Buffer, times: number) => Buffer.concat(Array(times).fill(part))
  const tooLarge = 'more than 64 MiB'

  it.each(['gzip', 'lz4', 'zstd'] as const)('stops %s that would give 8 GiB', (compression) => {
    const part = compression === 'gzip' ? gzipSync(mebibyte) : compress(compression, mebibyte)
    expect(() => decompress(compression, repeated(part, 8192))).toThrow(tooLarge)
  })

  it('stops snappy by the length that it states', () => {
    expect(() => decompress('snappy', Buffer.of(0xff, 0xff, 0xff, 0xff, 0x0f, 0))).toThrow(tooLarge)
  })

  it('is exact', () => {
    expect(decompress('zstd', compress('zstd', Buffer.alloc(MAX_BATCH_BYTES))).length).toBe(MAX_BATCH_BYTES)
    expect(() => decompress('zstd', compress('zstd', Buffer.alloc(MAX_BATCH_BYTES + 1)))).toThrow(tooLarge)
  })

  it.each(['gzip', 'lz4', 'zstd'] as const)('reads every frame of %s', (compression) => {
    const frames = ['one ', 'two'].map((text) => compress(compression, Buffer.from(text)))
    expect(String(decompress(compression, Buffer.concat(frames)))).toBe('one two')
  })
})
