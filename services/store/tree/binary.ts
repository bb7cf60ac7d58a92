/**
 * Inside a tree a key is a string of bytes, one to a character, which compares with a page's bytes without being encoded. Each
 * UTF-16 unit is encoded by itself, so that bytes sort as `<` sorts texts, and a lone surrogate comes back as it went in.
 */
const NOT_ASCII = /[^\0-\x7f]/

export function binaryOf(text: string): string {
  if (!NOT_ASCII.test(text)) return text
  return text.replace(/[^\0-\x7f]/g, (unit) => {
    const code = unit.charCodeAt(0)
    return code < 0x800
      ? String.fromCharCode(0xc0 | (code >> 6), 0x80 | (code & 63))
      : String.fromCharCode(0xe0 | (code >> 12), 0x80 | ((code >> 6) & 63), 0x80 | (code & 63))
  })
}

export function textOf(binary: string): string {
  if (!NOT_ASCII.test(binary)) return binary
  return binary.replace(/[\xc0-\xdf].|[\xe0-\xef]../g, (bytes) => {
    const [first, second, third] = [0, 1, 2].map((at) => bytes.charCodeAt(at) & 63)
    return String.fromCharCode(
      bytes.length === 2 ? (first << 6) | second : ((first & 15) << 12) | (second << 6) | third,
    )
  })
}

/** After every key. */
export const END = '\xff'

// The hashes are stored: never change them.
const mixed = (hash: number): number => Math.imul(hash ^ (hash >>> 15), 0x85ebca6b) ^ (hash >>> 13)

export function hashOfBinary(key: string): number {
  let hash = 0x811c9dc5 | 0
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193)
  return mixed(hash)
}

export function hashOfBytes(key: Uint8Array, length: number): number {
  let hash = 0x811c9dc5 | 0
  for (let at = 0; at < length; at++) hash = Math.imul(hash ^ key[at], 0x01000193)
  return mixed(hash)
}

/** The first place in sorted keys whose key is not before this one. */
export function firstNotBefore(keys: readonly string[], key: string): number {
  let low = 0
  for (let high = keys.length; low < high; ) {
    const middle = (low + high) >>> 1
    if (keys[middle] < key) low = middle + 1
    else high = middle
  }
  return low
}

/** The keys from the first up to the second, which is not among them. */
export type Range = readonly [from: string, until: string]

export function rangeHolding(ranges: readonly Range[], key: string): Range | undefined {
  return ranges.length === 0 ? undefined : ranges.find(([from, until]) => from <= key && key < until)
}
