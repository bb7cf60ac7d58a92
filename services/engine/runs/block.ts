/**
 * A block is a sorted list of entries, packed into bytes. It is the one unit of the shuffle, of short-lived state and of a
 * replay's spills, so it moves between them without being decoded.
 *
 *   entry    flags, time, lane, seq, key, rest (if flagged), shape number, payload length (4 bytes), payload
 *   trailer  the shapes' field names, its round if it has one, offset of the last entry (4 bytes), offset of the trailer (4 bytes)
 */
import { ByteReader } from '../bytes/reader.js'
import type { Key } from '../keys/keys.js'
import type { KeySorter } from '../keys/radix-sort.js'
import { compareOrders, nanosOf, type Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { readText, readValue } from '../values/codec.js'
import { PLAIN_SHAPE, type RowShape, shapeNamed } from '../values/row-shape.js'

export type Block = Buffer

export const SECOND_INPUT = 1
export const LATE = 2
/** A table's row is deleted. There is no payload. */
export const REMOVAL = 4
export const HAS_REST = 8
/** At equal times: table rows, then stream records, then timers. */
export const TABLE_ROW = 0
export const STREAM_RECORD = 16
export const TIMER = 32
/** The payload ends with its message's headers. See `packHeaders`. */
export const HAS_HEADERS = 128
/** Every row of a table is deleted. There is no payload, and every task is sent one. */
export const TRUNCATION = 64
const RANK = STREAM_RECORD | TIMER

export interface EntryHead extends Order {
  readonly flags: number
  readonly key: Key
  /** Its block's, which is 0 outside the stages that work in rounds. */
  readonly round: number
}

export interface CompareEntries {
  (a: EntryHead, b: EntryHead): number
  /** Set if, within a round, it goes by the key and then by this. A buffer can then sort without most comparisons. */
  readonly withinKey?: CompareEntries
  /** With `withinKey`: only a key's last row or removal counts, so a buffer may leave out those before it. */
  readonly lastWins?: boolean
}

/** The order in which an ordered step works. */
export const inEventOrder: CompareEntries = (a, b) => {
  if (a.time !== b.time) return a.time < b.time ? -1 : 1
  const finer = (a.flags | b.flags) & TIMER ? 0 : nanosOf(a) - nanosOf(b)
  return finer || (a.flags & RANK) - (b.flags & RANK) || compareOrders(a, b) || a.flags - b.flags
}

/** The order of partial results, and of a replay's output. */
export const byTimeAndKey: CompareEntries = (a, b) => {
  if (a.time !== b.time) return a.time < b.time ? -1 : 1
  return a.key === b.key ? compareOrders(a, b) : a.key < b.key ? -1 : 1
}

export function byRound(within: CompareEntries): CompareEntries {
  return (a, b) => a.round - b.round || within(a, b)
}

export function copyHead({ time, lane, seq, rest, flags, key, round }: EntryHead): EntryHead {
  return { time, lane, seq, rest, flags, key, round }
}

/** Walks entries. After `next()`, `reader` stands at the entry's payload, which ends at `end`. */
export class EntryCursor implements EntryHead {
  time = Number.NaN
  lane = 0
  seq = Number.NaN
  rest = ''
  flags = 0
  key: Key = ''
  shape = PLAIN_SHAPE
  start = 0
  end: number
  readonly reader: ByteReader

  constructor(
    bytes: Buffer,
    private readonly shapes: readonly RowShape[],
    from: number,
    private readonly limit: number,
    readonly round = 0,
  ) {
    this.reader = new ByteReader(bytes)
    this.end = from
  }

  static over(block: Block, from = 0): EntryCursor {
    const limit = block.readUInt32LE(block.length - 4)
    const trailer = new ByteReader(block, limit)
    const lists = readValue(trailer) as (string[] | null)[]
    const shapes = lists.map((names) => (names === null ? PLAIN_SHAPE : shapeNamed(names)))
    return new EntryCursor(block, shapes, from, limit, trailer.at < block.length - 8 ? trailer.varint() : 0)
  }

  /** The heads of a block's first and last entries. */
  static bounds(block: Block): [first: EntryHead, last: EntryHead] {
    const cursor = EntryCursor.over(block)
    cursor.next()
    return [copyHead(cursor), copyHead(cursor.toLast())]
  }

  /** For a cursor over a block. */
  toLast(): this {
    const { bytes } = this.reader
    this.moveTo(bytes.readUInt32LE(bytes.length - 8))
    return this
  }

  next(): boolean {
    if (this.end === this.limit) return false
    const reader = this.reader
    this.start = reader.at = this.end
    this.flags = reader.byte()
    this.time = reader.double()
    this.lane = reader.varint()
    this.seq = reader.varint()
    this.key = readText(reader)
    this.rest = this.flags & HAS_REST ? readText(reader) : ''
    this.shape = this.shapes[reader.varint()]
    reader.at += 4
    this.end = reader.at + reader.view.getInt32(reader.at - 4, true)
    return true
  }

  /** Passes an entry, and gives its key to the sorter with no string in between. Only `start` and `end` then tell of the entry. */
  passInto(sorter: KeySorter): boolean {
    if (this.end === this.limit) return false
    const { reader } = this
    this.start = this.end
    const flags = reader.bytes[this.start]
    reader.at = this.start + 9
    reader.varint()
    reader.varint()
    const keyAt = reader.at
    const header = reader.varint()
    if ((header & 1) === 0 && sorter.addAscii(reader.view, reader.at, reader.at + (header >>> 1)))
      reader.at += header >>> 1
    else {
      reader.at = keyAt
      sorter.add(readText(reader))
    }
    const restBytes = flags & HAS_REST ? reader.varint() >>> 1 : 0
    reader.at += restBytes
    reader.varint()
    this.end = reader.at + 4 + reader.view.getInt32(reader.at, true)
    return true
  }

  moveTo(start: number): void {
    this.end = start
    this.next()
  }

  /** Of the entry after this one, or NaN if the block has no more. */
  get nextTime(): number {
    return this.end === this.limit ? Number.NaN : this.reader.view.getFloat64(this.end + 1, true)
  }

  /** Null for a removal. */
  row(): Row | null {
    return this.flags & REMOVAL ? null : this.shape.read(this.reader)
  }
}
