import { LRUCache } from 'lru-cache'

/** A decoded value or a block, with its memory as estimated from its bytes. */
export interface Cached {
  value: unknown
  size: number
}

/** The tasks of a thread share one. */
export type StateCache = LRUCache<string, Cached>

/** Each entry has a key, a slot and its places in maps. */
export const ENTRY_OVERHEAD = 320

export function createCache(bytes: number): StateCache {
  return new LRUCache({ maxSize: Math.max(1, Math.floor(bytes)), sizeCalculation: ({ size }) => size })
}

/** What the parts of a task's store count together. */
export interface StoreCounts {
  /** Of all that has been touched since the last flush. The driver flushes when this passes its limit. */
  pinnedBytes: number
  hits: number
  misses: number
}
