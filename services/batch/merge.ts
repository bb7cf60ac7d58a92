import { byTimeAndKey, type EntryCursor } from '../engine/runs/block.js'
import { SortedRuns } from '../engine/runs/sorted-runs.js'
import { Slice } from '../engine/slice.js'
import type { Extent, Spill } from '../store/spill.js'
import { SpillStore } from '../store/spill-store.js'

const ENTRIES_BETWEEN_RESTS = 16_384
const BLOCKS_BETWEEN_RESTS = 256

/** Visits the entries of sorted blocks by time, key and order, in bounded memory. It awaits `rest` every so often. */
export async function mergeBlocks(
  spill: Spill,
  blocks: readonly Extent[],
  visit: (entry: EntryCursor) => void,
  rest: () => Promise<void>,
): Promise<void> {
  const store = new SpillStore(spill, 0)
  const runs = new SortedRuns(store, '', '', { compare: byTimeAndKey, fanIn: Infinity })
  for (const [index, block] of blocks.entries()) {
    runs.add(store.lend(block))
    if (index % BLOCKS_BETWEEN_RESTS === 0) await rest()
  }
  while (!runs.compact(new Slice(() => true, ENTRIES_BETWEEN_RESTS), true)) await rest()
  while (visitSome(runs, visit)) await rest()
}

function visitSome(runs: SortedRuns, visit: (entry: EntryCursor) => void): boolean {
  for (let left = ENTRIES_BETWEEN_RESTS; left > 0; left--) {
    const entry = runs.peek()
    if (entry === undefined) return false
    visit(entry)
    runs.pop()
  }
  return true
}
