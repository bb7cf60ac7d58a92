import { ByteWriter } from '../../../engine/bytes/writer.js'
import { UsageError } from '../../../engine/diagnostics/errors.js'
import type { AvroRecord } from '../../../engine/records/schema.js'
import { AvroEncoder } from '../../avro/codec.js'
import { CODEC_NAMES, isCodecName, loadCodec } from '../../avro/compression.js'
import { containerHeader, writeBlock } from '../../avro/container.js'
import { parseSchema } from '../../avro/parse.js'
import type { AvroFileFormat } from '../formats.js'
import type { FileOutputPlan, FormatWriter } from '../write/contract.js'
import { enclosed } from '../write/frames.js'

function schemaOf({ schema, path }: FileOutputPlan): AvroRecord {
  if (schema) return schema
  throw new UsageError(`${path} is an Avro file, which needs a schema. Give the sink one, or write CSV or JSON Lines.`)
}

export const containerWriter: FormatWriter = {
  encoder(plan) {
    const encoder = new AvroEncoder(parseSchema(schemaOf(plan)))
    return (row, out) => encoder.encode(row, out)
  },

  async framings(plan) {
    const { codec: name = 'deflate' } = plan.format as AvroFileFormat
    if (!isCodecName(name)) throw new UsageError(`Unknown codec ${name}. The codecs are ${CODEC_NAMES.join(', ')}.`)
    const codec = await loadCodec(name)
    const { bytes, sync } = containerHeader(schemaOf(plan), name)
    const blockOf = (rows: Buffer, count: number): Uint8Array => {
      const out = new ByteWriter()
      writeBlock(out, rows, count, codec, sync)
      return out.bytes.subarray(0, out.length)
    }
    return () => enclosed(bytes, '', blockOf)
  },
}
