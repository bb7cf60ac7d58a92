/**
 * A stage's state, as the named collections that its operator declares. The store, the changelog, the state API, the metrics
 * and snapshots work from these alone. Every entry but a note belongs to one key, which its place in the collection gives.
 */
import type { Key } from '../keys/keys.js'
import type { Block } from '../runs/block.js'
import { type RunsOptions, SortedRuns } from '../runs/sorted-runs.js'
import { ownersIn } from './entry-keys.js'
import { KeyedMaps } from './keyed-maps.js'
import { Lists } from './lists.js'
import type { Note, ScanRange, SortedTable, StateStore, StateTable } from './store.js'

export type CollectionKind = 'values' | 'maps' | 'lists' | 'runs'

export interface Collection {
  readonly name: string
  readonly kind: CollectionKind
  bytes(): number
  /** The first so many keys of the range that own an entry, in order. It sees what has been flushed. */
  owners(range: ScanRange, limit: number): Key[]
  /** Of runs. */
  isEmpty?(): boolean
  /** Of runs: takes every entry out, in order. */
  drain?(): Iterable<Block>
  /** Of values that lean on a note of their own task's: gives one as any task can read it. */
  portable?(value: unknown): unknown
}

/** A snapshot has one value for all tasks: the union of those that are Maps, and otherwise the first that is set. */
export interface DeclaredNote {
  readonly name: string
  portable(): unknown
}

export class StageState {
  readonly collections: Collection[] = []
  readonly notes: DeclaredNote[] = []

  constructor(
    private readonly store: StateStore,
    private readonly stage: string,
  ) {}

  /** A value for each key. */
  values<T>(name: string, revive?: (value: T) => T, portable?: (value: T) => T): StateTable<T> {
    this.packed(name, 'values', portable as Collection['portable'])
    return this.store.table(this.stage, name, revive)
  }

  /** An ordered map under each key. */
  maps<T>(name: string): KeyedMaps<T> {
    return new KeyedMaps(this.packed(name, 'maps'))
  }

  /** The older items of lists whose newest are in a key's value. */
  lists<T>(name: string): Lists<T> {
    this.packed(name, 'lists')
    return new Lists(this.store.table(this.stage, name))
  }

  /** Bytes that the operator packs itself. Unless they are `values`, their keys are made by `entryKey`. */
  packed(name: string, kind: Exclude<CollectionKind, 'runs'>, portable?: Collection['portable']): SortedTable {
    const table = this.store.sorted(this.stage, name)
    const owners: Collection['owners'] = (range, limit) => ownersIn(table, kind !== 'values', range, limit)
    this.collections.push({ name, kind, bytes: () => table.bytes, owners, portable })
    return table
  }

  /** A queue in the order of time: records that wait for the watermark, timers, or partial results. */
  runs(name: string, options: RunsOptions): SortedRuns {
    const runs = new SortedRuns(this.store, this.stage, name, options)
    this.collections.push({
      name,
      kind: 'runs',
      bytes: () => runs.bytes,
      owners: (range, limit) => runs.owners(range, limit),
      isEmpty: () => runs.isEmpty,
      drain: () => runs.drain(),
    })
    return runs
  }

  /** `portable` is what a snapshot has in its place. */
  note<T>(name: string, portable?: T): Note<T> {
    const note = this.store.note<T>(this.stage, name)
    this.notes.push({ name, portable: () => portable ?? note.get() })
    return note
  }

  keys(range: ScanRange, limit: number): Key[] {
    return [...new Set(this.collections.flatMap(({ owners }) => owners(range, limit)))].sort().slice(0, limit)
  }
}
