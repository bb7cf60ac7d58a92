import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { AvroDecoder, AvroEncoder } from '../../../services/formats/avro/codec.js'
import { parseSchema } from '../../../services/formats/avro/parse.js'

export const record = (fields: Record<string, any>, name = 'R'): any => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) =>
    type.field ? { name: field, ...type.field } : { name: field, type },
  ),
})

/** A field with attributes besides its type. */
export const field = (type: any, attributes: object) => ({ field: { type, ...attributes } })

export function written(write: (out: ByteWriter) => unknown): Buffer {
  const out = new ByteWriter(8)
  write(out)
  return out.take()
}

export const encode = (json: any, value: unknown) =>
  written((out) => new AvroEncoder(parseSchema(json)).encode(value, out))

export const decode = (reader: any, bytes: Buffer, writer = reader) =>
  new AvroDecoder<any>(parseSchema(reader), parseSchema(writer)).decode(bytes)

export const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex')
