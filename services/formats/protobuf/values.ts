/** Each Protobuf type as an Avro type, and its values to and from those of rows. The library's side is that of `toObject`. */
import protobuf, { type Enum, type Field, type Type } from 'protobufjs'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { AvroJson, Row } from '../../engine/records/schema.js'
import { MAX_DECIMAL_DIGITS } from '../../engine/types/logical-types.js'
import { Decimal } from '../../engine/values/decimal.js'
import { MAX_NESTING, tooDeep } from '../avro/limits.js'
import { signedFrom, valueToBytes } from '../avro/logical.js'
import { parseSchema } from '../avro/parse.js'
import type { ScalarType } from '../avro/types.js'
import {
  fieldOf,
  fitDouble,
  fitFloat,
  fitInt,
  fitLong,
  fitScalar,
  fitString,
  inField,
  isMapValue,
  MAP_ENTRY,
  misfit,
  within,
} from '../avro/value-checks.js'
import { fullNameOfMessage } from './parse.js'

/** `read` takes undefined for a value that is not on the wire. */
export interface Mapping {
  read(value: never): unknown
  write(value: unknown, depth: number): unknown
}

interface Scalar extends Mapping {
  readonly avro: AvroJson
  /** As an Avro default. */
  readonly zero?: unknown
}

const fitting = (avro: AvroJson): ((value: unknown) => unknown) => {
  const type = parseSchema(avro) as ScalarType
  return (value) => fitScalar(type, value)
}
const plain = (avro: string, zero: unknown, write = fitting(avro)): Scalar => ({
  avro,
  zero,
  read: (value = zero as never) => value,
  write,
})

function unsigned(bits: number, value: bigint): bigint {
  if (BigInt.asUintN(bits, value) === value) return value
  throw misfit(`uint${bits}`, value)
}

const INT = plain('int', 0, fitInt)
const LONG: Scalar = {
  avro: 'long',
  zero: 0,
  read: (value: bigint = 0n) => value,
  write: (value) => BigInt(fitLong(value)),
}
const UINT32: Scalar = {
  ...INT,
  avro: { type: 'long', tsType: 'number' },
  write: (value) => Number(unsigned(32, BigInt(fitLong(value)))),
}
// Half of its values are past a long, which every other format would refuse.
const WHOLE = { type: 'bytes', logicalType: 'decimal', precision: 20, scale: 0 }
const fitWhole = fitting(WHOLE)
const UINT64: Scalar = {
  ...{ avro: WHOLE, zero: '\u0000', read: (value: bigint = 0n) => Decimal.from(value) },
  write: (value) => unsigned(64, (fitWhole(value) as Decimal).unscaled),
}

const SCALARS: Readonly<Record<string, Scalar>> = {
  ...{ int32: INT, sint32: INT, sfixed32: INT, uint32: UINT32, fixed32: UINT32 },
  ...{ int64: LONG, sint64: LONG, sfixed64: LONG, uint64: UINT64, fixed64: UINT64 },
  ...{ double: plain('double', 0, fitDouble), float: plain('float', 0, fitFloat) },
  ...{ bool: plain('boolean', false), string: plain('string', '', fitString) },
  // A copy, so that a row does not keep a whole fetch in memory.
  bytes: { ...plain('bytes', ''), read: (value: Uint8Array = Buffer.alloc(0)) => Buffer.from(value) },
}

const BIG_DECIMAL = { type: 'bytes', logicalType: 'big-decimal' }
const fitDecimal = fitting(BIG_DECIMAL) as (value: unknown) => Decimal
const UNSCALED = parseSchema({ ...WHOLE, precision: MAX_DECIMAL_DIGITS }) as ScalarType
const NANOS = 1_000_000_000n

const wrapper = ({ avro, read, write }: Scalar): Scalar => ({
  avro,
  read: ({ value }: { value: never }) => read(value),
  write: (value, depth) => ({ value: write(value, depth) }),
})

/** Messages that stand for one value. */
const WELL_KNOWN = new Map<string, Scalar>([
  ...Object.entries({
    Double: 'double',
    Float: 'float',
    Int64: 'int64',
    UInt64: 'uint64',
    Int32: 'int32',
    UInt32: 'uint32',
    Bool: 'bool',
    String: 'string',
    Bytes: 'bytes',
  }).map(([name, scalar]): [string, Scalar] => [`google.protobuf.${name}Value`, wrapper(SCALARS[scalar])]),
  [
    'google.protobuf.Timestamp',
    {
      avro: { type: 'long', logicalType: 'timestamp-nanos' },
      read: ({ seconds = 0n, nanos = 0 }) => seconds * NANOS + BigInt(nanos),
      write(value) {
        const time = typeof value === 'bigint' ? value : BigInt(fitLong(value))
        const nanos = ((time % NANOS) + NANOS) % NANOS
        return { seconds: fitLong((time - nanos) / NANOS), nanos: Number(nanos) }
      },
    },
  ],
  [
    'confluent.type.Decimal',
    {
      avro: BIG_DECIMAL,
      read({ value = Buffer.alloc(0), scale = 0 }) {
        if (Math.abs(scale) > MAX_DECIMAL_DIGITS || value.length > MAX_DECIMAL_DIGITS)
          throw new BadValueError(`has more than ${MAX_DECIMAL_DIGITS} digits`)
        const unscaled = value.length === 0 ? 0n : signedFrom(value, 0, value.length)
        return scale < 0 ? new Decimal(unscaled * 10n ** BigInt(-scale), 0) : new Decimal(unscaled, scale)
      },
      write(value) {
        const { unscaled, scale } = fitDecimal(value)
        const precision = String(unscaled).replace('-', '').length
        return { value: valueToBytes(UNSCALED, new Decimal(unscaled, 0)), precision, scale }
      },
    },
  ],
  [
    'google.type.Decimal',
    {
      avro: BIG_DECIMAL,
      read: ({ value = '0' }) => Decimal.from(value),
      write: (value) => ({ value: String(fitDecimal(value)) }),
    },
  ],
])

const scalarOf = ({ type, resolvedType }: Field): Scalar | undefined =>
  resolvedType ? WELL_KNOWN.get(fullNameOfMessage(resolvedType)) : SCALARS[type]

/** Whether the wire tells an unset value from zero. */
const isOptional = (field: Field): boolean =>
  !field.repeated &&
  !field.map &&
  !field.required &&
  (field.resolvedType instanceof protobuf.Type || Boolean(field.hasPresence))

const ownFieldsOf = (type: Type): Field[] => type.fieldsArray.filter((field) => !field.declaringField)

/** `defined` has the names of the types that the schema has defined so far. */
export function asAvro(type: Type | Enum, defined = new Set<string>()): AvroJson {
  const fullName = fullNameOfMessage(type)
  if (defined.has(fullName)) return fullName.includes('.') ? fullName : `.${fullName}`
  defined.add(fullName)
  const named = { name: type.name, namespace: fullName.slice(0, -type.name.length - 1), doc: type.comment || undefined }
  if (type instanceof protobuf.Enum) return { type: 'enum', ...named, symbols: Object.keys(type.values) }
  const fields = ownFieldsOf(type).map((field) => {
    const { name, resolvedType, comment } = field
    const scalar = scalarOf(field)
    const held = scalar?.avro ?? asAvro(resolvedType as Type | Enum, defined)
    const about = { name, doc: comment || undefined }
    if (field.map) return { ...about, type: { type: 'map', values: held }, default: {} }
    if (field.repeated) return { ...about, type: { type: 'array', items: held }, default: [] }
    if (isOptional(field)) return { ...about, type: ['null', held], default: null }
    const zero = resolvedType instanceof protobuf.Enum ? resolvedType.valuesById[0] : scalar?.zero
    return { ...about, type: held, ...(!field.required && { default: zero }) }
  })
  return { type: 'record', ...named, fields }
}

function enumMapping(type: Enum): Mapping {
  return {
    read(number: number = 0) {
      if (Object.hasOwn(type.valuesById, number)) return type.valuesById[number]
      throw new BadValueError(`is not a value of ${fullNameOfMessage(type)}`, undefined, String(number))
    },
    write(symbol) {
      if (typeof symbol === 'string' && Object.hasOwn(type.values, symbol)) return type.values[symbol]
      throw new BadValueError(`is not a symbol of ${fullNameOfMessage(type)}`, undefined, String(symbol))
    },
  }
}

/** A row's map has text for keys, and the library would write any other text as 0. */
function checkedKey({ keyType }: protobuf.MapField, key: string): string {
  if (keyType === 'string') return fitString(key)
  if (!(keyType === 'bool' ? /^(true|false)$/ : /^(0|-?[1-9]\d*)$/).test(key)) throw misfit(keyType, key)
  if (keyType !== 'bool') SCALARS[keyType].write(BigInt(key), 0)
  return key
}

function fieldMapping(field: Field, made: Map<Type, Mapping>): Mapping {
  const { resolvedType } = field
  const one =
    scalarOf(field) ??
    (resolvedType instanceof protobuf.Enum ? enumMapping(resolvedType) : messageMapping(resolvedType as Type, made))
  if (field instanceof protobuf.MapField) {
    const each = (map: Row, change: (key: string, item: never) => [string, unknown]): Row =>
      inField(MAP_ENTRY, () => Object.fromEntries(Object.entries(map).map(([key, item]) => change(key, item as never))))
    return {
      read: (map: Row = {}) => each(map, (key, item) => [key, one.read(item)]),
      write(map = {}, depth = 0) {
        if (!isMapValue(map)) throw misfit('map', map)
        return each(map, (key, item) => [checkedKey(field, key), one.write(item, depth)])
      },
    }
  }
  if (field.repeated) {
    return {
      read: (items: never[] = []) => items.map((item, index) => inField(`[${index}]`, () => one.read(item))),
      write(items = [], depth = 0) {
        if (!Array.isArray(items)) throw misfit('array', items)
        return items.map((item, index) => inField(`[${index}]`, () => one.write(item, depth)))
      },
    }
  }
  const optional = isOptional(field)
  return {
    read: (value: never) => (optional && value === undefined ? null : one.read(value)),
    write: (value, depth) =>
      (value === undefined && !field.required) || (value === null && optional) ? undefined : one.write(value, depth),
  }
}

export function messageMapping(type: Type, made = new Map<Type, Mapping>()): Mapping {
  const known = made.get(type)
  if (known) return known
  const members: (readonly [name: string, mapping: Mapping])[] = []
  const each = (from: Row, change: (mapping: Mapping, value: never) => unknown): Row => {
    const to: Row = {}
    for (const [name, mapping] of members) {
      try {
        to[name] = change(mapping, fieldOf(from, name) as never)
      } catch (error) {
        throw within(name, error)
      }
    }
    return to
  }
  const mapping: Mapping = {
    read: (message: Row) => each(message ?? {}, ({ read }, value) => read(value)),
    write(row, depth) {
      if (!isMapValue(row)) throw misfit(fullNameOfMessage(type), row)
      if (depth >= MAX_NESTING) throw tooDeep()
      const message = each(row, ({ write }, value) => write(value, depth + 1))
      for (const { name, oneof } of type.oneofsArray) {
        const set = oneof.filter((member) => message[member] !== undefined)
        if (set.length > 1) throw new BadValueError(`is one of its fields, and ${set.join(' and ')} are both set`, name)
      }
      return message
    },
  }
  // Set first, for a recursive type to find.
  made.set(type, mapping)
  for (const field of ownFieldsOf(type)) members.push([field.name, fieldMapping(field, made)])
  return mapping
}
