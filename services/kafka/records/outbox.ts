import { WordCopier } from '../../engine/bytes/copy.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { type Header, writeHeaders } from '../../engine/records/envelope.js'
import type { Compression } from '../config.js'
import { RecordTooLargeError, TopicMissingError } from '../errors.js'
import type { Batch } from './batch.js'
import { FULL_BATCH_BYTES, takeBatchBuffer } from './batch-buffers.js'
import { MAX_BATCH_BYTES } from './compression.js'
import { RECORDS } from './layout.js'

/** From `Admin.outputTopic`. Plain data. */
export interface OutputTopic {
  readonly name: string
  readonly id: string
  readonly partitions: number
  readonly maxMessageBytes: number
  /** How far a record's timestamp may be from the broker's clock, in milliseconds. */
  readonly timestampLimits: { readonly before: number; readonly after: number }
  readonly compression: Compression
}

export interface OutgoingRecord {
  readonly key?: Uint8Array | string | null
  /** Null is a tombstone. */
  readonly value: Uint8Array | string | null
  readonly headers?: readonly Header[]
  /** Now, by default. */
  readonly timestamp?: number
}

/** One partition's batches, in order. */
export interface Parcel {
  readonly output: OutputTopic
  readonly partition: number
  readonly batches: readonly Batch[]
}

/** The most that a record's lengths, timestamp and offset take. */
const RECORD_OVERHEAD = 32
/** A batch that has come this far is given room for a full one. */
const LARGE_BATCH_BYTES = 256 * 1024
/** For the difference between our clock and the broker's, and for the time until a record is sent. */
const TIMESTAMP_MARGIN_MS = 300_000
const CLOCK_STRIDE = 32
const NO_HEADERS = Uint8Array.of(0)
const NO_BYTES = Buffer.alloc(0)
const NO_VIEW = new DataView(NO_BYTES.buffer)
const [keys, values, headerLists] = [new WordCopier(), new WordCopier(), new WordCopier()]

function limitOf(topic: OutputTopic): number {
  return Math.min(topic.maxMessageBytes, MAX_BATCH_BYTES)
}

/** A record fits the topic if its key, value and encoded headers together take no more than this. */
export function maxRecordBytes(topic: OutputTopic): number {
  return limitOf(topic) - RECORDS - RECORD_OVERHEAD
}

/** An event time as a timestamp, or the time of writing where the topic would refuse it. */
export function acceptedTimestamp(
  { timestampLimits: { before, after } }: OutputTopic,
  time: number,
  now: number,
): number {
  const limit = time > now ? after : before
  return Math.abs(time - now) <= limit - Math.min(limit / 2, TIMESTAMP_MARGIN_MS) ? Math.max(0, time) : now
}

/** Headers as `append` takes them. The last value ends the buffer, so one of fixed size can be rewritten in place. */
export function encodeHeaders(headers: readonly Header[]): Buffer {
  const out = new ByteWriter(64)
  out.varint(headers.length * 2)
  writeHeaders(headers, out)
  return out.take()
}

/** Records on their way to Kafka, already in the bytes of their batches. Committing empties it at once, for refilling. */
export class Outbox {
  /** What has been added since it was last emptied, before compression. */
  byteCount = 0
  recordCount = 0
  private clock = { time: -0.5, until: 0 }
  private readonly topics = new Map<string, PartitionOutbox[]>()

  /** The time of writing. The clock is slow, so it is read once for several records, which then commit together. */
  now(): number {
    if (this.recordCount >= this.clock.until) this.clock = { time: Date.now(), until: this.recordCount + CLOCK_STRIDE }
    return this.clock.time
  }

  /** Keep the result on a hot path: it stays good for as long as the outbox does. */
  partition(topic: OutputTopic, partition: number): PartitionOutbox {
    let partitions = this.topics.get(topic.name)
    if (!partitions) {
      partitions = []
      this.topics.set(topic.name, partitions)
    }
    partitions[partition] ??= new PartitionOutbox(this, topic, partition)
    return partitions[partition]
  }

  /** Takes everything out. */
  drain(): Parcel[] {
    this.byteCount = 0
    this.recordCount = 0
    this.clock.until = 0
    const parcels = [...this.topics.values()].flat().map((partition) => partition.drain())
    return parcels.filter((parcel) => parcel.batches.length > 0)
  }
}

export class PartitionOutbox {
  private full: Batch[] = []
  private bytes: Buffer = NO_BYTES
  private view: DataView = NO_VIEW
  private length = RECORDS
  private count = 0
  private baseTimestamp = -0.5
  private maxTimestamp = -0.5
  /** The next buffer starts as large as the last one needed to be. */
  private expectedBytes = 0
  /** Short of the limit, since a broker that compresses a batch anew can make it a little larger. */
  private readonly targetBytes: number
  private readonly maxRecordBytes: number

  constructor(
    private readonly outbox: Outbox,
    readonly output: OutputTopic,
    readonly partition: number,
  ) {
    if (!(Number.isInteger(partition) && partition >= 0)) throw new TopicMissingError(output.name, partition)
    this.targetBytes = Math.floor(Math.min(limitOf(output), FULL_BATCH_BYTES) * 0.95)
    this.maxRecordBytes = maxRecordBytes(output)
  }

  /** The plain way to add a record. */
  add({ key = null, value, headers, timestamp = Date.now() }: OutgoingRecord): void {
    const keyBytes = typeof key === 'string' ? Buffer.from(key) : key
    const valueBytes = typeof value === 'string' ? Buffer.from(value) : value
    const encoded = headers && encodeHeaders(headers)
    this.append(timestamp, keyBytes, 0, keyBytes?.length ?? 0, valueBytes, 0, valueBytes?.length ?? 0, encoded)
  }

  /**
   * The fast way. Everything is copied, so the caller may reuse its buffers. The timestamp is in whole milliseconds,
   * and `headers` come from `encodeHeaders`. Throws `RecordTooLargeError`, having added nothing.
   */
  append(
    timestamp: number,
    key: Uint8Array | null,
    keyStart: number,
    keyEnd: number,
    value: Uint8Array | null,
    valueStart: number,
    valueEnd: number,
    headers: Uint8Array = NO_HEADERS,
  ): void {
    const keyLength = key === null ? 0 : keyEnd - keyStart
    const valueLength = value === null ? 0 : valueEnd - valueStart
    const payload = keyLength + valueLength + headers.length
    if (this.length + payload + RECORD_OVERHEAD > this.bytes.length) this.makeRoom(payload)
    if (this.count === 0) {
      this.baseTimestamp = timestamp
      this.maxTimestamp = timestamp
    } else if (timestamp > this.maxTimestamp) {
      this.maxTimestamp = timestamp
    }
    // Each number in zigzag form, in which -1, for null, is 1.
    const delta = timestamp - this.baseTimestamp
    const time = delta < 0 ? -2 * delta - 1 : 2 * delta
    const offset = this.count * 2
    const keySize = key === null ? 1 : keyLength * 2
    const valueSize = value === null ? 1 : valueLength * 2
    const size = 1 + sizeOf(time) + sizeOf(offset) + sizeOf(keySize) + sizeOf(valueSize) + payload

    const { bytes, view } = this
    let at = writeVarint(bytes, this.length, size * 2)
    bytes[at++] = 0 // attributes
    at = time > 0x3fffffff ? writeVarlong(bytes, at, time) : writeVarint(bytes, at, time)
    at = writeVarint(bytes, at, offset)
    at = writeVarint(bytes, at, keySize)
    if (key !== null) at = keys.copy(key, keyStart, keyEnd, bytes, view, at)
    at = writeVarint(bytes, at, valueSize)
    if (value !== null) at = values.copy(value, valueStart, valueEnd, bytes, view, at)
    at = headerLists.copy(headers, 0, headers.length, bytes, view, at)

    this.outbox.byteCount += at - this.length
    this.outbox.recordCount++
    this.length = at
    this.count++
  }

  /** For `Outbox` alone. */
  drain(): Parcel {
    this.closeBatch()
    const batches = this.full
    this.full = []
    return { output: this.output, partition: this.partition, batches }
  }

  /** A buffer is larger than the target only when it is made for one large record, so a record that fits it may join. */
  private makeRoom(payload: number): void {
    if (payload > this.maxRecordBytes) throw new RecordTooLargeError(this.output.name, payload, this.maxRecordBytes)
    if (this.length + payload + RECORD_OVERHEAD > this.targetBytes) this.closeBatch()
    const wished = Math.min(Math.max(this.bytes.length * 4, this.expectedBytes * 1.25, 512), this.targetBytes)
    const size = Math.max(Math.floor(wished), this.length + payload + RECORD_OVERHEAD)
    const isLarge = size >= LARGE_BATCH_BYTES && size <= this.targetBytes
    const larger = isLarge ? takeBatchBuffer(this.targetBytes) : Buffer.allocUnsafe(size)
    if (this.count > 0) this.bytes.copy(larger, 0, 0, this.length)
    this.bytes = larger
    this.view = new DataView(larger.buffer, larger.byteOffset, larger.length)
  }

  private closeBatch(): void {
    if (this.count === 0) return
    const { count, baseTimestamp, maxTimestamp } = this
    this.full.push({ bytes: this.bytes.subarray(0, this.length), count, baseTimestamp, maxTimestamp })
    this.expectedBytes = this.length
    this.bytes = NO_BYTES
    this.view = NO_VIEW
    this.length = RECORDS
    this.count = 0
  }
}

function sizeOf(value: number): number {
  if (value < 0x80) return 1
  if (value < 0x4000) return 2
  let size = 3
  for (let limit = 0x200000; value >= limit; limit *= 128) size++
  return size
}

function writeVarint(bytes: Buffer, start: number, value: number): number {
  let at = start
  let rest = value | 0
  for (; rest > 0x7f; rest >>= 7) bytes[at++] = rest | 0x80
  bytes[at] = rest
  return at + 1
}

function writeVarlong(bytes: Buffer, start: number, value: number): number {
  let at = start
  let rest = value
  for (; rest > 0x7f; rest = Math.floor(rest / 128)) bytes[at++] = (rest % 128) | 0x80
  bytes[at] = rest
  return at + 1
}
