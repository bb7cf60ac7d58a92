/** Message keys, to and from the values of a row's key fields. */

import type { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, UsageError } from '../../engine/diagnostics/errors.js'
import { FUNCTION_KEY } from '../../engine/plan/steps.js'
import type { AvroJson, AvroRecord } from '../../engine/records/schema.js'
import { exactInteger } from '../../engine/values/numeric.js'
import { AvroDecoder, AvroEncoder } from '../avro/codec.js'
import { valueToBytes } from '../avro/logical.js'
import { unqualified } from '../avro/names.js'
import { parseSchema, parseWriterSchema } from '../avro/parse.js'
import type { RecordType, ScalarType } from '../avro/types.js'
import { fullNameOf } from '../avro/types.js'
import { strictUtf8 } from '../avro/utf8.js'
import { fitScalar, fitString, inField, isMapValue } from '../avro/value-checks.js'
import { parseExact, parseJson } from '../json/parse.js'
import { printJson, writeJsonValue } from '../json/print-any.js'
import { FramedReader, isRawBytes } from './framed.js'
import { isConfluent, isSingleObject, wrongFormat } from './framing.js'
import { KeyField } from './key-field.js'
import type { SchemaNeeded, WriterSchemas } from './writer-schemas.js'

/** Appends the key for the key fields' values. For a null key it appends nothing and returns false. */
export type EncodeKey = (values: readonly unknown[], out: ByteWriter) => boolean

const isNullKey = (values: readonly unknown[]): boolean =>
  values.length === 0 || (values.length === 1 && (values[0] ?? null) === null)

export function isQuotesOnly(value: unknown): value is string {
  return typeof value === 'string' && (value === '' || (value.charCodeAt(0) === 0x22 && /^"+$/.test(value)))
}

/** One field's text, or several fields as a JSON array. */
export const encodeStringKey: EncodeKey = (values, out) => {
  if (isNullKey(values)) return false
  const [only] = values
  if (values.length === 1 && typeof only === 'string') out.utf8(fitString(only))
  else if (values.length === 1 && Number.isFinite(only)) writeJsonValue(out, only)
  else if (values.length === 1) out.utf8(printJson(only).replace(/^"(.*)"$/, '$1'))
  else writeJsonValue(out, values)
  return true
}

/** The same, but the bytes that a key function gives are the key itself. */
export function stringKeyEncoder(fields: readonly string[]): EncodeKey {
  if (fields[0] !== FUNCTION_KEY) return encodeStringKey
  return (values, out) => {
    if (!(values[0] instanceof Uint8Array)) return encodeStringKey(values, out)
    out.append(values[0])
    return true
  }
}

/** A record takes the key fields by name, or in their order if it names none of them. */
export function avroKeyEncoder(
  schema: AvroJson,
  fields: readonly string[],
  header: Buffer,
  confluent = false,
): EncodeKey {
  const type = parseSchema(schema)
  const names = type.kind === 'record' ? namesIn(type, fields) : undefined
  if (!names && fields.length !== 1) {
    throw new UsageError(
      fields.length === 0
        ? "A sink's format has a key schema, but its rows have no key. Give the sink a key, such as { key: 'id' }."
        : `The key schema does not fit the key's fields (${fields.join(', ')}). Give a record with those fields.`,
    )
  }
  const encoder = confluent && isRawBytes(type) ? rawEncoder(type) : new AvroEncoder(type)
  return (values, out) => {
    if (isNullKey(values)) return false
    const whole = !names || (values.length === 1 && isMapValue(values[0]) && names[0] !== fields[0])
    const key = whole ? values[0] : Object.fromEntries(names.map((name, index) => [name, values[index]]))
    inField('key', () => encoder.encode(key, out, header))
    return true
  }
}

function rawEncoder(type: ScalarType): Pick<AvroEncoder, 'encode'> {
  return {
    encode: (value, out, header = Buffer.alloc(0)) =>
      out.append(Buffer.concat([header, valueToBytes(type, fitScalar(type, value))])),
  }
}

function namesIn(record: RecordType, fields: readonly string[]): readonly string[] | undefined {
  return matchNames(
    record.fields.map(({ name }) => name),
    fields,
  )
}

function matchNames(own: readonly string[], fields: readonly string[]): readonly string[] | undefined {
  if (fields.every((name) => own.includes(name))) return fields
  const ends = fields.map(unqualified)
  if (ends.every((name) => own.includes(name))) return ends
  return own.length === fields.length && !fields.some((name) => own.includes(name)) ? own : undefined
}

export interface KeyReading {
  /** The schema of the values, which gives the key fields their types. With none, a string key stays text. */
  readonly schema?: AvroRecord
  readonly fields: readonly string[]
  /** The schema of keys that are Avro with no framing. */
  readonly bare?: AvroJson
  /** Under which the registry has the keys' schemas. */
  readonly subject?: string
}

/** Reads keys that are strings or framed Avro. No text starts like either framing, so each key tells which it is. */
export class KeyDecoder {
  private readonly framed: FramedReader
  private readonly bare?: AvroDecoder<unknown>
  /** For each key field that has a type. */
  readonly typed: readonly (KeyField | undefined)[]

  constructor(
    private readonly writers: WriterSchemas,
    private readonly reading: KeyReading,
  ) {
    const { schema, fields, bare } = reading
    this.framed = new FramedReader(writers, { subject: reading.subject })
    this.bare = bare === undefined ? undefined : new AvroDecoder(parseSchema(bare))
    this.typed = fields.map((name) => schema && KeyField.at(parseSchema(schema), name))
  }

  /** Whether a key that can be read is read as Avro. */
  isAvro(key: Buffer): boolean {
    return this.bare !== undefined || isSingleObject(key, 0, key.length) || isConfluent(key, 0, key.length)
  }

  /**
   * Of a key that has been read as framed: whether it could as well be of Java's `LongSerializer`, whose bytes from 2^24 on spell a schema's id.
   * It could not if the registry has a subject for the topic's keys, by any of Confluent's ways to name one. It throws SchemaNeeded.
   */
  mayBeLong(key: Buffer): boolean {
    const { subject } = this.reading
    if (key.length !== 8 || key[0] !== 0 || this.bare || subject === undefined) return false
    const schema = this.framed.last?.schema
    const type = schema === undefined ? undefined : parseWriterSchema(schema)
    const ofRecord =
      type?.kind === 'record' ? [fullNameOf(type), subject.slice(0, -'key'.length) + fullNameOf(type)] : []
    return !this.writers.hasSubject(key.readInt32BE(1), [subject, ...ofRecord])
  }

  /** The key as it was written, for display: text, or an Avro value. It throws as `ValueDecoder.decode` does. */
  asWritten(bytes: Buffer, start: number, end: number): unknown {
    if (this.bare) return this.bare.decode(bytes, start, end)
    if (isSingleObject(bytes, start, end)) return this.framed.singleObject(bytes, start, end)
    if (!isConfluent(bytes, start, end)) return strictUtf8(bytes, start, end)
    if (this.writers.registry) return this.framed.confluent(bytes, start, end)
    throw new BadValueError(wrongFormat('confluent', { hasSchema: true, hasRegistry: false }))
  }

  /** The values of the key fields, in their order. */
  decode(bytes: Buffer, start: number, end: number): unknown[] {
    return inField('key', () => {
      const key = this.asWritten(bytes, start, end)
      const { typed, reading } = this
      if (typeof key !== 'string') {
        const values = this.split(key)
        return values.map((value, index) => typed[index]?.fromAvro(value) ?? likeJson(value))
      }
      if (reading.fields.length === 1) return [typed[0] ? typed[0].fromText(key) : key]
      const [loose, exact] = [this.split(parseJson(key)), this.split(parseExact(key))]
      return typed.map((field, index) => (field ? field.fromJson(exact[index]) : loose[index]))
    })
  }

  learn(needed: SchemaNeeded): Promise<void> {
    return this.writers.learn(needed)
  }

  /** The value of each key field, from a record, an array or a single value. */
  split(key: unknown): unknown[] {
    const { fields } = this.reading
    const names = isMapValue(key) && matchNames(Object.keys(key), fields)
    if (names) return names.map((name) => key[name])
    if (fields.length === 1) return [key]
    if (Array.isArray(key) && key.length === fields.length) return key
    throw new BadValueError(`is not a record or a JSON array of the key's fields, ${fields.join(', ')}`)
  }
}

/** A long in a JSON value is a number if it can be, and the key must compare equal to it. */
function likeJson(value: unknown): unknown {
  return typeof value === 'bigint' ? exactInteger(value) : value
}
