import type { AvroJson } from '../../engine/records/schema.js'
import { AvroDecoder } from '../avro/codec.js'
import { fingerprintOf } from '../avro/fingerprint.js'
import { valueFromBytes } from '../avro/logical.js'
import { parseSchema, parseWriterSchema } from '../avro/parse.js'
import type { AvroType, ScalarType } from '../avro/types.js'
import { withOptionalFields } from '../avro/types.js'
import type { ReadValue, WrittenType } from '../schemas/languages.js'
import { readerOfType, refusingOtherTypes } from './event-types.js'
import { CONFLUENT_BYTES, SINGLE_OBJECT_BYTES } from './framing.js'
import type { OtherWriter, WriterSchemas } from './writer-schemas.js'

interface Written {
  /** Of the last message. Undefined where values are read as they come. */
  schema: AvroJson | undefined
  /** Of the last message, unless it is Avro. */
  type?: WrittenType
  readonly decoder: { readonly decode: ReadValue }
}

export interface FramedReading {
  /** With none, each message is read with its writer's schema. */
  readonly schema?: AvroJson
  readonly wanted?: readonly string[]
  /** Fields that a value may lack, as its message's key can give them. */
  readonly keyFields?: readonly string[]
  /** In a registry with contexts, an id means something only under a subject. */
  readonly subject?: string
}

/** Confluent's serializers write a value of the type `bytes` as it is, with no length before it. */
export function isRawBytes(type: AvroType): type is ScalarType {
  return type.kind === 'bytes'
}

function int32At(bytes: Buffer, at: number): number {
  return (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3]
}

/** Reads framed values, with a decoder for each writer's schema. The caller has checked the first bytes. */
export class FramedReader {
  /** What the last message was written with. Messages come in long runs of one schema, so it is checked first. */
  last?: Written
  private lastId?: number
  private lastHigh?: number
  private lastLow?: number
  private readonly written = new Map<number | string, Written>()

  constructor(
    private readonly writers: WriterSchemas,
    private readonly reading: FramedReading,
  ) {}

  confluent(bytes: Buffer, start: number, end: number): unknown {
    const id = int32At(bytes, start + 1)
    if (id !== this.lastId) {
      this.useId(id)
      this.lastId = id
    }
    return (this.last as Written).decoder.decode(bytes, start + CONFLUENT_BYTES, end)
  }

  singleObject(bytes: Buffer, start: number, end: number): unknown {
    const high = int32At(bytes, start + 2)
    const low = int32At(bytes, start + 6)
    if (high !== this.lastHigh || low !== this.lastLow) {
      this.useFingerprint(bytes.toString('hex', start + 2, start + SINGLE_OBJECT_BYTES))
      this.lastHigh = high
      this.lastLow = low
    }
    return (this.last as Written).decoder.decode(bytes, start + SINGLE_OBJECT_BYTES, end)
  }

  // Apart from `confluent`, where a closure would cost an allocation for each record.
  private useId(id: number): void {
    this.use(id, () => this.writers.byId(id, this.reading.subject))
  }

  private useFingerprint(fingerprint: string): void {
    const { writers } = this
    const reader = this.reading.schema
    this.use(fingerprint, () => {
      const own = reader !== undefined && fingerprintOf(parseSchema(reader)).toString('hex') === fingerprint
      return { schema: own ? reader : writers.byFingerprint(fingerprint) }
    })
  }

  private use(key: number | string, find: () => { readonly schema: AvroJson } | OtherWriter): void {
    if (!this.written.has(key)) {
      const writer = find()
      this.written.set(
        key,
        'schema' in writer ? this.ofAvro(writer.schema, typeof key === 'number') : this.ofOther(writer),
      )
    }
    this.last = this.written.get(key)
    this.lastId = undefined
    this.lastHigh = undefined
  }

  private get reader(): AvroType | undefined {
    const { schema, keyFields } = this.reading
    return schema === undefined ? undefined : withOptionalFields(parseSchema(schema), keyFields)
  }

  private ofAvro(schema: AvroJson, isConfluent: boolean): Written {
    const writer = parseWriterSchema(schema)
    const reader = this.reader ?? writer
    if (isConfluent && isRawBytes(writer) && isRawBytes(reader))
      return { schema, decoder: { decode: (bytes, start, end) => valueFromBytes(reader, bytes, start, end) } }
    const decoder = new AvroDecoder(reader, writer, this.reading.wanted)
    const plain: ReadValue = (bytes, start, end) => decoder.decode(bytes, start, end)
    const decode = refusingOtherTypes(reader, writer, plain)
    return { schema, decoder: decode === plain ? decoder : { decode } }
  }

  private ofOther(writer: OtherWriter): Written {
    const { reader } = this
    const readers = new Map<WrittenType, ReadValue>()
    const decode: ReadValue = (bytes, start, end) => {
      const type = writer.typeAt(bytes, start, end)
      written.schema = type.schema
      written.type = type
      if (!readers.has(type))
        readers.set(type, reader ? readerOfType(type, writer, this.reading.schema as AvroJson, reader) : type.read)
      return (readers.get(type) as ReadValue)(bytes, start, end)
    }
    const written: Written = { schema: undefined, decoder: { decode } }
    return written
  }
}
