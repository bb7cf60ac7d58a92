/**
 * The fastest path of a flat JSON object. A producer writes a few layouts over and over, in which only the values differ, and each
 * is given code that compares all else with constants. It takes ASCII strings with no escapes, and numbers of up to 15 digits.
 */
import { LRUCache } from 'lru-cache'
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
export function plainString(bytes: Buffer, start: number, end: number, time: FlatField['time']): string | number {
  const count = time ? scanTimestamp(bytes, start, end, time.digits, time.bareIsUtc) : Number.NaN
  return Number.isNaN(count) ? (shortAscii(bytes, start, end) ?? bytes.toString('latin1', start, end)) : count
}

/** Where the first control, quote, backslash or byte that is not ASCII is, or else `end`. */
export function firstOddByte(view: DataView, start: number, end: number): number {
  let at = start
  for (; at + 4 <= end; at += 4) {
    const found = oddBytesOf(view.getInt32(at, true))
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3)
  }
  while (at < end && oddBytesOf(view.getUint8(at) | 0x20202000) === 0) at++
  return at
}

function fixedCode(text: Buffer): string {
  const { length } = text
  // The last word may overlap the one before.
  const places = Array.from({ length: Math.ceil(length / 4) }, (_, word) => Math.min(4 * word, length - 4))
  const differences =
    length < 4
      ? Array.from(text, (byte, at) => `bytes[at + ${at}] !== ${byte}`)
      : places.map((at) => `view.getInt32(at + ${at}, true) !== ${text.readInt32LE(at)}`)
  return `if (at + ${length} > end || ${differences.join(' || ')}) return false; at += ${length};`
}

const DIGITS = 'while (at < end && (digit = bytes[at] - 48) >>> 0 <= 9) { n = n * 10 + digit; at++ }'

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
    let value = isString ? `plainString(bytes, s${number}, e${number}, ${time})` : `n${number}`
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
    let minus = false, first = 0, point = 0, digit = 0, n = 0;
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
