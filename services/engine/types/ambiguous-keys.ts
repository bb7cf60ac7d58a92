/** Kinds of key that spell one another and are never equal, for a join that knows the type of neither side. */
import { isNumeric, spellsNumber } from '../values/numeric.js'

// Stored: never renumber. Each is a bit, so that a set of them is a number too.
export const NEITHER = 0
const ITSELF = 1
const SPELT = 2

export interface KeyAmbiguity {
  /** Of the note in which a join keeps what it has seen. */
  readonly note: string
  /** For messages: each kind, from the lowest bit. */
  readonly names: readonly string[]
  /** `at` is the field's place in the key. */
  kindOf(value: unknown, at: number): number
  kindOfType(family: string | undefined): number
}

const DATE = /^\d{1,4}([-/.])\d\d?\1\d{1,4}(?:$|[T ])/
const BOOLEAN = /^(?:true|false|yes|no|[tfyn01])$/i

export function spellsBoolean(value: unknown): boolean {
  if (typeof value === 'string') return value.length <= 5 && BOOLEAN.test(value)
  return value === 0 || value === 1
}

const typeKinds =
  (itself: string, ...others: string[]) =>
  (family = ''): number =>
    family === itself ? ITSELF : others.includes(family) ? SPELT : NEITHER

/** An offset other than zero is no matter of spelling, and one writer gives those beside any of these. */
const UTC_MARKS = ['', 'Z', '+00', '+00:00']
const TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+(Z|\+00|\+00:00)?$/

function spellingOfTime(value: unknown): number {
  const time = typeof value === 'string' && value[4] === '-' ? TIME.exec(value) : null
  return time === null ? NEITHER : 1 << (2 * UTC_MARKS.indexOf(time[1] ?? '') + Number(time[0][10] === ' '))
}

export const KEY_AMBIGUITIES: readonly KeyAmbiguity[] = [
  {
    note: 'key-kinds',
    names: ['a number', 'text'],
    kindOf(value) {
      if (typeof value !== 'string') return isNumeric(value) ? ITSELF : NEITHER
      // Other text could not have matched by value either. A date could have, since a number may be its count.
      return value.charCodeAt(0) <= 0x39 && (spellsNumber(value) || DATE.test(value)) ? SPELT : NEITHER
    },
    kindOfType: typeKinds('number', 'text'),
  },
  {
    note: 'key-booleans',
    names: ['a boolean', 'text or a number'],
    kindOf: (value) => (typeof value === 'boolean' ? ITSELF : spellsBoolean(value) ? SPELT : NEITHER),
    kindOfType: typeKinds('boolean', 'text', 'number'),
  },
  {
    note: 'key-bytes',
    names: ['bytes', 'text'],
    kindOf: (value) =>
      typeof value === 'string' ? value.length && SPELT : value instanceof Uint8Array ? ITSELF : NEITHER,
    kindOfType: typeKinds('bytes', 'text'),
  },
  {
    note: 'key-times',
    names: UTC_MARKS.flatMap((mark) => ['T', ' '].map((gap) => `text such as 2024-01-31${gap}10:00:00${mark}`)),
    kindOf: spellingOfTime,
    kindOfType: () => NEITHER,
  },
]
