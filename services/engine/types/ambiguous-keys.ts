/** Kinds of key that spell one another and are never equal, for a join that knows the type of neither side. */
import { isNumeric, spellsNumber } from '../values/numeric.js'

// Stored: never renumber. Each is a bit, so that a set of them is a number too.
export const NEITHER = 0
export const ITSELF = 1
export const SPELT = 2

export interface KeyAmbiguity {
  /** Of the note in which a join keeps what it has seen. */
  readonly note: string
  /** For messages: the value itself, and its other spelling. */
  readonly names: readonly [string, string]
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
]
