import { ByteWriter, putVarint, VARINT_ROOM } from '../bytes/writer.js'
import type { Key } from '../keys/keys.js'
import { type Envelope, packHeaders } from '../records/envelope.js'
import type { Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { writeText, writeValue } from '../values/codec.js'
import { PLAIN_SHAPE, type RowShape, shapeOf } from '../values/row-shape.js'
import { type Block, type CompareEntries, EntryCursor, type EntryHead, HAS_HEADERS, HAS_REST } from './block.js'
import { fetchAhead, sortedSpans, spansByKeyFirst } from './sort-entries.js'

/** Small enough that a merge can hold one block of each of hundreds of runs, and far below any topic's limit. */
export const BLOCK_BYTES = 64 * 1024

type Span = readonly [start: number, end: number]

class Head implements EntryHead {
  time = Number.NaN
  lane = 0
  seq = Number.NaN
  rest = ''
  flags = 0
  key: Key = ''
  readonly round = 0
  start = 0

  set(order: Order, key: Key, flags: number): this {
    this.time = order.time
    this.lane = order.lane
    this.seq = order.seq
    this.rest = order.rest
    this.key = key
    this.flags = flags
    return this
  }
}

/** Collects entries in any order, as bytes, and seals them into sorted blocks. Entries that came in order are not sorted. */
export class EntryBuffer {
  private out = new ByteWriter(256)
  private shapes: RowShape[] = []
  private shape = PLAIN_SHAPE
  private shapeNumber = -1
  private latest = new Head()
  private previous = new Head()
  private sorted = true
  private count = 0
  private payloadStart = 0
  /** The last entry of each full block, as long as the entries are in order. */
  private cuts: Span[] = []
  private cutAt = BLOCK_BYTES

  /** With no `compare`, the caller adds entries in order. */
  constructor(private readonly compare?: CompareEntries) {}

  get byteLength(): number {
    return this.out.length
  }

  /** Starts an entry. The caller writes its payload to the writer returned, then calls `close`. */
  open(order: Order, key: Key, flags: number, shape = PLAIN_SHAPE): ByteWriter {
    const out = this.out
    const head = this.previous.set(order, key, order.rest === '' ? flags & ~HAS_REST : flags | HAS_REST)
    this.previous = this.latest
    this.latest = head
    if (this.sorted && out.length > 0 && (this.compare?.(this.previous, head) ?? 0) > 0) this.sorted = false
    if (shape !== this.shape || this.shapeNumber < 0) this.useShape(shape)
    head.start = out.length
    out.reserve(9 + 2 * VARINT_ROOM)
    const { view, length: at } = out
    view.setUint8(at, head.flags)
    view.setFloat64(at + 1, head.time, true)
    out.length = putVarint(view, putVarint(view, at + 9, head.lane), head.seq)
    writeText(out, key)
    if (head.flags & HAS_REST) writeText(out, head.rest)
    out.reserve(VARINT_ROOM + 4)
    this.payloadStart = out.length = putVarint(out.view, out.length, this.shapeNumber) + 4
    return out
  }

  close(): void {
    const out = this.out
    out.view.setInt32(this.payloadStart - 4, out.length - this.payloadStart, true)
    this.count++
    if (out.length >= this.cutAt) {
      this.cuts.push([this.latest.start, out.length])
      this.cutAt = out.length + BLOCK_BYTES
    }
  }

  /** Takes back the entry that is open. */
  cancel(): void {
    const head = this.latest
    this.out.length = head.start
    this.latest = this.previous
    this.previous = head
  }

  /** If it throws, it has added nothing. */
  addRow(order: Order, key: Key, flags: number, row: Row, envelope?: Envelope): void {
    const shape = shapeOf(row, this.shape)
    const out = this.open(order, key, flags, shape)
    try {
      shape.write(out, row)
    } catch (error) {
      this.cancel()
      throw error
    }
    if (envelope !== undefined && packHeaders(envelope, out)) out.bytes[this.latest.start] |= HAS_HEADERS
    this.close()
  }

  /** Adds the cursor's entry, whose payload has not been read. */
  copy(entry: EntryCursor): void {
    this.open(entry, entry.key, entry.flags, entry.shape).append(entry.reader.bytes, entry.reader.at, entry.end)
    this.close()
  }

  private useShape(shape: RowShape): void {
    this.shape = shape
    this.shapeNumber = this.shapes.indexOf(shape)
    if (this.shapeNumber < 0) this.shapeNumber = this.shapes.push(shape) - 1
  }

  /** The entries as blocks that follow one another in order, each in memory of its own. The buffer is then empty. */
  seal(round = 0): Block[] {
    const { length } = this.out
    if (length === 0) return []
    const trailer = new ByteWriter(64)
    writeValue(
      trailer,
      this.shapes.map((shape) => shape.names),
    )
    if (round !== 0) trailer.varint(round)
    const blocks = this.sorted ? this.blocksAsAdded(trailer) : this.sortedBlocks(trailer)
    // There is a buffer for each pair of tasks, so one that has gone quiet gives its room back.
    if (this.out.bytes.length > Math.max(4096, 8 * length)) this.out = new ByteWriter(2 * length)
    this.out.length = 0
    this.shapes = []
    this.shapeNumber = -1
    this.sorted = true
    this.count = 0
    this.cuts = []
    this.cutAt = BLOCK_BYTES
    return blocks
  }

  private blocksAsAdded(trailer: ByteWriter): Block[] {
    const { cuts, out } = this
    if (cuts.at(-1)?.[1] !== out.length) cuts.push([this.latest.start, out.length])
    return cuts.map((last, index) => blockOf(out.bytes, index === 0 ? 0 : cuts[index - 1][1], last, trailer))
  }

  private sortedBlocks(trailer: ByteWriter): Block[] {
    const { out, compare } = this
    const { length } = out
    const sort = compare?.startsWithKey ? spansByKeyFirst : sortedSpans
    const newCursor = (): EntryCursor => new EntryCursor(out.bytes, this.shapes, 0, length)
    const spans = sort(newCursor, this.count, compare as CompareEntries)
    const blocks: Block[] = []
    // Each block is gathered behind the entries, as copying within one buffer needs no subarray for each.
    for (let at = 0; at < spans.length; at += 2) {
      fetchAhead(out.bytes, spans, at)
      const size = spans[at + 1] - spans[at]
      out.reserve(size)
      out.bytes.copyWithin(out.length, spans[at], spans[at + 1])
      out.length += size
      if (out.length - length < BLOCK_BYTES && at + 2 < spans.length) continue
      blocks.push(blockOf(out.bytes, length, [out.length - size, out.length], trailer))
      out.length = length
    }
    return blocks
  }
}

/** Of the entries from `from` to the end of the last. */
function blockOf(bytes: Buffer, from: number, [lastStart, end]: Span, trailer: ByteWriter): Block {
  const block = Buffer.allocUnsafeSlow(end - from + trailer.length + 8)
  trailer.bytes.copy(block, bytes.copy(block, 0, from, end), 0, trailer.length)
  block.writeUInt32LE(lastStart - from, block.length - 8)
  block.writeUInt32LE(end - from, block.length - 4)
  return block
}
