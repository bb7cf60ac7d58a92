/** Numbers and texts as ASCII strings that sort as they do, and of which none is the beginning of another. */
import { latin1Of } from '../bytes/native-text.js'

const bits = new DataView(new ArrayBuffer(8))
export const SORTABLE_NUMBER_LENGTH = 10

/** Leaves in `bits` two halves that sort as the number does. */
function setSortableBits(value: number): void {
  // A NaN has many bit patterns, and they are one key.
  if (Number.isNaN(value)) bits.setBigUint64(0, 0x7ff8n << 48n)
  else bits.setFloat64(0, value + 0)
  const high = bits.getInt32(0)
  bits.setInt32(0, high < 0 ? ~high : high ^ 0x80000000)
  if (high < 0) bits.setInt32(4, ~bits.getInt32(4))
}

export function sortableNumber(value: number): string {
  setSortableBits(value)
  const high = bits.getInt32(0)
  const low = bits.getInt32(4)
  // biome-ignore format: five digits of each half
  return String.fromCharCode(
    high >>> 28, (high >>> 21) & 127, (high >>> 14) & 127, (high >>> 7) & 127, high & 127,
    low >>> 28, (low >>> 21) & 127, (low >>> 14) & 127, (low >>> 7) & 127, low & 127,
  )
}

/** Writes the digits of `sortableNumber`. */
export function writeSortableNumber(bytes: Uint8Array, start: number, value: number): void {
  setSortableBits(value)
  let at = start
  for (let half = 0; half < 8; half += 4) {
    const word = bits.getInt32(half)
    for (let shift = 28; shift >= 0; shift -= 7) bytes[at++] = (word >>> shift) & 127
  }
}

/** Writes the number as `sortableText` would give its `sortableNumber`, with no end mark. Returns where it ends. */
export function writeEscapedNumber(bytes: Uint8Array, start: number, value: number): number {
  setSortableBits(value)
  let at = start
  for (let half = 0; half < 8; half += 4) {
    const word = bits.getInt32(half)
    for (let shift = 28; shift >= 0; shift -= 7) {
      const digit = (word >>> shift) & 127
      bytes[at++] = digit
      if (digit === 0) bytes[at++] = 1
    }
  }
  return at
}

function numberOfHalves(high: number, low: number): number {
  bits.setInt32(0, high < 0 ? high ^ 0x80000000 : ~high)
  bits.setInt32(4, high < 0 ? low : ~low)
  return bits.getFloat64(0)
}

/** Where the number ends that `parseEscapedNumber` has last read. */
export const escapedNumber = { end: 0 }

/** Reads what `writeEscapedNumber` wrote. */
export function parseEscapedNumber(text: string, start: number): number {
  let high = 0
  let low = 0
  let at = start
  for (let index = 0; index < SORTABLE_NUMBER_LENGTH; index++) {
    const digit = text.charCodeAt(at)
    at += digit === 0 ? 2 : 1
    if (index < 5) high = (high << 7) | digit
    else low = (low << 7) | digit
  }
  escapedNumber.end = at
  return numberOfHalves(high, low)
}

export function parseSortableNumber(text: string, at: number): number {
  let high = 0
  let low = 0
  for (let index = at; index < at + 5; index++) {
    high = (high << 7) | text.charCodeAt(index)
    low = (low << 7) | text.charCodeAt(index + 5)
  }
  return numberOfHalves(high, low)
}

/** A whole number from zero up: its count of digits, then the digits. */
export function sortableCount(value: number): string {
  let digits = ''
  for (let rest = value; rest > 0; rest = Math.floor(rest / 128)) digits = String.fromCharCode(rest % 128) + digits
  return String.fromCharCode(digits.length + 1) + digits
}

/** Writes `sortableCount`, and returns where it ends. */
export function writeSortableCount(bytes: Uint8Array, start: number, value: number): number {
  let end = start + 1
  for (let limit = 1; limit <= value; limit *= 128) end++
  bytes[start] = end - start
  for (let at = end - 1, rest = value; at > start; at--, rest = Math.floor(rest / 128)) bytes[at] = rest & 127
  return end
}

const escaped = Buffer.allocUnsafeSlow(256)

/** A number's key is full of NULs, and a loop escapes those several times faster than `replaceAll`. */
function shortSortableText(text: string): string | undefined {
  let at = 0
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index)
    if (code > 0xff) return undefined
    escaped[at++] = code
    if (code === 0) escaped[at++] = 1
  }
  escaped[at] = escaped[at + 1] = 0
  return latin1Of(escaped, 0, at + 2)
}

export function sortableText(text: string): string {
  if (!text.includes('\0')) return `${text}\0\0`
  const short = 2 * text.length + 2 <= escaped.length ? shortSortableText(text) : undefined
  return short ?? `${text.replaceAll('\0', '\0\x01')}\0\0`
}
