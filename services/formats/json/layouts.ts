/**
 * The fastest path of a flat JSON object. A producer writes a few layouts over and over, in which only the values differ, and each
 * is matched as a whole, in WebAssembly. It takes ASCII strings with no escapes, and numbers of up to 15 digits.
 */
import { LRUCache } from 'lru-cache'
import { latin1Of } from '../../engine/bytes/native-text.js'
import { noteAscii } from '../../engine/bytes/recent-texts.js'
import { shortAscii } from '../../engine/bytes/text.js'
import { generate } from '../../engine/values/codegen.js'
import { scanTimestamp } from '../text/scan.js'
import { type LayoutMatcher, type LayoutPart, type LayoutSteps, layoutMatcher, stepsOf } from './layout-matcher.js'

export interface FlatField {
  readonly key: string
  /** For a timestamp: how to read it from a string, sparing the string. */
  readonly time?: { readonly digits: number; readonly bareIsUtc: boolean }
}

/** Where a member's value lies, with its quotes, and the index of its field or -1. */
export type Member = readonly [start: number, end: number, index: number]

/** Takes the values of the object that has just been matched. */
type ReadValues = (bytes: Buffer, view: DataView, shift: number, values: unknown[]) => void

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

/** Of objects that are laid out as `bytes[start, end)`, which is valid. A null, true or false is a part of the layout. */
function layoutOf(
  bytes: Buffer,
  start: number,
  end: number,
  members: readonly Member[],
  fields: readonly FlatField[],
): { readonly parts: LayoutPart[]; readonly code: string } {
  const parts: LayoutPart[] = []
  const values: string[] = fields.map(() => 'undefined')
  let fixedFrom = start
  for (const [from, until, index] of members) {
    const part = parts.length
    let value = bytes.toString('latin1', from, until)
    if (bytes[from] === QUOTE) {
      parts.push([bytes.subarray(fixedFrom, from + 1), 'string'])
      fixedFrom = until - 1
      value = `plainString(bytes, view, bounds[${2 * part}] - shift, bounds[${2 * part + 1}] - shift, ${JSON.stringify(fields[index]?.time)})`
    } else if (bytes[from] <= NINE) {
      parts.push([bytes.subarray(fixedFrom, from), index < 0 ? 'skipNumber' : 'number'])
      fixedFrom = until
      // As a small integer it needs no box.
      value = `Object.is((number = numbers[${part}]) | 0, number) ? number | 0 : number`
    }
    if (index >= 0) values[index] = value
  }
  parts.push([bytes.subarray(fixedFrom, end), 'end'])
  const code = `return (bytes, view, shift, values) => {
    let number = 0;
    ${values.map((value, index) => `values[${index}] = ${value};`).join('\n')}
  }`
  return { parts, code }
}

interface Layout {
  readonly steps: LayoutSteps
  readonly read: ReadValues
}

/** Each split of a file and each task has a scanner of its own, and code that they share is optimized only once. */
const shared = new LRUCache<string, Layout>({ max: 64 })

function sharedLayout(steps: LayoutSteps, code: string, { numbers, bounds }: LayoutMatcher): Layout {
  const id = code + steps.bytes.toString('latin1')
  const layout = shared.get(id) ?? { steps, read: generate<ReadValues>({ plainString, numbers, bounds }, code) }
  shared.set(id, layout)
  return layout
}

interface Known extends Layout {
  /** Since the last lesson. */
  uses: number
}

const MOST_LAYOUTS = 3
/** Learning compiles code, so it is done for one of so many objects that fit no layout. Each lesson doubles the wait for the next. */
const FIRST_WAIT = 64
const LONGEST_WAIT = 2 ** 16

export class Layouts {
  /** The most used first. */
  private known: Known[] = []
  private matcher: LayoutMatcher | null = null
  private wait = FIRST_WAIT
  private untilLesson = FIRST_WAIT

  constructor(private readonly fields: readonly FlatField[]) {}

  /** False if the object has another layout. It then leaves `values` as they were. */
  scan(bytes: Buffer, view: DataView, start: number, end: number, values: unknown[]): boolean {
    const { known, matcher } = this
    if (matcher === null || known.length === 0 || !matcher.look(bytes, start, end)) return false
    for (let at = 0; at < known.length; at++) {
      const layout = known[at]
      if (!matcher.matches(layout.steps, start, end)) continue
      layout.read(bytes, view, matcher.shift, values)
      layout.uses++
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
    const kept: Layout[] = this.known.filter(({ uses }) => uses * 4 >= this.wait).sort((a, b) => b.uses - a.uses)
    const { parts, code } = layoutOf(bytes, start, end, members, this.fields)
    const steps = kept.length < MOST_LAYOUTS ? stepsOf(parts) : undefined
    this.matcher = layoutMatcher()
    if (steps && this.matcher && !this.known.some((each) => each.steps.bytes.equals(steps.bytes)))
      kept.push(sharedLayout(steps, code, this.matcher))
    this.known = kept.map(({ steps, read }) => ({ steps, read, uses: 0 }))
    this.wait = Math.min(2 * this.wait, LONGEST_WAIT)
    this.untilLesson = this.wait
  }
}
