/**
 * The usual spellings of numbers and times, straight from `bytes[start, end)`. Each function gives NaN for anything
 * else, good or bad; the caller then asks the matching `parse` function, which has the last word.
 */
import { DAY_SECONDS, epochDay } from './calendar.js'

const ZERO = 0x30
const MINUS = 0x2d
const PLUS = 0x2b
const COLON = 0x3a
const POINT = 0x2e
const EXACT_DIGITS = 15
export const POWERS_OF_TEN = Float64Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`))

/** A whole number that a double holds exactly. */
export function scanInteger(bytes: Uint8Array, start: number, end: number): number {
  const negative = bytes[start] === MINUS
  let at = negative ? start + 1 : start
  if (at >= end) return Number.NaN
  let value = 0
  for (; at < end; at++) {
    const digit = bytes[at] - ZERO
    if (digit >>> 0 > 9) return Number.NaN
    value = value * 10 + digit
  }
  if (value > Number.MAX_SAFE_INTEGER) return Number.NaN
  return negative ? 0 - value : value
}

/** Digits with at most one `mark` among them. One division of two exact doubles rounds as `Number` does. */
export function scanDouble(bytes: Uint8Array, start: number, end: number, mark: number = POINT): number {
  const negative = bytes[start] === MINUS
  const first = negative ? start + 1 : start
  let value = 0
  let markAt = -1
  for (let at = first; at < end; at++) {
    const digit = bytes[at] - ZERO
    if (digit >>> 0 <= 9) value = value * 10 + digit
    else if (bytes[at] === mark && markAt < 0) markAt = at
    else return Number.NaN
  }
  const digits = end - first - (markAt < 0 ? 0 : 1)
  if (digits < 1 || digits > EXACT_DIGITS || markAt === end - 1) return Number.NaN
  if (markAt >= 0) value /= POWERS_OF_TEN[end - markAt - 1]
  return negative ? -value : value
}

/** Large enough to fail every range check, whatever it is added to. */
const NOT_DIGITS = 100_000

function twoDigits(bytes: Uint8Array, at: number): number {
  const tens = bytes[at] - ZERO
  const ones = bytes[at + 1] - ZERO
  return tens >>> 0 > 9 || ones >>> 0 > 9 ? NOT_DIGITS : tens * 10 + ones
}

const CACHED_DATES = 1024
const cachedDates = new Int32Array(CACHED_DATES).fill(-1)
const cachedDays = new Float64Array(CACHED_DATES)

function dayAt(bytes: Uint8Array, at: number): number {
  const year = twoDigits(bytes, at) * 100 + twoDigits(bytes, at + 2)
  const month = twoDigits(bytes, at + 5)
  const day = twoDigits(bytes, at + 8)
  if (year > 9999 || month > 12 || day > 31 || bytes[at + 4] !== MINUS || bytes[at + 7] !== MINUS) return Number.NaN
  const date = (year * 13 + month) * 32 + day
  const slot = date & (CACHED_DATES - 1)
  if (cachedDates[slot] !== date) {
    cachedDates[slot] = date
    cachedDays[slot] = epochDay(year, month, day)
  }
  return cachedDays[slot]
}

/** `2024-03-04`, as days since 1970. */
export function scanDate(bytes: Uint8Array, start: number, end: number): number {
  return end - start === 10 ? dayAt(bytes, start) : Number.NaN
}

/**
 * An epoch number, or `2024-03-04T13:30:00` with an optional fraction and `Z` or `+01:00`, in a unit that has `digits`
 * digits after the second. A time with no offset is read only if `bareIsUtc`.
 */
export function scanTimestamp(bytes: Uint8Array, start: number, end: number, digits = 3, bareIsUtc = true): number {
  if (end - start < 19) return scanInteger(bytes, start, end)
  const hour = twoDigits(bytes, start + 11)
  const minute = twoDigits(bytes, start + 14)
  const second = twoDigits(bytes, start + 17)
  const between = bytes[start + 10]
  if (hour > 23 || minute > 59 || second > 59 || (between !== 0x54 && between !== 0x20)) return Number.NaN
  if (bytes[start + 13] !== COLON || bytes[start + 16] !== COLON) return Number.NaN
  let at = start + 19
  let fraction = 0
  if (at < end && bytes[at] === POINT) {
    const first = ++at
    for (; at < end && (bytes[at] - ZERO) >>> 0 <= 9; at++) fraction = fraction * 10 + bytes[at] - ZERO
    if (at === first || at - first > digits) return Number.NaN
    fraction *= POWERS_OF_TEN[digits - (at - first)]
  }
  const utc = at === end ? bareIsUtc : at + 1 === end && bytes[at] === 0x5a
  const offset = utc ? 0 : offsetAt(bytes, at, end)
  const seconds = dayAt(bytes, start) * DAY_SECONDS + (hour * 3600 + minute * 60 + second - offset)
  const whole = seconds * POWERS_OF_TEN[digits]
  return Math.abs(whole) < 9e15 ? whole + fraction : Number.NaN
}

function offsetAt(bytes: Uint8Array, at: number, end: number): number {
  const long = end - at === 6 && bytes[at + 3] === COLON
  if (!long && end - at !== 3) return Number.NaN
  const hours = twoDigits(bytes, at + 1)
  const minutes = long ? twoDigits(bytes, at + 4) : 0
  if (hours > 23 || minutes > 59) return Number.NaN
  const size = hours * 3600 + minutes * 60
  return bytes[at] === PLUS ? size : bytes[at] === MINUS ? 0 - size : Number.NaN
}
