/** A source's message field, from a record of a topic or from what a file has kept of one. Both give the same. */

import { isUtf8 } from 'node:buffer'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { MessageField } from '../../engine/plan/message-field.js'
import { type Envelope, type Header, type HeaderBytes, headersOf, writeHeaders } from '../../engine/records/envelope.js'
import type { AvroJson, AvroRecord, Row } from '../../engine/records/schema.js'
import { declaredBy, rowSchemaOf } from '../../engine/records/schema.js'
import { LONGS_SETTING } from '../../engine/types/logical-types.js'
import { typeOfSchema } from '../../engine/types/schema-type.js'
import { recordType, type ValueType } from '../../engine/types/value-type.js'
import { parseSchema } from '../avro/parse.js'
import { inField } from '../avro/value-checks.js'
import { printJson } from '../json/print-any.js'
import { jsonValueReader } from '../json/read.js'
import { unrolled } from '../schemas/named-types.js'
import type { KeyDecoder } from './keys.js'

export interface Place {
  readonly topic: string
  readonly partition: number
  readonly offset: number
  readonly timestamp: number
}

/** As `dump --meta` writes it. What a file written by hand leaves out is null. */
export type KeptFields = { readonly [K in keyof Place]: Place[K] | null } & {
  readonly key: string | null
  readonly headers: Readonly<Record<string, string>>
  /** These two are null unless the text above would lose something: bytes, a repeated name or a null. */
  readonly keyBytes: Uint8Array | null
  readonly headerList: HeaderList | null
  /** Set if the next message with its key was one. A tombstone has no values, so a typed file could not hold it as a row. */
  readonly tombstone: Tombstone | null
}

type HeaderList = readonly { readonly name: string; readonly value: Uint8Array | null }[]

export interface Tombstone {
  /** Null if it is the row's own. */
  readonly partition: number | null
  readonly timestamp: number | null
  readonly headerList: HeaderList
}

const optional = (name: string, type: AvroJson): object => ({ name, type: ['null', type], default: null })
const HEADER = {
  type: 'record',
  name: 'Header',
  fields: [{ name: 'name', type: 'string' }, optional('value', 'bytes')],
}
const TIMESTAMP = optional('timestamp', { type: 'long', logicalType: 'timestamp-millis' })
const TOMBSTONE = {
  type: 'record',
  name: 'Tombstone',
  fields: [
    TIMESTAMP,
    { name: 'headerList', type: { type: 'array', items: HEADER.name }, default: [] },
    optional('partition', 'int'),
  ],
}
const KEPT = {
  type: 'record',
  name: 'tidemark.Message',
  fields: [
    optional('key', 'string'),
    { name: 'headers', type: { type: 'map', values: 'string' }, default: {} },
    optional('topic', 'string'),
    optional('partition', 'int'),
    { ...optional('offset', 'long'), tsType: 'number' },
    TIMESTAMP,
    optional('keyBytes', 'bytes'),
    optional('headerList', { type: 'array', items: HEADER }),
    optional('tombstone', TOMBSTONE),
  ],
}

/** The schema of a file whose rows have the field. The records within a row do not, even if they are of its type. */
export function withKeptFields(schema: AvroRecord, name: string): AvroRecord {
  let isDefined = false
  const extend = (record: AvroJson): AvroRecord => {
    const { fields } = record as AvroRecord
    const field = optional(name, isDefined ? KEPT.name : KEPT)
    isDefined = true
    return { ...(record as AvroRecord), fields: [...fields, field] as AvroRecord['fields'] }
  }
  const declared = unrolled(declaredBy(schema))
  if (!Array.isArray(declared)) return extend(declared)
  return { ...schema, ...rowSchemaOf(declared.map(extend)), [LONGS_SETTING]: Object(schema)[LONGS_SETTING] }
}

/** Of rows with no schema. A file's writer could not tell from their values that `headers` is a map. */
export function typeWithKeptFields(name: string): ValueType {
  return recordType([[name, typeOfSchema(KEPT)]], true)
}

/** Base64 keeps different bytes different, where replacement characters would not. */
export const bytesAsText = (bytes: Buffer): string => bytes.toString(isUtf8(bytes) ? 'utf8' : 'base64')

const keyBytesOf = ({ bytes, keyIsNull, keyStart, keyEnd }: Envelope): Buffer | null =>
  keyIsNull ? null : bytes.subarray(keyStart, keyEnd)

/** A key that has a schema is shown as its value: a record as JSON. It throws SchemaNeeded, and BadValueError if that is in doubt. */
export function keyTextOf(envelope: Envelope, decoder: KeyDecoder, keepsBytes = false): string | null {
  const key = keyBytesOf(envelope)
  if (key === null || !decoder.isAvro(key)) return key && bytesAsText(key)
  let value: unknown
  try {
    value = decoder.asWritten(key, 0, key.length)
  } catch (error) {
    if (error instanceof BadValueError) return bytesAsText(key)
    throw error
  }
  if (!decoder.mayBeLong(key)) return typeof value === 'string' ? value : printJson(value).replace(/^"(.*)"$/, '$1')
  if (keepsBytes) return bytesAsText(key)
  throw new BadValueError(
    "may be a Long in Java's binary, or have Confluent's framing. For a Long, give the source's meta key: 'bytes'. Otherwise register its schema under the subject TOPIC-key",
    'key',
  )
}

export function headersByName<Value>(envelope: HeaderBytes, show: (bytes: Buffer) => Value): Record<string, Value> {
  if (envelope.headerCount === 0) return {}
  const last = [...new Map(headersOf(envelope))]
  return Object.fromEntries(last.flatMap(([name, value]) => (value === null ? [] : [[name, show(value)]])))
}

export function keptFieldsOf(envelope: Envelope, key: string | null, place: Place): KeptFields {
  const [bytes, list, headers] = [keyBytesOf(envelope), headersOf(envelope), headersByName(envelope, bytesAsText)]
  const names = Object.keys(headers)
  const isText = list.every(([name, value], at) => name === names[at] && value !== null && isUtf8(value))
  return {
    ...{ key, headers, ...place },
    keyBytes: bytes?.equals(Buffer.from(key ?? '')) ? null : bytes,
    headerList: isText ? null : list.map(([name, value]) => ({ name, value })),
    tombstone: null,
  }
}

/** The row's fields, with what it keeps of the tombstone that comes next. */
export function withTombstone(row: KeptFields, next: KeptFields): KeptFields {
  const headerList = headersKeptIn(next).map(([name, value]) => ({ name, value }))
  const partition = next.partition === row.partition ? null : next.partition
  return { ...row, tombstone: { timestamp: next.timestamp, headerList, partition } }
}

export function envelopeOf(key: Uint8Array | string | null, headers: readonly Header[]): Envelope {
  const out = new ByteWriter(128)
  if (key !== null) out.append(Buffer.from(key))
  const keyEnd = out.length
  writeHeaders(headers, out)
  return {
    bytes: out.bytes,
    keyIsNull: key === null,
    keyStart: 0,
    keyEnd,
    headerCount: headers.length,
    headersStart: keyEnd,
  }
}

export function headersKeptIn({ headers, headerList }: KeptFields): Header[] {
  return (
    headerList?.map(({ name, value }) => [name, value]) ??
    Object.entries(headers).map(([name, value]) => [name, Buffer.from(value)])
  )
}

/** Takes a row's field as its file gave it: typed by `withKeptFields`, or with no schema as an object or as JSON in a cell. */
export function keptFieldsReader(name: string, isTyped: boolean): (row: Row) => KeptFields {
  const read = jsonValueReader(parseSchema(KEPT))
  const none = read('{}') as KeptFields
  return ({ [name]: given }) => {
    if (given === undefined || given === null || given === '') return none
    if (isTyped) return given as KeptFields
    return inField(name, () => read(typeof given === 'string' ? given : printJson(given))) as KeptFields
  }
}

/** A value with no schema may have a field of the same name, which would be lost. */
export function lacking(name: string, row: Row): Row {
  if (!Object.hasOwn(row, name)) return row
  throw new BadValueError(
    'is a field of the value, and the name of the message field too. Give meta another name',
    name,
  )
}

/** Adds the field to a row of the caller's own. `keyText` is asked only if the key is not wanted as bytes. */
export type AddMessageField = (row: Row, envelope: Envelope, keyText: () => string | null, place: Place) => Row

export function messageFieldAdder({ as, key, headers }: MessageField): AddMessageField {
  const parse = typeof key === 'string' ? undefined : jsonValueReader(parseSchema(key.avro))
  const copy = (bytes: Buffer): Buffer => Buffer.from(bytes)
  const keyOf = (envelope: Envelope, keyText: () => string | null): unknown => {
    if (envelope.keyIsNull) return null
    if (key === 'bytes') return copy(keyBytesOf(envelope) as Buffer)
    return parse ? inField(`${as}.key`, () => parse(keyText() as string)) : keyText()
  }
  return (row, envelope, keyText, { topic, partition, offset, timestamp }) => {
    const shown = headersByName<unknown>(envelope, headers === 'bytes' ? copy : bytesAsText)
    row[as] = { key: keyOf(envelope, keyText), headers: shown, topic, partition, offset, timestamp }
    return row
  }
}
