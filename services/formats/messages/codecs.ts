/** The codecs of topics. One `MessageCodecs` serves a thread, so that its sources share what the registry has said. */
import type { ByteWriter } from '../../engine/bytes/writer.js'
import { UsageError } from '../../engine/errors.js'
import type { Sightings } from '../../engine/plan/sightings.js'
import type { AvroJson, AvroRecord, Format, Row } from '../../engine/schema.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { AvroEncoder } from '../avro/codec.js'
import { fingerprintOf } from '../avro/fingerprint.js'
import { parseSchema } from '../avro/parse.js'
import { jsonPrinter } from '../json/print.js'
import { RegistryClient } from '../registry/client.js'
import type { CallContext } from '../registry/request.js'
import { type AvroMessages, avro, type Framing, json, type MessageFormat } from './formats.js'
import { confluentHeader, singleObjectHeader } from './framing.js'
import { avroKeyEncoder, type EncodeKey, encodeStringKey, KeyDecoder } from './keys.js'
import type { MessageSettings } from './settings.js'
import { ValueDecoder } from './value-decoder.js'
import { Writers } from './writers.js'

export type { KeyDecoder } from './keys.js'
export type { ValueDecoder } from './value-decoder.js'
export { SchemaNeeded } from './writers.js'

/** What a source or sink says about its records. A format that is for files is ignored. */
export interface MessageShape {
  readonly schema?: AvroRecord
  readonly format?: Format
  /** Of a source's rows. */
  readonly sightings?: Sightings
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
  private readonly writers: Writers

  constructor({ registry, schemaFolders = ['schemas'] }: MessageSettings = {}, context: CallContext = {}) {
    this.registry = registry && new RegistryClient(registry, context)
    this.writers = new Writers(this.registry, schemaFolders)
  }

  /** With `wanted`, rows read from Avro have only those fields. */
  decoder(shape: MessageShape, wanted?: readonly string[], topic?: string): ValueDecoder {
    const { schema, sightings, onType, keyFields } = shape
    const format = formatOf(shape)
    const subject = (format.kind === 'avro' ? format.subject : undefined) ?? (topic && `${topic}-value`)
    if (format.kind === 'json') {
      const eitherWay = shape.format?.medium !== 'message' && this.registry !== undefined
      return new ValueDecoder(this.writers, {
        ...format,
        schema,
        sightings,
        onType,
        subject,
        keyFields,
        encodings: eitherWay ? ['confluent', 'json'] : ['json'],
      })
    }
    const framing = this.framingOf(format)
    if (framing === 'bare' && !schema)
      throw new UsageError('Avro with no framing can only be read with a schema. Give one.')
    if (framing === 'single-object' && schema) this.writers.checkVersionsOf(schema)
    return new ValueDecoder(this.writers, { schema, wanted, onType, subject, keyFields, encodings: [framing] })
  }

  keyDecoder(shape: MessageShape, fields: readonly string[], topic?: string): KeyDecoder {
    const format = formatOf(shape)
    const bare = format.kind === 'avro' && format.framing === 'bare' ? format.key : undefined
    return new KeyDecoder(this.writers, { schema: shape.schema, fields, bare, subject: topic && `${topic}-key` })
  }

  /** Registers or looks up the topic's schemas, if it uses the registry. `encodeKey` takes the values of `keyFields`. */
  async encoder(topic: string, shape: MessageShape, keyFields: readonly string[] = []): Promise<MessageEncoder> {
    const { schema } = shape
    const format = formatOf(shape)
    if (format.kind === 'json') {
      const print = jsonPrinter(schema && parseSchema(schema))
      const { spell } = shape
      return { encode: spell ? (row, out) => print(spell(row), out) : print, encodeKey: encodeStringKey }
    }
    if (!schema) throw new UsageError(`Avro can only be written to ${topic} with a schema. Give one, or use json().`)
    const { key, subject = `${topic}-value` } = format
    const framing = this.framingOf(format)
    const encoder = new AvroEncoder(parseSchema(schema))
    if (framing === 'single-object') this.writers.checkVersionsOf(schema)
    const header = await this.headerFor(schema, framing, subject)
    return {
      encode: (row, out) => encoder.encode(row, out, header),
      encodeKey:
        key === undefined
          ? encodeStringKey
          : avroKeyEncoder(key, keyFields, await this.headerFor(key, framing, `${topic}-key`), framing === 'confluent'),
    }
  }

  private framingOf({ framing }: AvroMessages): Framing {
    if (framing === 'confluent' && !this.registry)
      throw new UsageError("Confluent's framing needs a registry. Give --registry URL.")
    return framing ?? (this.registry ? 'confluent' : 'single-object')
  }

  private async headerFor(schema: AvroJson, framing: Framing, subject: string): Promise<Buffer> {
    const type = parseSchema(schema)
    if (framing === 'confluent') return confluentHeader(await (this.registry as RegistryClient).idOf(subject, schema))
    return framing === 'bare' ? Buffer.alloc(0) : singleObjectHeader(fingerprintOf(type))
  }
}

function formatOf({ schema, format }: MessageShape): MessageFormat {
  if (format?.medium === 'message') return format as MessageFormat
  return schema ? avro() : json()
}
