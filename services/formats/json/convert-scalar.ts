import { BadValueError } from '../../engine/errors.js'
import { fitString, heldScalar, misfit } from '../avro/fit.js'
import { type AvroType, isDecimal, nameOf, type ScalarType } from '../avro/types.js'
import { FRACTION_DIGITS } from '../text/calendar.js'
import { parseLong } from '../text/parse-number.js'
import { parseBigTimestamp, parseDate, parseTimeOfDay, type TimeOptions } from '../text/parse-time.js'
import { scanTimestamp } from '../text/scan.js'
import { JsonNumber } from './parse.js'

export type Convert = (json: unknown) => unknown

export function jsonMisfit(type: AvroType, json: unknown): BadValueError {
  return misfit(nameOf(type), json instanceof JsonNumber ? Number(json.text) : json)
}

const BASE64 = /^[A-Za-z\d+/_-]*={0,2}$/
const scratch = Buffer.alloc(40)

function timestampFrom(text: string, type: ScalarType, options: TimeOptions): number | bigint | undefined {
  if (type.logical?.name !== 'timestamp') return undefined
  const { unit, local } = type.logical
  if (text.length <= scratch.length) {
    for (let at = 0; at < text.length; at++) scratch[at] = Math.min(text.charCodeAt(at), 0xff)
    const usual = scanTimestamp(scratch, 0, text.length, FRACTION_DIGITS[unit], local || options.zone === undefined)
    if (!Number.isNaN(usual)) return usual
  }
  return parseBigTimestamp(text, unit, local ? { ...options, zone: undefined } : options)
}

/** What JSON can only hold as a string: times, bytes, NaN, and the longs that many writers quote. */
function fromString(text: string, type: ScalarType, options: TimeOptions): unknown {
  const { kind, logical } = type
  if (logical?.name === 'date') return parseDate(text, options)
  if (logical?.name === 'time') return parseTimeOfDay(text, logical.unit, options)
  if (kind === 'long') return timestampFrom(text, type, options) ?? (/^-?\d{1,19}$/.test(text) ? BigInt(text) : text)
  if (kind === 'float' || kind === 'double') return /^(NaN|-?Infinity)$/.test(text) ? Number(text) : text
  if ((kind !== 'bytes' && kind !== 'fixed') || logical) return text
  if (BASE64.test(text) && text.replace(/=+$/, '').length % 4 !== 1) return Buffer.from(text, 'base64')
  throw new BadValueError('is not base64', undefined, text)
}

function fromDigits({ text }: JsonNumber, type: ScalarType): unknown {
  if (isDecimal(type)) return text
  return type.kind === 'long' || type.kind === 'int' ? parseLong(text, { decimal: '.' }) : finite(Number(text))
}

/** JSON has no infinity, so one that was parsed is a number that overflowed. */
function finite(json: unknown): unknown {
  if (typeof json === 'number' && !Number.isFinite(json)) throw new BadValueError('is too large for a double')
  return json
}

export function scalarFromJson(type: ScalarType, options: TimeOptions): Convert {
  const convert: Convert = (json) => {
    if (typeof json === 'string') return heldScalar(type, fromString(json, type, options))
    return heldScalar(type, json instanceof JsonNumber ? fromDigits(json, type) : finite(json))
  }
  if (type.kind === 'double') return (json) => (Number.isFinite(json) ? json : convert(json))
  if (type.kind === 'int') return (json) => (typeof json === 'number' && (json | 0) === json ? json | 0 : convert(json))
  if (type.kind === 'string') return (json) => (typeof json === 'string' ? fitString(json) : convert(json))
  if (type.kind === 'long' && !type.big)
    return (json) => (Number.isSafeInteger(json) ? (json as number) + 0 : convert(json))
  return convert
}
