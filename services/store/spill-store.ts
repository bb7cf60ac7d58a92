/** The state of one bucket of a replay. Nothing is ever overwritten: what does not fit is appended to a file. */
import { ByteWriter } from '../engine/bytes/writer.js'
import type { Block } from '../engine/runs/block.js'
import type { BlockTable, Note, SortedTable, StateStore, StateTable } from '../engine/state/store.js'
import { createCache } from './cache.js'
import { CachedStore } from './cached-store.js'
import type { Change, Disk } from './disk.js'
import { type Extent, readExtent, type Spill, SpillFile } from './spill.js'

const WRITE_BYTES = 2 ** 20

class SpillDisk implements Disk {
  readonly file = new SpillFile()
  /** Each value is stored after its length, so that the index holds one number for it. */
  private readonly offsets = new Map<string, number>()
  private length = 0

  get(key: string): Buffer | undefined {
    const offset = this.offsets.get(key)
    if (offset === undefined) return undefined
    const length = readExtent(this.file.extent(offset, 4)).readUInt32LE()
    return readExtent(this.file.extent(offset + 4, length))
  }

  write(changes: readonly Change[]): void {
    const out = new ByteWriter()
    const append = (): void => {
      this.file.append(out.bytes.subarray(0, out.length))
      this.length += out.length
      out.length = 0
    }
    for (const { key, value } of changes) {
      if (value === null) {
        this.offsets.delete(key)
        continue
      }
      this.offsets.set(key, this.length + out.length)
      out.reserve(4)
      out.length = out.bytes.writeUInt32LE(value.length, out.length)
      out.append(value)
      if (out.length >= WRITE_BYTES) append()
    }
    if (out.length > 0) append()
  }
}

export class SpillStore implements StateStore {
  private readonly disk = new SpillDisk()
  private readonly entries: CachedStore
  private lent: { readonly block: Block; readonly extent: Extent } | undefined

  /** `bytes` is the memory for entries: half for those in use, and half for the cache. */
  constructor(
    private readonly spill: Spill,
    private readonly bytes: number,
  ) {
    this.entries = new CachedStore(createCache(bytes / 2), this.disk)
  }

  table<T>(stage: string, part: string, revive?: (value: T) => T): StateTable<T> {
    return this.entries.table(stage, part, revive)
  }

  sorted(stage: string, name: string): SortedTable {
    return this.entries.sorted(stage, name)
  }

  note<T>(stage: string, name: string): Note<T> {
    return this.entries.note(stage, name)
  }

  blocks(): BlockTable {
    const extents = new Map<string, Extent>()
    const get = (key: string): Block => this.spill.get(extents.get(key) as Extent)
    return {
      get,
      peek: get,
      add: (key, block) => extents.set(key, this.lent?.block === block ? this.lent.extent : this.spill.put(block)),
      delete: (key) => extents.delete(key),
    }
  }

  /** A block that is in the spill already. If it is the next to be added, it stays where it is. */
  lend(extent: Extent): Block {
    this.lent = { block: this.spill.get(extent), extent }
    return this.lent.block
  }

  get isFull(): boolean {
    return this.entries.pinnedBytes > this.bytes / 2
  }

  flush(): void {
    do {
      const changes = this.entries.flush(this.bytes / 4)
      this.disk.write(changes)
      this.entries.written(changes)
    } while (this.entries.isBehind)
  }

  close(): void {
    this.disk.file.close()
  }
}
