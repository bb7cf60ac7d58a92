/**
 * JSON text as rows, for files and topics alike. A number is never rounded on its way to a field that can hold it
 * exactly.
 */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../engine/plan/field-tracker.js'
import type { Row } from '../../engine/records/schema.js'
import { Decimal } from '../../engine/values/decimal.js'
import type { Convert } from '../adapter/scalars.js'
import { MAX_RECORD_BYTES, tooLarge } from '../avro/limits.js'
import { type AvroType, isDecimal, isScalar, type RecordField, typesWithin, withoutNull } from '../avro/types.js'
import { strictUtf8 } from '../avro/utf8.js'
import { isObject } from '../avro/value-checks.js'
import { FRACTION_DIGITS } from '../text/calendar.js'
import type { TimeOptions } from '../text/parse-time.js'
import { isEnvelope, payloadOf } from './connect.js'
import { jsonConverter, keysOf, recordConverters } from './convert.js'
import { FlatScanner } from './flat.js'
import type { FlatField } from './layouts.js'
import { asJsonNumber, parseExact, parseJson, parseRounded } from './parse.js'
import { type ReadBytes, withRecurringKeys } from './recurring.js'

/** Reads one JSON object as a row: by the schema, or with none as it comes. The reader throws BadValueError. */
export function jsonRowReader(type: AvroType | undefined, options: TimeOptions = {}): (text: string) => Row {
  if (type) return rowReader(type, jsonConverter(type, options), options)
  return (text) => {
    const row = parseJson(text)
    if (isObject(row) && !(row instanceof Decimal)) return row
    throw new BadValueError('is not a JSON object', undefined, text)
  }
}

function rowReader(type: AvroType, convert: Convert, options: TimeOptions): (text: string) => Row {
  const parse = needsDigits(type, options) ? parseExact : parseRounded
  const names = type.kind === 'record' ? type.fields.map(({ name }) => name) : []
  // A schema that has a field named payload may describe the envelope itself.
  const unwraps = ({ payload }: { payload: unknown }): boolean =>
    !names.includes('payload') || (!names.includes('schema') && Object(payload).payload !== undefined)
  return (text) => {
    const json = parse(text)
    return convert(isEnvelope(json) && unwraps(json) ? payloadOf(parseExact(text) as typeof json) : json) as Row
  }
}

/** Reads JSON text as a value of any type. */
export function jsonValueReader(type: AvroType, options: TimeOptions = {}): (text: string) => unknown {
  const convert = jsonConverter(type, options)
  const parse = needsDigits(type, options) ? parseExact : parseRounded
  return (text) => convert(parse(text))
}

function ofBytes(read: (text: string) => Row): ReadBytes {
  return (bytes, start, end) => {
    if (end - start > MAX_RECORD_BYTES) throw tooLarge()
    return read(strictUtf8(bytes, start, end))
  }
}

/** As `jsonRowReader`, for the UTF-8 in `bytes[start, end)`. For flat objects it is several times faster. */
export function jsonBytesReader(
  type: AvroType | undefined,
  options: TimeOptions = {},
  fieldTracker?: FieldTracker,
): ReadBytes {
  if (type === undefined) return withRecurringKeys(ofBytes(jsonRowReader(type)))
  if (type.kind !== 'record') return ofBytes(jsonRowReader(type, options))
  const flat = type.fields.flatMap((field) => keysOf(field, type).map((key) => ({ key, time: timeOf(field, options) })))
  const keys = flat.map(({ key }) => key)
  const [fromObject, fromValues] = recordConverters(type, keys, options, fieldTracker)
  const plain = ofBytes(rowReader(type, fromObject, options))
  if (new Set(keys).size < keys.length) return plain
  const scanner = new FlatScanner(flat, needsDigits(type, options) ? asJsonNumber : Number)
  return (bytes, start, end) => {
    try {
      if (scanner.scan(bytes, start, end)) return fromValues(scanner.values) as Row
    } catch {
      // The plain reader words the error, and quotes the value as it was written.
    }
    return plain(bytes, start, end)
  }
}

function needsDigits(type: AvroType, { epochUnit }: TimeOptions): boolean {
  return (
    epochUnit !== undefined ||
    [...typesWithin(type)].some((held) => isScalar(held) && (held.big || held.exactWholes || isDecimal(held)))
  )
}

function timeOf({ type }: RecordField, { zone, epochUnit }: TimeOptions): FlatField['time'] {
  const only = withoutNull(type)
  const logical = isScalar(only) ? only.logical : undefined
  if (logical?.name !== 'timestamp' || epochUnit !== undefined) return undefined
  return { digits: FRACTION_DIGITS[logical.unit], bareIsUtc: logical.local || zone === undefined }
}
