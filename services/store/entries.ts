/**
 * A task's state as the changelog and the disk have it: bytes under keys. Changes are held until the next flush, and after that
 * they stay readable until the layer below has them.
 */
import type { Block } from '../engine/runs/block.js'
import { DeletedBlocks } from '../engine/runs/block-memory.js'
import type { BlockTable, Note } from '../engine/state/store.js'
import { decodeValue, encodeValue } from '../engine/values/codec.js'
import { ENTRY_OVERHEAD, type StateCache, type StoreCounts } from './cache.js'
import { checksumOf, type RunningDigest } from './digest.js'
import { DamagedDiskError, type Disk, type DiskChange } from './disk.js'

/** A larger block is cut, so that it fits any topic's messages. A piece of just this size may have another after it. */
const PIECE_BYTES = 96_000
const pieceKey = (key: string, number: number): string => (number === 0 ? key : `${key}+${number}`)

/**
 * Of the pages that are read while the cache is full. A table step sweeps its pages in order, and if all were let in, each would be
 * pushed out before the next sweep came to it.
 */
const SHARE_LET_IN = 1 / 8

/** A flush copies each changed entry into the changelog's messages, and keeps the entry too. */
const COPIES = 2

export const missingBlock = (key: string): Error =>
  new DamagedDiskError(`Block "${key.replaceAll('\0', ' ').trim()}" is missing from the state.`)

interface Pending {
  value: Buffer | null
  /** The checksum of what was stored at the last flush, which is 0 if nothing was. */
  readonly before: number
}

export interface EntriesParts {
  readonly disk: Disk
  readonly cache: StateCache
  readonly cachePrefix: string
  readonly counts: StoreCounts
  /** Follows every change that is flushed. */
  readonly digest: RunningDigest | undefined
}

export class StoreEntries {
  private readonly pending = new Map<string, Pending>()
  private readonly unwritten = new Map<string, DiskChange>()
  /** Of the blocks that have been read and are about to be deleted, so that deleting one need not read it again. */
  private readonly checksums = new Map<string, number>()
  private readonly deleted = new DeletedBlocks()

  constructor(private readonly parts: EntriesParts) {}

  /** The cache keeps only what is read to be kept. Most blocks are read once, and would push out the rest. */
  get(key: string, keeps = false): Buffer | undefined {
    const { cache, cachePrefix, disk, counts } = this.parts
    const held = this.pending.get(key) ?? this.unwritten.get(key) ?? cache.get(cachePrefix + key)
    if (held !== undefined) {
      counts.hits++
      return (held.value as Buffer | null) ?? undefined
    }
    counts.misses++
    const value = disk.get(key)
    // A page that still waits for the disk is a part of its segment's buffer, all of which it would keep.
    if (!keeps || value === undefined || value.buffer.byteLength > 2 * value.length) return value
    const size = value.length + ENTRY_OVERHEAD
    if (cache.calculatedSize + size <= cache.maxSize || Math.random() < SHARE_LET_IN)
      cache.set(cachePrefix + key, { value, size })
    return value
  }

  /** Null deletes it. `isNew` says that nothing was under the key at the last flush, unless it has been deleted since. */
  set(key: string, value: Buffer | null, isNew = false): void {
    let pending = this.pending.get(key)
    if (pending === undefined) {
      const before = isNew ? 0 : (this.checksums.get(key) ?? this.checksumOf(key, this.get(key)))
      this.checksums.delete(key)
      pending = { value: null, before }
      this.pending.set(key, pending)
      this.parts.counts.pinnedBytes += ENTRY_OVERHEAD
    }
    this.parts.counts.pinnedBytes += COPIES * ((value?.length ?? 0) - (pending.value?.length ?? 0))
    if (pending.value) this.deleted.add(pending.value)
    pending.value = value
  }

  note<T>(key: string): Note<T> {
    const bytes = this.get(key)
    let held = bytes && (decodeValue(bytes) as T)
    return {
      get: () => held,
      set: (value) => {
        held = value
        this.set(key, encodeValue(value))
      },
    }
  }

  blocks(prefix: string): BlockTable {
    const read = (name: string, use: 'doomed' | 'once' | 'kept'): Block => {
      const pieces = this.piecesOf(prefix + name, use === 'kept')
      if (pieces.length === 0) throw missingBlock(prefix + name)
      if (pieces.length > 1) return Buffer.concat(pieces)
      if (use === 'doomed' && pieces[0].length < PIECE_BYTES && !this.pending.has(prefix + name))
        this.checksums.set(prefix + name, this.checksumOf(prefix + name, pieces[0]))
      return pieces[0]
    }
    return {
      get: (name) => read(name, 'doomed'),
      peek: (name) => read(name, 'once'),
      fetch: (name) => read(name, 'kept'),
      add: (name, block) => {
        if (block.length <= PIECE_BYTES) return this.set(prefix + name, block, true)
        for (let number = 0; number * PIECE_BYTES < block.length; number++)
          this.set(
            pieceKey(prefix + name, number),
            block.subarray(number * PIECE_BYTES, (number + 1) * PIECE_BYTES),
            true,
          )
      },
      delete: (name) => {
        const key = prefix + name
        if (this.checksums.has(key)) return this.set(key, null)
        for (const [number, piece] of this.piecesOf(key).entries()) {
          if (!this.pending.has(pieceKey(key, number)))
            this.checksums.set(pieceKey(key, number), this.checksumOf(pieceKey(key, number), piece))
          this.set(pieceKey(key, number), null)
        }
      },
    }
  }

  /** Gives what has changed. It stays readable until `written`. */
  flush(): DiskChange[] {
    const { digest, cache, cachePrefix } = this.parts
    const changes: DiskChange[] = []
    for (const [key, { value, before }] of this.pending) {
      if (before !== 0) cache.delete(cachePrefix + key)
      if (value === null && before === 0) continue
      digest?.replace(before, checksumOf(key, value))
      const change = { key, value }
      changes.push(change)
      this.unwritten.set(key, change)
    }
    this.pending.clear()
    this.deleted.release()
    return changes
  }

  written(changes: readonly DiskChange[]): void {
    for (const change of changes) if (this.unwritten.get(change.key) === change) this.unwritten.delete(change.key)
  }

  private piecesOf(key: string, keeps = false): Buffer[] {
    const pieces: Buffer[] = []
    for (let piece = this.get(key, keeps); piece !== undefined; piece = this.get(pieceKey(key, pieces.length))) {
      pieces.push(piece)
      if (piece.length !== PIECE_BYTES) break
    }
    return pieces
  }

  /** With no digest to follow, it need only tell an entry from none. */
  private checksumOf(key: string, value: Buffer | undefined): number {
    return this.parts.digest ? checksumOf(key, value) : Number(value !== undefined)
  }
}
