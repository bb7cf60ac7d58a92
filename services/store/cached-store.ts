/**
 * A task's state as objects, in three layers over a disk.
 *
 * 1. Pinned: every entry touched since the last flush, in plain Maps, so that the cache is asked once a key, not once a record.
 * 2. The cache, which the tasks of a thread share, bounded in bytes.
 * 3. Flushed changes, as bytes, until the disk has them.
 */
import { LRUCache } from 'lru-cache'
import { stepError } from '../engine/operators/failures.js'
import type { Block } from '../engine/runs/block.js'
import type { BlockTable, StateStore, StateTable } from '../engine/state/store.js'
import { decodeValue, encodeValue } from '../engine/values/codec.js'
import { checksumOf, type RunningDigest } from './digest.js'
import { type Change, DamagedDiskError, type Disk } from './disk.js'

interface Slot {
  /** Undefined for an entry that does not exist. */
  value: unknown
  /** Its memory, estimated from its bytes. */
  size: number
  dirty: boolean
  /** Whether a layer below has it, so that deleting it must be recorded. */
  stored: boolean
  /** Of what is stored, for the digest. 0 if nothing is. */
  checksum: number
}

export type StateCache = LRUCache<string, Slot>

export function createCache(bytes: number): StateCache {
  return new LRUCache({ maxSize: Math.max(1, Math.floor(bytes)), sizeCalculation: (slot) => slot.size })
}

/** Objects take a few times the room of their bytes, and each has a key, a slot and its places in maps. */
const OBJECT_FACTOR = 3
const ENTRY_OVERHEAD = 320
/** A value that is put again may have grown by about a row. */
const PUT_GROWTH = 32

interface Coding {
  encode(value: unknown): Buffer
  decode(bytes: Buffer): unknown
  readonly factor: number
}

const AS_IT_IS: Coding = { encode: (block) => block as Block, decode: (bytes) => bytes, factor: 1 }

let storeCount = 0

export class CachedStore implements StateStore {
  /** The driver flushes when this passes its limit. */
  pinnedBytes = 0
  hits = 0
  misses = 0
  private readonly tables = new Map<string, Table>()
  private readonly unwritten = new Map<string, Change>()
  private readonly cachePrefix = `${storeCount++} `

  constructor(
    private readonly cache: StateCache,
    private readonly disk: Disk,
    /** Follows every change that is flushed. */
    readonly digest?: RunningDigest,
  ) {}

  table<T>(stage: string, part: string, revive = (value: T): T => value): StateTable<T> {
    const decode = (bytes: Buffer): T => revive(decodeValue(bytes) as T)
    return this.open(stage, part, { encode: encodeValue, decode, factor: OBJECT_FACTOR }) as StateTable<T>
  }

  blocks(stage: string, part: string): BlockTable {
    const table = this.open(stage, part, AS_IT_IS)
    return {
      get(key) {
        const block = table.peekBlock(key)
        if (block === undefined)
          throw new DamagedDiskError(`Block ${key} of step "${stage}" (${part}) is missing from the state.`)
        return block as Block
      },
      add: (key, block) => table.add(key, block, block.length),
      delete: (key) => table.discard(key),
    }
  }

  private open(stage: string, part: string, coding: Coding): Table {
    // Two views of one table would each pin a copy of an entry, and one would overwrite the other.
    const prefix = `${stage}\0${part}\0`
    const table = this.tables.get(prefix) ?? new Table(this, stage, prefix, coding)
    this.tables.set(prefix, table)
    return table
  }

  /** Unpins everything and gives what changed. The changes stay readable until `written` says that the disk has them. */
  flush(): Change[] {
    const changes: Change[] = []
    for (const table of this.tables.values()) table.flush(changes)
    this.pinnedBytes = 0
    this.hold(changes)
    return changes
  }

  /** Keeps changes readable until `written`. */
  hold(changes: readonly Change[]): void {
    for (const change of changes) this.unwritten.set(change.key, change)
  }

  written(changes: readonly Change[]): void {
    for (const change of changes) if (this.unwritten.get(change.key) === change) this.unwritten.delete(change.key)
  }

  /** Gives its share of the cache back. */
  close(): void {
    for (const key of [...this.cache.keys()]) if (key.startsWith(this.cachePrefix)) this.cache.delete(key)
  }

  load(key: string, coding: Coding): Slot {
    const cached = this.cache.get(this.cachePrefix + key)
    if (cached !== undefined) {
      this.hits++
      return cached
    }
    const pending = this.unwritten.get(key)
    const bytes = pending === undefined ? this.disk.get(key) : pending.value
    if (bytes === undefined || bytes === null)
      return { value: undefined, size: ENTRY_OVERHEAD, dirty: false, stored: false, checksum: 0 }
    this.misses++
    const checksum = this.digest ? checksumOf(key, bytes) : 0
    return { value: coding.decode(bytes), size: sizeOf(bytes, coding), dirty: false, stored: true, checksum }
  }

  remember(key: string, slot: Slot): void {
    // The cache measures a value only when it is new to it.
    if (slot.value === undefined) this.cache.delete(this.cachePrefix + key)
    else this.cache.set(this.cachePrefix + key, { ...slot })
  }
}

function sizeOf(bytes: Buffer, coding: Coding): number {
  return bytes.length * coding.factor + ENTRY_OVERHEAD
}

class Table implements StateTable<unknown> {
  private readonly pinned = new Map<string, Slot>()
  /** Of the stored blocks that have been read, so that deleting one need not read it again. */
  private readonly blockChecksums = new Map<string, number>()

  constructor(
    private readonly store: CachedStore,
    private readonly stage: string,
    private readonly prefix: string,
    private readonly coding: Coding,
  ) {}

  get(key: string): unknown {
    return this.slot(key).value
  }

  put(key: string, value: unknown, growth = PUT_GROWTH): void {
    const slot = this.slot(key)
    slot.value = value
    slot.dirty = true
    slot.size += growth
    this.store.pinnedBytes += growth
  }

  delete(key: string): void {
    const slot = this.slot(key)
    slot.value = undefined
    slot.dirty = true
    if (!slot.stored) this.unpin(key, slot)
  }

  /** Reads without pinning, for what is read once. */
  peek(key: string): unknown {
    return (this.pinned.get(key) ?? this.store.load(this.keyOf(key), this.coding)).value
  }

  peekBlock(key: string): unknown {
    const { value, checksum } = this.pinned.get(key) ?? this.store.load(this.keyOf(key), this.coding)
    if (checksum !== 0) this.blockChecksums.set(key, checksum)
    return value
  }

  /** Puts an entry that is known to be new. */
  add(key: string, value: unknown, size: number): void {
    this.pin(key, { value, size: size + ENTRY_OVERHEAD, dirty: true, stored: false, checksum: 0 })
  }

  /** Deletes an entry that is known to exist. */
  discard(key: string): void {
    const slot = this.pinned.get(key)
    if (slot !== undefined) this.unpin(key, slot)
    else {
      if (this.store.digest && !this.blockChecksums.has(key)) this.peekBlock(key)
      const checksum = this.blockChecksums.get(key) ?? 0
      this.blockChecksums.delete(key)
      const gone = this.pin(key, { value: undefined, size: ENTRY_OVERHEAD, dirty: true, stored: true, checksum })
      this.store.remember(this.keyOf(key), gone)
    }
  }

  flush(changes: Change[]): void {
    const { digest } = this.store
    for (const [name, slot] of this.pinned) {
      const key = this.keyOf(name)
      if (slot.dirty) {
        const value = slot.value === undefined ? null : this.encode(name, slot.value)
        changes.push({ key, value })
        if (value !== null) slot.size = sizeOf(value, this.coding)
        const checksum = digest ? checksumOf(key, value) : 0
        digest?.replace(slot.checksum, checksum)
        slot.checksum = checksum
        slot.dirty = false
        slot.stored = true
      }
      if (slot.stored) this.store.remember(key, slot)
    }
    this.pinned.clear()
  }

  private encode(name: string, value: unknown): Buffer {
    try {
      return this.coding.encode(value)
    } catch (error) {
      throw stepError(this.stage, name, 0, error)
    }
  }

  private slot(key: string): Slot {
    return this.pinned.get(key) ?? this.pin(key, this.store.load(this.keyOf(key), this.coding))
  }

  private pin(key: string, slot: Slot): Slot {
    this.pinned.set(key, slot)
    this.store.pinnedBytes += slot.size
    return slot
  }

  private unpin(key: string, slot: Slot): void {
    this.pinned.delete(key)
    this.store.pinnedBytes -= slot.size
  }

  /** Keys are stored as UTF-8, in which all lone surrogates would be one. No key starts with the tag of the escaped form. */
  private keyOf(key: string): string {
    return this.prefix + (key.isWellFormed() ? key : `\0j${JSON.stringify(key)}`)
  }
}
