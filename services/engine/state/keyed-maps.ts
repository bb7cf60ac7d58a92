/** An ordered map under each key, stored entry by entry. Values go in and come out as copies. */
import type { ByteWriter } from '../bytes/writer.js'
import type { Key } from '../keys/keys.js'
import { readValue, writeValue } from '../values/codec.js'
import { entryKey, pastPrefix } from './entry-keys.js'
import type { ScanRange, SortedTable } from './store.js'

/** Up to so many entries are deleted one by one, so that cleared ranges stay few. */
const FEW_ENTRIES = 1000

/** The part of a key's map whose names begin with `prefix`, which ends in ASCII. Names are given without it. */
export interface Section {
  readonly owner: Key
  readonly prefix: string
}

const keyOf = ({ owner, prefix }: Section, name: string): string => entryKey(owner, prefix + name)

export class KeyedMaps<T> {
  private written = 0
  private readonly write = (out: ByteWriter, value: T): void => {
    const start = out.length
    writeValue(out, value)
    this.written = out.length - start
  }

  constructor(private readonly table: SortedTable) {}

  has(section: Section, name: string): boolean {
    return this.table.read(keyOf(section, name)) !== undefined
  }

  get(section: Section, name: string): T | undefined {
    const reader = this.table.read(keyOf(section, name))
    return reader && (readValue(reader) as T)
  }

  /** Gives about how many bytes the entry takes. */
  set(section: Section, name: string, value: T): number {
    this.table.write(keyOf(section, name), value, this.write)
    return name.length + this.written
  }

  delete(section: Section, name: string, bytes: number): void {
    this.table.delete(keyOf(section, name), bytes)
  }

  *scan(section: Section, { from = '', until, reverse }: ScanRange = {}): Generator<[name: string, value: T]> {
    const start = keyOf(section, '')
    const range = { from: start + from, until: until === undefined ? pastPrefix(start) : start + until, reverse }
    for (const [key, reader] of this.table.scan(range)) yield [key.slice(start.length), readValue(reader) as T]
  }

  /** The section has about so many entries and bytes. */
  clear(section: Section, entries: number, bytes: number): void {
    const from = keyOf(section, '')
    if (entries > FEW_ENTRIES) this.table.clear(from, pastPrefix(from), bytes)
    else if (entries > 0)
      for (const [key] of this.table.scan({ from, until: pastPrefix(from) })) this.table.delete(key, bytes / entries)
  }
}
