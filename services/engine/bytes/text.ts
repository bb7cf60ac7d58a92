/**
 * Short strings from bytes. Keys repeat, and a string met before costs no allocation and no native call, and already
 * has its hash for the Map that it is about to be looked up in.
 */
const SLOTS = 1 << 13
const LONGEST_CACHED = 24
const cache: string[] = new Array(SLOTS).fill('')
/** Of the text last seen at each slot. A text is kept only when it comes twice running, so keys that seldom recur cost little. */
const hashes = new Int32Array(SLOTS)

/** The text of `bytes[start, end)` if it is short and ASCII, and otherwise undefined. */
export function shortAscii(bytes: Buffer, start: number, end: number): string | undefined {
  const length = end - start
  if (length > LONGEST_CACHED) return undefined
  let hash = length
  let bits = 0
  for (let at = start; at < end; at++) {
    const byte = bytes[at]
    bits |= byte
    hash = (Math.imul(hash, 31) + byte) | 0
  }
  if (bits > 0x7f) return undefined
  const slot = (hash ^ (hash >>> 13)) & (SLOTS - 1)
  if (hashes[slot] !== hash) {
    hashes[slot] = hash
    return MAKERS[length](bytes, start)
  }
  const known = cache[slot]
  if (known.length === length) {
    let index = 0
    while (index < length && known.charCodeAt(index) === bytes[start + index]) index++
    if (index === length) return known
  }
  const text = MAKERS[length](bytes, start)
  cache[slot] = text
  return text
}

const fromCodes = String.fromCharCode
const nativeMaker = (length: number) => (b: Buffer, at: number) => b.toString('latin1', at, at + length)

/** By length. They are functions apart so that none is inlined: the first text of a rare length would undo its caller's code. */
const MAKERS: readonly ((b: Buffer, at: number) => string)[] = [
  () => '',
  (b, at) => fromCodes(b[at]),
  (b, at) => fromCodes(b[at], b[at + 1]),
  (b, at) => fromCodes(b[at], b[at + 1], b[at + 2]),
  (b, at) => fromCodes(b[at], b[at + 1], b[at + 2], b[at + 3]),
  (b, at) => fromCodes(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4]),
  (b, at) => fromCodes(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4], b[at + 5]),
  (b, at) => fromCodes(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4], b[at + 5], b[at + 6]),
  (b, at) => fromCodes(b[at], b[at + 1], b[at + 2], b[at + 3], b[at + 4], b[at + 5], b[at + 6], b[at + 7]),
  ...[9, 10, 11].map(nativeMaker),
  // The length of a number's key.
  (b, at) =>
    fromCodes(
      b[at],
      b[at + 1],
      b[at + 2],
      b[at + 3],
      b[at + 4],
      b[at + 5],
      b[at + 6],
      b[at + 7],
      b[at + 8],
      b[at + 9],
      b[at + 10],
      b[at + 11],
    ),
  ...Array.from({ length: LONGEST_CACHED - 12 }, (_, more) => nativeMaker(13 + more)),
]
