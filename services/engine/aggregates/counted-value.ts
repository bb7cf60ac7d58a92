/**
 * Which values a distinct count takes for one. An id is text in a CSV file, a number in JSON and a bigint or a decimal from a database,
 * and one job may read them all. So a number is one value with the text of its shortest spelling, while "07" and "7" stay two.
 */
import { BadValueError } from '../diagnostics/errors.js'
import { type Key, keyOfValue, shortDigitsOf } from '../keys/keys.js'
import { Decimal } from '../values/decimal.js'
import { describeType, exactInteger } from '../values/numeric.js'

/** No double prints longer. */
const LONGEST_NUMBER = 25
const NINE = 0x39

function numberIfSpelt(text: string): string | number {
  if (text.charCodeAt(0) > NINE || text.length > LONGEST_NUMBER) return text
  const number = Number(text)
  return String(number) === text ? number : text
}

/** One value for all that are counted as one: a number where a double can stand for them. */
export function countedValue(value: unknown): unknown {
  if (typeof value === 'string') return numberIfSpelt(value)
  if (typeof value === 'boolean') return String(value)
  if (value instanceof Decimal) {
    const number = value.toNumber()
    // So small a double prints with an exponent.
    const isTiny = Math.abs(number) < 1e-6 && Decimal.from(number).compare(value) === 0
    return isTiny ? number : numberIfSpelt(shortDigitsOf(value))
  }
  if (typeof value === 'object' && !(value instanceof Uint8Array))
    throw new BadValueError(
      `a distinct count is given ${describeType(value)}. Count one of its fields, or map it to text`,
    )
  if (typeof value !== 'bigint') return value
  const exact = exactInteger(value)
  return typeof exact === 'number' ? exact : numberIfSpelt(String(value))
}

export const countedKey = (value: unknown): Key => keyOfValue(countedValue(value))
