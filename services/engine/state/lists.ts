/** Lists in a key's state that may grow without bound. All but the newest items are kept in chunks, each an entry of its own. */
import type { Key } from '../keys/keys.js'
import { sortableCount } from '../keys/sortable.js'
import { entryKey } from './entry-keys.js'
import type { StateTable } from './store.js'

interface Chunks {
  /** Of their keys, which end in numbers from `first` up to `end`. */
  readonly prefix: string
  first: number
  end: number
  /** How many items of the first are gone. */
  dropped: number
  bytes: number
}

export interface List<T> {
  chunks: Chunks | null
  /** Its items are those from `start` on. Taking them out of the array one by one would cost more than a join's own work. */
  tail: (T | null)[]
  start: number
  /** Of the tail, roughly. */
  bytes: number
}

/** The tail is stored again with each change, so it is cut at so many items or bytes. */
const CHUNK_ITEMS = 64
const CHUNK_BYTES = 8 * 1024
const GAP_ITEMS = 12
/** A place in a list is a chunk's number times this, plus an item's. It holds for as long as the list does not change. */
const PLACES_IN_A_CHUNK = 128
const MOST_SHOWN_CHUNKS = 16

export const WALKED = -1

export function emptyList<T>(): List<T> {
  return { chunks: null, tail: [], start: 0, bytes: 0 }
}

export function isEmpty(list: List<unknown>): boolean {
  return list.chunks === null && list.start === list.tail.length
}

export const chunkKey = ({ prefix }: Pick<Chunks, 'prefix'>, number: number): string => prefix + sortableCount(number)

/** Works on the lists of one stage. The caller saves the state that holds a list after changing it. */
export class Lists<T> {
  constructor(private readonly chunks: StateTable<T[]>) {}

  /** Returns whether the tail is full. The caller then calls `cut`. */
  append(list: List<T>, item: T, bytes: number): boolean {
    if (list.start >= GAP_ITEMS) {
      list.tail = list.tail.slice(list.start)
      list.start = 0
    }
    list.bytes += bytes
    return list.tail.push(item) - list.start >= CHUNK_ITEMS || list.bytes >= CHUNK_BYTES
  }

  /** `name` tells the list from the key's others. All of a stage's have one length. */
  cut(list: List<T>, owner: Key, name: string): void {
    list.chunks ??= { prefix: entryKey(owner, name), first: 0, end: 0, dropped: 0, bytes: 0 }
    this.chunks.put(chunkKey(list.chunks, list.chunks.end++), list.tail.slice(list.start) as T[], list.bytes)
    list.chunks.bytes += list.bytes
    list.tail = []
    list.start = 0
    list.bytes = 0
  }

  /** Oldest first, from a place, of which the first is 0. Gives the place of the item for which `visit` gave false, or `WALKED`. */
  walk(list: List<T>, from: number, visit: (item: T) => boolean): number {
    const { chunks } = list
    const count = chunks === null ? 0 : chunks.end - chunks.first
    let least = from % PLACES_IN_A_CHUNK
    for (let number = (from - least) / PLACES_IN_A_CHUNK; number <= count; number++, least = 0) {
      const isTail = chunks === null || number === count
      const items = isTail ? list.tail : this.chunk(chunks, number)
      const start = isTail ? list.start : number === 0 ? chunks.dropped : 0
      for (let at = Math.max(start, least); at < items.length; at++)
        if (!visit(items[at] as T)) return number * PLACES_IN_A_CHUNK + at
    }
    return WALKED
  }

  toArray(list: List<T>): T[] {
    const items: T[] = []
    this.walk(list, 0, (item) => items.push(item) > 0)
    return items
  }

  /** For people to read: the oldest, as a list may be larger than memory. */
  shown(list: List<T>): T[] {
    const { chunks } = list
    if (chunks === null || chunks.end - chunks.first <= MOST_SHOWN_CHUNKS) return this.toArray(list)
    return this.toArray({ ...emptyList(), chunks: { ...chunks, end: chunks.first + MOST_SHOWN_CHUNKS } })
  }

  oldest(list: List<T>): T | undefined {
    if (list.chunks !== null) return this.chunk(list.chunks, 0)[list.chunks.dropped]
    return list.start < list.tail.length ? (list.tail[list.start] as T) : undefined
  }

  dropOldest(list: List<T>): void {
    const { chunks } = list
    if (chunks === null) {
      list.bytes -= Math.floor(list.bytes / (list.tail.length - list.start))
      list.tail[list.start++] = null
    } else if (++chunks.dropped === this.chunk(chunks, 0).length) this.dropChunk(list, chunks)
  }

  /** Deletes its oldest chunk, unread. Returns whether there was one. */
  freeChunk(list: List<T>): boolean {
    const { chunks } = list
    if (chunks !== null) this.dropChunk(list, chunks)
    return chunks !== null
  }

  private dropChunk(list: List<T>, chunks: Chunks): void {
    const bytes = Math.floor(chunks.bytes / (chunks.end - chunks.first))
    this.chunks.delete(chunkKey(chunks, chunks.first++), Math.max(1, bytes))
    chunks.bytes -= bytes
    chunks.dropped = 0
    if (chunks.first === chunks.end) list.chunks = null
  }

  private chunk(chunks: Chunks, number: number): T[] {
    return this.chunks.get(chunkKey(chunks, chunks.first + number)) as T[]
  }
}
