import { ByteWriter } from '../../engine/bytes/writer.js'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { AvroDecoder, AvroEncoder } from '../avro/codec.js'
import type { RecordField } from '../avro/types.js'
import { type AvroType, fullNameOf, isScalar, withoutNull } from '../avro/types.js'
import { jsonConverter } from '../json/convert.js'
import { parseExact } from '../json/parse.js'

const JSON_LITERAL = /^(?:-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?|true|false|[[{].*)$/is

/** Gives a part of a message's key the type that its field has in the message's value. */
export class KeyField {
  readonly fromJson: (json: unknown) => unknown
  private readonly takesText: boolean
  private readonly encoder: AvroEncoder
  private readonly decoder: AvroDecoder<unknown>
  private readonly scratch = new ByteWriter(64)

  /** Undefined where the schema does not tell the field's type, as in a union of records. */
  static at(rows: AvroType, path: string): KeyField | undefined {
    const record = withoutNull(rows)
    if (record.kind !== 'record') return undefined
    const named = (name: string): RecordField | undefined => record.fields.find((field) => field.name === name)
    const [outer, inner] = path.split(/\.(.*)/s, 2)
    const field = named(path) ?? named(outer)
    if (!field) throw new UsageError(`The key field ${path} is not in the schema ${fullNameOf(record)}.`)
    return field.name === path ? new KeyField(field.type) : KeyField.at(field.type, inner)
  }

  private constructor(private readonly type: AvroType) {
    const branches = this.type.kind === 'union' ? this.type.branches : [this.type]
    this.takesText = branches.some(
      (type) =>
        ['string', 'enum', 'bytes', 'fixed'].includes(type.kind) &&
        !(isScalar(type) && type.logical?.name === 'duration'),
    )
    this.fromJson = jsonConverter(this.type, { unitsChecked: true })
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
