import { BadValueError } from '../diagnostics/errors.js'
import { Decimal } from './decimal.js'

export type Numeric = number | bigint | Decimal

const WHOLE = /^[+-]?\d+$/
const FRACTIONAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i
const TIME = /^(?:\d{4}-\d\d-\d\d|\d\d:\d\d)/
const TIME_AS_TEXT = 'is a time held as text, not a number. Give the source a schema in which this field is a time'
const EXACT_DIGITS = 15
export const LONGEST_NUMBER = 2000

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal
}

/** A numeric aggregate never compares text: a schemaless cell is read as the number it spells, and an empty one is null. */
export function toNumeric(value: unknown, field: string | undefined): Numeric | null {
  if (isNumeric(value)) return value
  if (typeof value !== 'string') throw new BadValueError(`is ${describeType(value)}, not a number`, field)
  const text = value.trim()
  if (text === '') return null
  if (!spellsNumber(text)) throw new BadValueError(TIME.test(text) ? TIME_AS_TEXT : 'is not a number', field, value)
  return numberOfText(text)
}

/** A number if that is exact. */
export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value
}

export function spellsNumber(text: string): boolean {
  return text.length <= LONGEST_NUMBER && FRACTIONAL.test(text) && Number.isFinite(Number(text))
}

/** The one rule for digits of no stated type: a double if that gives them back, and else a bigint or a Decimal. */
export function numberOfText(text: string): Numeric {
  const number = Number(text)
  if (text.length <= EXACT_DIGITS && number !== 0) return number
  if (WHOLE.test(text)) return Number.isSafeInteger(number) ? number : BigInt(text)
  if (String(number) === text) return number
  const exact = Decimal.from(text)
  return exact.compare(Decimal.from(number)) === 0 ? number : exact
}

export function describeType(value: unknown): string {
  if (value === null || value === undefined) return String(value)
  if (value instanceof Promise) return 'a promise'
  return Array.isArray(value) ? 'an array' : typeof value === 'object' ? 'an object' : `a ${typeof value}`
}

/** A total order, so that the least and greatest do not depend on arrival: NaN is greatest, and -0 is below 0. */
export function compareNumerics(a: Numeric, b: Numeric): number {
  return (
    compareByValue(a, b) || (a instanceof Decimal && b instanceof Decimal ? a.scale - b.scale : tieRank(a) - tieRank(b))
  )
}

/** 0 for one number in two forms, such as 1, 1n and 1.00. */
export function compareByValue(a: Numeric, b: Numeric): number {
  if (typeof a === 'number' && typeof b === 'number' && (a < b || a > b)) return a < b ? -1 : 1
  if (a instanceof Decimal && b instanceof Decimal) return a.compare(b)
  const hasDigits = (value: Numeric): boolean => typeof value !== 'number' || Number.isFinite(value)
  if ((a instanceof Decimal || b instanceof Decimal) && hasDigits(a) && hasDigits(b))
    return Decimal.from(a).compare(Decimal.from(b))
  const x = a instanceof Decimal ? a.toNumber() : a
  const y = b instanceof Decimal ? b.toNumber() : b
  if (x < y) return -1
  if (x > y) return 1
  return Number(Number.isNaN(x)) - Number(Number.isNaN(y))
}

function tieRank(value: Numeric): number {
  if (typeof value !== 'number') return typeof value === 'bigint' ? 2 : 3
  return Object.is(value, -0) ? 0 : 1
}
