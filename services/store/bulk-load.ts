/**
 * Sorts a changelog for lmdb, which takes keys in order ten times as fast as scattered ones. Entries are spread by hash over
 * buckets, which spill to files. Each bucket is then small enough to sort in memory, keeping a key's last value.
 */
import { appendFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ByteWriter } from '../engine/bytes/writer.js'
import { diskKey, diskValue, hashOf } from './disk-format.js'

const BUCKET_BITS = 8
const SPILL_BYTES = 48 * 1024
/** All versions of a key are in one bucket, and a changelog that is not compacted yet may hold gigabytes of them. */
const SQUEEZE_BYTES = 8 * 2 ** 20
/** Below the 24 bits of hash that are left, a double has room for an entry's number. */
const ENTRY_NUMBERS = 2 ** 29
const DELETED = 0xffffffff
/** Hash, key length, value length. */
const HEAD_BYTES = 12

export type DiskEntry = readonly [key: Buffer, value: Buffer | null]

export class BulkLoad {
  private readonly buckets: (ByteWriter | undefined)[] = []
  /** The size of each bucket's file, and the size at which its old versions are next dropped. */
  private readonly spilled = new Map<number, { bytes: number; limit: number }>()

  constructor(private readonly folder: string) {
    this.discard()
  }

  /** Takes a stretch of `keys` and one of `values`. With no `values` the entry is deleted. */
  add(
    keys: Buffer,
    keyStart: number,
    keyEnd: number,
    values: Buffer | null,
    valueStart: number,
    valueEnd: number,
  ): void {
    const hash = hashOf(keys, keyStart, keyEnd)
    const number = hash >>> (32 - BUCKET_BITS)
    this.buckets[number] ??= new ByteWriter()
    const out = this.buckets[number]
    out.reserve(HEAD_BYTES)
    out.view.setUint32(out.length, hash, true)
    out.view.setUint32(out.length + 4, keyEnd - keyStart, true)
    out.view.setUint32(out.length + 8, values === null ? DELETED : valueEnd - valueStart, true)
    out.length += HEAD_BYTES
    out.append(keys, keyStart, keyEnd)
    if (values !== null) out.append(values, valueStart, valueEnd)
    if (out.length < SPILL_BYTES) return
    this.spill(number, out.bytes.subarray(0, out.length))
    out.length = 0
    if (out.bytes.length > 2 * SPILL_BYTES) this.buckets[number] = undefined
  }

  private spill(number: number, entries: Uint8Array): void {
    if (this.spilled.size === 0) mkdirSync(this.folder, { recursive: true })
    const path = join(this.folder, String(number))
    appendFileSync(path, entries)
    const file = this.spilled.get(number) ?? { bytes: 0, limit: SQUEEZE_BYTES }
    this.spilled.set(number, file)
    file.bytes += entries.length
    if (file.bytes < file.limit) return
    const all = readFileSync(path)
    const kept = Buffer.concat(latestIn(all).map((at) => all.subarray(at, endOf(all, at))))
    writeFileSync(path, kept)
    file.bytes = kept.length
    file.limit = Math.max(SQUEEZE_BYTES, 2 * kept.length)
  }

  /** Each key's last value, in the order and form that they have on disk. */
  *sorted(): Generator<DiskEntry> {
    for (let number = 0; number < 2 ** BUCKET_BITS; number++) {
      const rest = this.buckets[number]?.take() ?? Buffer.alloc(0)
      const path = join(this.folder, String(number))
      const bytes = this.spilled.has(number) ? Buffer.concat([readFileSync(path), rest]) : rest
      for (const at of latestIn(bytes)) yield [keyAt(bytes, at), valueAt(bytes, at)]
      if (this.spilled.has(number)) rmSync(path)
    }
  }

  discard(): void {
    rmSync(this.folder, { recursive: true, force: true })
  }
}

function endOf(bytes: Buffer, at: number): number {
  const valueLength = bytes.readUInt32LE(at + 8)
  return at + HEAD_BYTES + bytes.readUInt32LE(at + 4) + (valueLength === DELETED ? 0 : valueLength)
}

function keyAt(bytes: Buffer, at: number): Buffer {
  return diskKey(bytes, at + HEAD_BYTES, at + HEAD_BYTES + bytes.readUInt32LE(at + 4))
}

function valueAt(bytes: Buffer, at: number): Buffer | null {
  const start = at + HEAD_BYTES + bytes.readUInt32LE(at + 4)
  const length = bytes.readUInt32LE(at + 8)
  return length === DELETED ? null : diskValue(bytes.subarray(start, start + length))
}

/** Where each key's last entry starts in a bucket, in the order of the keys on disk. */
function latestIn(bytes: Buffer): number[] {
  const starts: number[] = []
  for (let at = 0; at < bytes.length; at = endOf(bytes, at)) starts.push(at)
  const ranks = new Float64Array(starts.length)
  for (let number = 0; number < starts.length; number++)
    ranks[number] = bytes.readUIntLE(starts[number], 3) * ENTRY_NUMBERS + number
  ranks.sort()

  const startOf = (index: number): number => starts[ranks[index] % ENTRY_NUMBERS]
  const found: number[] = []
  for (let first = 0, next = 1; first < ranks.length; first = next++) {
    const hash = Math.floor(ranks[first] / ENTRY_NUMBERS)
    while (next < ranks.length && Math.floor(ranks[next] / ENTRY_NUMBERS) === hash) next++
    if (next === first + 1) {
      found.push(startOf(first))
      continue
    }
    // Versions of one key, and now and then two keys of one hash. Latin-1 texts sort as their bytes do.
    const latest = new Map<string, number>()
    for (let index = first; index < next; index++)
      latest.set(keyAt(bytes, startOf(index)).toString('latin1'), startOf(index))
    for (const key of [...latest.keys()].sort()) found.push(latest.get(key) as number)
  }
  return found
}
