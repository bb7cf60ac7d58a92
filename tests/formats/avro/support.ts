import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { AvroDecoder, AvroEncoder } from '../../../services/formats/avro/codec.js'
import { type CodecName, loadCodec } from '../../../services/formats/avro/compression.js'
import {
  containerHeader,
  decodeBlock,
  readBlock,
  readContainerHeader,
  writeBlock,
} from '../../../services/formats/avro/container.js'
import { parseSchema, parseWriterSchema } from '../../../services/formats/avro/parse.js'
import { SchemaNeeded } from '../../../services/formats/messages/codecs.js'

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

/** Every row of a whole container file. */
export async function readContainer(bytes: Buffer) {
  const header = readContainerHeader(bytes, true)!
  const [codec, decoder] = [await loadCodec(header.codec), new AvroDecoder(parseWriterSchema(header.schema))]
  const rows: unknown[] = []
  for (let at = header.length; at < bytes.length; ) {
    const { count, data, next } = readBlock(bytes, at, header.sync, true)!
    decodeBlock(decoder, codec.decompress(data), count, (row) => rows.push(row))
    at = next
  }
  return rows
}

/** A container file with a block for each array of rows. */
export async function writeContainer(json: any, name: CodecName, blocks: unknown[][]) {
  const [codec, { bytes, sync }] = [await loadCodec(name), containerHeader(json, name)]
  return written((out) => {
    out.append(bytes)
    for (const rows of blocks)
      writeBlock(out, Buffer.concat(rows.map((row) => encode(json, row))), rows.length, codec, sync)
  })
}

/** Decodes a message as a worker does: if the registry must be asked first, once more after it has answered. */
export async function decodeLearning<T>(
  decoder: { decode(bytes: Buffer, start: number, end: number): T; learn(needed: SchemaNeeded): Promise<void> },
  bytes: Buffer,
) {
  try {
    return decoder.decode(bytes, 0, bytes.length)
  } catch (error) {
    if (!(error instanceof SchemaNeeded)) throw error
    await decoder.learn(error)
    return decoder.decode(bytes, 0, bytes.length)
  }
}
