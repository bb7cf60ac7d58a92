/** The collections that a `process` has under each key. They are stored entry by entry, so their size has no limit. */
import type { Duration } from '../time/duration.js'

/**
 * What the keys of a `ctx.map` may be. Booleans sort first, then numbers, then texts.
 *
 * @example
 * const sizeOf = <K extends MapKey>(map: StateMap<K, unknown>) => map.size
 */
export type MapKey = string | number | bigint | boolean

/**
 * The options of `ctx.map` and `ctx.list`.
 *
 * @example
 * const recent = ctx.list<Order>('recent', { ttl: '1h' })
 */
export interface CollectionOptions {
  /** An entry is deleted this long, in event time, after it was last set. */
  readonly ttl?: Duration
}

/**
 * The part of a map or a list that a scan reads. `from` is in the range, and `until` is not.
 *
 * @example
 * const lastMinute: EntryRange<number> = { from: ctx.time - 60_000, until: ctx.time, reverse: true }
 */
export interface EntryRange<K> {
  readonly from?: K
  readonly until?: K
  /** From the greatest to the least. */
  readonly reverse?: boolean
}

/**
 * An ordered map under one key of a `process`. Values go in and come out as copies, so `set` one again after changing
 * it. A scan sees changes that are made during it.
 *
 * @example
 * const basket: StateMap<string, number> = ctx.map('basket')
 */
export interface StateMap<K extends MapKey, V> extends Iterable<[K, V]> {
  readonly size: number
  /**
   * Gives a copy of the value, or undefined.
   *
   * @example
   * const teas = basket.get('tea') ?? 0
   */
  get(key: K): V | undefined
  /**
   * Tells whether the map has the key.
   *
   * @example
   * if (!basket.has(order.item)) ctx.emit({ firstOf: order.item })
   */
  has(key: K): boolean
  /**
   * Stores a copy of the value.
   *
   * @example
   * basket.set(order.item, (basket.get(order.item) ?? 0) + 1)
   */
  set(key: K, value: V): void
  /**
   * Removes an entry, and tells whether it was there.
   *
   * @example
   * if (basket.delete(order.item)) ctx.emit({ removed: order.item })
   */
  delete(key: K): boolean
  /**
   * Removes every entry.
   *
   * @example
   * if (order.status === 'paid') basket.clear()
   */
  clear(): void
  /**
   * Scans the entries in the order of their keys. Only what is taken from the scan is read.
   *
   * @example
   * for (const [item, n] of basket.entries({ from: 'a', until: 'n' })) ctx.emit({ item, n })
   */
  entries(range?: EntryRange<K>): IterableIterator<[K, V]>
  /**
   * Scans the keys in order.
   *
   * @example
   * const [lastItem] = basket.keys({ reverse: true })
   */
  keys(range?: EntryRange<K>): IterableIterator<K>
  /**
   * Scans the values in the order of their keys.
   *
   * @example
   * const counts = [...basket.values()]
   */
  values(range?: EntryRange<K>): IterableIterator<V>
}

/**
 * A list under one key of a `process`. Values go in and come out as copies.
 *
 * @example
 * const recent: StateList<Order> = ctx.list('recent')
 */
export interface StateList<V> extends Iterable<V> {
  readonly size: number
  /**
   * Adds a copy of the value at the end.
   *
   * @example
   * recent.push(order)
   */
  push(value: V): void
  /**
   * Gives the value at an index. A negative index counts from the end.
   *
   * @example
   * const previous = recent.at(-1)
   */
  at(index: number): V | undefined
  /**
   * Takes out the oldest value.
   *
   * @example
   * while (recent.size > 10) recent.shift()
   */
  shift(): V | undefined
  /**
   * Takes out the newest value.
   *
   * @example
   * const undone = recent.pop()
   */
  pop(): V | undefined
  /**
   * Removes every value.
   *
   * @example
   * if (order.status === 'paid') recent.clear()
   */
  clear(): void
  /**
   * Scans the values, oldest first. The range is of indexes.
   *
   * @example
   * const firstThree = [...recent.values({ until: 3 })]
   */
  values(range?: EntryRange<number>): IterableIterator<V>
}
