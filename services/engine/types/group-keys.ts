/**
 * A step with one input keeps 1, 1n, the decimal 1 and "1" apart, as it gives each key back in its own type. They would be several groups
 * under one key in a sink. So where the plan does not know a key field's type, the field may hold only one of those spellings.
 */

import type { LooseKey } from '../aggregates/key-slots.js'
import { BadValueError } from '../diagnostics/errors.js'
import type { Key } from '../keys/keys.js'
import { keyOfValue } from '../keys/keys.js'
import { SORTABLE_NUMBER_LENGTH } from '../keys/sortable.js'
import type { Stage } from '../plan/plan.js'
import { ownerOf } from '../plan/step-queries.js'
import type { Row } from '../records/schema.js'
import type { StateStore } from '../state/store.js'
import { fieldReader } from '../values/codegen.js'
import { keyTypesOf } from './join-keys.js'

// Stored: never renumber.
const NULL = 0
const NUMBER = 1
const LONG = 2
const DECIMAL = 3
/** These two have too many digits for a number, so JSON gives them among numbers. */
const HUGE_LONG = 4
const FINE_DECIMAL = 5
const DIGITS = 6
const BOOLEAN = 7
const BOOLEAN_TEXT = 8
const TEXT = 9
const BYTES = 10
const KINDS = 16

// biome-ignore format: in the order of their numbers
const NAMES = ['null', 'a number', 'a bigint', 'a decimal', 'a bigint', 'a decimal', 'digits as text', 'a boolean', 'text', 'text', 'bytes']

/** In each list, the first kind and any other may spell the same key. */
const CLASHES = [
  [DIGITS, NUMBER, LONG, DECIMAL, HUGE_LONG, FINE_DECIMAL],
  [DECIMAL, NUMBER, LONG, HUGE_LONG],
  [LONG, NUMBER],
  [BOOLEAN, BOOLEAN_TEXT],
  [BYTES, TEXT, DIGITS],
]

const clashingWith = (kind: number): number[] =>
  CLASHES.flatMap(([first, ...others]) => (first === kind ? others : others.includes(kind) ? first : []))

function kindOfText(key: Key, start: number, end: number): number {
  const first = key.charCodeAt(start)
  if (first > 0x39) {
    // In any case, as Python writes `True`.
    const word = (first | 0x20) === 0x74 ? 'true' : (first | 0x20) === 0x66 ? 'false' : ''
    return end - start === word.length && key.slice(start, end).toLowerCase() === word ? BOOLEAN_TEXT : TEXT
  }
  const digitsStart = first === 0x2d ? start + 1 : start
  let hasPoint = false
  for (let at = digitsStart; at < end; at++) {
    const code = key.charCodeAt(at)
    if (code === 0x2e && !hasPoint) hasPoint = true
    else if (code < 0x30 || code > 0x39) return TEXT
  }
  return end > digitsStart ? DIGITS : NULL
}

/** Of the field that is `key[start, end)`, without decoding it. A NUL is `nulLength` long: two where it is one of several. */
function kindOf(key: Key, start: number, end: number, nulLength: number): number {
  if (start === end || key.charCodeAt(start) !== 0) return kindOfText(key, start, end)
  const tag = key[start + nulLength]
  if (tag !== 'n') return tag === 'b' ? BOOLEAN : tag === 'x' ? BYTES : NULL
  let at = start + nulLength + 1
  if (nulLength === 1) at += SORTABLE_NUMBER_LENGTH
  else for (let count = 0; count < SORTABLE_NUMBER_LENGTH; count++) at += key.charCodeAt(at) === 0 ? nulLength : 1
  if (at === end) return NUMBER
  const isShort = end - at <= 16
  const digits = isShort ? '' : key.slice(at + 1, end)
  if (key[at] === 'L') return isShort || Number.isSafeInteger(Number(digits)) ? LONG : HUGE_LONG
  return !digits.includes('.') || String(Number(digits)) === digits ? DECIMAL : FINE_DECIMAL
}

/** Throws BadValueError for a key of another spelling than the step has had. With the row that it was read from it is faster, and a key in parts needs that. */
export type CheckGroupKey = (key: LooseKey | readonly LooseKey[], row?: Row) => void

/**
 * Undefined where the types leave nothing to check. A live job's senders ask it, while a record can still be set aside. So does the task
 * that owns the key, which alone is sure to see both spellings. A replay that `carriesState` checks typed keys too, since the run before
 * or after it may read untyped ones.
 */
export function groupKeyChecker(
  stage: Stage,
  store: Pick<StateStore, 'note'>,
  carriesState = false,
): CheckGroupKey | undefined {
  const { id, step } = stage
  if (step.inputs.length > 1 || step.kind === 'sort' || step.kind === 'rekey') return undefined
  const [fields] = step.keys
  // A snapshot unites the Maps of its tasks.
  const seen = store.note<Map<number, true>>(id, 'key-spellings')
  const isTyped = keyTypesOf(stage)[0].every(({ kind }) => kind !== 'unknown' && kind !== 'union')
  if (isTyped && !carriesState && seen.get() === undefined) return undefined
  const passed = new Int32Array(fields.length).fill(1 << NULL)
  const admit = (at: number, kind: number): void => {
    const known = seen.get() ?? new Map<number, true>()
    const other = clashingWith(kind).find((each) => known.has(at * KINDS + each))
    if (other !== undefined) {
      throw new BadValueError(
        `is ${NAMES[kind]}, and has been ${NAMES[other]} in other rows, so equal keys would be kept apart. Give it one type before "${ownerOf(id)}", with a schema or convert`,
        fields[at],
      )
    }
    passed[at] |= 1 << kind
    if (!known.has(at * KINDS + kind)) seen.set(new Map(known).set(at * KINDS + kind, true))
  }
  const check = (at: number, kind: number): void => {
    if ((passed[at] & (1 << kind)) === 0) admit(at, kind)
  }
  const readers = fields.map(fieldReader)
  const checkFields = (row: Row): void => {
    for (let at = 0; at < readers.length; at++) {
      const value = readers[at](row)
      if (typeof value === 'number') check(at, NUMBER)
      else checkOne(at, keyOfValue(value))
    }
  }
  const checkOne = (at: number, key: Key): void => {
    // What clashes with other text clashes with digits too, so once they have passed there is no need to tell the two apart.
    const first = key.charCodeAt(0)
    if (first === 0 || first > 0x39 || (passed[at] & (1 << DIGITS)) === 0) check(at, kindOf(key, 0, key.length, 1))
  }
  return (key, row) => {
    if (typeof key === 'number') check(0, NUMBER)
    else if (typeof key === 'object') checkFields(row as Row)
    else if (typeof key === 'bigint') check(0, Number.isSafeInteger(Number(key)) ? LONG : HUGE_LONG)
    else if (key.charCodeAt(0) !== 0 || key[1] !== 'c') checkOne(0, key)
    else if (row !== undefined) checkFields(row)
    else {
      for (let at = 0, start = 2; at < fields.length && start < key.length; at++) {
        const end = key.indexOf('\0\0', start)
        check(at, kindOf(key, start, end, 2))
        start = end + 2
      }
    }
  }
}
