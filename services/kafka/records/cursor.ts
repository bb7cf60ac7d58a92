/**
 * Reads Kafka's record batches in place, and leaves out aborted transactions and control records. `outbox.ts` writes
 * them.
 */

import { crc32c } from '@node-rs/crc32'
import { markSteady } from '../../engine/bytes/steady.js'
import { messageOf } from '../../engine/diagnostics/errors.js'
import { COMPRESSIONS, NO_EPOCH, type TopicPartition } from '../config.js'
import { UnreadableBatchError } from '../errors.js'
import { readInt64 } from '../protocol/wire.js'
import { decompress } from './compression.js'
import { holdFrameBuffer, releaseFrameBuffer } from './frame-buffers.js'
import * as At from './layout.js'

export interface AbortedTransaction {
  readonly producerId: number
  readonly firstOffset: number
}

/** Where the batch at `start` ends, or -1 if it is cut short, as the last one of a fetch may be. */
function endOfBatch(batches: Buffer, start: number): number {
  if (start + At.LEADER_EPOCH > batches.length) return -1
  const end = start + At.LEADER_EPOCH + batches.readUInt32BE(start + At.LENGTH)
  return end > batches.length ? -1 : end
}

export interface Position {
  readonly offset: number
  /** The leader epoch of the batch before it. */
  readonly epoch: number
}

/** The position after the last whole batch. It goes by the batches' bounds, since compaction can leave one with no records. */
export function positionAfter(place: TopicPartition, batches: Buffer, from: Position): Position {
  let { offset, epoch } = from
  for (let start = 0, end = endOfBatch(batches, 0); end >= 0; start = end, end = endOfBatch(batches, start)) {
    const base = readInt64(batches, start + At.BASE_OFFSET)
    if (batches[start + At.MAGIC] !== 2 || end - start < At.RECORDS) {
      throw new UnreadableBatchError(place, base, 'it is damaged, or in a format from before Kafka 0.11')
    }
    offset = Math.max(offset, base + batches.readInt32BE(start + At.LAST_OFFSET_DELTA) + 1)
    epoch = batches.readInt32BE(start + At.LEADER_EPOCH)
  }
  return { offset, epoch }
}

/**
 * Walks the committed records of one fetch from one partition: `while (cursor.next()) ...`. It allocates nothing for a
 * record. `bytes` may change at each step, and is written over after `release`, so whatever is kept of it must be a copy.
 */
export class RecordCursor {
  bytes: Buffer
  // Fractions at first, so that V8 stores both as doubles from the start.
  offset = -0.5
  timestamp = -0.5
  /** The leader epoch of the record's batch. */
  epoch = NO_EPOCH
  /** A null key or value has an empty range. */
  keyIsNull = true
  keyStart = 0
  keyEnd = 0
  valueIsNull = true
  valueStart = 0
  valueEnd = 0
  headerCount = 0
  headersStart = 0
  /** The value of the header that `findHeader` last found. */
  headerStart = 0
  headerEnd = 0
  private headerIsNull = false
  private at = 0
  private nextRecord = 0
  private recordsLeft = 0
  private nextBatch = 0
  private baseOffset = -0.5
  private endOffset = -0.5
  private baseTimestamp = -0.5
  /** 0 where the broker's time of appending replaces the records' own. */
  private timestampScale = 1
  /** Latest first. */
  private readonly abortedAhead: AbortedTransaction[]
  private readonly aborting = new Set<number>()

  /** Gives the records from offset `from` and below `until`. */
  constructor(
    readonly place: TopicPartition,
    private readonly batches: Buffer,
    aborted: readonly AbortedTransaction[],
    private readonly from: number,
    private readonly until = Number.POSITIVE_INFINITY,
  ) {
    holdFrameBuffer(batches)
    this.bytes = batches
    this.abortedAhead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset)
  }

  /** Moves to the next record. Throws `UnreadableBatchError` before giving any record of a damaged batch. */
  next(): boolean {
    do {
      if (this.recordsLeft === 0 && !this.openBatch()) return false
      this.recordsLeft--
      this.at = this.nextRecord
      const length = this.varint()
      this.nextRecord = this.at + length
      this.at++ // attributes
      this.timestamp = this.baseTimestamp + this.varlong() * this.timestampScale
      this.offset = this.baseOffset + this.varint()
      const keyLength = this.varint()
      this.keyIsNull = keyLength < 0
      this.keyStart = this.at
      if (keyLength > 0) this.at += keyLength
      this.keyEnd = this.at
      const valueLength = this.varint()
      this.valueIsNull = valueLength < 0
      this.valueStart = this.at
      if (valueLength > 0) this.at += valueLength
      this.valueEnd = this.at
      this.headerCount = this.varint()
      this.headersStart = this.at
      if (this.at > this.nextRecord || this.nextRecord > this.bytes.length)
        throw this.unreadable('a record is malformed')
    } while (this.offset < this.from)
    return this.offset < this.until
  }

  /** At most once, when neither the cursor nor its bytes will be read again. */
  release(): void {
    releaseFrameBuffer(this.batches)
  }

  /** Sets `headerStart` and `headerEnd` to the value of the last header of this name, unless there is none or it is null. */
  findHeader(name: Uint8Array): boolean {
    let start = -1
    let end = -1
    this.at = this.headersStart
    for (let left = this.headerCount; left > 0; left--) {
      const nameLength = this.varint()
      let same = nameLength === name.length
      for (let index = 0; same && index < nameLength; index++) same = this.bytes[this.at + index] === name[index]
      this.at += nameLength
      this.readHeaderValue()
      if (same) {
        start = this.headerIsNull ? -1 : this.headerStart
        end = this.headerEnd
      }
    }
    this.headerStart = start
    this.headerEnd = end
    return start >= 0
  }

  /** Copies of all the headers, in order. */
  headers(): [name: string, value: Buffer | null][] {
    this.at = this.headersStart
    return Array.from({ length: this.headerCount }, () => {
      const nameLength = this.varint()
      const name = this.bytes.toString('utf8', this.at, this.at + nameLength)
      this.at += nameLength
      this.readHeaderValue()
      return [name, this.copy(this.headerIsNull, this.headerStart, this.headerEnd)]
    })
  }

  /** A copy. */
  key(): Buffer | null {
    return this.copy(this.keyIsNull, this.keyStart, this.keyEnd)
  }

  /** A copy. */
  value(): Buffer | null {
    return this.copy(this.valueIsNull, this.valueStart, this.valueEnd)
  }

  private copy(isNull: boolean, start: number, end: number): Buffer | null {
    return isNull ? null : Buffer.from(this.bytes.subarray(start, end))
  }

  private readHeaderValue(): void {
    const length = this.varint()
    this.headerIsNull = length < 0
    this.headerStart = this.at
    if (length > 0) this.at += length
    this.headerEnd = this.at
  }

  private varint(): number {
    const bytes = this.bytes
    let byte = bytes[this.at++]
    let value = byte & 0x7f
    for (let shift = 7; byte > 0x7f; shift += 7) {
      byte = bytes[this.at++]
      value |= (byte & 0x7f) << shift
    }
    return (value >>> 1) ^ -(value & 1)
  }

  private varlong(): number {
    const bytes = this.bytes
    const first = bytes[this.at++]
    let magnitude = (first & 0x7f) >> 1
    for (let byte = first, scale = 64; byte > 0x7f; scale *= 128) {
      byte = bytes[this.at++]
      magnitude += (byte & 0x7f) * scale
    }
    return first & 1 ? -1 - magnitude : magnitude
  }

  /** Moves to the next batch that has committed records. */
  private openBatch(): boolean {
    if (this.nextRecord > 0 && this.nextRecord < this.bytes.length) throw this.unreadable('it miscounts its records')
    for (;;) {
      const end = endOfBatch(this.batches, this.nextBatch)
      if (end < 0) return false
      const batch = this.batches.subarray(this.nextBatch, end)
      this.baseOffset = readInt64(batch, At.BASE_OFFSET)
      if (this.baseOffset >= this.until) return false
      this.endOffset = this.baseOffset + batch.readInt32BE(At.LAST_OFFSET_DELTA) + 1
      if (crc32c(batch.subarray(At.ATTRIBUTES)) !== batch.readUInt32BE(At.CRC)) {
        throw this.unreadable("its checksum is wrong. Check the broker's disk")
      }
      const attributes = batch.readInt16BE(At.ATTRIBUTES)
      const wanted = this.isCommittedData(batch, attributes) && batch.readInt32BE(At.RECORD_COUNT) > 0
      if (wanted) this.readRecordsOf(batch, attributes)
      this.nextBatch = end
      if (wanted) return true
    }
  }

  private isCommittedData(batch: Buffer, attributes: number): boolean {
    if (!(attributes & (At.TRANSACTIONAL | At.CONTROL))) return true
    const ahead = this.abortedAhead
    while (ahead.length > 0 && ahead[ahead.length - 1].firstOffset < this.endOffset) {
      this.aborting.add(ahead[ahead.length - 1].producerId)
      ahead.pop()
    }
    const producerId = readInt64(batch, At.PRODUCER_ID)
    if (!(attributes & At.CONTROL)) return !this.aborting.has(producerId)
    // The batch's flag tells a marker, never a record's key, which a user's record can share.
    if (isAbortMarker(batch)) this.aborting.delete(producerId)
    return false
  }

  private readRecordsOf(batch: Buffer, attributes: number): void {
    const compression = COMPRESSIONS[attributes & At.CODEC_MASK]
    if (!compression) throw this.unreadable('its compression is unknown')
    try {
      this.bytes = markSteady(decompress(compression, batch.subarray(At.RECORDS)))
    } catch (error) {
      throw this.unreadable(messageOf(error))
    }
    this.nextRecord = 0
    this.epoch = batch.readInt32BE(At.LEADER_EPOCH)
    this.recordsLeft = batch.readInt32BE(At.RECORD_COUNT)
    this.timestampScale = attributes & At.LOG_APPEND_TIME ? 0 : 1
    this.baseTimestamp = readInt64(batch, this.timestampScale ? At.BASE_TIMESTAMP : At.MAX_TIMESTAMP)
  }

  private unreadable(reason: string): Error {
    return new UnreadableBatchError(this.place, this.baseOffset, reason, this.endOffset)
  }
}

/** A marker's one record has a key of two 16-bit numbers: a version, and 0 for abort or 1 for commit. */
function isAbortMarker(batch: Buffer): boolean {
  if (batch.readInt32BE(At.RECORD_COUNT) === 0) return false
  let at = At.RECORDS
  // Length, attributes, timestamp, offset and key length. Compaction can make the timestamp several bytes long.
  for (let fields = 5; fields > 0; at++) if (batch.readUInt8(at) < 0x80) fields--
  return batch.readInt16BE(at + 2) === 0
}
