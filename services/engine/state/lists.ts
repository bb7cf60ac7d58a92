/** Lists in a key's state that may grow without bound. All but the newest items are kept in chunks, each an entry of its own. */
import type { StateStore, StateTable } from './store.js'

export interface List<T> {
  /** The ids of its full chunks, oldest first. */
  chunks: number[]
  /** How many items of the first chunk are gone. */
  dropped: number
  /** Its items are those from `start` on. Taking them out of the array one by one would cost more than a join's own work. */
  tail: (T | null)[]
  start: number
}

const CHUNK_ITEMS = 64
const GAP_ITEMS = 12
const CHUNK_BYTES_GUESS = CHUNK_ITEMS * 100

export function emptyList<T>(): List<T> {
  return { chunks: [], dropped: 0, tail: [], start: 0 }
}

export function isEmpty(list: List<unknown>): boolean {
  return list.chunks.length === 0 && list.start === list.tail.length
}

/** Works on the lists of one stage. The caller saves the state that holds a list after changing it. */
export class Lists<T> {
  private readonly chunks: StateTable<T[]>
  private readonly nextId: StateTable<number>

  constructor(store: StateStore, stage: string) {
    this.chunks = store.table(stage, 'chunks')
    this.nextId = store.table(stage, 'next-chunk')
  }

  append(list: List<T>, item: T): void {
    if (list.start >= GAP_ITEMS || (list.start > 0 && list.tail.length === CHUNK_ITEMS - 1)) {
      list.tail = list.tail.slice(list.start)
      list.start = 0
    }
    if (list.tail.push(item) < CHUNK_ITEMS) return
    const id = this.nextId.get('') ?? 0
    this.nextId.put('', id + 1)
    this.chunks.put(String(id), list.tail as T[], CHUNK_BYTES_GUESS)
    list.chunks.push(id)
    list.tail = []
  }

  /** Oldest first. `visit` returns true if it changed the item. */
  forEach(list: List<T>, visit: (item: T) => unknown): void {
    for (let number = 0; number < list.chunks.length; number++) {
      const items = this.chunk(list.chunks[number])
      let changed = false
      for (let at = number === 0 ? list.dropped : 0; at < items.length; at++)
        if (visit(items[at]) === true) changed = true
      if (changed) this.chunks.put(String(list.chunks[number]), items)
    }
    for (let at = list.start; at < list.tail.length; at++) visit(list.tail[at] as T)
  }

  /** Oldest first, one chunk in memory at a time, for a list that may be larger than memory. `visit` changes nothing. */
  scan(list: List<T>, visit: (item: T) => void): void {
    for (const [number, id] of list.chunks.entries()) {
      const items = this.chunks.peek(String(id)) as T[]
      for (let at = number === 0 ? list.dropped : 0; at < items.length; at++) visit(items[at])
    }
    for (let at = list.start; at < list.tail.length; at++) visit(list.tail[at] as T)
  }

  toArray(list: List<T>): T[] {
    const items: T[] = []
    this.forEach(list, (item) => items.push(item))
    return items
  }

  oldest(list: List<T>): T | undefined {
    if (list.chunks.length > 0) return this.chunk(list.chunks[0])[list.dropped]
    return list.start < list.tail.length ? (list.tail[list.start] as T) : undefined
  }

  dropOldest(list: List<T>): void {
    if (list.chunks.length === 0) list.tail[list.start++] = null
    else if (++list.dropped === CHUNK_ITEMS) {
      this.chunks.delete(String(list.chunks.shift()))
      list.dropped = 0
    }
  }

  /** Deletes its chunks. The list is of no further use. */
  free(list: List<T>): void {
    for (const id of list.chunks) this.chunks.delete(String(id))
  }

  private chunk(id: number): T[] {
    return this.chunks.get(String(id)) as T[]
  }
}
