/** A captured row's columns as a row of the table. What a value means is in Kafka Connect's schema, in Avro's, or nowhere. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { AvroRecord, Row } from '../../engine/records/schema.js'
import type { Logical } from '../../engine/types/logical-types.js'
import { asRecord, isTemporal, UNKNOWN, type ValueType } from '../../engine/types/value-type.js'
import { isPlainObject } from '../../engine/values/codec.js'
import { Decimal } from '../../engine/values/decimal.js'
import { numberOfText, spellsNumber } from '../../engine/values/numeric.js'
import { signedFrom } from '../avro/logical.js'
import { parseRecordSchema } from '../avro/parse.js'
import { isDecimal, isScalar, type RecordField, withoutNull } from '../avro/types.js'
import { NamedValue } from '../json/connect.js'
import { jsonConverter } from '../json/convert.js'
import { JsonNumber } from '../json/parse.js'
import type { TimeOptions } from '../text/parse-time.js'

const isRow = (value: unknown): value is Row => typeof value === 'object' && value !== null && isPlainObject(value)

function mapped(value: unknown, convert: (held: unknown, name: string) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => convert(item, ''))
  return isRow(value)
    ? Object.fromEntries(Object.entries(value).map(([name, held]) => [name, convert(held, name)]))
    : value
}

/** A value that was read from Avro, in the form that one from JSON with schemas has. */
export function namedValue(value: unknown, type: ValueType): unknown {
  if (value === null || value === undefined) return null
  if (isTemporal(type)) return new NamedValue(value, { local: false, ...type, name: type.kind } as Logical)
  return mapped(value, (held, name) =>
    namedValue(held, 'items' in type ? type.items : (asRecord(type).fields.get(name) ?? UNKNOWN)),
  )
}

/** A `numeric` with no stated scale has its own beside its digits. */
function variableScale(value: unknown): Decimal | undefined {
  if (!isRow(value) || typeof value.scale !== 'number' || Object.keys(value).length !== 2) return undefined
  const digits = typeof value.value === 'string' ? Buffer.from(value.value, 'base64') : value.value
  if (!(digits instanceof Buffer)) return undefined
  return Decimal.from(`${signedFrom(digits, 0, digits.length)}e${-value.scale}`)
}

/** With no schema of the user's, a decimal is exact and a time is ISO 8601, as from a query. */
export function plainValue(value: unknown): unknown {
  if (value instanceof JsonNumber) return numberOfText(value.text)
  if (value instanceof NamedValue) return typeof value.plain === 'string' ? Decimal.from(value.text()) : value.text()
  return variableScale(value) ?? mapped(value, plainValue)
}

const NO_SCALE =
  'is a decimal whose scale is not in the message. Give the connector decimal.handling.mode=string, or value.converter.schemas.enable=true'
const NO_UNIT =
  'The message does not give its unit: give the connector time.precision.mode=isostring, or value.converter.schemas.enable=true'

function forField({ name, type }: RecordField, value: unknown): unknown {
  const held = withoutNull(type)
  if (!isScalar(held)) return value
  const exact = variableScale(value) ?? value
  if (exact instanceof Decimal || typeof exact === 'bigint')
    return held.kind === 'string' ? String(exact) : new JsonNumber(String(exact))
  const isNumber =
    isDecimal(held) || (held.logical === undefined && ['int', 'long', 'float', 'double'].includes(held.kind))
  if (
    isNumber &&
    typeof value === 'string' &&
    /^(?:[\w+/]{4})*[\w+/]{2}[\w+/=]{2}$/.test(value) &&
    !spellsNumber(value) &&
    value !== 'Infinity'
  )
    throw new BadValueError(NO_SCALE, name)
  return value
}

/** With `only`, it reads those fields alone: a deleted row may have made-up values in the others. It throws BadValueError. */
export function rowReader(
  schema: AvroRecord | undefined,
  options: TimeOptions,
  only?: readonly string[],
): (columns: Row) => Row {
  if (schema === undefined) return (columns) => mapped(columns, plainValue) as Row
  const whole = parseRecordSchema(schema)
  const fields = whole.fields.filter(({ name }) => only?.includes(name) ?? true)
  const convert = jsonConverter({ ...whole, fields }, options)
  return (columns) => {
    const given = { ...columns }
    for (const field of fields)
      if (Object.hasOwn(given, field.name)) given[field.name] = forField(field, given[field.name])
    try {
      return convert(given) as Row
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      const held = fields.map(({ name, type }) => name === error.field && withoutNull(type)).find(Boolean)
      const isBareCount = typeof given[error.field ?? ''] === 'number' || given[error.field ?? ''] instanceof JsonNumber
      if (!held || !isScalar(held) || !held.logical || !('unit' in held.logical) || !isBareCount) throw error
      throw new BadValueError(`${error.reason}. ${NO_UNIT}`, error.field, error.shown)
    }
  }
}
