/** `min` and `max`: of numbers, of times, and of text that its type declares. */
import { BadValueError } from '../diagnostics/errors.js'
import { compareNumerics, isNumeric, type Numeric, numberOfText, spellsNumber, toNumeric } from '../values/numeric.js'
import { compareRanks, rankOf, reversed, sortableRank } from '../values/ranks.js'
import { millisOfText } from '../values/time-ranks.js'
import type { Aggregation } from './aggregation.js'
import type { LeadingItems } from './counted-items.js'
import { leading, notingItems } from './table-columns.js'

type Extreme = Numeric | string

/** Values of one rank are told apart, in the order that `compareNumerics` gives them, so that arrival decides nothing. */
function spellingOf(value: Extreme): string {
  if (typeof value === 'string') return `4${value}\0`
  if (typeof value === 'object') return `3${String.fromCharCode(value.scale)}`
  return typeof value === 'bigint' ? '2' : Object.is(value, -0) ? '0' : '1'
}

/** `sign` is 1 for the greatest and -1 for the least. `isText` is asked only once rows pass, as a type may be learnt late. */
export function extreme(
  field: string,
  sign: number,
  isText: () => boolean,
): Pick<Aggregation, 'accumulator' | 'onTable' | 'readText'> {
  /** Any text would outrank every number, so one `N/A` among prices must not pass for text. */
  const readText = (given: string): Extreme | null => {
    if (isText()) return given
    const text = given.trim()
    if (text === '') return null
    if (spellsNumber(text)) return numberOfText(text)
    if (millisOfText(text) !== undefined) return given
    const remedy = `To compare it as text, give it a schema, or add .convert({ '${field}': 'string?' })`
    throw new BadValueError(`is not a number or an ISO 8601 time. ${remedy}`, field, given)
  }
  const read = (value: unknown): Extreme | null =>
    typeof value === 'string' ? readText(value) : toNumeric(value, field)
  const compare = (a: Extreme, b: Extreme): number => {
    if (isNumeric(a) && isNumeric(b)) return compareNumerics(a, b)
    return a === b
      ? 0
      : compareRanks(rankOf(a, isText()), rankOf(b, isText())) || (spellingOf(a) < spellingOf(b) ? -1 : 1)
  }
  const merge = (best: Extreme | null, other: Extreme | null): Extreme | null =>
    other !== null && (best === null || sign * compare(other, best) > 0) ? other : best
  return {
    readText,
    accumulator: {
      init: () => null,
      add: (best: Extreme | null, value) => merge(best, read(value)),
      merge,
      result: (best) => best,
    },
    onTable: {
      ...notingItems((given) => {
        const value = read(given)
        if (value === null) return undefined
        const name = sortableRank(rankOf(value, isText()), 1) + (isText() ? '' : spellingOf(value))
        return [sign > 0 ? reversed(name) : name, value]
      }),
      ...leading(1),
      result: (leaders: LeadingItems, items) => items.first(leaders, 1)[0] ?? null,
    },
  }
}
