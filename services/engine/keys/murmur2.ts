import { ByteWriter } from '../bytes/writer.js'

const M = 0x5bd1e995

/** The partition that Java's producer picks for a key: MurmurHash2 with Kafka's seed, made positive. */
export function partitionOfBytes(bytes: Uint8Array, start: number, end: number, partitions: number): number {
  let hash = 0x9747b28c ^ (end - start)
  let at = start
  for (; at + 4 <= end; at += 4) {
    const word = Math.imul(bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24), M)
    hash = Math.imul(hash, M) ^ Math.imul(word ^ (word >>> 24), M)
  }
  if (end - at === 3) hash ^= bytes[at + 2] << 16
  if (end - at >= 2) hash ^= bytes[at + 1] << 8
  if (end - at >= 1) hash = Math.imul(hash ^ bytes[at], M)
  hash = Math.imul(hash ^ (hash >>> 13), M)
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitions
}

const scratch = new ByteWriter()

/** The same, for a key that Java would write with its StringSerializer. */
export function partitionOfText(text: string, partitions: number): number {
  scratch.length = 0
  scratch.utf8(text)
  return partitionOfBytes(scratch.bytes, 0, scratch.length, partitions)
}
