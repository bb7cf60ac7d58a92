/** A thread's one instance of the WebAssembly that matches layouts. It can read only its own memory, so layouts and text are copied there. */
import { isSteady } from '../../engine/bytes/steady.js'
import { POWERS_OF_TEN } from '../text/scan.js'
import { BINARY, THEN } from './layout-match.wasm.js'

declare const WebAssembly: {
  Memory: new (pages: { initial: number }) => { readonly buffer: ArrayBuffer }
  Module: new (binary: Uint8Array) => object
  Instance: new (module: object, imports: object) => { readonly exports: { readonly matches: Matches } }
}
type Matches = (step: number, at: number, end: number) => 0 | 1

const MOST_VALUES = 64
const FIXED_BYTES = 16
const STEP_BYTES = 32
const MOST_LAYOUT_BYTES = 8 * 1024
const LAYOUT_PLACES = 64
const MOST_TEXT_BYTES = 64 * 1024
const MOST_AHEAD_BYTES = 16 * 1024
/** The zero after the text, and what a step may read past it. */
const END_BYTES = 64

const POWERS = 16
const VALUES_AT = 8 * POWERS
const LAYOUTS_AT = VALUES_AT + 8 * MOST_VALUES
const TEXT_AT = LAYOUTS_AT + LAYOUT_PLACES * MOST_LAYOUT_BYTES
const PAGE_BYTES = 2 ** 16

/** Bytes that every object of a layout has, and what comes after them. A value is numbered by its part. */
export type LayoutPart = readonly [fixed: Buffer, then: keyof typeof THEN]

export interface LayoutSteps {
  readonly bytes: Buffer
  /** Where the matcher last put them. */
  place: number
}

/** Undefined if they are too many. */
export function stepsOf(parts: readonly LayoutPart[]): LayoutSteps | undefined {
  const count = parts.reduce((sum, [fixed]) => sum + Math.ceil(fixed.length / FIXED_BYTES), 0)
  if (count * STEP_BYTES > MOST_LAYOUT_BYTES || parts.length > MOST_VALUES + 1) return undefined
  const bytes = Buffer.alloc(count * STEP_BYTES)
  let at = 0
  for (const [number, [fixed, then]] of parts.entries()) {
    for (let from = 0; from < fixed.length; from += FIXED_BYTES, at += STEP_BYTES) {
      const length = fixed.copy(bytes, at, from, from + FIXED_BYTES)
      const words = [
        2 ** length - 1,
        length,
        THEN[from + length < fixed.length ? 'goOn' : then],
        VALUES_AT + 8 * number,
      ]
      for (const [index, word] of words.entries()) bytes.writeInt32LE(word, at + FIXED_BYTES + 4 * index)
    }
  }
  return { bytes, place: 0 }
}

export class LayoutMatcher {
  /** After a match, by part: a number, or a string's start and end. Those lie `shift` past their places in the given bytes. */
  readonly numbers: Float64Array
  readonly bounds: Int32Array
  shift = 0
  private readonly run: Matches
  private readonly memory: Buffer
  private readonly placed: (LayoutSteps | undefined)[] = new Array(LAYOUT_PLACES).fill(undefined)
  private nextPlace = 0
  /** The copy is of `source[from, until)`, unless that may have changed since. */
  private source: Buffer | undefined = undefined
  private from = 0
  private until = 0

  constructor() {
    const memory = new WebAssembly.Memory({ initial: Math.ceil((TEXT_AT + MOST_TEXT_BYTES + END_BYTES) / PAGE_BYTES) })
    this.run = new WebAssembly.Instance(new WebAssembly.Module(BINARY), { host: { memory } }).exports.matches
    this.memory = Buffer.from(memory.buffer)
    this.numbers = new Float64Array(memory.buffer, VALUES_AT, MOST_VALUES)
    this.bounds = new Int32Array(memory.buffer, VALUES_AT, 2 * MOST_VALUES)
    new Float64Array(memory.buffer).set(POWERS_OF_TEN.slice(0, POWERS))
  }

  /** Makes `bytes[start, end)` the text to match. False if it is too long. */
  look(bytes: Buffer, start: number, end: number): boolean {
    return (bytes === this.source && start >= this.from && end <= this.until) || this.copy(bytes, start, end)
  }

  /** Takes the same bounds as `look` did. */
  matches(steps: LayoutSteps, start: number, end: number): boolean {
    if (this.placed[steps.place] !== steps) this.place(steps)
    return this.run(LAYOUTS_AT + steps.place * MOST_LAYOUT_BYTES, start + this.shift, end + this.shift) === 1
  }

  /** What it copies ahead doubles, so that little is wasted where two buffers take turns. */
  private copy(bytes: Buffer, start: number, end: number): boolean {
    if (end - start > MOST_TEXT_BYTES) return false
    const goesOn = bytes === this.source
    const ahead = goesOn ? Math.min(2 * (this.until - this.from), MOST_AHEAD_BYTES) : 0
    const length = bytes.copy(this.memory, TEXT_AT, start, Math.max(end, start + ahead))
    this.memory[TEXT_AT + length] = 0
    this.source = goesOn || isSteady(bytes) ? bytes : undefined
    this.from = start
    this.until = start + length
    this.shift = TEXT_AT - start
    return true
  }

  private place(steps: LayoutSteps): void {
    steps.place = this.nextPlace
    this.nextPlace = (this.nextPlace + 1) % LAYOUT_PLACES
    this.placed[steps.place] = steps
    steps.bytes.copy(this.memory, LAYOUTS_AT + steps.place * MOST_LAYOUT_BYTES)
  }
}

let matcher: LayoutMatcher | null | undefined

/** Null where there can be none. V8 reserves 10 GB of addresses for its memory, which `ulimit -v` may refuse. */
export function layoutMatcher(): LayoutMatcher | null {
  try {
    if (matcher === undefined) matcher = new LayoutMatcher()
  } catch {
    matcher = null
  }
  return matcher
}
