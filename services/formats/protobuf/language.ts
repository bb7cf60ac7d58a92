/** Protobuf in Confluent's framing: after the schema's id come the message's indexes in its file, and then its bytes. */
import type { Type } from 'protobufjs'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, messageOf } from '../../engine/diagnostics/errors.js'
import type { AvroJson, Row } from '../../engine/records/schema.js'
import { conformer } from '../avro/codec.js'
import { MAX_NESTING, MAX_RECORD_BYTES, tooLarge } from '../avro/limits.js'
import { parseWriterSchema } from '../avro/parse.js'
import { fullNameOf } from '../avro/types.js'
import type { Language, Original, ReadValue, WrittenType } from '../schemas/languages.js'
import { fileText, messagesIn, referencesIn, rootOf } from './parse.js'
import { asAvro, messageMapping } from './values.js'
import { hasRetypedField, refuseMisread } from './versions.js'

const messagesOf = ({ root, files }: Original): Map<string, string> => messagesIn(root, files[root])

/** The indexes, as `0.2`, and where they end. They are zigzag numbers after their count, and a count of 0 stands for the first message. */
function indexesAt(bytes: Buffer, start: number, end: number): [path: string, end: number] {
  if (start < end && bytes[start] === 0) return ['0', start + 1]
  let at = start
  const next = (): number => {
    for (let value = 0, shift = 0; at < end && shift < 28; shift += 7) {
      value |= (bytes[at] & 0x7f) << shift
      if (bytes[at++] < 0x80) return value & 1 ? Infinity : value >> 1
    }
    return Infinity
  }
  const count = next()
  if (count > MAX_NESTING) throw new BadValueError("has no Protobuf message indexes after its schema's id")
  return [Array.from({ length: count }, next).join('.'), at]
}

function indexBytes(path: string): Buffer {
  const out = new ByteWriter(16)
  const indexes = path === '0' ? [] : path.split('.').map(Number)
  for (const number of [indexes.length, ...indexes]) out.varint(number * 2)
  return out.take()
}

function decoded(type: Type, body: Buffer): Row {
  try {
    return type.toObject(type.decode(body), { longs: BigInt })
  } catch (error) {
    throw new BadValueError(`is not a Protobuf ${type.name} (${messageOf(error)})`)
  }
}

function messageReader(type: Type, writer = type): ReadValue {
  const { read } = messageMapping(type)
  const isRetyped = hasRetypedField(writer, type)
  return (bytes, start, end) => {
    if (end - start > MAX_RECORD_BYTES) throw tooLarge()
    const body = bytes.subarray(indexesAt(bytes, start, end)[1], end)
    const message = decoded(type, body)
    if (isRetyped) refuseMisread(writer, type, decoded(writer, body), message)
    return read(message as never)
  }
}

interface WrittenMessage extends WrittenType {
  readonly type: Type
}

export const language: Language = {
  referencesIn,
  fileText,
  recordName: (_, type) => fullNameOf(type),

  describe(original) {
    const root = rootOf(original)
    return [...messagesOf(original).values()].map((name) => asAvro(root.lookupType(`.${name}`)))
  },

  typesWritten(original) {
    const [root, names] = [rootOf(original), messagesOf(original)]
    const known = new Map<string, WrittenMessage>()
    return (bytes, start, end) => {
      const [path] = indexesAt(bytes, start, end)
      if (!known.has(path)) {
        const name = names.get(path)
        if (name === undefined || !root.lookup(`.${name}`))
          throw new BadValueError(`has the message indexes ${path}, and its Protobuf schema has no such message`)
        const type = root.lookupType(`.${name}`)
        known.set(path, { name, type, schema: asAvro(type), read: messageReader(type) })
      }
      return known.get(path) as WrittenType
    }
  },

  reader(written, type, own) {
    // Versions of a message agree on their fields' numbers. A schema in another language can only go by their names.
    if (own) return messageReader(rootOf(own).lookupType(`.${fullNameOf(type)}`), (written as WrittenMessage).type)
    const conform = conformer(type, parseWriterSchema(written.schema as AvroJson))
    return (bytes, start, end) => conform(written.read(bytes, start, end))
  },

  encoder(original, record, registered) {
    const name = fullNameOf(record)
    const type = rootOf(original).lookupType(`.${name}`)
    const [path] = [...messagesOf(registered)].find(([, each]) => each === name) as [string, string]
    const [indexes, { write }] = [indexBytes(path), messageMapping(type)]
    return (row, out) => {
      // The library's own `encode` would drop a bigint.
      const body = type.encode(type.fromObject(write(row, 0) as object)).finish()
      if (body.length > MAX_RECORD_BYTES) throw tooLarge()
      out.append(indexes)
      out.append(body)
    }
  },
}
