/**
 * Keeps the heap of a thread that only streams near what it holds. A little of each row group or pane outlives the young generation,
 * and V8 would let that reach three times the live heap, which only a long run lasts to see.
 */
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'

const MOST_GROWTH = 1.25
const LEAST_PAUSE_MS = 1000
/** Collections take at most this share of the time. */
const MOST_SHARE = 0.01

const oldBytes = (): number =>
  getHeapSpaceStatistics().find(({ space_name }) => space_name === 'old_space')?.space_used_size ?? 0

/** Gives a function to call often. */
export function heapKeeper(): () => void {
  let collect: (() => void) | undefined
  let live: number | undefined
  let due = performance.now() + LEAST_PAUSE_MS
  return () => {
    const now = performance.now()
    if (now < due) return
    const used = oldBytes()
    live ??= used
    if (used > live * MOST_GROWTH) {
      if (!collect) setFlagsFromString('--expose-gc')
      collect ??= runInNewContext('gc') as () => void
      collect()
      live = oldBytes()
    }
    due = now + Math.max(LEAST_PAUSE_MS, (performance.now() - now) / MOST_SHARE)
  }
}
