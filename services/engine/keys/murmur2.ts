import { ByteWriter } from '../bytes/writer.js'

const M = 0x5bd1e995
const SEED = 0x9747b28c | 0

function withWord(hash: number, word: number): number {
  const mixed = Math.imul(word, M)
  return Math.imul(hash, M) ^ Math.imul(mixed ^ (mixed >>> 24), M)
}

function partitionOfHash(hash: number, partitions: number): number {
  const mixed = Math.imul(hash ^ (hash >>> 13), M)
  return ((mixed ^ (mixed >>> 15)) & 0x7fffffff) % partitions
}

/** The partition that Java's producer picks for a key: MurmurHash2 with Kafka's seed, made positive. */
export function partitionOfBytes(bytes: Uint8Array, start: number, end: number, partitions: number): number {
  let hash = SEED ^ (end - start)
  let at = start
  for (; at + 4 <= end; at += 4)
    hash = withWord(hash, bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24))
  if (end - at === 3) hash ^= bytes[at + 2] << 16
  if (end - at >= 2) hash ^= bytes[at + 1] << 8
  if (end - at >= 1) hash = Math.imul(hash ^ bytes[at], M)
  return partitionOfHash(hash, partitions)
}

/** The fast path of most keys, straight from their characters. It gives -1 for text that is not ASCII. */
function partitionOfAscii(text: string, partitions: number): number {
  const { length } = text
  let hash = SEED ^ length
  let word = 0
  for (let at = 0; at < length; at++) {
    const code = text.charCodeAt(at)
    if (code > 0x7f) return -1
    word |= code << (8 * (at & 3))
    if ((at & 3) < 3) continue
    hash = withWord(hash, word)
    word = 0
  }
  return partitionOfHash((length & 3) === 0 ? hash : Math.imul(hash ^ word, M), partitions)
}

const scratch = new ByteWriter()

/** The same, for a key that Java would write with its StringSerializer. */
export function partitionOfText(text: string, partitions: number): number {
  const usual = partitionOfAscii(text, partitions)
  if (usual >= 0) return usual
  scratch.length = 0
  scratch.utf8(text)
  return partitionOfBytes(scratch.bytes, 0, scratch.length, partitions)
}
