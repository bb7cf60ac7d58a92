/** A task's local copy of its changelog. It only ever holds what Kafka has confirmed, so losing it loses nothing. */
import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readSync,
  rmSync,
  statSync,
  truncateSync,
} from 'node:fs'
import { join } from 'node:path'
import { open, type RootDatabase } from 'lmdb'
import { spares } from '../engine/bytes/spare-memory.js'
import { messageOf, TidemarkError } from '../engine/diagnostics/errors.js'
import { BulkLoad, type DiskEntry } from './bulk-load.js'
import { type Digest, mixedChecksum, RunningDigest } from './digest.js'
import { DamagedDiskError, type Disk, type DiskChange } from './disk.js'
import {
  checkedValue,
  DISK_FORMAT,
  diskKey,
  diskLength,
  diskValue,
  fillDiskValue,
  hashOf,
  isSoundKey,
} from './disk-format.js'

/** How far the disk has come in which changelog. It is written after the entries that it covers. */
export interface DiskMark {
  readonly changelogId: string
  readonly offset: number
  readonly writtenAt: number
  /** The number of the last checkpoint below the offset. Left out until the entries are known to be whole. */
  readonly checkpoint?: number
}

const DATA_FILE = 'data.mdb'
/** A byte for each time that the disk was opened since it was last written or closed. */
const ATTEMPTS_FILE = 'attempts'
const MOST_ATTEMPTS = 3
/** Shorter than a hash, and so before every entry's key. */
const MARK_KEY = Buffer.of(0)
/** Each scattered write changes a page of 4 kB, and lmdb keeps the memory of a disk's largest transaction for good. */
const TRANSACTION_ENTRIES = 2000
const SCANNED_AT_ONCE = 50_000
const LEAST_TRANSACTION_BYTES = 2 ** 19
const MOST_TRANSACTION_BYTES = 4 * 2 ** 20
/** Address space, not memory. Growing the map while it is in use is slow. */
const MAP_BYTES = 2 ** 34
const LMDB_OPTIONS = {
  noSubdir: false,
  keyEncoding: 'binary',
  encoding: 'binary',
  mapSize: MAP_BYTES,
  // Its own batches have a promise that nobody holds, so a full disk would end the thread with an unhandled rejection.
  eventTurnBatching: false,
} as const
const ROOM_STEP_BYTES = 2 ** 16
const OUT_OF_ROOM = /ENOSPC|EDQUOT|EFBIG|No space|quota|too large/i

const roomOf = ({ value }: DiskChange): number => (value === null ? 0 : diskLength(value))

export class LmdbDisk implements Disk {
  private readonly db: RootDatabase<Buffer, Buffer>
  private isEmpty = false
  /** It was found with entries, so anything may have happened to its file. */
  private isInherited = false
  private hasFailed = false

  private readonly transactionBytes: number

  /** `memory` is about what it may keep for its transactions. Throws DamagedDiskError. */
  constructor(
    readonly folder: string,
    memory = Infinity,
  ) {
    this.transactionBytes = Math.max(LEAST_TRANSACTION_BYTES, Math.min(memory, MOST_TRANSACTION_BYTES))
    try {
      mkdirSync(folder, { recursive: true })
      refuseDamagedFile(join(folder, DATA_FILE))
      refuseDeadlyFile(join(folder, ATTEMPTS_FILE))
      this.db = open({ path: folder, ...LMDB_OPTIONS })
    } catch (error) {
      throw this.explained(error)
    }
  }

  static wipe(folder: string): void {
    rmSync(folder, { recursive: true, force: true })
  }

  get byteLength(): number {
    return statSync(join(this.folder, DATA_FILE), { throwIfNoEntry: false })?.size ?? 0
  }

  /** Undefined for a new disk. Throws DamagedDiskError for one that has entries and no mark of this format. */
  readMark(): DiskMark | undefined {
    const { lastPageNumber, pageSize, entryCount } = this.guarded(() => this.db.getStats()) as Record<string, number>
    // A sound file can lack last pages that are free. In one that was cut short, touching them would kill the process,
    // where a page of zeros is an error.
    const size = (lastPageNumber + 1) * pageSize
    if (size > this.byteLength) this.guarded(() => truncateSync(join(this.folder, DATA_FILE), size))
    this.isEmpty = entryCount === 0
    this.isInherited = !this.isEmpty
    if (this.isEmpty) return undefined
    const mark = JSON.parse(this.read(MARK_KEY)?.toString() ?? '{}')
    if (mark.format !== DISK_FORMAT)
      throw this.explained(new Error('its first restore did not finish, or it has another format'))
    return mark
  }

  get(key: string): Buffer | undefined {
    return this.isEmpty ? undefined : this.read(diskKey(Buffer.from(key)))
  }

  private read(key: Buffer): Buffer | undefined {
    try {
      const stored = this.db.getBinary(key)
      const value = stored && checkedValue(stored)
      if (stored !== undefined && value === undefined) throw new Error("an entry's checksum is wrong")
      if (stored === undefined && this.isInherited) this.checkAbsence(key)
      return value
    } catch (error) {
      throw this.explained(error)
    }
  }

  /** A damaged key hides entries, which would then start again from nothing. A search that it misled ends beside it. */
  private checkAbsence(key: Buffer): void {
    for (const side of [-1, 1]) {
      for (const neighbour of this.db.getKeys({ start: key, reverse: side < 0, limit: 1 })) {
        if (neighbour.compare(key) !== side || !(isSoundKey(neighbour) || neighbour.equals(MARK_KEY)))
          throw new Error('its keys are damaged')
      }
    }
  }

  /** Writes on lmdb's own thread. */
  async write(changes: readonly DiskChange[], mark: DiskMark): Promise<void> {
    const { db } = this
    this.isEmpty = false
    try {
      const ordered = inDiskOrder(changes)
      for (let at = 0; at < ordered.length; ) {
        const from = at
        const end = Math.min(ordered.length, at + TRANSACTION_ENTRIES)
        let bytes = 0
        for (; at < end && bytes < this.transactionBytes; at++) bytes += roomOf(ordered[at])
        await this.writeBatch(ordered.slice(from, at), bytes)
      }
      await db.put(MARK_KEY, markValue(mark))
      this.forgetAttempts()
    } catch (error) {
      this.hasFailed = true
      throw this.explained(
        await ((error as { commitError?: Promise<unknown> }).commitError?.catch((cause) => cause) ?? error),
      )
    }
  }

  /** lmdb reads the values where they lie, until it has committed them. */
  private async writeBatch(changes: readonly DiskChange[], bytes: number): Promise<void> {
    const { db } = this
    const room = Math.ceil(bytes / ROOM_STEP_BYTES) * ROOM_STEP_BYTES
    const memory = spares.take(room, 2 * MOST_TRANSACTION_BYTES)
    await db.batch(() => {
      let used = 0
      for (const { key, value } of changes) {
        const stored = value && fillDiskValue(Buffer.from(memory, used, diskLength(value)), value)
        if (stored === null) void db.remove(diskKey(Buffer.from(key)))
        else void db.put(diskKey(Buffer.from(key)), stored)
        used += stored?.length ?? 0
      }
    })
    spares.give(memory)
  }

  /** Collects a stretch of the changelog for `load`. */
  startLoad(): BulkLoad {
    return new BulkLoad(join(this.folder, 'restore'))
  }

  /** `pause` is awaited between transactions. */
  async load(bulk: BulkLoad, mark: DiskMark, pause: () => Promise<void>): Promise<void> {
    const entries = bulk.sorted()
    const append = this.isEmpty
    this.isEmpty = false
    while (this.guarded(() => this.db.transactionSync(() => this.loadSome(entries, append, mark)))) await pause()
  }

  private loadSome(entries: Iterator<DiskEntry>, append: boolean, mark: DiskMark): boolean {
    const { db } = this
    const options = { append }
    for (let bytes = 0, count = 0; bytes < this.transactionBytes && (append || count < TRANSACTION_ENTRIES); count++) {
      const next = entries.next()
      if (next.done) {
        db.putSync(MARK_KEY, markValue(mark))
        return false
      }
      const [key, value] = next.value
      if (value !== null) db.putSync(key, value, options)
      else if (!append) db.removeSync(key)
      bytes += key.length + (value?.length ?? 0)
    }
    return true
  }

  /** Of every entry but one. `pause` is awaited now and then. */
  async digest(except: string, pause: () => Promise<void>): Promise<Digest> {
    const digest = new RunningDigest()
    const excepted = diskKey(Buffer.from(except))
    const scanFrom = (start: Buffer): Buffer | undefined => {
      let left = SCANNED_AT_ONCE
      for (const { key, value } of this.db.getRange({ start })) {
        if (left-- === 0) return Buffer.from(key)
        if (key.equals(MARK_KEY) || key.equals(excepted)) continue
        // State of format 1 has no digest to compare with, and takes this one for good.
        if (!isSoundKey(key) || checkedValue(value) === undefined) throw new Error("an entry's checksum is wrong")
        digest.replace(0, mixedChecksum(key.readUInt32BE(), value.readUInt32LE(value.length - 4)))
      }
      return undefined
    }
    for (let start: Buffer | undefined = MARK_KEY; start !== undefined; await pause())
      start = this.guarded(() => scanFrom(start as Buffer))
    return digest.value
  }

  /** Runs file work, and says what its failure means. */
  guarded<T>(work: () => T): T {
    try {
      return work()
    } catch (error) {
      throw this.explained(error)
    }
  }

  async close(): Promise<void> {
    const closed = this.db.close()
    // lmdb would wait for ever for the failed write to be flushed.
    if (!this.hasFailed) await closed
    this.forgetAttempts()
  }

  private forgetAttempts(): void {
    rmSync(join(this.folder, ATTEMPTS_FILE), { force: true })
  }

  private explained(error: unknown): Error {
    if (error instanceof TidemarkError) return error
    const reason = messageOf(error)
    // lmdb reports a write that was cut short by a full disk as an I/O error.
    if (OUT_OF_ROOM.test(reason) || /Input\/output error/.test(reason)) {
      return new TidemarkError(
        `The disk under ${this.folder} is full or failing (${reason}). Nothing is lost: make room, or give another --state-dir, and start again.`,
      )
    }
    return new DamagedDiskError(`The state in ${this.folder} cannot be used: ${reason}.`)
  }
}

/** Neighbours then share a transaction, so that each page is written once. The changes of one key keep their order. */
function inDiskOrder(changes: readonly DiskChange[]): DiskChange[] {
  const ranks = new Float64Array(changes.length)
  for (const [index, { key }] of changes.entries()) {
    const bytes = Buffer.from(key)
    ranks[index] = (hashOf(bytes, 0, bytes.length) >>> 8) * changes.length + index
  }
  return Array.from(ranks.sort(), (rank) => changes[rank % changes.length])
}

function markValue(mark: DiskMark): Buffer {
  return diskValue(Buffer.from(JSON.stringify({ format: DISK_FORMAT, ...mark })))
}

/** A damaged page can kill the process that touches it, and would then kill every next one. */
function refuseDeadlyFile(attempts: string): void {
  appendFileSync(attempts, '.')
  if (statSync(attempts).size > MOST_ATTEMPTS)
    throw new Error(`the last ${MOST_ATTEMPTS} processes that opened it died before they had written to it`)
}

const LMDB_MAGIC = Buffer.from('dec0efbe', 'hex')
const LEAST_FILE_BYTES = 8192

/** lmdb can crash the process on a file that is not one of its own. */
function refuseDamagedFile(path: string): void {
  if (!existsSync(path)) return
  const head = Buffer.alloc(LEAST_FILE_BYTES)
  const file = openSync(path, 'r')
  const length = readSync(file, head)
  closeSync(file)
  if (length < head.length || !head.subarray(0, 64).includes(LMDB_MAGIC))
    throw new Error('its file has no valid header')
}
