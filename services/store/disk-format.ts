/**
 * How an entry lies in lmdb. A key starts with its hash, so that a restore can cut the key space into even, ordered
 * buckets. A value ends with its checksum, because lmdb has none and a damaged page must not become a wrong answer.
 */
import { createHash } from 'node:crypto'
import { crc32c } from '@node-rs/crc32'

export const DISK_FORMAT = 1
export const HASH_BYTES = 4
/** lmdb takes keys of up to 1,978 bytes. Entries are only ever looked up, so a digest serves for a longer one. */
const LONGEST_KEY = 400
const DIGEST_END = HASH_BYTES + 32

export function hashOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = 0x811c9dc5
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at], 0x01000193)
  hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b)
  return (hash ^ (hash >>> 13)) >>> 0
}

/** From this size, looking a checksum up is cheaper than computing it. */
const LEAST_REMEMBERED_BYTES = 2048
const checksums = new WeakMap<Buffer, number>()

/** Of a stored value, which never changes. The digest and the disk each ask as it is written, and again as it is deleted. */
export function valueChecksum(value: Buffer): number {
  if (value.length < LEAST_REMEMBERED_BYTES) return crc32c(value)
  const checksum = checksums.get(value) ?? crc32c(value)
  checksums.set(value, checksum)
  return checksum
}

/** The key on disk for the UTF-8 bytes of an entry's key. */
export function diskKey(bytes: Buffer, start = 0, end = bytes.length): Buffer {
  const isLong = end - start > LONGEST_KEY
  const key = Buffer.allocUnsafe(isLong ? DIGEST_END + HASH_BYTES : HASH_BYTES + end - start)
  key.writeUInt32BE(hashOf(bytes, start, end))
  if (isLong) {
    createHash('sha256').update(bytes.subarray(start, end)).digest().copy(key, HASH_BYTES)
    key.writeUInt32BE(hashOf(key, 0, DIGEST_END), DIGEST_END)
  } else for (let from = start, to = HASH_BYTES; from < end; ) key[to++] = bytes[from++]
  return key
}

/** A key's hash is also its checksum. A digest is followed by one of its own. */
export function isSoundKey(key: Buffer): boolean {
  if (key.length >= HASH_BYTES && key.readUInt32BE() === hashOf(key, HASH_BYTES, key.length)) return true
  return key.length === DIGEST_END + HASH_BYTES && key.readUInt32BE(DIGEST_END) === hashOf(key, 0, DIGEST_END)
}

export const diskLength = (value: Buffer): number => value.length + 4

/** Fills a buffer of the value's `diskLength`, and gives it back. */
export function fillDiskValue(stored: Buffer, value: Buffer, checksum = valueChecksum(value)): Buffer {
  stored.writeUInt32LE(checksum, value.copy(stored))
  return stored
}

/** For a value whose checksum nothing else will ask for. */
export function diskValue(value: Buffer): Buffer {
  return fillDiskValue(Buffer.allocUnsafe(diskLength(value)), value, crc32c(value))
}

/** Undefined if the checksum does not hold. */
export function checkedValue(stored: Buffer): Buffer | undefined {
  const value = stored.subarray(0, -4)
  return stored.length >= 4 && valueChecksum(value) === stored.readUInt32LE(value.length) ? value : undefined
}
