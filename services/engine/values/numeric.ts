import { BadValueError } from '../errors.js'
import { Decimal } from './decimal.js'

export type Numeric = number | bigint | Decimal

const WHOLE = /^[+-]?\d+$/
const FRACTIONAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i

export function isNumeric(value: unknown): value is Numeric {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof Decimal
}

/** A numeric aggregate never compares text: a schemaless cell is read as the number it spells, and an empty one is null. */
export function toNumeric(value: unknown, field: string | undefined): Numeric | null {
  if (isNumeric(value)) return value
  if (typeof value !== 'string') throw new BadValueError(`is ${describeType(value)}, not a number`, field)
  const text = value.trim()
  if (text === '') return null
  const number = Number(text)
  if (!FRACTIONAL.test(text) || !Number.isFinite(number)) throw new BadValueError('is not a number', field, value)
  return Number.isSafeInteger(number) || !WHOLE.test(text) ? number : BigInt(text)
}

export function describeType(value: unknown): string {
  if (value === null || value === undefined) return String(value)
  if (value instanceof Promise) return 'a promise'
  return Array.isArray(value) ? 'an array' : typeof value === 'object' ? 'an object' : `a ${typeof value}`
}

/** A total order, so that the least and greatest do not depend on arrival: NaN is greatest, and -0 is below 0. */
export function compareNumerics(a: Numeric, b: Numeric): number {
  if (typeof a === 'number' && typeof b === 'number' && (a < b || a > b)) return a < b ? -1 : 1
  if (a instanceof Decimal && b instanceof Decimal) return a.compare(b) || a.scale - b.scale
  const x = a instanceof Decimal ? a.toNumber() : a
  const y = b instanceof Decimal ? b.toNumber() : b
  if (x < y) return -1
  if (x > y) return 1
  return tieRank(a) - tieRank(b)
}

function tieRank(value: Numeric): number {
  if (typeof value !== 'number') return typeof value === 'bigint' ? 2 : 3
  return Number.isNaN(value) ? 4 : Object.is(value, -0) ? 0 : 1
}
