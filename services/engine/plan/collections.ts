/** The collections that a `process` has under each key. They are stored entry by entry, so their size has no limit. */
import type { Duration } from '../duration.js'

/** Numbers come before texts, and each in their own order. */
export type MapKey = string | number | bigint | boolean

export interface CollectionOptions {
  /** An entry is deleted this long, in event time, after it was last set. */
  readonly ttl?: Duration
}

/** `from` is in the range, and `until` is not. */
export interface EntryRange<K> {
  readonly from?: K
  readonly until?: K
  /** From the greatest to the least. */
  readonly reverse?: boolean
}

/** Values go in and come out as copies, so `set` one again after changing it. A scan sees changes that are made during it. */
export interface StateMap<K extends MapKey, V> extends Iterable<[K, V]> {
  readonly size: number
  get(key: K): V | undefined
  has(key: K): boolean
  set(key: K, value: V): void
  /** Returns whether it was there. */
  delete(key: K): boolean
  clear(): void
  /** In the order of the keys. Only what is taken from it is read. */
  entries(range?: EntryRange<K>): IterableIterator<[K, V]>
  keys(range?: EntryRange<K>): IterableIterator<K>
  values(range?: EntryRange<K>): IterableIterator<V>
}

/** Values go in and come out as copies. */
export interface StateList<V> extends Iterable<V> {
  readonly size: number
  push(value: V): void
  /** A negative index counts from the end. */
  at(index: number): V | undefined
  /** Takes out the oldest. */
  shift(): V | undefined
  /** Takes out the newest. */
  pop(): V | undefined
  clear(): void
  /** Oldest first. The range is of indexes. */
  values(range?: EntryRange<number>): IterableIterator<V>
}
