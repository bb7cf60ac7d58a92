/**
 * A sorted table's values as objects. Every value that is touched stays pinned in a plain Map until the next flush, so that the
 * cache is asked once a key, and the value is encoded once a checkpoint, however many records change it.
 */
import { stepError } from '../engine/operators/step-errors.js'
import type { SortedTable, StateTable } from '../engine/state/store.js'
import { readValue, writeValue } from '../engine/values/codec.js'
import { type Cached, ENTRY_OVERHEAD, type StateCache, type StoreCounts } from './cache.js'

interface Slot extends Cached {
  dirty: boolean
  /** The size of what the sorted table has, which is 0 if it has nothing. */
  storedBytes: number
}

/** Objects take a few times the room of their bytes. */
const OBJECT_FACTOR = 3
/** A value that is put again may have grown by about a row. */
const PUT_GROWTH = 32

const sizeOf = (bytes: number): number => bytes * OBJECT_FACTOR + ENTRY_OVERHEAD

export interface ValueTableParts<T> {
  readonly stage: string
  readonly sorted: SortedTable
  readonly cache: StateCache
  readonly cachePrefix: string
  readonly counts: StoreCounts
  revive(value: T): T
}

export class ValueTable<T> implements StateTable<T> {
  private readonly pinned = new Map<string, Slot>()
  /** A value is mostly put right after it was got. */
  private lastKey = ''
  private lastSlot: Slot | undefined

  constructor(private readonly parts: ValueTableParts<T>) {}

  get(key: string): T | undefined {
    return this.slot(key).value as T | undefined
  }

  peek(key: string): T | undefined {
    return (this.pinned.get(key) ?? this.load(key)).value as T | undefined
  }

  put(key: string, value: T, growth = PUT_GROWTH): void {
    const slot = this.slot(key)
    slot.value = value
    slot.dirty = true
    slot.size += growth
    this.parts.counts.pinnedBytes += growth
  }

  delete(key: string, bytes?: number): void {
    const { sorted, cache, cachePrefix, counts } = this.parts
    const pinned = this.pinned.get(key)
    this.lastSlot = undefined
    const storedBytes = pinned?.storedBytes ?? bytes ?? this.load(key).storedBytes
    if (this.pinned.delete(key)) counts.pinnedBytes -= (pinned as Slot).size
    if (storedBytes === 0) return
    cache.delete(cachePrefix + key)
    sorted.delete(key, storedBytes)
  }

  *keys(from: string): Generator<string> {
    this.flush()
    for (const [key] of this.parts.sorted.scan({ from })) yield key
  }

  /** Unpins everything, and writes what changed to the sorted table. */
  flush(): void {
    const { stage, sorted, cache, cachePrefix } = this.parts
    for (const [key, slot] of this.pinned) {
      try {
        if (slot.dirty) sorted.write(key, slot, writeSlot)
      } catch (error) {
        throw stepError(stage, key, 0, error)
      }
      // The cache measures a value only when it is new to it.
      if (slot.storedBytes > 0) cache.set(cachePrefix + key, { ...slot })
    }
    this.pinned.clear()
    this.lastSlot = undefined
  }

  private slot(key: string): Slot {
    if (this.lastSlot !== undefined && key === this.lastKey) return this.lastSlot
    let slot = this.pinned.get(key)
    if (slot === undefined) {
      slot = this.load(key)
      this.pinned.set(key, slot)
      this.parts.counts.pinnedBytes += slot.size
    }
    this.lastKey = key
    this.lastSlot = slot
    return slot
  }

  private load(key: string): Slot {
    const { sorted, cache, cachePrefix, counts, revive } = this.parts
    const cached = cache.get(cachePrefix + key)
    if (cached !== undefined) {
      counts.hits++
      return cached as Slot
    }
    const reader = sorted.read(key)
    if (reader === undefined) return { value: undefined, size: ENTRY_OVERHEAD, dirty: false, storedBytes: 0 }
    counts.misses++
    const start = reader.at
    const stored = readValue(reader) as T
    const storedBytes = reader.at - start
    return { value: revive(stored), size: sizeOf(storedBytes), dirty: false, storedBytes }
  }
}

function writeSlot(out: Parameters<typeof writeValue>[0], slot: Slot): void {
  const start = out.length
  writeValue(out, slot.value)
  slot.storedBytes = out.length - start
  slot.size = sizeOf(slot.storedBytes)
  slot.dirty = false
}
