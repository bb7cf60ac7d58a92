/** A tree's changes since its last flush. Values lie in one buffer, so that an entry is no object. */
import { ByteReader } from '../../engine/bytes/reader.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { keySorter, sortedNumbers } from '../../engine/keys/radix-sort.js'
import type { Range } from './binary.js'
import type { Found } from './page.js'
import type { RunWriter } from './run-writer.js'
import { SortedKeys } from './sorted-keys.js'

const DELETED = -1
const LEAST_BYTES = 256
/** A key's string, its place in the Map, and about as much that its writer holds until the checkpoint. */
const ENTRY_BYTES = 160

function orderOf(keys: readonly string[]): Int32Array {
  keySorter.begin()
  for (const key of keys) keySorter.add(key)
  return sortedNumbers(keys.length)
}

export class Fresh {
  /** `find` leaves it at a value. */
  reader: ByteReader
  readonly cleared: Range[] = []
  freed = 0
  /** While keys come in ascending order, as a table step's do, they need no Map and no sorting. */
  private ascending: { readonly keys: string[]; readonly starts: number[] } | undefined = { keys: [], starts: [] }
  private readonly starts = new Map<string, number>()
  private keyBytes = 0
  /** Made by the first scan, and kept in order from then on. */
  private sorted: SortedKeys | undefined

  /** In `values`, each value follows its length. */
  constructor(private readonly values = new ByteWriter(LEAST_BYTES)) {
    this.reader = new ByteReader(values.bytes)
  }

  get hasGrown(): boolean {
    return this.values.bytes.length > LEAST_BYTES
  }

  /** Its successor, which takes over its buffer. */
  emptied(): Fresh {
    this.values.reuse(LEAST_BYTES)
    return new Fresh(this.values)
  }

  get size(): number {
    return this.ascending?.keys.length ?? this.starts.size
  }

  get memory(): number {
    return this.size * ENTRY_BYTES + this.keyBytes + this.values.length
  }

  find(key: string): Found {
    const { ascending } = this
    if (ascending && (ascending.keys.length === 0 || key > ascending.keys[ascending.keys.length - 1])) return 'absent'
    const start = key === ascending?.keys.at(-1) ? ascending.starts.at(-1) : this.indexed().get(key)
    if (start === undefined) return 'absent'
    if (start === DELETED) return 'deleted'
    if (this.reader.bytes !== this.values.bytes) this.reader = new ByteReader(this.values.bytes)
    this.reader.at = start
    return 'value'
  }

  /** If `write` throws, nothing has changed. */
  put<T>(key: string, value: T, write: (out: ByteWriter, value: T) => void): void {
    const { values } = this
    values.reserve(4)
    values.length += 4
    const start = values.length
    write(values, value)
    values.view.setUint32(start - 4, values.length - start, true)
    this.set(key, start)
  }

  delete(key: string): void {
    this.set(key, DELETED)
  }

  clear(from: string, until: string): void {
    for (const key of this.inOrder().remove(from, until)) this.starts.delete(key)
    this.cleared.push([from, until])
  }

  /** The first key that is not before this one, or in reverse the last that is. */
  keyAt(key: string, reverse: boolean): string | undefined {
    return this.inOrder().keyAt(key, reverse)
  }

  private get entries(): { readonly keys: readonly string[]; readonly starts: readonly number[] } {
    return this.ascending ?? { keys: [...this.starts.keys()], starts: [...this.starts.values()] }
  }

  /** So many keys, spread evenly over the entries' bytes. A large entry's may come several times. */
  sample(count: number): string[] {
    const { keys, starts } = this.entries
    const sizeAt = (at: number): number =>
      keys[at].length + (starts[at] === DELETED ? 0 : this.values.view.getUint32(starts[at] - 4, true))
    const stride = keys.reduce((sum, _, at) => sum + sizeAt(at), 0) / count
    const sampled: string[] = []
    for (let at = 0, left = stride / 2; at < keys.length; at++)
      for (left -= sizeAt(at); left < 0; left += stride) sampled.push(keys[at])
    return sampled
  }

  writeTo(writer: RunWriter, keepsDeletions: boolean): void {
    const { keys, starts } = this.entries
    const order = this.ascending ? undefined : orderOf(keys)
    const { bytes, view } = this.values
    let binary = Buffer.allocUnsafe(64)
    for (let place = 0; place < keys.length; place++) {
      const index = order === undefined ? place : order[place]
      const key = keys[index]
      const start = starts[index]
      if (key.length > binary.length) binary = Buffer.allocUnsafe(2 * key.length)
      for (let at = 0; at < key.length; at++) binary[at] = key.charCodeAt(at)
      if (start !== DELETED) writer.add(binary, key.length, bytes, start, start + view.getUint32(start - 4, true))
      else if (keepsDeletions) writer.add(binary, key.length, bytes, DELETED, 0)
    }
    writer.seal()
  }

  private set(key: string, start: number): void {
    const { ascending } = this
    if (ascending && (ascending.keys.length === 0 || key > ascending.keys[ascending.keys.length - 1])) {
      ascending.keys.push(key)
      ascending.starts.push(start)
      this.keyBytes += key.length
      return
    }
    const { size } = this.indexed()
    if (this.starts.set(key, start).size === size) return
    this.keyBytes += key.length
    this.sorted?.add(key)
  }

  private indexed(): Map<string, number> {
    const { ascending, starts } = this
    if (ascending === undefined) return starts
    for (const [at, key] of ascending.keys.entries()) starts.set(key, ascending.starts[at])
    this.ascending = undefined
    return starts
  }

  private inOrder(): SortedKeys {
    this.sorted ??= new SortedKeys([...this.indexed().keys()])
    return this.sorted
  }
}
