/** Which of a source's record types a message has, where a topic has several or is not in Avro. */
import { OtherTypeError } from '../../engine/diagnostics/errors.js'
import type { AvroJson } from '../../engine/records/schema.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { unqualified } from '../avro/names.js'
import { resolve } from '../avro/resolve.js'
import { type AvroType, fullNameOf, type RecordType } from '../avro/types.js'
import { jsonBytesReader } from '../json/read.js'
import { originalOf, type ReadValue, type WrittenType } from '../schemas/languages.js'
import type { OtherWriter } from './writer-schemas.js'

const SKIP = "To pass such records over, give the source otherTypes: 'skip'"

export const recordsOf = (type: AvroType): RecordType[] =>
  (type.kind === 'union' ? type.branches : [type]).filter((each) => each.kind === 'record')

/** The error is made once, as most of a topic may be of other types. */
function refusing(reason: string): ReadValue {
  const error = new OtherTypeError(`${reason}. ${SKIP}`)
  return () => {
    throw error
  }
}

/** `read`, but for the writer's records that the reader lacks. */
export function refusingOtherTypes(reader: AvroType, writer: AvroType, read: ReadValue): ReadValue {
  const readers = (writer.kind === 'union' ? writer.branches : [writer]).map((branch) => {
    const reading = branch.kind === 'record' ? resolve(reader, branch) : undefined
    return reading?.kind === 'mismatch' ? refusing(reading.why) : read
  })
  if (writer.kind !== 'union' || readers.every((each) => each === read)) return readers[0] ?? read
  return (bytes, start, end) => {
    const first = bytes[start]
    const branch = (first < 0x80 ? first : (first & 0x7f) | (bytes[start + 1] << 7)) / 2
    return (readers[branch] ?? read)(bytes, start, end)
  }
}

/** Reads a type that was written in Protobuf or JSON Schema as the source's record of the same name. */
export function readerOfType(written: WrittenType, writer: OtherWriter, schema: AvroJson, reader: AvroType): ReadValue {
  const { name } = written
  const records = recordsOf(reader)
  if (name === undefined) return jsonBytesReader(reader)
  const ownOf = (record: RecordType): ReturnType<typeof originalOf> => {
    const own = originalOf(schema, fullNameOf(record))
    return own?.language === writer.original.language ? own : undefined
  }
  // Any bytes can be read by a message's field numbers, so there the package must be the same too.
  const isAlike = (record: RecordType): boolean =>
    ownOf(record)?.language !== 'PROTOBUF' &&
    [fullNameOf(record), ...record.avsc.aliases].map(unqualified).includes(unqualified(name))
  const record = records.find((each) => fullNameOf(each) === name) ?? records.find(isAlike)
  if (record === undefined)
    return refusing(`was written as ${name}, which is not ${records.map(fullNameOf).join(' or ')}`)
  const read = writer.language.reader(written, record, ownOf(record))
  const tag = fullNameOf(record)
  return records.length === 1
    ? read
    : (bytes, start, end) => ({ [TYPE_FIELD]: tag, ...(read(bytes, start, end) as object) })
}
