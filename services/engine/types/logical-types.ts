/** What a declaration in an Avro schema means beyond its bytes: Avro's logical types, and Kafka Connect's and Debezium's. */
import type { TimeUnit } from './value-type.js'

export type Attributes = Readonly<Record<string, unknown>>

export type Logical =
  | { readonly name: 'timestamp'; readonly unit: TimeUnit; readonly local: boolean }
  | { readonly name: 'time'; readonly unit: TimeUnit }
  | { readonly name: 'decimal'; readonly precision: number; readonly scale: number }
  | { readonly name: 'date' | 'big-decimal' | 'uuid' | 'duration' }

/** Set on a schema by `tidemark schema types --longs number`. It is no part of the schema that others see. */
export const LONGS_SETTING = 'tidemark.longs'
export const MAX_DECIMAL_DIGITS = 1000

const instant = (unit: TimeUnit): Logical => ({ name: 'timestamp', unit, local: false })

const CONNECT_TIMES = new Map<unknown, Logical>([
  ['org.apache.kafka.connect.data.Date', { name: 'date' }],
  ['org.apache.kafka.connect.data.Time', { name: 'time', unit: 'millis' }],
  ['org.apache.kafka.connect.data.Timestamp', instant('millis')],
  ['io.debezium.time.Date', { name: 'date' }],
  ['io.debezium.time.Time', { name: 'time', unit: 'millis' }],
  ['io.debezium.time.MicroTime', { name: 'time', unit: 'micros' }],
  ['io.debezium.time.NanoTime', { name: 'time', unit: 'nanos' }],
  ['io.debezium.time.Timestamp', instant('millis')],
  ['io.debezium.time.MicroTimestamp', instant('micros')],
  ['io.debezium.time.NanoTimestamp', instant('nanos')],
])

/** The meaning of a type's name in a schema of Kafka Connect's. */
export function connectTypeNamed(name: unknown, parameters: unknown): Logical | undefined {
  if (name !== 'org.apache.kafka.connect.data.Decimal') return CONNECT_TIMES.get(name)
  return decimalOf({ precision: MAX_DECIMAL_DIGITS, scale: Number(Object(parameters).scale ?? Number.NaN) })
}

export function logicalTypeOf(declared: Attributes): Logical | undefined {
  if (declared.logicalType !== undefined) return avroLogicalTypeOf(declared)
  const logical = connectTypeNamed(declared['connect.name'], declared['connect.parameters'])
  if (logical === undefined) return undefined
  const isInt = logical.name === 'date' || (logical.name === 'time' && logical.unit === 'millis')
  return declared.type === (logical.name === 'decimal' ? 'bytes' : isInt ? 'int' : 'long') ? logical : undefined
}

/** The specification has readers ignore a logical type that is unknown or wrongly declared. */
function avroLogicalTypeOf(declared: Attributes): Logical | undefined {
  const { type, logicalType: name, size } = declared
  const [, local, unit] = /^(local-)?timestamp-(millis|micros|nanos)$/.exec(String(name)) ?? []
  if (unit && type === 'long') return { name: 'timestamp', unit: unit as TimeUnit, local: local !== undefined }
  if (name === 'time-millis' && type === 'int') return { name: 'time', unit: 'millis' }
  if (name === 'time-micros' && type === 'long') return { name: 'time', unit: 'micros' }
  if (name === 'date' && type === 'int') return { name }
  if (name === 'uuid' && (type === 'string' || (type === 'fixed' && size === 16))) return { name }
  if (name === 'duration' && type === 'fixed' && size === 12) return { name }
  if (name === 'big-decimal' && type === 'bytes') return { name }
  return name === 'decimal' && (type === 'bytes' || type === 'fixed') ? decimalOf(declared) : undefined
}

function decimalOf({ type, size, precision, scale = 0 }: Attributes): Logical | undefined {
  if (typeof precision !== 'number' || typeof scale !== 'number') return undefined
  const most = type === 'fixed' ? Math.floor((8 * Number(size) - 1) * Math.log10(2)) : precision
  const fits = Number.isInteger(precision) && Number.isInteger(scale) && precision >= 1 && precision <= most
  return fits && scale >= 0 && scale <= precision ? { name: 'decimal', precision, scale } : undefined
}

/** Whether a long is held as a bigint. `tsType` is its own or its field's, and `longs` the schema's setting. */
export function isHeldAsBigint(declared: Attributes, tsType: unknown, longs: unknown): boolean {
  if (tsType !== undefined) return tsType === 'bigint'
  const logical = avroLogicalTypeOf(declared)
  // Nanoseconds since 1970 passed 2^53 in April of that year.
  return logical ? 'unit' in logical && logical.unit === 'nanos' : longs !== 'number'
}
