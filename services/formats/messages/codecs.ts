/** The codecs of topics. One `MessageCodecs` serves a thread, so that its sources share what the registry has said. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../engine/plan/field-tracker.js'
import { type AvroJson, type AvroRecord, type Format, ORIGINALS, type Row } from '../../engine/records/schema.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { AvroEncoder } from '../avro/codec.js'
import { fingerprintOf } from '../avro/fingerprint.js'
import { parseSchema } from '../avro/parse.js'
import { fullNameOf } from '../avro/types.js'
import { jsonPrinter } from '../json/print.js'
import { RegistryClient } from '../registry/client.js'
import type { RequestContext } from '../registry/request.js'
import { type Original, originalOf } from '../schemas/languages.js'
import { customDecoder, customEncoder } from './custom-codec.js'
import { recordsOf } from './event-types.js'
import {
  type AvroMessages,
  avro,
  type Framing,
  json,
  jsonSchema,
  type MessageFormat,
  protobuf,
  type RegisteredMessages,
  type SubjectOptions,
} from './formats.js'
import { confluentHeader, singleObjectHeader } from './framing.js'
import { avroKeyEncoder, type EncodeKey, KeyDecoder, stringKeyEncoder } from './keys.js'
import { registeredEncoder } from './registered-encoder.js'
import type { MessageSettings } from './settings.js'
import { ValueDecoder } from './value-decoder.js'
import { WriterSchemas } from './writer-schemas.js'

export type { KeyDecoder } from './keys.js'
export type { ValueDecoder } from './value-decoder.js'
export { SchemaNeeded } from './writer-schemas.js'

/** What a source or sink says about its records. A format that is for files is ignored. */
export interface MessageShape {
  readonly schema?: AvroRecord
  readonly format?: Format
  /** Of a source's rows. */
  readonly fieldTracker?: FieldTracker
  /** Of a table. */
  readonly keyFields?: readonly string[]
  /** With no schema: a source tells it the type of each record, and a sink spells its rows with it. */
  readonly onType?: (type: ValueType) => void
  readonly spell?: (row: Row) => Row
}

/** Both methods throw BadValueError for what does not fit. */
export interface MessageEncoder {
  /** Appends the value, or nothing if it throws. */
  encode(row: Row, out: ByteWriter): void
  readonly encodeKey: EncodeKey
}

export class MessageCodecs {
  private readonly registry?: RegistryClient
  private readonly writers: WriterSchemas

  constructor({ registry, schemaFolders = ['schemas'] }: MessageSettings = {}, context: RequestContext = {}) {
    this.registry = registry && new RegistryClient(registry, context)
    this.writers = new WriterSchemas(this.registry, schemaFolders)
  }

  /** With `wanted`, rows read from Avro have only those fields. */
  decoder(shape: MessageShape, wanted?: readonly string[], topic?: string): ValueDecoder {
    const { schema, fieldTracker, onType, keyFields } = shape
    const format = messageFormatOf(shape)
    if (format.kind === 'codec')
      return new ValueDecoder(this.writers, { encodings: [], own: customDecoder(format, schema) })
    // Under the other namings the subject follows from the type, which is what is being asked for.
    const { subject = topic && `${topic}-value`, naming = 'topic' } = format as SubjectOptions
    const under = naming === 'topic' ? subject : undefined
    if (format.kind === 'json') {
      const eitherWay = shape.format?.medium !== 'message' && this.registry !== undefined
      return new ValueDecoder(this.writers, {
        ...format,
        schema,
        fieldTracker,
        onType,
        subject: under,
        keyFields,
        encodings: eitherWay ? ['confluent', 'json'] : ['json'],
      })
    }
    const framing = this.framingOf(format)
    if (framing === 'bare' && !schema)
      throw new UsageError('Avro with no framing can only be read with a schema. Give one.')
    if (framing === 'single-object' && schema) this.writers.checkVersionsOf(schema)
    return new ValueDecoder(this.writers, { schema, wanted, onType, subject: under, keyFields, encodings: [framing] })
  }

  keyDecoder(shape: MessageShape, fields: readonly string[], topic?: string): KeyDecoder {
    const format = messageFormatOf(shape)
    const bare = format.kind === 'avro' && format.framing === 'bare' ? format.key : undefined
    return new KeyDecoder(this.writers, { schema: shape.schema, fields, bare, subject: topic && `${topic}-key` })
  }

  /** Registers or looks up the topic's schemas, if it uses the registry. `encodeKey` takes the values of `keyFields`. With no topic, it registers nothing, and every id is 0. */
  async encoder(
    topic: string | undefined,
    shape: MessageShape,
    keyFields: readonly string[] = [],
  ): Promise<MessageEncoder> {
    const { schema } = shape
    const format = messageFormatOf(shape)
    if (format.kind === 'json') {
      const print = jsonPrinter(schema && parseSchema(schema))
      const { spell } = shape
      return { encode: spell ? (row, out) => print(spell(row), out) : print, encodeKey: stringKeyEncoder(keyFields) }
    }
    if (format.kind === 'codec')
      return { encode: customEncoder(format, schema), encodeKey: stringKeyEncoder(keyFields) }
    if (!schema) {
      const name = format.kind === 'avro' ? 'Avro' : `${format.kind}()`
      throw new UsageError(
        `${name} can only be written to ${topic ?? 'a topic'} with a schema. Give one, or use json().`,
      )
    }
    const { key } = format as AvroMessages
    const framing = this.framingOf(format)
    return {
      encode:
        framing === 'confluent'
          ? await registeredEncoder(this.registry as RegistryClient, topic, schema, format)
          : await this.unregistered(schema, framing),
      encodeKey:
        key === undefined
          ? stringKeyEncoder(keyFields)
          : avroKeyEncoder(
              key,
              keyFields,
              await this.headerFor(key, framing, topic && `${topic}-key`),
              framing === 'confluent',
            ),
    }
  }

  private async unregistered(schema: AvroRecord, framing: Framing): Promise<MessageEncoder['encode']> {
    const encoder = new AvroEncoder(parseSchema(schema))
    if (framing === 'single-object') this.writers.checkVersionsOf(schema)
    const header = await this.headerFor(schema, framing)
    return (row, out) => encoder.encode(row, out, header)
  }

  private framingOf(format: RegisteredMessages): Framing {
    const framing = format.kind === 'avro' ? format.framing : 'confluent'
    if (framing === 'confluent' && !this.registry) {
      const whose = { avro: '', protobuf: ', which Protobuf has,', jsonSchema: ', which JSON Schema has,' }[format.kind]
      throw new UsageError(`Confluent's framing${whose} needs a registry. Give --registry URL.`)
    }
    return framing ?? (this.registry ? 'confluent' : 'single-object')
  }

  private async headerFor(schema: AvroJson, framing: Framing, subject?: string): Promise<Buffer> {
    const type = parseSchema(schema)
    if (framing === 'confluent')
      return confluentHeader(subject === undefined ? 0 : await (this.registry as RegistryClient).idOf(subject, schema))
    return framing === 'bare' ? Buffer.alloc(0) : singleObjectHeader(fingerprintOf(type))
  }
}

/** A schema's messages are in the language that it was written in, unless its step says otherwise. */
export function messageFormatOf({ schema, format }: MessageShape): MessageFormat {
  if (format?.medium === 'message') return format as MessageFormat
  if (schema === undefined) return json()
  const original = schema[ORIGINALS] && originalOf(schema, fullNameOf(recordsOf(parseSchema(schema))[0]))
  if (!original) return avro()
  return (original as Original).language === 'PROTOBUF' ? protobuf() : jsonSchema()
}
