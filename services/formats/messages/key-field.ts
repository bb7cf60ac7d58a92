import { ByteWriter } from '../../engine/bytes/writer.js'
import { UsageError } from '../../engine/errors.js'
import { AvroDecoder, AvroEncoder } from '../avro/codec.js'
import { type AvroType, isScalar, type RecordType } from '../avro/types.js'
import { jsonConverter } from '../json/convert.js'
import { parseExact } from '../json/parse.js'

const JSON_LITERAL = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?|true|false|[[{].*)$/is

/** Gives a part of a message's key the type that its field has in the message's value. */
export class KeyField {
  readonly fromJson: (json: unknown) => unknown
  private readonly type: AvroType
  private readonly takesText: boolean
  private readonly encoder: AvroEncoder
  private readonly decoder: AvroDecoder<unknown>
  private readonly scratch = new ByteWriter(64)

  constructor(record: RecordType, name: string) {
    const field = record.fields.find((each) => each.name === name)
    if (!field) throw new UsageError(`The key field ${name} is not in the schema ${record.avsc.name}.`)
    this.type = field.type
    const branches = this.type.kind === 'union' ? this.type.branches : [this.type]
    this.takesText = branches.some(
      (type) =>
        ['string', 'enum', 'bytes', 'fixed'].includes(type.kind) &&
        !(isScalar(type) && type.logical?.name === 'duration'),
    )
    this.fromJson = jsonConverter(this.type)
    this.encoder = new AvroEncoder(this.type)
    this.decoder = new AvroDecoder(this.type)
  }

  fromText(text: string): unknown {
    return this.fromJson(!this.takesText && JSON_LITERAL.test(text) ? parseExact(text) : text)
  }

  /** Written and read back, the value has the field's own kind: an int key becomes a long field's bigint. */
  fromAvro(value: unknown): unknown {
    if (typeof value === 'string') return this.fromText(value)
    this.scratch.length = 0
    this.encoder.encode(value, this.scratch)
    return this.decoder.decode(this.scratch.bytes, 0, this.scratch.length)
  }
}
