/**
 * For the formats whose files state each column's type. Their rows travel to the thread that writes as Avro, or with no
 * schema as stored values, and become columns there.
 */
import { ByteReader } from '../../../engine/bytes/reader.js'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { typeOfLogical } from '../../../engine/types/schema-type.js'
import type { RecordShape, ValueType } from '../../../engine/types/value-type.js'
import { asRecord, UNKNOWN } from '../../../engine/types/value-type.js'
import { readValue, writeValue } from '../../../engine/values/codec.js'
import { AvroDecoder, AvroEncoder } from '../../avro/codec.js'
import { asReaderSchema, parseRecordSchema } from '../../avro/parse.js'
import { type AvroType, isNullable, isScalar, withoutNull } from '../../avro/types.js'
import type { Encode, FileFramings, FileOutputPlan } from './contract.js'
import { needsInference, TypeInference } from './type-inference.js'

const MOST_COLUMNS = 16_384

export function typedRowEncoder({ schema }: FileOutputPlan): Encode {
  if (!schema) return (row, out) => writeValue(out, row)
  const encoder = new AvroEncoder(parseRecordSchema(schema))
  return (row, out) => encoder.encode(row, out)
}

export class TypedRows {
  /** Set if the columns are known only once it has been shown every row. */
  readonly survey: FileFramings['survey']
  private readonly decoder: AvroDecoder | undefined
  private readonly settle: () => ValueType
  private settled: ValueType | undefined

  constructor(private readonly plan: FileOutputPlan) {
    const { schema, rowType = UNKNOWN, likelyType = UNKNOWN, folder } = plan
    this.decoder = schema && new AvroDecoder(parseRecordSchema(asReaderSchema(schema)))
    const stated = schema ? typeOfAvro(parseRecordSchema(schema)) : (asRecord(rowType) as ValueType)
    const survey =
      schema || !needsInference(stated) ? undefined : new TypeInference(stated, likelyType, !!folder, MOST_COLUMNS)
    this.settle = () => survey?.type() ?? stated
    this.survey =
      survey &&
      ((bytes, start, end) => {
        for (const reader = new ByteReader(bytes, start); reader.at < end; ) survey.see(readValue(reader))
      })
  }

  /** Not to be asked for before the survey has ended. */
  get type(): ValueType & RecordShape {
    this.settled ??= this.settle()
    const type = this.settled as ValueType & RecordShape
    if (type.fields.size <= MOST_COLUMNS) return type
    throw new TidemarkError(`${this.plan.path} would have more than ${MOST_COLUMNS} columns. Write JSON Lines.`)
  }

  /** Calls `each` with every row and the bytes that it took. `before` rows of the file came before these. */
  decode(bytes: Buffer, count: number, before: number, each: (row: Row, size: number) => void): void {
    const { decoder } = this
    const reader = new ByteReader(bytes)
    for (let index = 0; index < count; index++) {
      const start = reader.at
      const row = decoder ? decoder.next(bytes, start, bytes.length) : (readValue(reader) as Row)
      if (decoder) reader.at = decoder.position
      try {
        each(row, reader.at - start)
      } catch (error) {
        if (!(error instanceof BadValueError)) throw error
        const file = this.plan.folder ? `a file in ${this.plan.path}` : this.plan.path
        throw new TidemarkError(`Row ${before + index + 1} of ${file}, column ${error.message}.`)
      }
    }
  }
}

const PLAIN: Readonly<Record<string, ValueType>> = {
  null: { kind: 'null' },
  boolean: { kind: 'boolean' },
  int: { kind: 'integer', stored: { type: 'INT32' } },
  long: { kind: 'long' },
  float: { kind: 'double', stored: { type: 'FLOAT' } },
  double: { kind: 'double' },
  string: { kind: 'text' },
  enum: { kind: 'text' },
  bytes: { kind: 'bytes' },
}

/** A schema's type, with the widths that it states. A union of several types, and a record within itself, are unknown. */
function typeOfAvro(declared: AvroType, around: readonly AvroType[] = []): ValueType {
  const type = withoutNull(declared)
  const shape = shapeOfAvro(type, around)
  return { stored: {}, ...shape, nullable: isNullable(declared) }
}

function shapeOfAvro(type: AvroType, around: readonly AvroType[]): ValueType {
  if (around.includes(type)) return UNKNOWN
  const inner = (held: AvroType): ValueType => typeOfAvro(held, [...around, type])
  if (type.kind === 'record')
    return { kind: 'record', fields: new Map(type.fields.map((field) => [field.name, inner(field.type)])) }
  if ('items' in type) return { kind: type.kind === 'array' ? 'list' : 'map', items: inner(type.items) }
  const logical = isScalar(type) ? type.logical : undefined
  if (logical?.name === 'big-decimal') return { kind: 'text' }
  if (logical?.name === 'decimal')
    return { kind: 'decimal', scale: logical.scale, stored: { precision: logical.precision } }
  if (logical?.name === 'uuid')
    return { kind: 'text', stored: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: 16, logical_type: { type: 'UUID' } } }
  if (logical) return typeOfLogical(logical, false)
  if (type.kind === 'fixed')
    return { kind: 'bytes', stored: { type: 'FIXED_LEN_BYTE_ARRAY', type_length: type.avsc.size } }
  return PLAIN[type.kind] ?? UNKNOWN
}
