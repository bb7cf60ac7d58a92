import { BadValueError } from '../../engine/errors.js'
import type { Row } from '../../engine/schema.js'
import { isObject } from '../avro/fit.js'
import { MAX_RECORD_BYTES, tooLarge } from '../avro/limits.js'
import { type AvroType, type Field, isDecimal, isScalar, type RecordType, typesWithin } from '../avro/types.js'
import { strictUtf8 } from '../avro/utf8.js'
import { FRACTION_DIGITS } from '../text/calendar.js'
import type { TimeOptions } from '../text/parse-time.js'
import { fieldsConverter, jsonConverter, keysOf } from './convert.js'
import { type FlatField, FlatScanner } from './flat.js'
import { parseExact, parseJson, parseRounded } from './parse.js'

/** Reads one JSON object as a row: by the schema, or with none as it comes. The reader throws BadValueError. */
export function jsonRowReader(type: RecordType | undefined, options: TimeOptions = {}): (text: string) => Row {
  if (!type) {
    return (text) => {
      const row = parseJson(text)
      if (isObject(row)) return row
      throw new BadValueError('is not a JSON object', undefined, text)
    }
  }
  return jsonValueReader(type, options) as (text: string) => Row
}

/** Reads JSON text as a value of any type. */
export function jsonValueReader(type: AvroType, options: TimeOptions = {}): (text: string) => unknown {
  const convert = jsonConverter(type, options)
  const parse = needsDigits(type) ? parseExact : parseRounded
  return (text) => convert(parse(text))
}

/** As `jsonRowReader`, for the UTF-8 in `bytes[start, end)`. With a flat schema it is several times faster. */
export function jsonBytesReader(
  type: RecordType | undefined,
  options: TimeOptions = {},
): (bytes: Buffer, start: number, end: number) => Row {
  const read = jsonRowReader(type, options)
  const plain = (bytes: Buffer, start: number, end: number): Row => {
    if (end - start > MAX_RECORD_BYTES) throw tooLarge()
    return read(strictUtf8(bytes, start, end))
  }
  if (!type) return plain
  const flat = type.fields.flatMap((field) => keysOf(field, type).map((key) => ({ key, time: timeOf(field, options) })))
  const keys = flat.map(({ key }) => key)
  if (new Set(keys).size < keys.length) return plain
  const scanner = new FlatScanner(flat, needsDigits(type))
  const fromValues = fieldsConverter(type, keys, options)
  return (bytes, start, end) => {
    try {
      if (scanner.scan(bytes, start, end)) return fromValues(scanner.values) as Row
    } catch {
      // The plain reader words the error, and quotes the value as it was written.
    }
    return plain(bytes, start, end)
  }
}

function needsDigits(type: AvroType): boolean {
  return [...typesWithin(type)].some((held) => isScalar(held) && (held.big || isDecimal(held)))
}

function timeOf({ type }: Field, { zone }: TimeOptions): FlatField['time'] {
  const [only, other] = type.kind === 'union' ? type.branches.filter(({ kind }) => kind !== 'null') : [type]
  const logical = only && !other && isScalar(only) ? only.logical : undefined
  if (logical?.name !== 'timestamp') return undefined
  return { digits: FRACTION_DIGITS[logical.unit], bareIsUtc: logical.local || zone === undefined }
}
