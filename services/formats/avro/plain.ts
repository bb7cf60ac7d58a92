/** The plain codec: avsc reads and writes the bytes, and these functions turn its values into rows and back. */
import { BadValueError, messageOf } from '../../engine/diagnostics/errors.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { EndsEarly, StrictTap } from './avsc.js'
import { MAX_NESTING, tooDeep } from './limits.js'
import { valueFromBytes, valueToBytes } from './logical.js'
import { escapedName, unescapedName } from './names.js'
import { type Reading, unknownSymbol } from './resolve.js'
import { type AvroType, nameOf, type ScalarType } from './types.js'
import { branchOf } from './unions.js'
import { strictUtf8 } from './utf8.js'
import {
  fieldOf,
  fitDouble,
  fitScalar,
  fitString,
  inField,
  isMapValue,
  isObject,
  longAsNumber,
  MAP_ENTRY,
  misfit,
  symbolIndex,
} from './value-checks.js'

/** Where a decoder leaves the position after the value that it read. */
export interface Cursor {
  position: number
}

export function plainDecode(reading: Reading, bytes: Buffer, start: number, end: number, cursor: Cursor): unknown {
  const tap = new StrictTap(bytes.subarray(start, end), 0)
  let written: unknown
  try {
    written = reading.writer.avsc._read(tap)
  } catch (error) {
    throw error instanceof BadValueError ? error : new BadValueError(`is not Avro of its schema (${messageOf(error)})`)
  }
  if (!tap.isValid()) throw new EndsEarly()
  cursor.position = start + tap.pos
  return fromAvsc(reading, written)
}

const textOf = (bytes: Buffer): string => strictUtf8(bytes, 0, bytes.length)

function fromAvsc(reading: Reading, value: unknown): unknown {
  switch (reading.kind) {
    case 'mismatch':
      throw new BadValueError(reading.why)
    case 'scalar':
      return scalarFromAvsc(reading.reader, value)
    case 'converted':
      return reading.convert(scalarFromAvsc({ ...reading.writer, widens: true }, value))
    case 'enum': {
      const index = symbolIndex(reading.writer, unescapedName(value as string))
      if (reading.symbols[index] === undefined) throw unknownSymbol(reading.writer, index)
      return reading.symbols[index]
    }
    case 'array':
      return (value as unknown[]).map((item, index) => inField(`[${index}]`, () => fromAvsc(reading.items, item)))
    case 'map': {
      const entries = value as [Buffer, unknown][]
      return inField(MAP_ENTRY, () =>
        Object.fromEntries(entries.map(([key, item]) => [textOf(key), fromAvsc(reading.items, item)])),
      )
    }
    case 'union': {
      const [[name, held]] = Object.entries(value ?? { null: null })
      return fromAvsc(reading.branches[reading.writer.branches.findIndex(({ avsc }) => avsc.branchName === name)], held)
    }
    case 'record': {
      const row: Record<string, unknown> = reading.tag === undefined ? {} : { [TYPE_FIELD]: reading.tag }
      for (const { field, source } of reading.fields) {
        row[field.name] = inField(field.name, () =>
          source
            ? fromAvsc(source.reading, (value as typeof row)[escapedName(source.field.name)])
            : field.makeDefault?.(),
        )
      }
      return row
    }
  }
}

function scalarFromAvsc(reader: ScalarType, value: unknown): unknown {
  switch (reader.kind) {
    case 'long':
      return reader.big ? BigInt(value as bigint) : longAsNumber(value as bigint, reader.widens)
    case 'float':
    case 'double':
      return fitDouble(value)
    case 'string':
      return textOf(value as Buffer)
    case 'bytes':
    case 'fixed':
      return valueFromBytes(reader, value as Buffer, 0, (value as Buffer).length)
    default:
      return value
  }
}

export function plainEncode(type: AvroType, value: unknown): Buffer {
  return type.avsc.toBuffer(toAvsc(type, value, 0))
}

function toAvsc(type: AvroType, value: unknown, depth: number): unknown {
  if (depth > MAX_NESTING) throw tooDeep()
  switch (type.kind) {
    case 'enum':
      return type.avsc.symbols[symbolIndex(type, value)]
    case 'array':
      if (!Array.isArray(value)) throw misfit('array', value)
      if (depth === MAX_NESTING) throw tooDeep()
      return Array.from(value, (item, index) => inField(`[${index}]`, () => toAvsc(type.items, item, depth + 1)))
    case 'map':
      if (!isMapValue(value)) throw misfit('map', value)
      if (depth === MAX_NESTING) throw tooDeep()
      return inField(MAP_ENTRY, () =>
        Object.fromEntries(
          Object.entries(value).map(([key, item]) => [fitString(key), toAvsc(type.items, item, depth + 1)]),
        ),
      )
    case 'union': {
      const branch = type.branches[branchOf(type, value)]
      const held = toAvsc(branch, value, depth + 1)
      return held === null ? null : { [branch.avsc.branchName]: held }
    }
    case 'record':
      if (!isObject(value)) throw misfit(nameOf(type), value)
      return Object.fromEntries(
        type.fields.map(({ name, type: held, makeDefault }) => {
          const given = fieldOf(value, name)
          return [
            escapedName(name),
            inField(name, () => toAvsc(held, given === undefined ? makeDefault?.() : given, depth)),
          ]
        }),
      )
    case 'long':
      return BigInt(fitScalar(type, value) as bigint)
    case 'bytes':
    case 'fixed':
      return valueToBytes(type, fitScalar(type, value))
    default:
      return fitScalar(type, value)
  }
}
