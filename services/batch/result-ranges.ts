/** Cuts an output's sorted blocks into ranges of its order, so that each can be merged on any thread. */
import { byTimeAndKey, type EntryHead } from '../engine/runs/block.js'
import type { Extent } from '../store/spill.js'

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
