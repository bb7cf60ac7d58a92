/** The state of one bucket of a replay. Nothing is ever overwritten: what does not fit is appended to a file. */
import { ByteWriter } from '../engine/bytes/writer.js'
import type { Block } from '../engine/runs/block.js'
import type { BlockTable, Note, StateStore, StateTable } from '../engine/state/store.js'
import { createCache } from './cache.js'
import { CachedStore } from './cached-store.js'
import type { Disk, DiskChange } from './disk.js'
import { type Extent, type ReadBuffers, readExtent, type Spill, SpillFile } from './spill.js'
import type { Tree } from './tree/tree.js'

const WRITE_BYTES = 2 ** 20

export class SpillDisk implements Disk {
  /** Each value is stored after its length, so that the index holds one number for it. */
  private readonly offsets = new Map<string, number>()
  /** Several may share a file. */
  constructor(readonly file = new SpillFile()) {}

  keys(): Iterable<string> {
    return this.offsets.keys()
  }

  get(key: string): Buffer | undefined {
    const offset = this.offsets.get(key)
    if (offset === undefined) return undefined
    const length = readExtent(this.file.extent(offset, 4)).readUInt32LE()
    // In memory of its own, or the cache would not keep it.
    return readExtent(this.file.extent(offset + 4, length), Buffer.allocUnsafeSlow(length))
  }

  write(changes: readonly DiskChange[]): void {
    const out = new ByteWriter()
    const append = (): void => {
      this.file.append(out.bytes.subarray(0, out.length))
      out.length = 0
    }
    for (const { key, value } of changes) {
      if (value === null) {
        this.offsets.delete(key)
        continue
      }
      this.offsets.set(key, this.file.length + out.length)
      out.reserve(4)
      out.length = out.bytes.writeUInt32LE(value.length, out.length)
      out.append(value)
      if (out.length >= WRITE_BYTES) append()
    }
    if (out.length > 0) append()
  }

  /** Flushes a store that stands on it. */
  take(store: CachedStore, mergeBytes?: number): void {
    do {
      const changes = store.flush(mergeBytes)
      this.write(changes)
      store.written(changes)
    } while (store.isBehind)
  }
}

export class SpillStore implements StateStore {
  private readonly disk = new SpillDisk()
  private readonly entries: CachedStore
  private readonly extents = new Map<string, Map<string, Extent>>()
  private lent: { readonly block: Block; readonly extent: Extent } | undefined

  /**
   * `bytes` is the memory for entries: half for those in use, and half for the cache. `buffers` is for a reader that keeps no part of a
   * block once it has deleted it.
   */
  constructor(
    private readonly spill: Spill,
    private readonly bytes: number,
    private readonly buffers?: ReadBuffers,
  ) {
    this.entries = new CachedStore(createCache(bytes / 2), this.disk)
  }

  table<T>(stage: string, part: string, revive?: (value: T) => T): StateTable<T> {
    return this.entries.table(stage, part, revive)
  }

  sorted(stage: string, name: string): Tree {
    return this.entries.sorted(stage, name)
  }

  note<T>(stage: string, name: string): Note<T> {
    return this.entries.note(stage, name)
  }

  blocks(stage: string, name: string): BlockTable {
    const extents = this.extents.get(`${stage}\0${name}`) ?? new Map<string, Extent>()
    this.extents.set(`${stage}\0${name}`, extents)
    const { spill, buffers } = this
    const open = new Map<string, Block>()
    const peek = (key: string): Block => spill.get(extents.get(key) as Extent)
    return {
      get(key) {
        const block = spill.get(extents.get(key) as Extent, buffers)
        if (buffers) open.set(key, block)
        return block
      },
      peek,
      fetch: peek,
      add: (key, block) => extents.set(key, this.lent?.block === block ? this.lent.extent : this.spill.put(block)),
      delete(key) {
        const block = open.get(key)
        if (block) buffers?.giveBack(block)
        open.delete(key)
        extents.delete(key)
      },
    }
  }

  /** A block that is in the spill already. If it is the next to be added, it stays where it is. */
  lend(extent: Extent): Block {
    if (this.lent) this.buffers?.giveBack(this.lent.block)
    this.lent = { block: this.spill.get(extent, this.buffers), extent }
    return this.lent.block
  }

  get isFull(): boolean {
    return this.entries.pinnedBytes > this.bytes / 2
  }

  flush(): void {
    this.disk.take(this.entries, this.bytes / 4)
  }

  close(): void {
    this.disk.file.close()
  }
}
