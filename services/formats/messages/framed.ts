import type { AvroJson } from '../../engine/schema.js'
import { AvroDecoder } from '../avro/codec.js'
import { fingerprintOf } from '../avro/fingerprint.js'
import { valueFromBytes } from '../avro/logical.js'
import { parseSchema, parseWriterSchema } from '../avro/parse.js'
import type { AvroType, ScalarType } from '../avro/types.js'
import { withOptionalFields } from '../avro/types.js'
import { CONFLUENT_BYTES, SINGLE_OBJECT_BYTES } from './framing.js'
import type { Writers } from './writers.js'

interface Written {
  readonly schema: AvroJson
  readonly decoder: Pick<AvroDecoder<unknown>, 'decode'>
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

/** Reads framed Avro, with a decoder for each writer's schema. The caller has checked the first bytes. */
export class FramedReader {
  /** What the last message was written with. Messages come in long runs of one schema, so it is checked first. */
  last?: Written
  private lastId?: number
  private lastHigh?: number
  private lastLow?: number
  private readonly written = new Map<number | string, Written>()

  constructor(
    private readonly writers: Writers,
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
      return own ? reader : writers.byFingerprint(fingerprint)
    })
  }

  private use(key: number | string, find: () => AvroJson): void {
    if (!this.written.has(key)) {
      const schema = find()
      const writer = parseWriterSchema(schema)
      const reader =
        this.reading.schema === undefined
          ? writer
          : withOptionalFields(parseSchema(this.reading.schema), this.reading.keyFields)
      const decoder =
        typeof key === 'number' && isRawBytes(writer) && isRawBytes(reader)
          ? { decode: (bytes: Buffer, start = 0, end = bytes.length) => valueFromBytes(reader, bytes, start, end) }
          : new AvroDecoder(reader, writer, this.reading.wanted)
      this.written.set(key, { schema, decoder })
    }
    this.last = this.written.get(key)
    this.lastId = undefined
    this.lastHigh = undefined
  }
}
