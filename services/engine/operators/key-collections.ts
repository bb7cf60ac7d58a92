/**
 * The maps and lists of one key of a `process`. Each is a section of the key's map in the store, and has a head in the key's
 * value. Entries with a time to live are also listed in one more section, by when they expire.
 */

import { type Key, keyOfValue, keyWithoutLongs, valueOfKey } from '../keys/keys.js'
import { parseSortableNumber, SORTABLE_NUMBER_LENGTH, sortableNumber, sortableText } from '../keys/sortable.js'
import type { CollectionOptions, EntryRange, MapKey, StateList, StateMap } from '../plan/process-collections.js'
import type { KeyedMaps, Section } from '../state/keyed-maps.js'
import type { ScanRange } from '../state/store.js'
import { toPositiveMillis } from '../time/duration.js'

export interface Head {
  readonly kind: 'map' | 'list'
  size: number
  /** Roughly. */
  bytes: number
  /** Of a list: the number of its oldest item. */
  first: number
  /** Of a map: no entry is before `least` or after `greatest`. A queue's scans start there, and so pass no deleted entries. */
  least: string
  greatest: string
}

/** What the key's value holds of them. */
export interface Heads {
  readonly byName: Map<string, Head>
  /** The time of the one timer that counts for expiry, and how many entries are listed for it. */
  due: number
  expiring: number
}

/** With when it expires, if it does. An entry in the list of expiries is null. */
export type Stored = [value: unknown, expires?: number] | null

const EXPIRY_BYTES = 32
const MOST_SHOWN = 100

export class KeyCollections {
  /** The function that was given it has returned. */
  isClosed = false
  private readonly expiries: Section

  constructor(
    private readonly maps: KeyedMaps<Stored>,
    readonly heads: Heads,
    private readonly owner: Key,
    private readonly time: number,
    private readonly wakeAt: (time: number) => void,
  ) {
    this.expiries = { owner, prefix: 'x' }
  }

  map<K extends MapKey, V>(name: string, options: CollectionOptions = {}): StateMap<K, V> {
    const ttl = this.ttlOf(name, options)
    const head = (): Head => this.head(name, 'map')
    const nameOf = (key: MapKey): string => {
      if (!['string', 'number', 'bigint', 'boolean'].includes(typeof key))
        throw new TypeError(
          `map "${name}" takes text, numbers and booleans as keys, not ${key === null ? key : typeof key}`,
        )
      // As a plain key, the empty text would sort before the numbers.
      return typeof key === 'string' ? `t${key}` : keyWithoutLongs(keyOfValue(key))
    }
    const keyOf = (own: string): K => (own[0] === 't' ? own.slice(1) : valueOfKey(own)) as K
    const scan = <T>(
      { from, until, reverse }: EntryRange<K> = {},
      pick: (own: string, value: V) => T,
    ): IterableIterator<T> =>
      this.scanMap(
        name,
        { from: from === undefined ? from : nameOf(from), until: until === undefined ? until : nameOf(until), reverse },
        pick,
      )
    const entries = (range?: EntryRange<K>): IterableIterator<[K, V]> =>
      scan(range, (own, value) => [keyOf(own), value])
    head()
    return {
      get size() {
        return head().size
      },
      get: (key) => this.read(name, nameOf(key))?.[0] as V | undefined,
      has: (key) => this.maps.has(this.section(name), nameOf(key)),
      set: (key, value) => {
        const [own, it] = [nameOf(key), head()]
        if (it.size === 0 || own < it.least) it.least = own
        if (it.size === 0 || own > it.greatest) it.greatest = own
        this.write(name, it, own, value, ttl, this.read(name, own))
      },
      delete: (key) => this.remove(name, head(), nameOf(key)) !== undefined,
      clear: () => this.clear(name),
      entries,
      keys: (range) => scan(range, keyOf),
      values: (range) => scan(range, (_, value) => value),
      [Symbol.iterator]: () => entries(),
    }
  }

  list<V>(name: string, options: CollectionOptions = {}): StateList<V> {
    const ttl = this.ttlOf(name, options)
    const head = (): Head => this.head(name, 'list')
    const take = (isOldest: boolean): V | undefined => {
      const it = head()
      if (it.size === 0) return undefined
      return this.remove(name, it, sortableNumber(isOldest ? it.first++ : it.first + it.size - 1))?.[0] as V
    }
    const values = ({ from = 0, until = Infinity, reverse }: EntryRange<number> = {}): IterableIterator<V> => {
      const { first, size } = head()
      const [start, end] = [from, until].map((index) => sortableNumber(first + Math.max(0, Math.min(index, size))))
      return this.scan(name, { from: start, until: end, reverse }, (_, value: V) => value)
    }
    head()
    return {
      get size() {
        return head().size
      },
      push: (value) => {
        const it = head()
        this.write(name, it, sortableNumber(it.first + it.size), value, ttl, undefined)
      },
      at: (index) => {
        const { first, size } = head()
        return this.read(name, sortableNumber(first + (index < 0 ? size + index : index)))?.[0] as V | undefined
      },
      shift: () => take(true),
      pop: () => take(false),
      clear: () => this.clear(name),
      values,
      [Symbol.iterator]: () => values(),
    }
  }

  /** Deletes the entries whose time has come, until it must pause. */
  expire(mustPause: () => boolean): void {
    const { heads } = this
    for (const [listed] of this.maps.scan(this.expiries, { from: sortableNumber(heads.due) })) {
      const expires = parseSortableNumber(listed, 0)
      if (expires > this.time) {
        heads.due = Infinity
        this.noteDue(expires)
        return
      }
      const end = listed.indexOf('\0\0', SORTABLE_NUMBER_LENGTH)
      const [name, own] = [listed.slice(SORTABLE_NUMBER_LENGTH, end), listed.slice(end + 2)]
      const head = heads.byName.get(name)
      // A cleared collection leaves its entries listed.
      if (head === undefined || this.read(name, own)?.[1] !== expires) this.unlist(listed)
      else if (head.kind === 'map') this.remove(name, head, own)
      else while (head.first <= parseSortableNumber(own, 0)) this.remove(name, head, sortableNumber(head.first++))
      if (mustPause()) return
    }
    heads.due = Infinity
  }

  clearAll(): void {
    const { heads } = this
    for (const name of heads.byName.keys()) this.clear(name)
    this.maps.clear(this.expiries, heads.expiring, heads.expiring * EXPIRY_BYTES)
    heads.expiring = 0
    heads.due = Infinity
  }

  /** Returns whether anything is left. */
  close(): boolean {
    const { byName, expiring } = this.heads
    for (const [name, { size }] of byName) if (size === 0) byName.delete(name)
    this.isClosed = true
    return byName.size > 0 || expiring > 0
  }

  /** Each one's size and first entries. */
  describe(): Record<string, unknown> {
    const shown = [...this.heads.byName].map(([name, { kind, size }]) => {
      const first: unknown[] = []
      for (const entry of kind === 'map' ? this.map(name) : this.list(name)) if (first.push(entry) === MOST_SHOWN) break
      return [name, { size, first }]
    })
    return Object.fromEntries(shown)
  }

  private ttlOf(name: string, { ttl, ...others }: CollectionOptions): number | undefined {
    if (typeof name !== 'string' || name.includes('\0')) throw new TypeError('a map or a list needs a name')
    const [unknown] = Object.keys(others)
    if (unknown !== undefined) throw new TypeError(`"${name}" has no option "${unknown}". Its one option is ttl`)
    return ttl === undefined ? undefined : toPositiveMillis(ttl, 'ttl')
  }

  private section(name: string): Section {
    if (this.isClosed)
      throw new TypeError(`"${name}" was kept from an earlier call. Ask the context for it in each call`)
    return { owner: this.owner, prefix: `e${sortableText(name)}` }
  }

  private head(name: string, kind: Head['kind']): Head {
    this.section(name)
    const head = this.heads.byName.get(name) ?? { kind, size: 0, bytes: 0, first: 0, least: '', greatest: '' }
    if (head.kind !== kind) throw new TypeError(`"${name}" is a ${head.kind}, and cannot be a ${kind} too`)
    this.heads.byName.set(name, head)
    return head
  }

  private read(name: string, own: string): Stored | undefined {
    return this.maps.get(this.section(name), own)
  }

  private write(
    name: string,
    head: Head,
    own: string,
    value: unknown,
    ttl: number | undefined,
    old: Stored | undefined,
  ): void {
    const expires = ttl === undefined ? undefined : this.time + ttl
    const bytes = this.maps.set(this.section(name), own, expires === undefined ? [value] : [value, expires])
    head.bytes += bytes - (old ? Math.floor(head.bytes / head.size) : 0)
    head.size += Number(!old)
    if (old?.[1] === expires) return
    if (old?.[1] !== undefined) this.unlist(listing(old[1], name, own))
    if (expires === undefined) return
    // A cleared collection may have left it listed.
    if (!this.maps.has(this.expiries, listing(expires, name, own))) this.heads.expiring++
    this.maps.set(this.expiries, listing(expires, name, own), null)
    this.noteDue(expires)
  }

  private remove(name: string, head: Head, own: string): Stored | undefined {
    const old = this.read(name, own)
    if (!old) return undefined
    const bytes = Math.floor(head.bytes / head.size--)
    head.bytes -= bytes
    this.maps.delete(this.section(name), own, bytes)
    if (old[1] !== undefined) this.unlist(listing(old[1], name, own))
    return old
  }

  private clear(name: string): void {
    const head = this.heads.byName.get(name)
    if (head === undefined) return
    this.maps.clear(this.section(name), head.size, head.bytes)
    Object.assign(head, { first: head.first + head.size, size: 0, bytes: 0 })
  }

  private unlist(listed: string): void {
    this.maps.delete(this.expiries, listed, EXPIRY_BYTES)
    this.heads.expiring--
  }

  private noteDue(time: number): void {
    if (time >= this.heads.due) return
    this.heads.due = time
    this.wakeAt(time)
  }

  private *scan<V, T>(name: string, range: ScanRange, pick: (own: string, value: V) => T): Generator<T> {
    for (const [own, stored] of this.maps.scan(this.section(name), range)) {
      yield pick(own, stored?.[0] as V)
      this.section(name)
    }
  }

  private *scanMap<V, T>(
    name: string,
    { from = '', until, reverse }: ScanRange,
    pick: (own: string, value: V) => T,
  ): Generator<T> {
    const head = this.head(name, 'map')
    if (head.size === 0) return
    const past = `${head.greatest}\0`
    let isAtEdge = reverse ? until === undefined || until >= past : from <= head.least
    const range = reverse
      ? { from, until: isAtEdge ? past : until, reverse }
      : { from: isAtEdge ? head.least : from, until }
    yield* this.scan(name, range, (own, value: V) => {
      if (isAtEdge) head[reverse ? 'greatest' : 'least'] = own
      isAtEdge = false
      return pick(own, value)
    })
  }
}

const listing = (expires: number, name: string, own: string): string =>
  sortableNumber(expires) + sortableText(name) + own
