/**
 * Reading by field numbers trusts that a number has kept its type. Where it has not, the library gives another value or none, without
 * a word: a sint32 of -3 is an int32 of 5. The writer's schema is at hand, so the two readings are compared.
 */
import protobuf, { type Field, type Type } from 'protobufjs'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { fieldOf, inField } from '../avro/value-checks.js'

const messageOf = ({ resolvedType }: Field): Type | undefined =>
  resolvedType instanceof protobuf.Type ? resolvedType : undefined

function declared(field: Field): string {
  const held = field.resolvedType?.name ?? field.type
  if (field instanceof protobuf.MapField) return `map<${field.keyType}, ${held}>`
  return field.repeated ? `repeated ${held}` : held
}

const sharedFields = (writer: Type, reader: Type): [was: Field, is: Field][] =>
  writer.fieldsArray.flatMap((was): [Field, Field][] =>
    Object.hasOwn(reader.fieldsById, was.id) ? [[was, reader.fieldsById[was.id]]] : [],
  )

/** Whether a field, at any depth, has another type in the reader's version. */
export function hasRetypedField(writer: Type, reader: Type, seen = new Set<string>()): boolean {
  const pair = `${writer.fullName} ${reader.fullName}`
  if (seen.has(pair)) return false
  seen.add(pair)
  return sharedFields(writer, reader).some(([was, is]) => {
    const [inner, own] = [messageOf(was), messageOf(is)]
    return declared(was) !== declared(is) || (inner && own ? hasRetypedField(inner, own, seen) : inner !== own)
  })
}

/** Numbers of all kinds compare by value, and text with its bytes. What is not on the wire is zero. */
function isSameScalar(written: unknown, read: unknown): boolean {
  const isBytes = (value: unknown): value is string | Uint8Array =>
    typeof value === 'string' || value instanceof Uint8Array
  if (isBytes(written)) return isBytes(read ?? '') && Buffer.from(written).equals(Buffer.from((read ?? '') as string))
  const exact = (value: unknown): unknown =>
    typeof value === 'boolean' || Number.isInteger(value) ? BigInt(value as number) : value
  return Object.is(exact(written), exact(read ?? 0))
}

function isSameItem(was: Field, is: Field, written: unknown, read: unknown): boolean {
  const [inner, own] = [messageOf(was), messageOf(is)]
  if (!inner && !own) return isSameScalar(written, read)
  // Bytes may hold a message, and both are written alike.
  if (!inner || !own) return read !== undefined && [was.type, is.type].includes('bytes')
  if (read !== undefined) refuseMisread(inner, own, written as Row, read as Row)
  return read !== undefined
}

/** A single value is as a list of one. */
const itemsOf = (field: Field, value: unknown): [string, unknown][] =>
  Object.entries(field.map || field.repeated ? (value ?? {}) : [value])

/** Takes one message as `toObject` gives it under each version, and throws if the reader's lacks or has changed a value of the writer's. */
export function refuseMisread(writer: Type, reader: Type, written: Row, read: Row): void {
  for (const [was, is] of sharedFields(writer, reader)) {
    const value = fieldOf(written, was.name)
    if (value === undefined) continue
    const own = new Map(itemsOf(is, fieldOf(read, is.name)))
    inField(is.name, () => {
      const isSame =
        was.map === is.map &&
        itemsOf(was, value).every(([key, item]) => own.has(key) && isSameItem(was, is, item, own.get(key)))
      if (!isSame)
        throw new BadValueError(`was written as ${declared(was)}, and as ${declared(is)} it would have another value`)
    })
  }
}
