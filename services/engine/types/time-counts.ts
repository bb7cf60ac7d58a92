/** Tells what a value of no known type is as a time. The counts of this century have another size in each unit. */
import { usualSecondsOf } from '../time/epoch.js'
import { isNumeric } from '../values/numeric.js'
import { likelyTypeOf } from './guessed-types.js'
import type { RowTypes } from './row-types.js'
import { asRecord, type TimeUnit, typeAt, type ValueType } from './value-type.js'

export type TimeCountUnit = 'days' | TimeUnit

/** The day, and the time of day to the second if there is one. */
export const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:$|[T ](\d\d:\d\d:\d\d)?)/

const unitsOf = (type: ValueType): TimeCountUnit[] =>
  type.kind === 'date' ? ['days'] : type.kind === 'timestamp' ? [type.unit] : []

/**
 * The units of the times on the way to a step. With a field, it is the unit that a field of that name last had. If none had a type,
 * it may be any of those times under a new name.
 */
export function unitsBefore(rowTypes: RowTypes, id: string, field?: string): TimeCountUnit[] {
  const rows = likelyTypeOf({ steps: rowTypes.steps, rowTypes }, id)
  const own = field === undefined ? undefined : typeAt(rows, field)
  const types = own === undefined || own.kind === 'unknown' ? [...asRecord(rows).fields.values()] : [own]
  return [...new Set(types.flatMap(unitsOf))]
}

export function unitOfCount(value: unknown, units: readonly TimeCountUnit[]): TimeCountUnit | undefined {
  return isNumeric(value) ? units.find((unit) => usualSecondsOf(Number(value), unit) !== undefined) : undefined
}
