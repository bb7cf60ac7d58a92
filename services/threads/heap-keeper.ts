/**
 * Keeps the heap of a thread that streams near what it holds. Some of each row group or pane outlives the young generation,
 * and V8 would let that reach three times the live heap.
 */
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

const MOST_GROWTH = 1.25

export interface HeapKeeping {
  readonly leastPauseMs: number
  /** Collections take at most this share of the time. */
  readonly mostShare: number
}

const oldBytes = (): number =>
  getHeapSpaceStatistics().find(({ space_name }) => space_name === 'old_space')?.space_used_size ?? 0

/** Gives a function to call often. */
export function heapKeeper({ leastPauseMs, mostShare }: HeapKeeping): () => void {
  let collect: (() => void) | undefined
  let live = 0
  let due = performance.now() + leastPauseMs
  return () => {
    const now = performance.now()
    if (now < due) return
    if (oldBytes() > live * MOST_GROWTH) {
      if (!collect) setFlagsFromString('--expose-gc')
      collect ??= runInNewContext('gc') as () => void
      collect()
      live = oldBytes()
    }
    due = now + Math.max(leastPauseMs, (performance.now() - now) / mostShare)
  }
}
