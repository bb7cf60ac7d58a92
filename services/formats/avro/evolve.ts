/**
 * Takes a value that was kept under one schema to a later one, by Avro's rules of resolution. It is not written and read back, as
 * nothing has held it to its schema: a count that has outgrown an `int` must reach the `long` that mends that, and a double in a
 * `float` must not be rounded because another field was added.
 */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { conformer } from './codec.js'
import { type Reading, resolve, unknownSymbol } from './resolve.js'
import { type AvroType, nameOf, type ScalarType } from './types.js'
import { branchOf } from './unions.js'
import { fieldOf, inField, isMapValue, MAP_ENTRY, misfit, setEntry, symbolIndex } from './value-checks.js'

type ScalarReading = Extract<Reading, { kind: 'scalar' }>

const isNumber = ({ kind }: ScalarType): boolean => ['int', 'long', 'float', 'double'].includes(kind)
const converters = new WeakMap<ScalarReading, (value: unknown) => unknown>()

function evolvedScalar(reading: ScalarReading, value: unknown): unknown {
  const { reader, writer } = reading
  if (reader.kind === writer.kind && reader.big === writer.big && reader.logical?.name === writer.logical?.name)
    return value
  const convert = converters.get(reading) ?? conformer(reader, isNumber(writer) ? reader : writer)
  converters.set(reading, convert)
  return convert(value)
}

/** What it gives throws BadValueError. */
export function evolver(reader: AvroType, writer: AvroType): (value: Row) => Row {
  const reading = resolve(reader, writer)
  return (value) => evolved(reading, value) as Row
}

function evolved(reading: Reading, value: unknown): unknown {
  switch (reading.kind) {
    case 'mismatch':
      throw new BadValueError(reading.why)
    case 'scalar':
      return evolvedScalar(reading, value)
    case 'converted':
      return reading.convert(value)
    case 'enum': {
      const index = symbolIndex(reading.writer, value)
      if (reading.symbols[index] === undefined) throw unknownSymbol(reading.writer, index)
      return reading.symbols[index]
    }
    case 'union':
      return evolved(reading.branches[branchOf(reading.writer, value)], value)
    case 'array':
      if (!Array.isArray(value)) throw misfit('array', value)
      return value.map((item, index) => inField(`[${index}]`, () => evolved(reading.items, item)))
    case 'map':
      if (!isMapValue(value)) throw misfit('map', value)
      return inField(MAP_ENTRY, () =>
        Object.fromEntries(Object.entries(value).map(([key, item]) => [key, evolved(reading.items, item)])),
      )
    case 'record': {
      if (!isMapValue(value)) throw misfit(nameOf(reading.writer), value)
      const row: Record<string, unknown> = reading.tag === undefined ? {} : { [TYPE_FIELD]: reading.tag }
      for (const { field, source } of reading.fields) {
        const given = source && fieldOf(value, source.field.name)
        const held = given === undefined ? (source?.field ?? field).makeDefault?.() : given
        setEntry(row, field.name, source ? inField(field.name, () => evolved(source.reading, held)) : held)
      }
      return row
    }
  }
}
