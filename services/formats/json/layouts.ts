/**
 * The fastest path of a flat JSON object. A producer writes a few layouts over and over, in which only the values differ, and each
 * is given code that compares all else with constants. It takes ASCII strings with no escapes, and numbers of up to 15 digits.
 */
import { LRUCache } from 'lru-cache'
import { latin1Of } from '../../engine/bytes/native-text.js'
import { noteAscii } from '../../engine/bytes/recent-texts.js'
import { shortAscii } from '../../engine/bytes/text.js'
import { generate } from '../../engine/values/codegen.js'
import { POWERS_OF_TEN, scanTimestamp } from '../text/scan.js'
import { oddBytesOf } from './odd-bytes.js'

export interface FlatField {
  readonly key: string
  /** For a timestamp: how to read it from a string, sparing the string. */
  readonly time?: { readonly digits: number; readonly bareIsUtc: boolean }
}

/** Where a member's value lies, with its quotes, and the index of its field or -1. */
export type Member = readonly [start: number, end: number, index: number]

/** False if the object has another layout. It then leaves `values` as they were. */
type ScanLayout = (bytes: Buffer, view: DataView, start: number, end: number, values: unknown[]) => boolean

const QUOTE = 0x22
const NINE = 0x39

/** The value of a string of ASCII with no escapes, which is `bytes[start, end)`. */
export function plainString(
  bytes: Buffer,
  view: DataView,
  start: number,
  end: number,
  time: FlatField['time'],
): string | number {
  const count = time ? scanTimestamp(bytes, start, end, time.digits, time.bareIsUtc) : Number.NaN
  return Number.isNaN(count)
    ? (shortAscii(bytes, start, end) ?? noteAscii(latin1Of(bytes, start, end), view, start))
    : count
}

/** Where the first control, quote, backslash or byte that is not ASCII is, or else `end`. */
export function firstOddByte(view: DataView, start: number, end: number): number {
  let at = start
  for (const last = end - 8; at <= last; at += 8) {
    const low = oddBytesOf(view.getInt32(at, true))
    const high = oddBytesOf(view.getInt32(at + 4, true))
    if ((low | high) === 0) continue
    const found = low === 0 ? high : low
    return at + (low === 0 ? 4 : 0) + ((31 - Math.clz32(found & -found)) >> 3)
  }
  while (at < end && oddBytesOf(view.getUint8(at) | 0x20202000) === 0) at++
  return at
}

function fixedCode(text: Buffer): string {
  const { length } = text
  // No eight bytes of valid JSON are a zero or a NaN, the only doubles that do not compare as their bytes do.
  const [width, differs]: [number, (at: number) => string] =
    length >= 8
      ? [8, (at) => `view.getFloat64(at + ${at}, true) !== ${text.readDoubleLE(at)}`]
      : length >= 4
        ? [4, (at) => `view.getInt32(at + ${at}, true) !== ${text.readInt32LE(at)}`]
        : [1, (at) => `bytes[at + ${at}] !== ${text[at]}`]
  // The last word may overlap the one before.
  const differences = Array.from({ length: Math.ceil(length / width) }, (_, word) =>
    differs(Math.min(width * word, length - width)),
  )
  return `if (at + ${length} > end || ${differences.join(' || ')}) return false; at += ${length};`
}

/** Adds the digits in the four bytes of `word`, of which the lowest comes first, to `n`. */
const addedCode = (scale: string): string =>
  `word = (Math.imul(word, 10) + (word >>> 8)) & 0xff00ff; n = n * ${scale} + ((Math.imul(word, 100) + (word >>> 16)) & 0xffff);`

/** Four at a time. A number's last word has no branch on how many of its bytes are digits, which is seldom foreseen. */
const DIGITS = `for (;;) {
    if (at + 4 > end) { while (at < end && (word = bytes[at] - 48) >>> 0 <= 9) { n = n * 10 + word; at++ } break }
    word = view.getInt32(at, true) ^ 0x30303030;
    const others = (word + 0x76767676 | word) & 0x80808080;
    if (others === 0) { ${addedCode('10000')} at += 4; continue }
    const count = (31 - Math.clz32(others & -others)) >> 3;
    word = word << 8 << (24 - 8 * count); ${addedCode('POWERS_OF_TEN[count]')} at += count;
    break
  }`

/** Leaves the value in `n`. One division of two exact doubles rounds as `Number` does. */
const NUMBER = `minus = bytes[at] === 45; if (minus) at++; first = at; n = 0; ${DIGITS}
  if (at === first || (bytes[first] === 48 && at > first + 1)) return false;
  point = at;
  if (bytes[at] === 46) { at++; ${DIGITS} if (at === point + 1) return false }
  if (at - first > 15) return false;
  if (at > point) n /= POWERS_OF_TEN[at - point - 1];
  if (minus) n = -n;`

/** The code for objects that are laid out as `bytes[start, end)`, which is valid. A null, true or false is a part of the layout. */
function layoutCode(
  bytes: Buffer,
  start: number,
  end: number,
  members: readonly Member[],
  fields: readonly FlatField[],
): string {
  const lines: string[] = []
  const values: string[] = fields.map(() => 'undefined')
  let fixedFrom = start
  for (const [number, [from, until, index]] of members.entries()) {
    const isString = bytes[from] === QUOTE
    const time = JSON.stringify(fields[index]?.time)
    let value = isString ? `plainString(bytes, view, s${number}, e${number}, ${time})` : `n${number}`
    if (bytes[from] > NINE) value = bytes.toString('latin1', from, until)
    else {
      lines.push(fixedCode(bytes.subarray(fixedFrom, isString ? from + 1 : from)))
      fixedFrom = isString ? until - 1 : until
      lines.push(
        isString
          ? `const s${number} = at, e${number} = at = firstOddByte(view, at, end);`
          : // As a small integer it needs no box.
            `${NUMBER} const n${number} = !minus && (n | 0) === n ? n | 0 : n;`,
      )
    }
    if (index >= 0) values[index] = value
  }
  return `return (bytes, view, at, end, values) => {
    let minus = false, first = 0, point = 0, word = 0, n = 0;
    ${lines.join('\n')}
    ${fixedCode(bytes.subarray(fixedFrom, end))}
    if (at !== end) return false;
    ${values.map((value, index) => `values[${index}] = ${value};`).join('\n')}
    return true
  }`
}

/** Each split of a file and each task has a scanner of its own, and code that they share is optimized only once. */
const compiled = new LRUCache<string, ScanLayout>({
  max: 64,
  memoMethod: (code) => generate({ firstOddByte, plainString, POWERS_OF_TEN }, code),
})

interface Layout {
  readonly code: string
  readonly scan: ScanLayout
  /** Since the last lesson. */
  uses: number
}

const MOST_LAYOUTS = 3
/** Learning compiles code, so it is done for one of so many objects that fit no layout. Each lesson doubles the wait for the next. */
const FIRST_WAIT = 64
const LONGEST_WAIT = 2 ** 16
/** A larger function would not be optimized. */
const MOST_MEMBERS = 64
const MOST_BYTES = 8 * 1024

export class Layouts {
  /** The most used first. */
  private known: Layout[] = []
  private wait = FIRST_WAIT
  private untilLesson = FIRST_WAIT

  constructor(private readonly fields: readonly FlatField[]) {}

  scan(bytes: Buffer, view: DataView, start: number, end: number, values: unknown[]): boolean {
    const { known } = this
    for (let at = 0; at < known.length; at++) {
      if (!known[at].scan(bytes, view, start, end, values)) continue
      known[at].uses++
      return true
    }
    return false
  }

  /** To be asked once for each object that fits no layout. */
  wantsLesson(): boolean {
    return --this.untilLesson <= 0
  }

  /** Each object that fits no layout pays for trying them, so one stays only while it takes a good share of the objects. */
  learn(bytes: Buffer, start: number, end: number, members: readonly Member[]): void {
    const kept = this.known.filter(({ uses }) => uses * 4 >= this.wait).sort((a, b) => b.uses - a.uses)
    const isLarge = members.length > MOST_MEMBERS || end - start > MOST_BYTES
    const code = isLarge ? undefined : layoutCode(bytes, start, end, members, this.fields)
    if (code !== undefined && kept.length < MOST_LAYOUTS && !this.known.some((each) => each.code === code))
      kept.push({ code, scan: compiled.memo(code), uses: 0 })
    this.known = kept.map((each) => ({ ...each, uses: 0 }))
    this.wait = Math.min(2 * this.wait, LONGEST_WAIT)
    this.untilLesson = this.wait
  }
}
