/**
 * Sorts thousands of keys several times faster than comparing them. Strings lie all over the heap, and each look at one is a wait
 * for memory. So each is read once, into words that sort as it does, and those are sorted by their digits.
 */
import { doubled } from '../bytes/arrays.js'
import type { Key } from './keys.js'

/** Fewer keys than this are sorted by insertion. */
const FEW = 24
const MOST_DIGIT_BITS = 12
const LEAST_WORDS = 1024
/** No more of a key is read, which bounds the room for words. Keys that share so much are compared. */
const MOST_CHARACTERS = 96
/** With it flipped, words compare as signed numbers. */
const SIGN = 1 << 31

const counts = new Int32Array(2 ** MOST_DIGIT_BITS)

export class KeySorter {
  /** A key is its characters as bytes from 1 up, four to a word, and then one to four zeros. */
  private words: Int32Array = new Int32Array(LEAST_WORDS)
  private starts: Int32Array = new Int32Array(LEAST_WORDS)
  private count = 0
  /** By number. */
  private readonly longKeys = new Map<number, Key>()
  /** By place in the order: the word that is being sorted by. */
  private current = new Int32Array(0)
  private moved = new Int32Array(0)
  /** After a sort, by place in the order: 1 where the key is the same as the one before. */
  tied = new Uint8Array(0)

  /** Forgets all keys. The room that they took is kept, unless it was far more than they needed. */
  begin(): void {
    if (this.words.length > 16 * this.starts[this.count] + 2 ** 18) {
      this.words = new Int32Array(LEAST_WORDS)
      this.starts = new Int32Array(LEAST_WORDS)
    }
    this.count = 0
    this.longKeys.clear()
  }

  /** After the last sort, so that it keeps no key alive. `tied` stays as it is. */
  end(): void {
    this.longKeys.clear()
  }

  /** Keys are numbered from 0, as they are added. */
  add(key: Key): void {
    let to = this.starts[this.count]
    const length = Math.min(key.length, MOST_CHARACTERS)
    if (length === MOST_CHARACTERS) this.longKeys.set(this.count, key)
    const words = this.roomFor(to + length + 1)
    let word = 0
    let room = 32
    for (let at = 0; at < length; at++) {
      const code = key.charCodeAt(at)
      // Any other character is three bytes, of which the first is greater than those of ASCII.
      const bytes = code < 0x80 ? code + 1 : 0xc08080 | ((code >> 14) << 16) | ((code << 1) & 0x7f00) | (code & 0x7f)
      for (let shift = code < 0x80 ? 0 : 16; shift >= 0; shift -= 8) {
        room -= 8
        word |= ((bytes >> shift) & 0xff) << room
        if (room > 0) continue
        words[to++] = word ^ SIGN
        word = 0
        room = 32
      }
    }
    words[to++] = word ^ SIGN
    this.starts[++this.count] = to
  }

  /** As `add`, for the key that is `view[start, end)`. It adds nothing, and gives false, unless that is short and ASCII. */
  addAscii(view: DataView, start: number, end: number): boolean {
    if (end - start >= MOST_CHARACTERS || end + 4 > view.byteLength) return false
    let to = this.starts[this.count]
    const words = this.roomFor(to + end - start + 1)
    let bits = 0
    let at = start
    for (; at + 4 <= end; at += 4) {
      const word = view.getInt32(at)
      bits |= word
      words[to++] = (word + 0x01010101) ^ SIGN
    }
    const mask = ~(-1 >>> (8 * (end - at)))
    const last = view.getInt32(at) & mask
    if (((bits | last) & 0x80808080) !== 0) return false
    words[to++] = (last + (0x01010101 & mask)) ^ SIGN
    this.starts[++this.count] = to
    return true
  }

  private roomFor(wordCount: number): Int32Array {
    if (wordCount > this.words.length) this.words = doubled(this.words, wordCount)
    if (this.count + 2 > this.starts.length) this.starts = doubled(this.starts)
    return this.words
  }

  /** Puts `order[from, to)`, which are numbers of keys, in the order that `<` gives those keys. Equal ones keep their order. */
  sort(order: Int32Array, from: number, to: number): void {
    if (this.current.length < to) {
      this.current = new Int32Array(order.length)
      this.moved = new Int32Array(2 * order.length)
      this.tied = new Uint8Array(order.length)
    }
    this.tied.fill(0, from, to)
    // Each is a range of `order` whose keys are the same before the word at `depth`, which `current` has.
    const ranges: number[] = []
    if (to - from > 1) this.load(order, from, to, 0, ranges)
    while (ranges.length > 0) {
      const depth = ranges.pop() as number
      const end = ranges.pop() as number
      const start = ranges.pop() as number
      if (end - start < FEW) this.insertEach(order, start, end, depth, ranges)
      else this.divide(order, start, end, depth, ranges)
    }
  }

  private load(order: Int32Array, start: number, end: number, depth: number, ranges: number[]): void {
    const { words, starts, current } = this
    ranges.push(start, end, depth)
    for (let at = start; at < end; at++) current[at] = words[starts[order[at]] + depth]
  }

  /** For a range whose words are all the same. */
  private goDeeper(order: Int32Array, start: number, end: number, depth: number, ranges: number[]): void {
    if ((this.current[start] & 0xff) !== 0) this.load(order, start, end, depth + 1, ranges)
    else if (this.longKeys.size > 0 && this.longKeys.has(order[start])) this.compareLongKeys(order, start, end)
    else for (let at = start + 1; at < end; at++) this.tied[at] = 1
  }

  private compareLongKeys(order: Int32Array, start: number, end: number): void {
    const keyOf = (number: number): Key => this.longKeys.get(number) as Key
    order.subarray(start, end).sort((a, b) => (keyOf(a) === keyOf(b) ? 0 : keyOf(a) < keyOf(b) ? -1 : 1))
    for (let at = start + 1; at < end; at++) this.tied[at] = Number(keyOf(order[at]) === keyOf(order[at - 1]))
  }

  private divide(order: Int32Array, start: number, end: number, depth: number, ranges: number[]): void {
    const { current, moved } = this
    const least = leastOf(current, start, end)
    const greatest = greatestOf(current, start, end)
    if (least === greatest) {
      this.goDeeper(order, start, end, depth, ranges)
      return
    }
    const span = (greatest - least) | 0
    const digitBits = Math.min(MOST_DIGIT_BITS, 33 - Math.clz32(end - start))
    const shift = Math.max(0, 32 - Math.clz32(span) - digitBits)
    const width = (span >>> shift) + 1
    counts.fill(0, 0, width)
    countDigits(current, start, end, least, shift)
    placeDigits(width, start, depth, ranges)
    moveByDigit(current, order, moved, start, end, least, shift)
    moveBack(current, order, moved, start, end)
  }

  private insertEach(order: Int32Array, start: number, end: number, depth: number, ranges: number[]): void {
    const { current } = this
    for (let next = start + 1; next < end; next++) {
      const word = current[next]
      const number = order[next]
      let at = next
      for (; at > start && current[at - 1] > word; at--) {
        current[at] = current[at - 1]
        order[at] = order[at - 1]
      }
      current[at] = word
      order[at] = number
    }
    for (let first = start, past = start + 1; first < end; first = past++) {
      while (past < end && current[past] === current[first]) past++
      if (past - first > 1) this.goDeeper(order, first, past, depth, ranges)
    }
  }
}

// A loop has a function to itself. V8 compiles one in its first long run, and would throw that away at each later loop, thousands of times.

function leastOf(words: Int32Array, start: number, end: number): number {
  let least = words[start]
  for (let at = start; at < end; at++) least = Math.min(least, words[at])
  return least
}

function greatestOf(words: Int32Array, start: number, end: number): number {
  let greatest = words[start]
  for (let at = start; at < end; at++) greatest = Math.max(greatest, words[at])
  return greatest
}

function countDigits(words: Int32Array, start: number, end: number, least: number, shift: number): void {
  for (let at = start; at < end; at++) counts[((words[at] - least) | 0) >>> shift]++
}

/** Turns each digit's count into its first place. */
function placeDigits(width: number, start: number, depth: number, ranges: number[]): void {
  for (let digit = 0, next = start; digit < width; digit++) {
    const count = counts[digit]
    if (count > 1) ranges.push(next, next + count, depth)
    counts[digit] = next
    next += count
  }
}

function moveByDigit(
  words: Int32Array,
  order: Int32Array,
  moved: Int32Array,
  start: number,
  end: number,
  least: number,
  shift: number,
): void {
  for (let at = start; at < end; at++) {
    const to = 2 * counts[((words[at] - least) | 0) >>> shift]++
    moved[to] = words[at]
    moved[to + 1] = order[at]
  }
}

function moveBack(words: Int32Array, order: Int32Array, moved: Int32Array, start: number, end: number): void {
  for (let at = start; at < end; at++) {
    words[at] = moved[2 * at]
    order[at] = moved[2 * at + 1]
  }
}

/** A thread has one, so each use ends before the next begins. */
export const keySorter = new KeySorter()

/** The numbers of the sorter's keys, of which there are so many, in the order of the keys. */
export function sortedNumbers(count: number): Int32Array {
  const order = new Int32Array(count)
  for (let number = 0; number < count; number++) order[number] = number
  keySorter.sort(order, 0, count)
  keySorter.end()
  return order
}
