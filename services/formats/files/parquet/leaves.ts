/** What a column of Parquet's primitive values means, and its values as rows hold them. */
import type { DecodedArray, SchemaElement } from 'hyparquet'
import { parseFloat16 } from 'hyparquet/src/convert.js'
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import type { TimeUnit, ValueType } from '../../../engine/types/value-type.js'
import { Decimal } from '../../../engine/values/decimal.js'
import { signedFrom } from '../../avro/logical.js'
import { strictUtf8 } from '../../avro/utf8.js'

export type LeafValues = ArrayLike<unknown>

/** The Julian day of 1 January 1970, from which an INT96 counts. */
export const JULIAN_EPOCH = 2_440_588n
export const DAY_NANOS = 86_400_000_000_000n
export const INTERVAL_PARTS = ['months', 'days', 'milliseconds'] as const

/** The name of a column's logical type, whichever of the two annotations has it. */
export function annotationOf({ logical_type, converted_type }: Partial<SchemaElement>): string | undefined {
  return logical_type?.type ?? converted_type
}

export function isUnsigned({ logical_type, converted_type }: Partial<SchemaElement>): boolean {
  return logical_type?.type === 'INTEGER' ? !logical_type.isSigned : converted_type?.startsWith('UINT_') === true
}

export function leafTypeOf(element: SchemaElement): ValueType {
  const { type, logical_type: logical } = element
  const annotation = annotationOf(element) ?? ''
  const unit = (logical && 'unit' in logical ? logical.unit : annotation.replace(/^.*_/, '')).toLowerCase() as TimeUnit
  if (annotation.startsWith('TIMESTAMP')) {
    const local = logical?.type === 'TIMESTAMP' && !logical.isAdjustedToUTC
    return { kind: 'timestamp', unit, local, big: unit === 'nanos' }
  }
  if (annotation.startsWith('TIME')) return { kind: 'time', unit, big: false }
  if (annotation === 'DATE') return { kind: 'date' }
  if (annotation === 'NULL') return { kind: 'null' }
  if (annotation === 'DECIMAL')
    return { kind: 'decimal', scale: logical?.type === 'DECIMAL' ? logical.scale : (element.scale ?? 0) }
  if (annotation === 'INTERVAL')
    return { kind: 'record', fields: new Map(INTERVAL_PARTS.map((part) => [part, { kind: 'integer' }])) }
  if (['STRING', 'UTF8', 'ENUM', 'JSON', 'UUID'].includes(annotation)) return { kind: 'text' }
  if (type === 'FLOAT' || type === 'DOUBLE' || annotation === 'FLOAT16') return { kind: 'double' }
  if (type === 'INT96') return { kind: 'timestamp', unit: 'nanos', local: false, big: true }
  return { kind: type === 'BOOLEAN' ? 'boolean' : type === 'INT32' ? 'integer' : type === 'INT64' ? 'long' : 'bytes' }
}

/** Turns a page's physical values into those of `leafTypeOf`. One that cannot be held becomes a BadValueError. */
export function leafDecoder(element: SchemaElement, type: ValueType): (raw: DecodedArray) => LeafValues {
  const annotation = annotationOf(element)
  if (type.kind === 'decimal') {
    const scale = type.scale ?? 0
    if (element.type === 'INT32' || element.type === 'INT64')
      return (raw) => Array.from(raw as ArrayLike<number>, (value) => new Decimal(BigInt(value), scale))
    return ofBytes((bytes, start, end) => new Decimal(start === end ? 0n : signedFrom(bytes, start, end), scale))
  }
  switch (element.type) {
    case 'INT32':
      return isUnsigned(element) ? (raw) => Uint32Array.from(raw as Int32Array) : (raw) => raw
    case 'INT64':
      return 'big' in type && type.big ? (raw) => raw : (raw) => exactNumbers(raw, isUnsigned(element))
    case 'INT96':
      return (raw) =>
        (raw as bigint[]).map((value) => ((value >> 64n) - JULIAN_EPOCH) * DAY_NANOS + BigInt.asUintN(64, value))
    case 'BYTE_ARRAY':
    case 'FIXED_LEN_BYTE_ARRAY':
      break
    default:
      return (raw) => raw
  }
  if (annotation === 'FLOAT16') return ofBytes((bytes, start, end) => parseFloat16(bytes.subarray(start, end)))
  if (annotation === 'UUID')
    return ofBytes((bytes, start, end) =>
      bytes.toString('hex', start, end).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    )
  if (annotation === 'INTERVAL')
    return ofBytes((bytes, start) =>
      Object.fromEntries(INTERVAL_PARTS.map((part, at) => [part, bytes.readUInt32LE(start + 4 * at)])),
    )
  // Bytes are copied, so that a row never pins its whole page.
  return ofBytes(type.kind === 'text' ? strictUtf8 : (bytes, start, end) => Buffer.from(bytes.subarray(start, end)))
}

function ofBytes(read: (bytes: Buffer, start: number, end: number) => unknown): (raw: DecodedArray) => LeafValues {
  return (raw) => {
    let page: Buffer = Buffer.alloc(0)
    return (raw as Uint8Array[]).map(({ buffer, byteOffset, length }) => {
      if (page.buffer !== buffer) page = Buffer.from(buffer)
      try {
        return read(page, byteOffset, byteOffset + length)
      } catch (error) {
        if (error instanceof BadValueError) return error
        throw error
      }
    })
  }
}

/** Numbers, and bigints for those beyond 2^53. It goes by halves, as a bigint for each value would double a page's cost. */
function exactNumbers(raw: DecodedArray, unsigned: boolean): LeafValues {
  if (!(raw instanceof BigInt64Array)) return raw
  const halves = new Int32Array(raw.buffer, raw.byteOffset, raw.length * 2)
  const numbers = new Float64Array(raw.length)
  const least = unsigned ? 0 : Number.MIN_SAFE_INTEGER
  let allExact = true
  for (let at = 0; at < numbers.length; at++) {
    const value = halves[2 * at + 1] * 2 ** 32 + (halves[2 * at] >>> 0)
    numbers[at] = value
    if (value < least || value > Number.MAX_SAFE_INTEGER) allExact = false
  }
  if (allExact) return numbers
  return Array.from(numbers, (value, at) =>
    value >= least && value <= Number.MAX_SAFE_INTEGER ? value : unsigned ? BigInt.asUintN(64, raw[at]) : raw[at],
  )
}
