/** Merges one range of an output's sorted blocks, into memory that the writing thread can read. */
import { WordCopier } from '../engine/bytes/copy.js'
import { ByteWriter } from '../engine/bytes/writer.js'
import { byTimeAndKey, EntryCursor, type EntryHead } from '../engine/runs/block.js'
import { Heap } from '../engine/runs/heap.js'
import type { EncodedRows } from '../formats/files/write/row-groups.js'
import { ReadBuffers, type Spill } from '../store/spill.js'
import type { ResultRange } from './result-ranges.js'

/** A merger's rows are good until it is given this many more ranges. */
export const RANGES_AT_ONCE = 3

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
