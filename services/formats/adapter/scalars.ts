/**
 * The one rule by which a loose value becomes a scalar of a schema, whether it is a cell, an element, a JSON value, a column
 * of a query or a message's key. Each reader throws BadValueError.
 */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { inWrongUnit, outsideYears, plainUnitOf, yearsIn } from '../../engine/time/epoch.js'
import type { Logical } from '../../engine/types/logical-types.js'
import { Decimal } from '../../engine/values/decimal.js'
import type { AvroType, ScalarType } from '../avro/types.js'
import { isDecimal, nameOf } from '../avro/types.js'
import { fitString, heldScalar, misfit } from '../avro/value-checks.js'
import { NamedValue } from '../json/connect.js'
import { JsonNumber } from '../json/parse.js'
import { FRACTION_DIGITS } from '../text/calendar.js'
import type { NumberOptions } from '../text/parse-number.js'
import { parseBoolean, parseDecimal, parseDouble, parseFloat32, parseInt32, parseLong } from '../text/parse-number.js'
import type { TimeOptions } from '../text/parse-time.js'
import { parseBigTimestamp, parseDate, parseTimeOfDay, scanTimeText } from '../text/parse-time.js'
import { formatFloat32 } from '../text/print.js'

export interface TextOptions extends TimeOptions, NumberOptions {
  /** The caller has looked at the whole column for counts in a wrong unit. */
  readonly unitsChecked?: boolean
}

export type Convert = (value: unknown) => unknown
export type ReadText = (text: string) => unknown

const BASE64 = /^[A-Za-z\d+/_-]*={0,2}$/
/** As PostgreSQL writes bytes. */
const HEX = /^\\x[\da-fA-F]*$/
const LONG_WHOLE = /^\s*[+-]?(\d{16,308})\s*$/
const BARE_NUMBER = /^[+-]?\d+(?:\.\d+)?$/

/** Reads text that is not a null. */
export function scalarFromText(type: ScalarType, options: TextOptions): ReadText {
  const { kind, logical } = type
  if (isDecimal(type)) return (text) => heldScalar(type, parseDecimal(text, options))
  if (logical?.name === 'timestamp') return timestampReader(type, logical, options)
  if (logical?.name === 'date') return (text) => parseDate(text, options)
  if (logical?.name === 'time') return (text) => heldScalar(type, parseTimeOfDay(text, logical.unit, options))
  switch (kind) {
    case 'string':
      return fitString
    case 'boolean':
      return parseBoolean
    case 'int':
      return (text) => parseInt32(text, options)
    case 'long':
      return (text) => heldScalar(type, parseLong(text, options))
    case 'float':
      return (text) => parseFloat32(text, options)
    case 'double':
      return (text) => parseDouble(unlessRounded(type, text), options)
    default:
      return (text) => heldScalar(type, logical || kind === 'null' ? text.trim() : bytesOf(text.trim()))
  }
}

/** Whether a float or a double would not give the number's digits back. */
export function rounds({ kind }: AvroType, exact: Decimal): boolean {
  if (kind !== 'float' && kind !== 'double') return false
  const held = kind === 'float' ? Number(formatFloat32(exact.toNumber())) : exact.toNumber()
  return !Number.isFinite(held) || Decimal.from(held).compare(exact) !== 0
}

function unlessRounded(type: ScalarType, text: string): string {
  const digits = type.exactWholes && LONG_WHOLE.exec(text)?.[1]
  // A double is printed with all its digits, or with the fewest that give it back.
  if (!digits || !rounds(type, Decimal.from(digits)) || BigInt(Number(digits)) === BigInt(digits)) return text
  throw new BadValueError(
    'would be rounded as a number. Make it an integer in the JSON Schema, or give it "format": "decimal"',
    undefined,
    text,
  )
}

function bytesOf(text: string): Buffer {
  if (HEX.test(text) && text.length % 2 === 0) return Buffer.from(text.slice(2), 'hex')
  if (BASE64.test(text) && text.replace(/=+$/, '').length % 4 !== 1) return Buffer.from(text, 'base64')
  throw new BadValueError('is not base64', undefined, text)
}

type Timestamp = Extract<Logical, { name: 'timestamp' }>

/** Takes the time as text, or as a bare count. Counts that are plainly in another unit are refused until one is not. */
function timestampReader(
  type: ScalarType,
  { unit, local }: Timestamp,
  given: TextOptions,
): (time: string | number) => unknown {
  const options = local ? { ...given, zone: undefined } : given
  const [least, limit] = yearsIn(unit)
  let doubtsUnit = options.epochUnit === undefined && !options.unitsChecked
  const fromText = (text: string): number | bigint => {
    const usual = scanTimeText(text, FRACTION_DIGITS[unit], options)
    return Number.isNaN(usual) ? parseBigTimestamp(text, unit, options) : usual
  }
  return (time) => {
    const count = typeof time === 'number' && options.epochUnit === undefined ? time : fromText(String(time).trim())
    if (!(count >= least && count < limit)) throw outsideYears(count, unit)
    if (doubtsUnit) {
      const plain = BARE_NUMBER.test(String(time).trim()) && plainUnitOf(Number(count), unit)
      if (plain) throw inWrongUnit(count, plain, unit)
      doubtsUnit = false
    }
    return !type.big && Number.isSafeInteger(count) ? (count as number) + 0 : heldScalar(type, count)
  }
}

export function jsonMisfit(type: AvroType, json: unknown): BadValueError {
  return misfit(
    nameOf(type),
    json instanceof JsonNumber ? Number(json.text) : json instanceof NamedValue ? json.plain : json,
  )
}

/** JSON has no infinity, so one that was parsed is a number that overflowed. */
function finite(json: unknown): unknown {
  if (typeof json === 'number' && !Number.isFinite(json)) throw new BadValueError('is too large for a double')
  return json
}

/** Reads what `parseExact` gave. A string is read as a cell is. */
export function scalarFromJson(type: ScalarType, options: TextOptions): Convert {
  const { kind, logical } = type
  const fromTime = logical?.name === 'timestamp' ? timestampReader(type, logical, options) : undefined
  const fromText = fromTime ?? scalarFromText(type, options)
  const fromDigits = (text: string): unknown => {
    if (logical?.name === 'timestamp') return fromText(/e/i.test(text) ? String(Decimal.from(text)) : text)
    if (isDecimal(type)) return heldScalar(type, text)
    return heldScalar(
      type,
      kind === 'long' || kind === 'int' ? parseLong(text, { decimal: '.' }) : finite(Number(unlessRounded(type, text))),
    )
  }
  const convert: Convert = (json) => {
    if (typeof json === 'string') return fromText(json)
    if (json instanceof JsonNumber) return fromDigits(json.text)
    if (json instanceof NamedValue) return json.takesText(type) ? fromText(json.text()) : convert(json.plain)
    if (typeof json !== 'number' || logical?.name !== 'date') return heldScalar(type, finite(json))
    return json >= 10_000_101 ? parseDate(String(json)) : heldScalar(type, json)
  }
  if (fromTime)
    return (json) =>
      Number.isSafeInteger(json) || (typeof json === 'number' && options.epochUnit)
        ? fromTime(json as number)
        : convert(json)
  if (logical) return convert
  if (kind === 'double') return (json) => (Number.isFinite(json) ? json : convert(json))
  if (kind === 'int') return (json) => (typeof json === 'number' && (json | 0) === json ? json | 0 : convert(json))
  if (kind === 'string') return (json) => (typeof json === 'string' ? fitString(json) : convert(json))
  if (kind === 'long' && !type.big) return (json) => (Number.isSafeInteger(json) ? (json as number) + 0 : convert(json))
  return convert
}
