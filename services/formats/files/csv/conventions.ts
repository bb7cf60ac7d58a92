/** What a column's first rows prove about the rest of it: its decimal mark, its order of dates, the unit of its times. */

import { inWrongUnit, plainUnitOf } from '../../../engine/time/epoch.js'
import type { Logical } from '../../../engine/types/logical-types.js'
import type { TextOptions } from '../../adapter/scalars.js'
import type { AvroType } from '../../avro/types.js'
import { isScalar } from '../../avro/types.js'
import type { DecimalMark } from '../../text/parse-number.js'
import { markShownBy } from '../../text/parse-number.js'
import { orderShownBy } from '../../text/parse-time.js'
import { isNumericType } from '../../text/values.js'
import type { CutRow } from './cells.js'

/** Plain data. `assumedMark` is the mark with which a number such as `1.234` is being read, though no row has proved it. */
export interface Conventions extends Pick<TextOptions, 'decimal' | 'usualMark' | 'dateOrder'> {
  readonly assumedMark?: DecimalMark
}

/** For each column. `types` has those of the columns that have one, and `rows` gives so many rows, or all that are at hand. */
export function conventionsOf(
  types: readonly (AvroType | 'number' | undefined)[],
  separator: string,
  rows: (all: boolean) => readonly CutRow[],
): Conventions[] {
  const textsOf = (column: number, all = false): string[] =>
    rows(all).map(({ cells }) => cells[column]?.text.trim() ?? '')
  /** All rows are looked at only where the first leave a doubt. */
  const shown = <T>(
    column: number,
    sign: (text: string) => T | 'either' | undefined,
    needsProof = false,
  ): Set<T | 'either' | undefined> => {
    const signs = new Set(textsOf(column).map(sign))
    const isOpen = signs.has('either') || (needsProof && ![...signs].some(Boolean))
    return isOpen ? new Set(textsOf(column, true).map(sign)) : signs
  }
  const marks = types.map((type, at) =>
    type === 'number' || (type && isNumericType(type)) ? shown(at, markShownBy, hasFractions(type)) : undefined,
  )
  const orders = types.map((type, at) =>
    /^(date|timestamp)$/.test(logicalOf(type)?.name ?? '') ? shown(at, orderShownBy) : undefined,
  )
  const inAny = <T>(sets: readonly (Set<T> | undefined)[]): Set<T> => new Set(sets.flatMap((set) => [...(set ?? [])]))
  const only = <T>(signs: Set<unknown>, a: T, b: T): T | undefined =>
    signs.has(a) === signs.has(b) ? undefined : signs.has(a) ? a : b
  const fileMarks = inAny(marks)
  const usualMark = fileMarks.has('.') ? '.' : fileMarks.has(',') || separator === ';' ? ',' : '.'
  return types.map((_, at): Conventions => {
    const [mark, order] = [marks[at], orders[at]]
    if (order)
      return { dateOrder: only(order, 'day-first', 'month-first') ?? only(inAny(orders), 'day-first', 'month-first') }
    if (mark === undefined) return { usualMark }
    const isProven = mark.has('.') || mark.has(',')
    if (!mark.has('either') && (isProven || !hasFractions(types[at]))) return { usualMark }
    if (mark.has('.') && mark.has(',')) return { usualMark: 'neither' }
    const decimal = only<DecimalMark>(mark, '.', ',')
    return decimal
      ? { decimal }
      : { usualMark: separator === ',' && usualMark === ',' ? 'neither' : usualMark, assumedMark: usualMark }
  })
}

function hasFractions(type: AvroType | 'number' | undefined): boolean {
  return type === 'number' || (type?.kind !== 'int' && type?.kind !== 'long')
}

function logicalOf(type: AvroType | 'number' | undefined): Logical | undefined {
  return typeof type === 'object' && isScalar(type) ? type.logical : undefined
}

/** Throws BadValueError for a column of timestamps whose every count is plainly in another unit. */
export function checkUnit(type: AvroType | 'number' | undefined, texts: readonly string[]): void {
  const logical = logicalOf(type)
  const counts = texts.filter((text) => /\d/.test(text)).map(Number)
  if (logical?.name !== 'timestamp' || counts.length === 0) return
  const units = counts.map((count) => plainUnitOf(count, logical.unit))
  const plain = units.find(Boolean)
  // Now and then a count of seconds is a whole number of days in milliseconds too.
  if (plain && units.filter(Boolean).length >= 0.9 * counts.length)
    throw inWrongUnit(counts[units.indexOf(plain)], plain, logical.unit)
}
