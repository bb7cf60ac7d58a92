/**
 * The members of a flat JSON object, straight from bytes, several times faster than `JSON.parse` of their text. It
 * gives up on nesting, escapes and whatever is not JSON; the parser of text then has the last word.
 */
import { isUtf8 } from 'node:buffer'
import { MAX_RECORD_BYTES } from '../avro/limits.js'
import { strictUtf8 } from '../avro/utf8.js'
import { looseName } from '../text/names.js'
import { scanDouble, scanTimestamp } from '../text/scan.js'
import { JsonNumber } from './parse.js'

const [OPEN, CLOSE, QUOTE, BACKSLASH, COMMA, COLON, MINUS, POINT, ZERO, DOLLAR] = Buffer.from('{}"\\,:-.0$')
const WORDS = [null, true, false].map((value) => ({ value, bytes: Buffer.from(String(value)) }))
const GIVE_UP = -1
const SHORT_NUMBER = 15
const LONGEST_NUMBER = 40

export interface FlatField {
  readonly key: string
  /** For a timestamp: how to read it from a string, sparing the string. */
  readonly time?: { readonly digits: number; readonly bareIsUtc: boolean }
}

function pastSpace(bytes: Buffer, from: number, end: number): number {
  let at = from
  for (; at < end; at++) {
    const byte = bytes[at]
    if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) break
  }
  return at
}

function pastDigits(bytes: Buffer, from: number, end: number): number {
  let at = from
  while (at < end && (bytes[at] - ZERO) >>> 0 <= 9) at++
  return at
}

function holdsAt(bytes: Buffer, at: number, end: number, expected: Buffer): boolean {
  const { length } = expected
  if (at + length > end) return false
  for (let index = 0; index < length; index++) if (bytes[at + index] !== expected[index]) return false
  return true
}

/** The same for ASCII names that have one `looseName`. */
function looseHash(bytes: Buffer, start: number, end: number): number {
  let hash = 0
  for (let at = start; at < end; at++)
    if (bytes[at] >= ZERO && bytes[at] !== 0x5f) hash = (hash * 31 + (bytes[at] | 0x20)) & 0xfffffff
  return hash
}

export class FlatScanner {
  /** After a scan, each field's value as the parser would give it, or undefined if the object lacks it. */
  readonly values: unknown[]
  private readonly keys: readonly Buffer[]
  private bits = 0
  private readonly looseHashes: ReadonlySet<number>

  /** With `exact`, long numbers come as from `parseExact`, and without it as from `parseRounded`. */
  constructor(
    private readonly fields: readonly FlatField[],
    private readonly exact: boolean,
  ) {
    this.keys = fields.map(({ key }) => Buffer.from(JSON.stringify(key)))
    this.values = fields.map(() => undefined)
    this.looseHashes = new Set(
      fields.map(({ key }) => Buffer.from(looseName(key))).map((key) => looseHash(key, 0, key.length)),
    )
  }

  /** False if it gives up. It may also throw, for a string that is not UTF-8. */
  scan(bytes: Buffer, start: number, end: number): boolean {
    const { keys, values } = this
    for (let index = 0; index < values.length; index++) values[index] = undefined
    this.bits = 0
    let at = pastSpace(bytes, start, end)
    if (bytes[at] !== OPEN || end - start > MAX_RECORD_BYTES) return false
    let likely = 0
    let mayBeMisspelt = false
    do {
      at = pastSpace(bytes, at + 1, end)
      const index = this.keyAt(bytes, at, end, likely)
      const keyStart = at
      at = index < 0 ? this.pastString(bytes, at, end) : at + keys[index].length
      // A `$type` is for the plain reader to check.
      if (at === GIVE_UP || (index < 0 && bytes[keyStart + 1] === DOLLAR)) return false
      if (index < 0) mayBeMisspelt ||= this.bits >= 0x80 || this.looseHashes.has(looseHash(bytes, keyStart + 1, at - 1))
      at = pastSpace(bytes, at, end)
      if (bytes[at] !== COLON) return false
      at = this.value(bytes, pastSpace(bytes, at + 1, end), end, index)
      if (at === GIVE_UP) return false
      at = pastSpace(bytes, at, end)
      if (index >= 0) likely = index + 1
    } while (at < end && bytes[at] === COMMA)
    if (at >= end || bytes[at] !== CLOSE || pastSpace(bytes, at + 1, end) !== end) return false
    // Keys in another spelling, and an object with none of ours, are for the plain reader.
    if ((likely === 0 && keys.length > 0) || (mayBeMisspelt && values.includes(undefined))) return false
    return this.bits < 0x80 || isUtf8(bytes.subarray(start, end))
  }

  /** Keys usually come in the schema's order, so the search starts after the last one. */
  private keyAt(bytes: Buffer, at: number, end: number, likely: number): number {
    const { keys } = this
    for (let index = likely; index < keys.length; index++) if (holdsAt(bytes, at, end, keys[index])) return index
    for (let index = 0; index < likely; index++) if (holdsAt(bytes, at, end, keys[index])) return index
    return -1
  }

  private pastString(bytes: Buffer, start: number, end: number): number {
    if (bytes[start] !== QUOTE) return GIVE_UP
    let bits = 0
    for (let at = start + 1; at < end; at++) {
      const byte = bytes[at]
      if (byte === QUOTE) {
        this.bits |= bits
        return at + 1
      }
      if (byte < 0x20 || byte === BACKSLASH) break
      bits |= byte
    }
    return GIVE_UP
  }

  /** Keeps the value for the field `index`, if that is one, and returns where it ends. */
  private value(bytes: Buffer, start: number, end: number, index: number): number {
    if (bytes[start] === QUOTE) {
      const past = this.pastString(bytes, start, end)
      if (past === GIVE_UP || index < 0) return past
      const { time } = this.fields[index]
      const count = time ? scanTimestamp(bytes, start + 1, past - 1, time.digits, time.bareIsUtc) : Number.NaN
      this.values[index] = Number.isNaN(count) ? strictUtf8(bytes, start + 1, past - 1) : count
      return past
    }
    if (bytes[start] <= ZERO + 9) return this.number(bytes, start, end, index)
    for (const word of WORDS) {
      if (!holdsAt(bytes, start, end, word.bytes)) continue
      if (index >= 0) this.values[index] = word.value
      return start + word.bytes.length
    }
    return GIVE_UP
  }

  /** An exponent is left behind, where it makes the caller give up. */
  private number(bytes: Buffer, start: number, end: number, index: number): number {
    const first = bytes[start] === MINUS ? start + 1 : start
    const point = pastDigits(bytes, first, end)
    if (point === first || (bytes[first] === ZERO && point > first + 1)) return GIVE_UP
    const past = point < end && bytes[point] === POINT ? pastDigits(bytes, point + 1, end) : point
    if (past === point + 1 || past - first > LONGEST_NUMBER) return GIVE_UP
    if (index < 0) return past
    if (past - first <= SHORT_NUMBER) {
      this.values[index] = scanDouble(bytes, start, past)
    } else {
      const text = bytes.toString('latin1', start, past)
      this.values[index] = this.exact ? new JsonNumber(text) : Number(text)
    }
    return past
  }
}
