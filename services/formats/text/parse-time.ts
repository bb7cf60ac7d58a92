/** Times and dates from text, in every spelling that has one meaning. Each function throws BadValueError. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { EpochUnit } from '../../engine/time/epoch.js'
import { floorDivide, NANOS_IN } from '../../engine/time/epoch.js'
import type { ParseTime } from '../../engine/time/event-time.js'
import { zoneNamed } from '../../engine/time/zone.js'
import type { TimeUnit } from '../../engine/types/value-type.js'
import { Decimal } from '../../engine/values/decimal.js'
import { DAY_SECONDS, epochDay, FRACTION_DIGITS, PER_SECOND } from './calendar.js'
import { scanTimestamp } from './scan.js'

export interface TimeOptions {
  /** The zone of times that state no offset, such as `America/New_York`. The default is UTC. */
  readonly zone?: string
  /** How to read `03/04/2024`. Without it, such a date is read only if one order alone is possible. */
  readonly dateOrder?: 'day-first' | 'month-first'
  /** Which instant to take for a local time that a clock change repeats or skips. Without it, that is an error. */
  readonly clockChange?: 'earlier' | 'later'
  /** Drops digits that are finer than the field's unit. Without it, they are an error. */
  readonly truncateTimes?: boolean
  /** What a bare number counts where a time is wanted. The default is the field's own unit, or with none milliseconds. */
  readonly epochUnit?: EpochUnit
}

const MONTHS = 'january february march april may june july august september october november december'.split(' ')
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? /
const YEAR_FIRST = /^(\d{4}|[+-]\d{6})([-/.])(\d\d?)\2(\d\d?)(?!\d)/
const COMPACT = /^(\d{4})(\d\d)(\d\d)(?!\d)/
const YEAR_LAST = /^(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d)/
const DAY_THEN_NAME = /^(\d\d?)\.?[ /-]([a-z]{3,9})\.?,?[ /-](\d{4})(?!\d)/
const NAME_THEN_DAY = /^([a-z]{3,9})\.? (\d\d?),? (\d{4})(?!\d)/
const CLOCK = /^(?:(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(\d\d)(\d\d)(\d\d)(?:[.,](\d+))?)(?: ?([ap])m)?/
const OFFSET = /^ ?(?:z|utc|gmt|(?:utc|gmt)?([+-])([01]\d|2[0-3])(?::?([0-5]\d)(?::([0-5]\d))?)?)(?:\[[\w/+-]+\])?$/
const EPOCH = /^([+-]?\d{1,19})(?:\.0+)?$/

const BARE_NUMBER = /^[+-]?\d{1,19}(?:\.\d{1,9})?$/
const NOT_A_TIME = 'is not a time. Write it as ISO 8601, such as 2024-03-04T13:30:00Z, or as a whole epoch number'
const NOT_A_DATE = 'is not a date. Write it as 2024-03-04'
const NOT_A_TIME_OF_DAY = 'is not a time of day. Write it as 13:30:00'

/** An instant, or with no `zone` option a local timestamp, as a count of `unit` since 1970. */
export function parseTimestamp(text: string, unit: TimeUnit = 'millis', options: TimeOptions = {}): number {
  const value = Number(parseBigTimestamp(text, unit, options))
  return Number.isSafeInteger(value) ? value : refuse(`is too far from 1970 to hold exactly in ${unit}`, text)
}

const scratch = Buffer.alloc(40)

/** A time in its usual spelling, as a count with so many digits after the second. NaN for any other text. */
export function scanTimeText(text: string, digits: number, { zone, epochUnit }: TimeOptions): number {
  if (text.length > scratch.length || epochUnit !== undefined) return Number.NaN
  for (let at = 0; at < text.length; at++) scratch[at] = Math.min(text.charCodeAt(at), 0xff)
  return scanTimestamp(scratch, 0, text.length, digits, zone === undefined)
}

/** Reads an event time from text that has no type, and keeps every digit. */
export function eventTimeParser(options: TimeOptions = {}): ParseTime {
  return (text) => {
    const usual = scanTimeText(text, 3, options)
    if (!Number.isNaN(usual)) return usual
    if (!/[.,]\d{3}0*[1-9]/.test(text) || options.truncateTimes) return parseTimestamp(text, 'millis', options)
    const nanos = parseBigTimestamp(text, 'nanos', options)
    return nanos % 1_000_000n === 0n ? Number(nanos / 1_000_000n) : nanos
  }
}

/** As `parseTimestamp`, for counts beyond 2^53. */
export function parseBigTimestamp(text: string, unit: TimeUnit, options: TimeOptions = {}): bigint {
  const tidy = tidied(text)
  const epoch = EPOCH.exec(tidy)
  const { epochUnit = unit } = options
  if (epoch && epochUnit === unit) return BigInt(epoch[1])
  if (epochUnit !== unit && BARE_NUMBER.test(tidy)) {
    if (epochUnit === 'yyyymmdd') return parseBigTimestamp(`${tidy}T000000`, unit, options)
    const { unscaled } = Decimal.from(tidy)
      .times(new Decimal(BigInt(NANOS_IN[epochUnit]), 0))
      .round(0)
    return countIn(unit, unscaled, options, text)
  }
  const [day, afterDate] = leadingDate(tidy, text, options) ?? refuse(NOT_A_TIME, text)
  const clock = afterDate === '' ? MIDNIGHT : leadingClock(afterDate.replace(/^(?:t|,? |:)/, ''))
  if (!clock) return refuse(NOT_A_TIME, text)
  const wall = day * DAY_SECONDS + clock.seconds
  const seconds = clock.rest === '' ? inZone(wall, text, options) : wall - offsetSeconds(clock.rest, text)
  return BigInt(seconds) * BigInt(PER_SECOND[unit]) + BigInt(fractionIn(unit, clock.fraction, text, options))
}

/** Days since 1970-01-01. A bare number is refused, since spreadsheets count days from 1900. */
export function parseDate(text: string, options: TimeOptions = {}): number {
  const [day, rest] = leadingDate(tidied(text), text, options) ?? refuse(NOT_A_DATE, text)
  return /^(?:[t ]00?:00(?::00(?:\.0+)?)?z?)?$/.test(rest) ? day : refuse(NOT_A_DATE, text)
}

/** A count of `unit` since midnight. */
export function parseTimeOfDay(text: string, unit: TimeUnit = 'millis', options: TimeOptions = {}): number {
  const clock = text.includes(':') ? leadingClock(tidied(text)) : undefined
  if (clock?.rest !== '' || clock.seconds === DAY_SECONDS) return refuse(NOT_A_TIME_OF_DAY, text)
  return clock.seconds * PER_SECOND[unit] + fractionIn(unit, clock.fraction, text, options)
}

/** A count of nanoseconds in a coarser unit. `shown` is the value as the user knows it. */
export function countIn(
  unit: TimeUnit | 'days',
  nanos: bigint,
  { truncateTimes }: TimeOptions,
  shown: unknown,
): bigint {
  const per = BigInt(NANOS_IN[unit])
  return truncateTimes || nanos % per === 0n ? floorDivide(nanos, per) : refuseFiner(unit, String(shown))
}

function refuseFiner(unit: string, text: string): never {
  return refuse(`is finer than the field's unit, ${unit}. Use a finer type, or set the format's truncateTimes`, text)
}

function refuse(reason: string, text: string): never {
  throw new BadValueError(reason, undefined, text)
}

function tidied(text: string): string {
  return text.trim().toLowerCase().replace(/\s+/g, ' ')
}

function leadingDate(tidy: string, text: string, options: TimeOptions): [day: number, rest: string] | undefined {
  const from = tidy.replace(WEEKDAY, '')
  const found = (match: RegExpExecArray, year: string, month: string | number, day: string): [number, string] => {
    const days = epochDay(Number(year), Number(month), Number(day))
    return Number.isNaN(days) ? refuse('is not a date in the calendar', text) : [days, from.slice(match[0].length)]
  }
  let match = YEAR_FIRST.exec(from)
  if (match) return found(match, match[1], match[3], match[4])
  match = COMPACT.exec(from)
  if (match) return found(match, match[1], match[2], match[3])
  match = DAY_THEN_NAME.exec(from)
  if (match) return found(match, match[3], monthNamed(match[2]), match[1])
  match = NAME_THEN_DAY.exec(from)
  if (match) return found(match, match[3], monthNamed(match[1]), match[2])
  match = YEAR_LAST.exec(from)
  if (!match) return undefined
  const [, first, separator, second, year] = match
  const dayFirst = isDayFirst(Number(first), Number(second), separator, text, options)
  return dayFirst ? found(match, year, second, first) : found(match, year, first, second)
}

/** Of a date such as 03/04/2024: the one order in which it can be read, or `either`. */
export function orderShownBy(text: string): TimeOptions['dateOrder'] | 'either' {
  const [, first, , second] = YEAR_LAST.exec(tidied(text).replace(WEEKDAY, '')) ?? []
  if (first === undefined || (Number(first) > 12 && Number(second) > 12)) return undefined
  return Number(first) > 12 ? 'day-first' : Number(second) > 12 ? 'month-first' : 'either'
}

function monthNamed(name: string): number {
  return MONTHS.findIndex((month) => month.startsWith(name)) + 1
}

function isDayFirst(first: number, second: number, separator: string, text: string, options: TimeOptions): boolean {
  if (options.dateOrder) return options.dateOrder === 'day-first'
  if (first > 12 || second > 12 || first === second) return first > 12
  const example = `03${separator}04${separator}2024`
  return refuse(`is ambiguous, as ${example} is: set the format's dateOrder to 'day-first' or 'month-first'`, text)
}

interface Clock {
  readonly seconds: number
  readonly fraction: string
  readonly rest: string
}

const MIDNIGHT: Clock = { seconds: 0, fraction: '', rest: '' }

function leadingClock(text: string): Clock | undefined {
  const match = CLOCK.exec(text)
  if (!match) return undefined
  const [hours, minutes, second = '0', fraction = ''] = match[1] === undefined ? match.slice(5, 9) : match.slice(1, 5)
  const half = match[9]
  if (half && (Number(hours) < 1 || Number(hours) > 12)) return undefined
  const hour = half ? (Number(hours) % 12) + (half === 'p' ? 12 : 0) : Number(hours)
  const seconds = hour * 3600 + Number(minutes) * 60 + Number(second)
  // ISO 8601 allows 24:00:00 for the end of a day, and nothing after it.
  const pastEnd = seconds > DAY_SECONDS || (seconds === DAY_SECONDS && Number(fraction) > 0)
  if (Number(minutes) > 59 || Number(second) > 59 || pastEnd) return undefined
  return { seconds, fraction, rest: text.slice(match[0].length) }
}

function offsetSeconds(offset: string, text: string): number {
  if (/^ [a-z]{2,5}$/.test(offset) && !OFFSET.test(offset)) {
    refuse(
      "names its zone by an abbreviation, which several zones may share. Give an offset, or drop it and set the format's zone",
      text,
    )
  }
  const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(offset) ?? refuse(NOT_A_TIME, text)
  return (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds))
}

function inZone(wallSeconds: number, text: string, { zone, clockChange }: TimeOptions): number {
  if (zone === undefined) return wallSeconds
  const [earlier, later] = zoneNamed(zone).readingsOf(wallSeconds * 1000)
  if (earlier !== later && !clockChange) {
    refuse(
      `is repeated or skipped by a clock change in ${zone}: set the format's clockChange to 'earlier' or 'later'`,
      text,
    )
  }
  return (clockChange === 'later' ? later : earlier) / 1000
}

function fractionIn(unit: TimeUnit, fraction: string, text: string, options: TimeOptions): number {
  const digits = FRACTION_DIGITS[unit]
  if (!options.truncateTimes && /[1-9]/.test(fraction.slice(digits))) refuseFiner(unit, text)
  return Number(fraction.slice(0, digits).padEnd(digits, '0'))
}
