/** Times as bare counts since 1970: their units, the years that they may fall in, and the signs of a count in a wrong unit. */

import { BadValueError } from '../diagnostics/errors.js'
import type { TimeUnit } from '../types/value-type.js'
import { Decimal } from '../values/decimal.js'

/** What a bare number counts where a time is wanted. */
export type EpochUnit = 'seconds' | TimeUnit | 'yyyymmdd'

export const NANOS_IN: Readonly<Record<'days' | 'seconds' | TimeUnit, number>> = {
  days: 86_400e9,
  seconds: 1e9,
  millis: 1e6,
  micros: 1e3,
  nanos: 1,
}

const YEAR_1 = -62_135_596_800_000
const YEAR_10000 = 253_402_300_800_000
/** September 2001 and the year 2100, in seconds. Counts between them have ten digits. */
const USUAL_SECONDS = [1e9, 4_102_444_800]

/** The least count of a unit in the years 1 to 9999, and the first past them. */
export function yearsIn(unit: keyof typeof NANOS_IN): [least: number, limit: number] {
  return [YEAR_1, YEAR_10000].map((millis) => (millis * 1e6) / NANOS_IN[unit]) as [number, number]
}

/** A count as whole seconds, if in that unit it is a time of this century. */
export function usualSecondsOf(count: number, unit: keyof typeof NANOS_IN): number | undefined {
  const seconds = Math.floor(unit === 'days' ? count * 86_400 : count / (NANOS_IN.seconds / NANOS_IN[unit]))
  return seconds >= USUAL_SECONDS[0] && seconds < USUAL_SECONDS[1] ? seconds : undefined
}

function likelyUnit(count: number): 'seconds' | TimeUnit | undefined {
  return (['seconds', 'millis', 'micros', 'nanos'] as const).find((unit) => usualSecondsOf(count, unit) !== undefined)
}

export function outsideYears(
  count: number | bigint,
  unit: keyof typeof NANOS_IN,
  remedy = `set the format's epochUnit to`,
): BadValueError {
  const likely = likelyUnit(Number(count))
  const hint = likely && unit !== 'days' ? `. If it counts ${likely}, ${remedy} '${likely}'` : ''
  return new BadValueError(
    `is outside the years 1 to 9999, as a count of ${unit} since 1970${hint}`,
    undefined,
    String(count),
  )
}

/** Milliseconds since 1970 of a date such as 20240301, or NaN. */
export function millisOfDigits(digits: number): number {
  const [year, month, day] = [Math.floor(digits / 10_000), Math.floor(digits / 100) % 100, digits % 100]
  const date = new Date(Date.UTC(year, month - 1, day))
  const exists = year >= 1000 && year <= 9999 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day
  return exists ? date.getTime() : Number.NaN
}

/** What a count plainly is, if read in `unit` it would fall in the first weeks of 1970. Midnights there are dates of birth. */
export function plainUnitOf(count: number, unit: TimeUnit): EpochUnit | undefined {
  if (count % (NANOS_IN.days / NANOS_IN[unit]) === 0) return undefined
  if (count >= 19_000_101 && count <= 21_001_231) return Number.isNaN(millisOfDigits(count)) ? undefined : 'yyyymmdd'
  const likely = likelyUnit(count)
  return likely !== undefined && NANOS_IN[likely] > NANOS_IN[unit] ? likely : undefined
}

export function inWrongUnit(count: number | bigint, plain: EpochUnit, unit: TimeUnit): BadValueError {
  const what = plain === 'yyyymmdd' ? 'a date' : `${plain} since 1970`
  return new BadValueError(
    `looks like ${what}, and as ${unit} it is in 1970. Set the format's epochUnit to '${plain}', or to '${unit}' if that is meant`,
    undefined,
    String(count),
  )
}

export function nanosOfCount(count: number | bigint, unit: EpochUnit): bigint {
  if (unit === 'yyyymmdd') {
    const millis = millisOfDigits(Number(count))
    if (Number.isNaN(millis)) throw new BadValueError('is not a date such as 20240301', undefined, String(count))
    return BigInt(millis) * 1_000_000n
  }
  if (typeof count === 'bigint') return count * BigInt(NANOS_IN[unit])
  // By way of its digits, so that 1709287200.123 seconds is a whole number of milliseconds.
  return Decimal.from(count)
    .times(new Decimal(BigInt(NANOS_IN[unit]), 0))
    .round(0).unscaled
}

/** Rounds down, also before 1970. */
export function floorDivide(count: bigint, divisor: bigint): bigint {
  return count / divisor - (count % divisor < 0n ? 1n : 0n)
}
