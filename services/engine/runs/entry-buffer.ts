import { ownCopy } from '../bytes/copy.js'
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

/** By where its first and its last entry start, and where that ends. */
type GiveBlock = (from: number, lastStart: number, end: number) => void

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
  private readonly out = new ByteWriter(256)
  private shapes: RowShape[] = []
  private shape = PLAIN_SHAPE
  private shapeNumber = -1
  private latest = new Head()
  private previous = new Head()
  private sorted = true
  /** All entries have come in the order that those of one key must have. */
  private sortedWithinKeys = true
  private count = 0
  private payloadStart = 0
  /** The last entry of each full block, as long as the entries are in order. */
  private cuts: { readonly lastStart: number; readonly end: number }[] = []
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
    if (this.compare !== undefined && out.length > 0) this.noteOrder(this.compare, this.previous, head)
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

  private noteOrder(compare: CompareEntries, before: Head, head: Head): void {
    if (this.sorted && compare(before, head) > 0) this.sorted = false
    if (this.sortedWithinKeys && (compare.withinKey?.(before, head) ?? 1) > 0) this.sortedWithinKeys = false
  }

  close(): void {
    const out = this.out
    out.view.setInt32(this.payloadStart - 4, out.length - this.payloadStart, true)
    this.count++
    if (out.length >= this.cutAt) {
      this.cuts.push({ lastStart: this.latest.start, end: out.length })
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

  /** Its entries have come in order and fill a block, so there is nothing to gain by holding them. */
  get isFullAndSorted(): boolean {
    return this.sorted && this.out.length >= BLOCK_BYTES
  }

  /** As `lend`, each in memory of its own. */
  seal(round = 0): Block[] {
    const blocks: Block[] = []
    this.lend((block) => blocks.push(ownCopy(block)), round)
    return blocks
  }

  /** Gives the entries as blocks that follow one another in order, each good only during that call. The buffer is then empty. */
  lend(take: (block: Block) => void, round = 0): void {
    if (this.out.length === 0) return
    const trailer = new ByteWriter(64)
    writeValue(
      trailer,
      this.shapes.map((shape) => shape.names),
    )
    if (round !== 0) trailer.varint(round)
    const give: GiveBlock = (from, lastStart, end) => lendBlock(this.out, from, lastStart, end, trailer, take)
    if (this.sorted) this.giveAsAdded(give)
    else this.giveSorted(give)
    // There is a buffer for each pair of tasks, so one that has gone quiet gives its room back.
    this.out.reuse(4096)
    this.shapes = []
    this.shapeNumber = -1
    this.sorted = true
    this.sortedWithinKeys = true
    this.count = 0
    this.cuts = []
    this.cutAt = BLOCK_BYTES
  }

  private giveAsAdded(give: GiveBlock): void {
    const { cuts, out } = this
    let from = 0
    for (const { lastStart, end } of cuts) {
      give(from, lastStart, end)
      from = end
    }
    if (from < out.length) give(from, this.latest.start, out.length)
  }

  private giveSorted(give: GiveBlock): void {
    const { out, count } = this
    const compare = this.compare as CompareEntries
    const { length } = out
    const newCursor = (): EntryCursor => new EntryCursor(out.bytes, this.shapes, 0, length)
    const spans = compare.withinKey
      ? spansByKeyFirst(newCursor, count, compare, this.sortedWithinKeys)
      : sortedSpans(newCursor, count, compare)
    for (let at = 0; at < spans.length; out.length = length) {
      at = gather(out, spans, at)
      give(length, out.length - (spans[at - 1] - spans[at - 2]), out.length)
    }
  }
}

/**
 * Copies a block's worth of entries behind all the others, as copying within one buffer needs no subarray for each. Gives the place in
 * `spans` at which it has stopped.
 */
function gather(out: ByteWriter, spans: Int32Array, from: number): number {
  const full = out.length + BLOCK_BYTES
  let at = from
  for (; at < spans.length && out.length < full; at += 2) {
    fetchAhead(out.bytes, spans, at)
    const size = spans[at + 1] - spans[at]
    out.reserve(size)
    out.bytes.copyWithin(out.length, spans[at], spans[at + 1])
    out.length += size
  }
  return at
}

/** The block stays where its entries lie, and its trailer covers what follows them for that long. */
function lendBlock(
  out: ByteWriter,
  from: number,
  lastStart: number,
  end: number,
  trailer: ByteWriter,
  take: (block: Block) => void,
): void {
  out.reserve(trailer.length + 8)
  const block = out.bytes.subarray(from, end + trailer.length + 8)
  const covered = Buffer.from(block.subarray(end - from))
  trailer.bytes.copy(block, end - from, 0, trailer.length)
  block.writeUInt32LE(lastStart - from, block.length - 8)
  block.writeUInt32LE(end - from, block.length - 4)
  try {
    take(block)
  } finally {
    covered.copy(block, end - from)
  }
}
