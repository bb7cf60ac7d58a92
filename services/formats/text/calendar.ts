/** The proleptic Gregorian calendar, and the units in which Avro counts time. */
import type { TimeUnit } from '../../engine/types/value-type.js'

export const FRACTION_DIGITS: Readonly<Record<TimeUnit, number>> = { millis: 3, micros: 6, nanos: 9 }
export const PER_SECOND: Readonly<Record<TimeUnit, number>> = { millis: 1e3, micros: 1e6, nanos: 1e9 }
export const DAY_SECONDS = 86_400
export const DAY_MILLIS = 86_400_000

/** Days since 1970-01-01, or NaN if there is no such date. */
export function epochDay(year: number, month: number, day: number): number {
  const date = new Date(0)
  // Date.UTC would read the years 0 to 99 as 1900 to 1999.
  date.setUTCFullYear(year, month - 1, day)
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() / DAY_MILLIS : Number.NaN
}
