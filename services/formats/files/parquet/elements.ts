/** How a value that holds no others is declared in a file, and what is handed to the library's encoders for it. */
import type { SchemaElement } from 'hyparquet'
import { BadValueError } from '../../../engine/diagnostics/errors.js'
import type { TemporalShape, ValueType } from '../../../engine/types/value-type.js'
import { EPOCH_MILLIS, isTemporal } from '../../../engine/types/value-type.js'
import { Decimal } from '../../../engine/values/decimal.js'
import { fitDouble, fitInt, fitLong, fitString } from '../../avro/value-checks.js'
import { timeConverter } from '../../conversion/times.js'
import { printJson } from '../../json/print-any.js'
import { annotationOf, DAY_NANOS, INTERVAL_PARTS, isUnsigned, JULIAN_EPOCH } from './leaves.js'

export type Declaration = Omit<SchemaElement, 'name'>

export interface LeafElement {
  readonly declared: Declaration
  /** What the encoders are told instead, where they would get the declared type wrong. It then has no statistics. */
  readonly encodedAs?: Declaration
  /** It is not given null. */
  readonly toPhysical: (value: unknown) => unknown
}

/** Spark's and DuckDB's limit. */
const USUAL_DIGITS = 38
const TEXT: Declaration = { type: 'BYTE_ARRAY', converted_type: 'UTF8', logical_type: { type: 'STRING' } }
const TWELVE_BYTES: Declaration = { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 12 }

const asIs = (value: unknown): unknown => value
const toInt64 = (value: unknown): bigint => BigInt(fitLong(value))

export function leafElementOf(type: ValueType): LeafElement {
  const stored = (type.stored ?? {}) as Declaration
  const annotation = annotationOf(stored)
  const kept = stored.type === undefined ? undefined : stored
  if (isTemporal(type)) return timeElement(type, stored)
  switch (type.kind) {
    case 'null':
      return { declared: { type: 'INT32', logical_type: { type: 'NULL' } }, toPhysical: fitInt }
    case 'boolean':
      return { declared: { type: 'BOOLEAN' }, toPhysical: asIs }
    case 'integer':
    case 'long':
      return integerElement(kept ?? { type: 'INT64' })
    case 'double':
      return { declared: kept ?? { type: 'DOUBLE' }, toPhysical: fitDouble }
    case 'decimal':
      return decimalElement(type.scale ?? 0, stored)
    case 'bytes': {
      const { type: physical = 'BYTE_ARRAY', type_length } = stored
      return { declared: kept ?? { type: physical }, encodedAs: { type: physical, type_length }, toPhysical: asIs }
    }
    case 'text':
      if (type.spells) return speltElement(type.spells)
      if (annotation === 'UUID') return { declared: stored, toPhysical: asIs }
      if (annotation === 'JSON' || annotation === 'ENUM')
        return { declared: stored, encodedAs: TEXT, toPhysical: fitString }
      return { declared: TEXT, toPhysical: (value) => fitString(value instanceof Decimal ? String(value) : value) }
    default:
      if (annotation === 'INTERVAL') return { declared: stored, encodedAs: TWELVE_BYTES, toPhysical: intervalBytes }
      return {
        declared: { type: 'BYTE_ARRAY', converted_type: 'JSON', logical_type: { type: 'JSON' } },
        encodedAs: TEXT,
        toPhysical: printJson,
      }
  }
}

/** The library writes the newer annotation of an integer wrongly, and the older says the same. */
function integerElement(stored: Declaration): LeafElement {
  const { type, logical_type: logical } = stored
  const named = logical?.type === 'INTEGER' ? `${logical.isSigned ? '' : 'U'}INT_${logical.bitWidth}` : undefined
  const declared = { type, converted_type: (named ?? stored.converted_type) as Declaration['converted_type'] }
  if (type === 'INT32') return { declared, toPhysical: isUnsigned(stored) ? asIs : fitInt }
  return { declared, toPhysical: isUnsigned(stored) ? (value) => BigInt(value as number) : toInt64 }
}

function decimalElement(scale: number, { logical_type: logical, precision: stated }: Declaration): LeafElement {
  const precision = (logical?.type === 'DECIMAL' ? logical.precision : stated) ?? Math.max(USUAL_DIGITS, scale)
  const physical: Declaration =
    precision <= 18
      ? { type: precision <= 9 ? 'INT32' : 'INT64' }
      : { type: 'FIXED_LEN_BYTE_ARRAY', type_length: Math.ceil((precision * Math.log2(10) + 1) / 8) }
  const limit = 10n ** BigInt(precision)
  return {
    declared: {
      ...physical,
      converted_type: 'DECIMAL',
      precision,
      scale,
      logical_type: { type: 'DECIMAL', precision, scale },
    },
    toPhysical(value) {
      const { unscaled } = Decimal.from(value as Decimal).withScale(scale)
      if (unscaled < limit && unscaled > -limit) return unscaled
      throw new BadValueError(
        `has more digits than decimal(${precision}, ${scale}) holds. Give the sink a schema`,
        undefined,
        String(value),
      )
    },
  }
}

function timeElement(type: TemporalShape, stored: Declaration): LeafElement {
  if (type.kind === 'date')
    return { declared: { type: 'INT32', converted_type: 'DATE', logical_type: { type: 'DATE' } }, toPhysical: fitInt }
  if (stored.type === 'INT96') return { declared: stored, encodedAs: TWELVE_BYTES, toPhysical: int96Bytes }
  const unit = type.unit.toUpperCase() as 'MILLIS'
  const name = type.kind === 'time' ? 'TIME' : 'TIMESTAMP'
  const isAdjustedToUTC = type.kind === 'timestamp' && !type.local
  const isInt = type.kind === 'time' && type.unit === 'millis'
  const declared: Declaration = {
    type: isInt ? 'INT32' : 'INT64',
    converted_type: type.unit === 'nanos' ? undefined : `${name}_${unit}`,
    logical_type: { type: name, unit, isAdjustedToUTC },
  }
  const ofDate = timeConverter(EPOCH_MILLIS as TemporalShape, type, {})
  return {
    declared: stored.type === undefined ? declared : stored,
    toPhysical: isInt ? fitInt : (value) => toInt64(value instanceof Date ? ofDate(Number(value), Number.NaN) : value),
  }
}

/** A database's times, a sheet's and a folder's are text in rows, and times again here. */
function speltElement(type: TemporalShape): LeafElement {
  const { declared, toPhysical } = timeElement(type, {})
  const read = timeConverter(type, type, {})
  return { declared, toPhysical: (text) => toPhysical(read(text, Number.NaN)) }
}

function int96Bytes(value: unknown): Buffer {
  const sinceJulianZero = BigInt(value as bigint) + JULIAN_EPOCH * DAY_NANOS
  const bytes = Buffer.alloc(12)
  bytes.writeBigUInt64LE(sinceJulianZero % DAY_NANOS)
  bytes.writeInt32LE(Number(sinceJulianZero / DAY_NANOS), 8)
  return bytes
}

function intervalBytes(value: unknown): Buffer {
  const bytes = Buffer.alloc(12)
  for (const [at, part] of INTERVAL_PARTS.entries()) bytes.writeUInt32LE(Object(value)[part], 4 * at)
  return bytes
}
