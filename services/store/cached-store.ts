/**
 * A task's state, in three layers over a disk: objects behind a cache, sorted trees, and the entries that hold the trees' pages
 * and all other blocks. A flush goes down through them, and gives the changed entries.
 */
import type { BlockTable, Note, StateStore, StateTable } from '../engine/state/store.js'
import type { StateCache, StoreCounts } from './cache.js'
import type { RunningDigest } from './digest.js'
import type { Disk, DiskChange } from './disk.js'
import { StoreEntries } from './entries.js'
import { type Manifest, Tree } from './tree/tree.js'
import { ValueTable } from './value-table.js'

/** The most that one flush merges. */
const MERGE_BYTES = 16 * 2 ** 20
const LEAST_MERGE_BYTES = 4096

let storeCount = 0

export class CachedStore implements StateStore, StoreCounts {
  pinnedBytes = 0
  hits = 0
  misses = 0
  readonly entries: StoreEntries
  // Two views of one collection would each hold changes of their own, and one would overwrite the other's.
  private readonly tables = new Map<string, ValueTable<unknown>>()
  private readonly trees = new Map<string, Tree>()
  private readonly notes = new Map<string, Note<unknown>>()
  private readonly cachePrefix = `${storeCount++} `

  constructor(
    private readonly cache: StateCache,
    disk: Disk,
    readonly digest?: RunningDigest,
  ) {
    this.entries = new StoreEntries({ disk, cache, cachePrefix: this.cachePrefix, counts: this, digest })
  }

  table<T>(stage: string, name: string, revive = (value: T): T => value): StateTable<T> {
    const cachePrefix = `${this.cachePrefix}${this.tables.size} `
    const parts = { stage, sorted: this.sorted(stage, name), cache: this.cache, cachePrefix, counts: this, revive }
    return once(this.tables, stage, name, () => new ValueTable(parts) as ValueTable<unknown>) as StateTable<T>
  }

  sorted(stage: string, name: string): Tree {
    const onGrowth = (bytes: number): void => {
      this.pinnedBytes += bytes
    }
    return once(
      this.trees,
      stage,
      name,
      () => new Tree(this.blocks(stage, `${name}-pages`), this.note<Manifest>(stage, `${name}-tree`), onGrowth),
    )
  }

  blocks(stage: string, name: string): BlockTable {
    return this.entries.blocks(prefixOf(stage, name))
  }

  note<T>(stage: string, name: string): Note<T> {
    return once(this.notes, stage, name, () => this.entries.note(prefixOf(stage, name))) as Note<T>
  }

  /** Unpins everything and gives what changed. The changes stay readable until `written` says that the disk has them. */
  flush(mergeBytes = MERGE_BYTES): DiskChange[] {
    for (const table of this.tables.values()) table.flush()
    let left = Math.max(LEAST_MERGE_BYTES, Math.min(mergeBytes, MERGE_BYTES))
    // Those that are behind come first, or a busy one could keep them waiting for good.
    for (const tree of [...this.trees.values()].sort((a, b) => Number(b.isBehind) - Number(a.isBehind)))
      left -= tree.flush(left)
    this.pinnedBytes = 0
    return this.entries.flush()
  }

  /** It needs more flushes before it takes more changes. */
  get isBehind(): boolean {
    return [...this.trees.values()].some((tree) => tree.isBehind)
  }

  written(changes: readonly DiskChange[]): void {
    this.entries.written(changes)
  }

  /** Gives its share of the cache back. */
  close(): void {
    for (const key of [...this.cache.keys()]) if (key.startsWith(this.cachePrefix)) this.cache.delete(key)
  }
}

const prefixOf = (stage: string, name: string): string => `${stage}\0${name}\0`

function once<T>(made: Map<string, T>, stage: string, name: string, make: () => T): T {
  const key = prefixOf(stage, name)
  if (!made.has(key)) made.set(key, make())
  return made.get(key) as T
}
