/**
 * The members of a flat JSON object, straight from bytes, several times faster than `JSON.parse` of their text. It gives up on
 * nesting and on whatever is not JSON; the parser of text then has the last word.
 *
 * A producer writes its keys in much the same order each time. So the scanner remembers which keys have followed which, and compares
 * the bytes between two values with those, four at a time. Only the fields that are asked for become values.
 */
import { isUtf8 } from 'node:buffer'
import { MAX_RECORD_BYTES } from '../avro/limits.js'
import { strictUtf8 } from '../avro/utf8.js'
import { looseName } from '../text/names.js'
import { POWERS_OF_TEN } from '../text/scan.js'
import { type FlatField, Layouts, type Member, plainString } from './layouts.js'
import { firstOddByte } from './odd-bytes.js'

const OPEN = 0x7b
const CLOSE = 0x7d
const QUOTE = 0x22
const BACKSLASH = 0x5c
const COMMA = 0x2c
const COLON = 0x3a
const MINUS = 0x2d
const POINT = 0x2e
const ZERO = 0x30
const WORDS = [null, true, false].map((value) => ({ value, bytes: Buffer.from(String(value)) }))
const GIVE_UP = -1
const SHORT_NUMBER = 15
const LONGEST_NUMBER = 40
/** Objects that serve as dictionaries have ever new keys. */
const MOST_KEYS = 1024
const MOST_FOLLOWERS = 8
const LONGEST_KEPT_KEY = 256

/** The bytes from the end of one value to the colon before the next. There are at least four. */
interface KeyBytes {
  readonly length: number
  /** Four bytes each. The last ends with the colon, and may overlap the one before. */
  readonly words: Int32Array
  /** Of its field, or -1. */
  readonly index: number
  /** It is no field's key, but would be in another case or spacing. */
  readonly isMisspelt: boolean
  readonly followers: KeyBytes[]
}

function pastSpace(bytes: Buffer, from: number, end: number): number {
  let at = from
  for (; at < end; at++) {
    const byte = bytes[at]
    if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) break
  }
  return at
}

function followerAt(view: DataView, at: number, end: number, followers: readonly KeyBytes[]): KeyBytes | undefined {
  for (let each = 0; each < followers.length; each++) {
    const key = followers[each]
    const { words, length } = key
    const last = words.length - 1
    if (at + length > end || view.getInt32(at + length - 4, true) !== words[last]) continue
    let same = 0
    while (same < last && view.getInt32(at + 4 * same, true) === words[same]) same++
    if (same === last) return key
  }
  return undefined
}

export class FlatScanner {
  /** After a scan, each field's value as the parser would give it, or undefined if the object lacks it. */
  readonly values: unknown[]
  private readonly layouts: Layouts
  private readonly looseNames: ReadonlySet<string>
  private readonly firstKeys: KeyBytes[] = []
  private readonly known = new Map<string, KeyBytes>()
  private bytes: Buffer = Buffer.alloc(0)
  private view: DataView = new DataView(this.bytes.buffer)
  /** Whether the last string had escapes or was not ASCII, and whether any of the object's did. */
  private isUnusual = false
  private hasUnusual = false

  /**
   * Each number that a double might round is given to `readLongNumber`. With `wantsJustItsFields`, it gives up unless the object has
   * every field, in their order, and nothing else.
   */
  constructor(
    private readonly fields: readonly FlatField[],
    private readonly readLongNumber: (digits: string) => unknown,
    private readonly wantsJustItsFields = false,
  ) {
    this.layouts = new Layouts(fields)
    this.values = fields.map(() => undefined)
    this.looseNames = new Set(fields.map(({ key }) => looseName(key)))
  }

  /** False if it gives up. */
  scan(bytes: Buffer, start: number, end: number): boolean {
    if (end - start > MAX_RECORD_BYTES) return false
    if (bytes !== this.bytes) {
      this.bytes = bytes
      this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    }
    const { layouts } = this
    if (layouts.scan(bytes, this.view, start, end, this.values)) return true
    const members = layouts.wantsLesson() ? [] : undefined
    try {
      if (!this.scanMembers(start, end, members)) return false
    } catch {
      // The parser of text words the error of a string that is not valid.
      return false
    }
    if (members !== undefined) layouts.learn(bytes, start, end, members)
    return true
  }

  private scanMembers(start: number, end: number, members: Member[] | undefined): boolean {
    const { values, bytes, view } = this
    for (let index = 0; index < values.length; index++) values[index] = undefined
    this.hasUnusual = false
    let hasOurs = values.length === 0
    let mayBeMisspelt = false
    let followers = this.firstKeys
    let at = start
    let count = 0
    let misplaced = 0
    do {
      const key = followerAt(view, at, end, followers) ?? this.learnKey(at, end, followers)
      if (key === undefined) return false
      const { index } = key
      misplaced |= index ^ count++
      if (index >= 0) hasOurs = true
      else if (key.isMisspelt) mayBeMisspelt = true
      followers = key.followers
      at += key.length
      if (bytes[at] <= 0x20) at = pastSpace(bytes, at, end)
      const from = at
      const first = bytes[at]
      if (first === QUOTE) at = this.string(at, end, index)
      else at = first <= ZERO + 9 ? this.number(at, end, index) : this.word(at, end, index)
      if (at === GIVE_UP) return false
      members?.push([from, at, index])
      if (bytes[at] <= 0x20) at = pastSpace(bytes, at, end)
    } while (at < end && bytes[at] === COMMA)
    if (at >= end || bytes[at] !== CLOSE || pastSpace(bytes, at + 1, end) !== end) return false
    // Keys in another spelling, and an object with none of ours, are for the plain reader.
    if (!hasOurs || (mayBeMisspelt && values.includes(undefined))) return false
    if (this.wantsJustItsFields && (misplaced !== 0 || count !== values.length)) return false
    return !this.hasUnusual || isUtf8(bytes.subarray(start, end))
  }

  private learnKey(start: number, end: number, followers: KeyBytes[]): KeyBytes | undefined {
    const { bytes, view } = this
    const mark = pastSpace(bytes, start, end)
    const open = pastSpace(bytes, mark + 1, end)
    if (bytes[mark] !== (followers === this.firstKeys ? OPEN : COMMA) || bytes[open] !== QUOTE) return undefined
    const close = this.pastString(open, end)
    const colon = close === GIVE_UP ? end : pastSpace(bytes, close, end)
    if (colon >= end || bytes[colon] !== COLON) return undefined
    const length = colon + 1 - start
    const id = bytes.toString('latin1', start, colon + 1)
    let key = this.known.get(id)
    if (key === undefined) {
      const name: string = JSON.parse(strictUtf8(bytes, open, close))
      const index = this.fields.findIndex((field) => field.key === name)
      // A `$type` is for the plain reader to check.
      if (index < 0 && name.startsWith('$')) return undefined
      const words = new Int32Array(Math.ceil(length / 4))
      for (const word of words.keys()) words[word] = view.getInt32(start + Math.min(4 * word, length - 4), true)
      key = { length, words, index, isMisspelt: index < 0 && this.looseNames.has(looseName(name)), followers: [] }
      if (this.known.size === MOST_KEYS || length > LONGEST_KEPT_KEY) return key
      this.known.set(id, key)
    }
    if (followers.length < MOST_FOLLOWERS) followers.push(key)
    return key
  }

  private pastString(start: number, end: number): number {
    const { bytes, view } = this
    this.isUnusual = false
    for (let at = firstOddByte(view, start + 1, end); at < end; at++) {
      const byte = bytes[at]
      if (byte === QUOTE) return at + 1
      if (byte < 0x20) break
      if (byte === BACKSLASH) at++
      if (byte === BACKSLASH || byte >= 0x80) this.isUnusual = this.hasUnusual = true
    }
    return GIVE_UP
  }

  /** These three keep the value for the field `index`, if that is one, and return where it ends. */
  private string(start: number, end: number, index: number): number {
    const { bytes } = this
    const past = this.pastString(start, end)
    if (past === GIVE_UP) return past
    if (this.isUnusual) {
      const hasEscapes = bytes.subarray(start, past).includes(BACKSLASH)
      // Parsing checks the escapes, so it is done for a string that nobody wants too.
      const parsed = hasEscapes ? JSON.parse(strictUtf8(bytes, start, past)) : undefined
      if (index >= 0) this.values[index] = parsed ?? strictUtf8(bytes, start + 1, past - 1)
    } else if (index >= 0)
      this.values[index] = plainString(bytes, this.view, start + 1, past - 1, this.fields[index].time)
    return past
  }

  /** An exponent is left behind, where it makes the caller give up. One division of two exact doubles rounds as `Number` does. */
  private number(start: number, end: number, index: number): number {
    const { bytes } = this
    const first = bytes[start] === MINUS ? start + 1 : start
    let value = 0
    let point = -1
    let at = first
    for (; at < end; at++) {
      const digit = bytes[at] - ZERO
      if (digit >>> 0 <= 9) value = value * 10 + digit
      else if (digit === POINT - ZERO && point < 0) point = at
      else break
    }
    const wholeDigits = (point < 0 ? at : point) - first
    if (wholeDigits === 0 || point === at - 1 || (bytes[first] === ZERO && wholeDigits > 1)) return GIVE_UP
    if (at - first > SHORT_NUMBER) return at - first > LONGEST_NUMBER ? GIVE_UP : this.longNumber(start, at, index)
    if (index < 0) return at
    if (point >= 0) value /= POWERS_OF_TEN[at - point - 1]
    else if (first === start && value <= 0x3fffffff) {
      // As a small integer it needs no box.
      this.values[index] = value | 0
      return at
    }
    this.values[index] = first === start ? value : -value
    return at
  }

  private longNumber(start: number, past: number, index: number): number {
    if (index < 0) return past
    this.values[index] = this.readLongNumber(this.bytes.toString('latin1', start, past))
    return past
  }

  private word(start: number, end: number, index: number): number {
    for (const { value, bytes: spelt } of WORDS) {
      let same = 0
      while (same < spelt.length && start + same < end && this.bytes[start + same] === spelt[same]) same++
      if (same < spelt.length) continue
      if (index >= 0) this.values[index] = value
      return start + same
    }
    return GIVE_UP
  }
}
