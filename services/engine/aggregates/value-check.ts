import { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { generate, pathCode } from '../values/codegen.js'
import { isNumeric } from '../values/numeric.js'
import type { Aggregation } from './aggregation.js'

/** These take any text. */
const TAKES_TEXT = ['first', 'last', 'collect', 'countDistinct', 'approxCountDistinct']
const ANY_ORDER = new Stamp()

/**
 * Throws the BadValueError that a built-in aggregate would throw for a row. It runs before the row reaches any column, as one
 * that has been counted and cannot be summed can no longer be set aside. Undefined if no row can fail.
 */
export function valueCheck(aggregations: readonly Aggregation[]): ((row: Row) => void) | undefined {
  const checked = aggregations.filter(({ kind, field, by }) => kind !== 'count' && (field ?? by) !== undefined)
  if (checked.length === 0) return undefined
  const tryOut = (index: number, value: unknown, row: Row): void => {
    const { field, where, accumulator } = checked[index]
    if (value === null || value === undefined || isNumeric(value) || (where && !where(row))) return
    accumulator.add(accumulator.init(), field === undefined ? row : value, ANY_ORDER)
  }
  const lines = checked.map(({ kind, field, by }, index) => {
    const isOdd = `typeof value !== 'number'${TAKES_TEXT.includes(kind) ? " && typeof value !== 'string'" : ''}`
    return `value = ${pathCode('row', field ?? (by as string))}\nif (${isOdd}) tryOut(${index}, value, row)`
  })
  return generate({ tryOut }, `return (row) => { let value\n${lines.join('\n')} }`)
}
