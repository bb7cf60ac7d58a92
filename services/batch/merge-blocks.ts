/** Sorting by time, key and order, in bounded memory. */
import { byTimeAndKey, type EntryCursor } from '../engine/runs/block.js'
import { EntryBuffer } from '../engine/runs/entry-buffer.js'
import { SortedRuns } from '../engine/runs/sorted-runs.js'
import { WorkSlice } from '../engine/task/work-slice.js'
import type { Extent, ReadBuffers, Spill } from '../store/spill.js'
import { SpillStore } from '../store/spill-store.js'

const ENTRIES_BETWEEN_RESTS = 16_384
const BYTES_BETWEEN_RESTS = 2 * 1024 * 1024
const BLOCKS_BETWEEN_RESTS = 256
const RUN_BYTES = 4 * 1024 * 1024

type Visit = (entry: EntryCursor) => void

/** Visits the entries of sorted blocks in order. Every so often it awaits `rest`, with the bytes passed since. */
export async function mergeBlocks(
  spill: Spill,
  blocks: readonly Extent[],
  visit: Visit,
  rest: (bytes: number) => Promise<void>,
  buffers?: ReadBuffers,
): Promise<void> {
  const store = new SpillStore(spill, 0, buffers)
  const runs = new SortedRuns(store, '', '', { compare: byTimeAndKey, fanIn: Infinity })
  for (const [index, block] of blocks.entries()) {
    runs.add(store.lend(block))
    if (index % BLOCKS_BETWEEN_RESTS === 0) await rest(0)
  }
  while (!runs.compact(new WorkSlice(() => true, ENTRIES_BETWEEN_RESTS), true)) await rest(0)
  while (runs.peek() !== undefined) await rest(visitSome(runs, visit))
}

function visitSome(runs: SortedRuns, visit: Visit): number {
  let bytes = 0
  for (let entry = runs.peek(); entry !== undefined && bytes < BYTES_BETWEEN_RESTS; entry = runs.peek()) {
    bytes += entry.end - entry.start
    visit(entry)
    runs.pop()
  }
  return bytes
}

/** Takes entries in any order: `entries.open`, write the payload, then `close`. */
export class Sorter {
  readonly entries = new EntryBuffer(byTimeAndKey)
  private readonly blocks: Extent[] = []

  constructor(private readonly spill: Spill) {}

  close(): void {
    this.entries.close()
    if (this.entries.byteLength >= RUN_BYTES) this.seal()
  }

  drain(visit: Visit, rest: () => Promise<void>): Promise<void> {
    this.seal()
    return mergeBlocks(this.spill, this.blocks, visit, rest)
  }

  private seal(): void {
    this.entries.lend((block) => this.blocks.push(this.spill.put(block)))
  }
}
