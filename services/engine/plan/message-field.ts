/** The field in which a source shows its messages' keys, headers and places, and where such fields are in later rows. */
import type { AnySchema, AvroRecord } from '../records/schema.js'
import { typeOfSchema } from '../types/schema-type.js'
import type { ValueType } from '../types/value-type.js'
import { asRecord, EPOCH_MILLIS, orNull, recordType } from '../types/value-type.js'

export interface MessageField {
  readonly as: string
  readonly key: 'text' | 'bytes' | AnySchema
  readonly headers: 'text' | 'bytes'
}

/** The type of a source's rows once they have the field. */
export function withMessageField(rows: ValueType, field: MessageField | undefined): ValueType {
  if (field === undefined) return rows
  if (rows.kind === 'union') return { ...rows, branches: rows.branches.map((each) => withMessageField(each, field)) }
  const { as, key, headers } = field
  const own = recordType([
    ['key', orNull(typeof key === 'string' ? { kind: key } : typeOfSchema(key.avro as AvroRecord))],
    ['headers', { kind: 'map', items: { kind: headers } }],
    ['topic', { kind: 'text' }],
    ['partition', { kind: 'integer' }],
    ['offset', { kind: 'integer' }],
    ['timestamp', EPOCH_MILLIS],
  ])
  const record = asRecord(rows)
  return { ...record, fields: new Map([...record.fields, [as, own]]) }
}
