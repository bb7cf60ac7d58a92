/** Cuts an output's sorted blocks into ranges of its order, so that each can be merged on any thread. */
import { WordCopier } from '../engine/bytes/copy.js'
import { ByteWriter } from '../engine/bytes/writer.js'
import { byTimeAndKey, EntryCursor, type EntryHead } from '../engine/runs/block.js'
import { Heap } from '../engine/runs/heap.js'
import { type Extent, ReadBuffers, type Spill } from '../store/spill.js'
import type { EncodedRows } from './even-writer.js'

export interface ResultBlock {
  readonly extent: Extent
  readonly first: EntryHead
  readonly last: EntryHead
}

export interface ResultRange {
  /** In the order of their first entries. */
  readonly blocks: readonly ResultBlock[]
  readonly from?: EntryHead
  readonly until?: EntryHead
  /** Of the blocks that begin in it. */
  readonly bytes: number
}

/** A block that crosses a cut is read on both sides, so a range begins with at most a third of its bytes. */
const PARTS = 3
const LEAST_BYTES = 2 ** 20
/** A merger's rows are good until it is given this many more ranges. */
export const RANGES_AT_ONCE = 3

export const bytesOf = (blocks: readonly ResultBlock[]): number =>
  blocks.reduce((sum, { extent }) => sum + extent[2], 0)

/** Undefined if so many blocks overlap that a range would need more than about `mostBytes`. */
export function rangesOf(unsorted: readonly ResultBlock[], mostBytes: number): ResultRange[] | undefined {
  const all = unsorted.toSorted((a, b) => byTimeAndKey(a.first, b.first))
  const ranges: ResultRange[] = []
  let crossing: ResultBlock[] = []
  for (let next = 0; next < all.length; ) {
    const begun = next
    const crossingBytes = bytesOf(crossing)
    if (PARTS * crossingBytes > mostBytes) return undefined
    const wanted = Math.max(Math.min(LEAST_BYTES, mostBytes), (PARTS - 1) * crossingBytes)
    let bytes = 0
    do bytes += all[next++].extent[2]
    while (next < all.length && bytes < wanted)
    const blocks = [...crossing, ...all.slice(begun, next)]
    const until = all.at(next)?.first
    ranges.push({ blocks, from: ranges.at(-1)?.until, until, bytes })
    crossing = until ? blocks.filter(({ last }) => byTimeAndKey(last, until) >= 0) : []
  }
  return ranges
}

export class RangeMerger {
  private readonly buffers = new ReadBuffers()
  private readonly out = new ByteWriter()
  private readonly shared = Array.from({ length: RANGES_AT_ONCE }, () => new SharedArrayBuffer(0))
  private turn = 0

  constructor(private readonly spill: Spill) {}

  merge(range: ResultRange): EncodedRows {
    const { out, shared } = this
    out.length = 0
    const ends = new Int32Array(this.copyInOrder(range))
    const at = this.turn++ % RANGES_AT_ONCE
    if (shared[at].byteLength < out.length) shared[at] = new SharedArrayBuffer(out.bytes.length)
    const bytes = Buffer.from(shared[at], 0, out.length)
    return { bytes: out.length === 0 ? bytes : bytes.fill(out.bytes.subarray(0, out.length)), ends }
  }

  private copyInOrder({ blocks, from, until }: ResultRange): number[] {
    const heap = new Heap<Reading>((a, b) => byTimeAndKey(a.cursor, b.cursor))
    const ends: number[] = []
    for (const [at, block] of blocks.entries()) {
      const cursor = EntryCursor.over(this.spill.get(block.extent, this.buffers))
      do cursor.next()
      while (from !== undefined && byTimeAndKey(cursor, from) < 0)
      heap.push({ cursor, copier: new WordCopier() })
      this.copyBefore(blocks.at(at + 1)?.first ?? until, heap, ends)
    }
    for (const { cursor } of heap.takeAll()) this.buffers.giveBack(cursor.reader.bytes)
    return ends
  }

  private copyBefore(limit: EntryHead | undefined, heap: Heap<Reading>, ends: number[]): void {
    const { out } = this
    for (let least = heap.least(); least !== undefined; least = heap.least()) {
      const { cursor, copier } = least
      if (limit !== undefined && byTimeAndKey(cursor, limit) >= 0) return
      const { bytes, at } = cursor.reader
      out.reserve(cursor.end - at)
      out.length = copier.copy(bytes, at, cursor.end, out.bytes, out.view, out.length)
      ends.push(out.length)
      if (cursor.next()) heap.leastChanged()
      else {
        heap.pop()
        this.buffers.giveBack(bytes)
      }
    }
  }
}

interface Reading {
  readonly cursor: EntryCursor
  readonly copier: WordCopier
}
