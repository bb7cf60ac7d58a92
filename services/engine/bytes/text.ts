/**
 * Short strings from bytes. Keys repeat, and a string met before costs no allocation and no native call, and already
 * has its hash for the Map that it is about to be looked up in.
 */
import { generate } from '../values/codegen.js'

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

/** For ASCII that is short and seldom recurs. */
export function newShortText(bytes: Buffer, start: number, end: number): string {
  return MAKERS[end - start](bytes, start)
}

type Maker = (bytes: Buffer, at: number) => string

/**
 * By length. A call with each code spelt out takes half the time of a native one. They are functions apart so that none is
 * inlined: the first text of a rare length would undo its caller's code.
 */
const MAKERS = Array.from({ length: LONGEST_CACHED + 1 }, (_, length) => {
  const codes = Array.from({ length }, (_, index) => `bytes[at + ${index}]`)
  return generate<Maker>({}, `return (bytes, at) => String.fromCharCode(${codes})`)
})
