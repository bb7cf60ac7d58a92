/** Numbers and times as text. A `write` function gives the bytes of its `format` function without making a string. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { TimeUnit } from '../../engine/types/value-type.js'
import { DAY_MILLIS, DAY_SECONDS, FRACTION_DIGITS, PER_SECOND } from './calendar.js'

const ZERO = 0x30
const LAST_DAY = 100_000_000
const CACHED_DAYS = 256
/** A Date takes most of a microsecond to print, and a file's days repeat. */
const formatted: [days: number, text: string][] = new Array(CACHED_DAYS)
const TWO_DIGITS = Array.from({ length: 60 }, (_, count) => String(count).padStart(2, '0'))

/** `2024-03-04`, from days since 1970. */
export function formatDate(days: number): string {
  if (!Number.isInteger(days) || Math.abs(days) > LAST_DAY) {
    throw new BadValueError('cannot be written as a date', undefined, String(days))
  }
  const slot = days & (CACHED_DAYS - 1)
  if (formatted[slot]?.[0] !== days) formatted[slot] = [days, new Date(days * DAY_MILLIS).toISOString().slice(0, -14)]
  return formatted[slot][1]
}

/** `13:30:00.000`, with as many digits after the second as the unit has. */
export function formatTimeOfDay(value: number, unit: TimeUnit = 'millis'): string {
  const seconds = Math.floor(value / PER_SECOND[unit])
  if (!Number.isInteger(value) || seconds < 0 || seconds >= DAY_SECONDS) {
    throw new BadValueError('is not a time of day', undefined, String(value))
  }
  const fraction = String(value % PER_SECOND[unit]).padStart(FRACTION_DIGITS[unit], '0')
  const minutes = Math.floor(seconds / 60)
  return `${TWO_DIGITS[Math.floor(minutes / 60)]}:${TWO_DIGITS[minutes % 60]}:${TWO_DIGITS[seconds % 60]}.${fraction}`
}

/** `2024-03-04T13:30:00.000Z`. A local timestamp has no `Z`. */
export function formatTimestamp(value: number | bigint, unit: TimeUnit = 'millis', local = false): string {
  if (typeof value !== 'bigint' && !Number.isInteger(value)) {
    throw new BadValueError(`is not a whole number of ${unit}`, undefined, String(value))
  }
  const perDay = BigInt(DAY_SECONDS * PER_SECOND[unit])
  const inDay = ((BigInt(value) % perDay) + perDay) % perDay
  const date = formatDate(Number((BigInt(value) - inDay) / perDay))
  return `${date}T${formatTimeOfDay(Number(inDay), unit)}${local ? '' : 'Z'}`
}

/** `String(value)`, but for the sign of zero, which that drops. A reader that wants a whole number takes this spelling too. */
export function formatNumber(value: number): string {
  return Object.is(value, -0) ? '-0' : String(value)
}

/** For a field that is a double. Python's and Java's JSON take `-0` for an integer, which has no sign. */
export function formatDouble(value: number): string {
  return Object.is(value, -0) ? '-0.0' : String(value)
}

export function writeDouble(out: ByteWriter, value: number): void {
  if (Object.is(value, -0)) out.utf8(formatDouble(value))
  else writeNumber(out, value)
}

/** The fewest digits that give the same 32-bit float back. */
export function formatFloat32(value: number): string {
  const float = Math.fround(value)
  if (float === 0) return formatDouble(float)
  for (let digits = 6; digits <= 9; digits++) {
    const short = Number(float.toPrecision(digits))
    if (Math.fround(short) === float) return String(short)
  }
  return String(float)
}

/** The two digits of 0 to 99, as a little-endian pair of bytes. */
const PAIRS = Uint16Array.from({ length: 100 }, (_, n) => ZERO + Math.floor(n / 10) + ((ZERO + (n % 10)) << 8))

const cachedDays = new Float64Array(CACHED_DAYS).fill(Number.NaN)
const cachedDates = Buffer.alloc(CACHED_DAYS * 12)
const cachedView = new DataView(cachedDates.buffer, cachedDates.byteOffset)
const YEAR_0 = -62_167_219_200_000
const YEAR_10000 = 253_402_300_800_000

/** `formatTimestamp` of epoch milliseconds. */
export function writeTimestamp(out: ByteWriter, millis: number): void {
  if (!(millis >= YEAR_0 && millis < YEAR_10000 && Number.isInteger(millis))) {
    out.utf8(formatTimestamp(millis))
    return
  }
  const day = Math.floor(millis / DAY_MILLIS)
  const slot = day & (CACHED_DAYS - 1)
  if (cachedDays[slot] !== day) {
    cachedDays[slot] = day
    cachedDates.write(`${formatDate(day)}T`, slot * 12, 'latin1')
  }
  out.reserve(24)
  const { bytes, view, length: at } = out
  const inDay = (millis - day * DAY_MILLIS) | 0
  const seconds = (inDay / 1000) | 0
  const minutes = (seconds / 60) | 0
  const fraction = inDay - seconds * 1000
  view.setInt32(at, cachedView.getInt32(slot * 12, true), true)
  view.setInt32(at + 4, cachedView.getInt32(slot * 12 + 4, true), true)
  view.setInt32(at + 8, cachedView.getInt32(slot * 12 + 8, true), true)
  view.setUint16(at + 11, PAIRS[(minutes / 60) | 0], true)
  bytes[at + 13] = 0x3a
  view.setUint16(at + 14, PAIRS[minutes % 60], true)
  bytes[at + 16] = 0x3a
  view.setUint16(at + 17, PAIRS[seconds % 60], true)
  bytes[at + 19] = 0x2e
  view.setUint16(at + 20, PAIRS[(fraction / 10) | 0], true)
  bytes[at + 22] = ZERO + (fraction % 10)
  bytes[at + 23] = 0x5a
  out.length = at + 24
}

const MILLION = 1_000_000

/** A whole number of ten digits or more: those before the last eight, and then the eight. */
function writeLarge(out: ByteWriter, value: number): void {
  // A remainder of doubles is a slow call. Below 2^53 the quotient is never rounded up to a whole number.
  const high = Math.trunc(value / 1e8)
  writeNumber(out, high)
  out.reserve(8)
  let rest = Math.abs(value - high * 1e8) | 0
  for (let at = out.length + 6; at >= out.length; at -= 2) {
    out.view.setUint16(at, PAIRS[rest % 100], true)
    rest = (rest / 100) | 0
  }
  out.length += 8
}

/** `formatNumber`. A decimal of at most 15 digits that gives the double back is its shortest spelling. */
export function writeNumber(out: ByteWriter, value: number): void {
  const size = Math.abs(value)
  const millionths = Math.floor(size * MILLION + 0.5)
  if (!(size < 1e9 && millionths / MILLION === size)) {
    if (Number.isSafeInteger(value)) writeLarge(out, value)
    else out.utf8(String(value))
    return
  }
  out.reserve(18)
  const { bytes, view } = out
  let at = out.length
  if (value < 0 || Object.is(value, -0)) bytes[at++] = 0x2d
  const whole = size | 0
  at++
  for (let limit = 10; limit <= whole; limit *= 10) at++
  let rest = whole
  let back = at
  for (; rest >= 100; rest = (rest / 100) | 0) {
    back -= 2
    view.setUint16(back, PAIRS[rest % 100], true)
  }
  if (rest >= 10) view.setUint16(back - 2, PAIRS[rest], true)
  else bytes[back - 1] = ZERO + rest
  const fraction = (millionths - whole * MILLION) | 0
  if (fraction !== 0) {
    bytes[at] = 0x2e
    view.setUint16(at + 1, PAIRS[(fraction / 10_000) | 0], true)
    at += 3
    if (fraction % 10_000 !== 0) {
      view.setUint16(at, PAIRS[((fraction / 100) | 0) % 100], true)
      view.setUint16(at + 2, PAIRS[fraction % 100], true)
      at += 4
    }
    while (bytes[at - 1] === ZERO) at--
  }
  out.length = at
}
