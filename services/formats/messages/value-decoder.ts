import { BadValueError, OtherTypeError } from '../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../engine/plan/field-tracker.js'
import type { AvroJson, AvroRecord, Row } from '../../engine/records/schema.js'
import { typeOfSchema } from '../../engine/types/schema-type.js'
import { TYPE_FIELD, UNKNOWN, type ValueType } from '../../engine/types/value-type.js'
import { AvroDecoder } from '../avro/codec.js'
import { parseSchema } from '../avro/parse.js'
import { withOptionalFields } from '../avro/types.js'
import { isMapValue } from '../avro/value-checks.js'
import { areEventFields, CHANGE_EVENT, isChangeEvent } from '../debezium/detect.js'
import { jsonBytesReader } from '../json/read.js'
import type { WrittenType } from '../schemas/languages.js'
import type { TimeOptions } from '../text/parse-time.js'
import { FramedReader, type FramedReading } from './framed.js'
import { type Encoding, isConfluent, isSingleObject, looksLikeJson, wrongFormat } from './framing.js'
import type { SchemaNeeded, WriterSchemas } from './writer-schemas.js'

export interface ValueReading extends TimeOptions, FramedReading {
  readonly schema?: AvroRecord
  readonly fieldTracker?: FieldTracker
  /** With no schema: it is told each value's type, as far as the value states it. */
  readonly onType?: (type: ValueType) => void
  /** The encodings to read. With more than one, a value's first byte tells which it has. */
  readonly encodings: readonly Encoding[]
  /** A codec of the user's, which reads every value. */
  readonly own?: (bytes: Buffer, start: number, end: number) => Row
}

const HEADERS = { confluent: "Confluent's framing", 'single-object': "Avro's single-object marker" }

/** Reads a topic's values as rows. */
export class ValueDecoder {
  private readonly confluent: boolean
  private readonly singleObject: boolean
  private readonly framed: FramedReader
  private readonly bare?: AvroDecoder
  private readonly json?: (bytes: Buffer, start: number, end: number) => Row
  private bareProbe?: AvroDecoder

  constructor(
    private readonly writers: WriterSchemas,
    private readonly reading: ValueReading,
  ) {
    const { schema, wanted, encodings } = reading
    const type = schema && parseSchema(schema)
    this.confluent = encodings.includes('confluent')
    this.singleObject = encodings.includes('single-object')
    this.framed = new FramedReader(writers, reading)
    this.bare = type && encodings.includes('bare') ? new AvroDecoder(type, type, wanted) : undefined
    this.json = encodings.includes('json')
      ? jsonBytesReader(type && withOptionalFields(type, reading.keyFields), reading, reading.fieldTracker)
      : undefined
  }

  /** The schema that the last framed value was written with. */
  get writerSchema(): AvroJson | undefined {
    return this.framed.last?.schema
  }

  /** The type of the last framed value, if that was read as it came, and so does not tell its own. */
  get untoldType(): WrittenType | undefined {
    return this.writerSchema === undefined ? this.framed.last?.type : undefined
  }

  /** Throws BadValueError for a bad record, and SchemaNeeded for one that must wait for `learn`. */
  decode(bytes: Buffer, start: number, end: number): Row {
    if (this.reading.own !== undefined) return this.reading.own(bytes, start, end)
    try {
      const row = this.read(bytes, start, end)
      if (this.reading.schema !== undefined) return row as Row
      if (this.confluent || this.singleObject) {
        const isJson = this.json !== undefined && !isConfluent(bytes, start, end)
        this.reading.onType?.(isJson || this.writerSchema === undefined ? UNKNOWN : typeOfSchema(this.writerSchema))
      }
      if (isMapValue(row)) return row as Row
      throw new BadValueError('was written with a schema that is not a record')
    } catch (error) {
      throw error instanceof BadValueError ? this.explained(error, bytes, start, end) : error
    }
  }

  /** Fetches the schema, waiting out any outage. It rejects only with what must stop the job. */
  learn(needed: SchemaNeeded): Promise<void> {
    return this.writers.learn(needed)
  }

  private read(bytes: Buffer, start: number, end: number): unknown {
    if (start === end) throw new BadValueError('has zero bytes')
    if (this.singleObject && isSingleObject(bytes, start, end)) return this.framed.singleObject(bytes, start, end)
    if (this.confluent && isConfluent(bytes, start, end)) return this.framed.confluent(bytes, start, end)
    if (this.bare) return this.bare.decode(bytes, start, end)
    if (!this.json)
      throw new BadValueError(`does not start with ${HEADERS[this.confluent ? 'confluent' : 'single-object']}`)
    return this.json(bytes, start, end)
  }

  private explained(error: BadValueError, bytes: Buffer, start: number, end: number): BadValueError {
    if (error instanceof OtherTypeError)
      return this.isChangeEvent(bytes, start, end) ? new OtherTypeError(`is ${CHANGE_EVENT}`) : error
    if (error.field === TYPE_FIELD) return new OtherTypeError(error.reason, error.field, error.shown)
    if (this.isChangeEvent(bytes, start, end)) return new BadValueError(`is ${CHANGE_EVENT}`)
    const seems = start === end ? undefined : this.encodingOf(bytes, start, end)
    if (seems === undefined || this.reading.encodings.includes(seems)) return error
    const setting = { hasSchema: this.reading.schema !== undefined, hasRegistry: this.writers.registry !== undefined }
    const hint = wrongFormat(seems, setting)
    // Bare Avro can start with anything, so the likeness may be chance.
    return this.bare
      ? new BadValueError(`${error.reason}. The record ${hint}`, error.field, error.shown)
      : new BadValueError(hint)
  }

  /** Where the source's schema is not that of such events. */
  private isChangeEvent(bytes: Buffer, start: number, end: number): boolean {
    const isEvent = (schema: AvroJson | undefined): boolean =>
      areEventFields((schema as Partial<AvroRecord> | undefined)?.fields?.map(({ name }) => name) ?? [])
    if (this.reading.schema === undefined || isEvent(this.reading.schema)) return false
    if (isConfluent(bytes, start, end)) return isEvent(this.writerSchema)
    try {
      return (
        bytes.subarray(start, end).includes('"op"') && isChangeEvent(JSON.parse(bytes.toString('utf8', start, end)))
      )
    } catch {
      return false
    }
  }

  private encodingOf(bytes: Buffer, start: number, end: number): Encoding | undefined {
    if (looksLikeJson(bytes, start, end)) return 'json'
    if (isSingleObject(bytes, start, end)) return 'single-object'
    if (this.isBare(bytes, start, end)) return 'bare'
    return isConfluent(bytes, start, end) ? 'confluent' : undefined
  }

  private isBare(bytes: Buffer, start: number, end: number): boolean {
    if (!this.reading.schema) return false
    const type = parseSchema(this.reading.schema)
    this.bareProbe ??= new AvroDecoder(type, type, [])
    try {
      this.bareProbe.decode(bytes, start, end)
      return true
    } catch {
      return false
    }
  }
}
