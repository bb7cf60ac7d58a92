/** How a topic's values are encoded. These are plain data, and importing them loads no codec. */
import { BadValueError, UsageError } from '../../engine/diagnostics/errors.js'
import { noteDeclared } from '../../engine/diagnostics/user-stack.js'
import type { AnySchema, AvroJson, Format, Row } from '../../engine/records/schema.js'
import { strictUtf8 } from '../avro/utf8.js'
import { checkFormatOptions, TIME_OPTIONS } from '../options.js'
import type { TimeOptions } from '../text/parse-time.js'

const FRAMINGS = ['confluent', 'single-object', 'bare'] as const

export type Framing = (typeof FRAMINGS)[number]

const NAMINGS = ['topic', 'record', 'topic-record'] as const

/**
 * The registry subject of a topic's values, for `avro()`, `protobuf()` and `jsonSchema()`.
 *
 * @example
 * const options: SubjectOptions = { naming: 'topic-record' }
 */
export interface SubjectOptions extends Pick<TimeOptions, 'truncateTimes' | 'epochUnit'> {
  /** The registry subject of the values. The default is `TOPIC-value`. */
  readonly subject?: string
  /** With `record` each type's subject is its full name, and with `topic-record` that after `TOPIC-`. The default is `topic`. */
  readonly naming?: (typeof NAMINGS)[number]
}

/**
 * The options of `avro()`.
 *
 * @example
 * const options: AvroOptions = { framing: 'bare', key: 'long' }
 */
export interface AvroOptions extends SubjectOptions {
  /** What comes before the Avro bytes. The default is `confluent` with a registry, and `single-object` without. */
  readonly framing?: Framing
  /** The schema of a sink's keys, or of a table's bare keys: `'long'`, or a record. Without it, keys are strings. */
  readonly key?: AnySchema | AvroJson
}

export interface AvroMessages extends Format, Omit<AvroOptions, 'key'> {
  readonly medium: 'message'
  readonly kind: 'avro'
  readonly key?: AvroJson
}

export interface JsonMessages extends Format, TimeOptions {
  readonly medium: 'message'
  readonly kind: 'json'
}

export interface OtherLanguageMessages extends Format, SubjectOptions {
  readonly medium: 'message'
  readonly kind: 'protobuf' | 'jsonSchema'
}

/**
 * The functions of a format of your own, as `codec()` takes them.
 *
 * @example
 * const celsius: Codec<{ degrees: number }> = { decode: (bytes) => ({ degrees: bytes.readFloatBE(0) }) }
 */
export interface Codec<R = Row> {
  /**
   * Reads a message's value. It gives null for a value of a type that it does not read, and what it throws makes the
   * record bad.
   *
   * @example
   * codec({ decode: (bytes) => (bytes[0] === 1 ? { degrees: bytes.readFloatBE(1) } : null) })
   */
  decode?(bytes: Buffer): R | null
  /**
   * Writes a row as a message's value.
   *
   * @example
   * codec<Order>({ encode: (order) => Buffer.from(`${order.id}|${order.cents}`) })
   */
  encode?(row: R): Uint8Array
}

export interface CodecMessages extends Format, Codec<object> {
  readonly medium: 'message'
  readonly kind: 'codec'
}

export type RegisteredMessages = AvroMessages | OtherLanguageMessages
export type MessageFormat = RegisteredMessages | JsonMessages | CodecMessages

const SUBJECT_OPTIONS = ['subject', 'naming', 'truncateTimes', 'epochUnit'] as const

function checkNaming(format: string, { naming = 'topic', subject }: SubjectOptions): void {
  if (!NAMINGS.includes(naming))
    throw new UsageError(`${format}() has no naming ${JSON.stringify(naming)}. Choose one of ${NAMINGS.join(', ')}.`)
  if (subject !== undefined && naming !== 'topic')
    throw new UsageError(`${format}() takes a subject or a naming, and not both.`)
}

/**
 * A topic of Avro values. This is the default for a source or sink with a schema.
 *
 * @example
 * orders.to('orders-by-id', Order, { key: 'id', format: avro({ key: 'long' }) })
 */
export function avro(options: AvroOptions = {}): AvroMessages {
  checkFormatOptions('avro', options, ['framing', 'key', ...SUBJECT_OPTIONS])
  checkNaming('avro', options)
  const { framing, key } = options
  if (framing !== undefined && !FRAMINGS.includes(framing)) {
    throw new UsageError(`avro() has no framing ${JSON.stringify(framing)}. Choose one of ${FRAMINGS.join(', ')}.`)
  }
  return { ...options, medium: 'message', kind: 'avro', key: (Object(key).avro ?? key) as AvroJson | undefined }
}

/**
 * A topic whose values are JSON objects. The options say how a schema's time fields are read from text.
 *
 * @example
 * t.source('orders', Order, { format: json({ zone: 'Europe/Paris' }) })
 */
export function json(options: TimeOptions = {}): JsonMessages {
  checkFormatOptions('json', options, TIME_OPTIONS)
  return { ...options, medium: 'message', kind: 'json' }
}

function otherLanguage(kind: OtherLanguageMessages['kind'], options: SubjectOptions): OtherLanguageMessages {
  checkFormatOptions(kind, options, SUBJECT_OPTIONS)
  checkNaming(kind, options)
  return { ...options, medium: 'message', kind }
}

/**
 * A topic of Protobuf values in Confluent's framing. This is the default for a schema from a `.proto` file.
 *
 * @example
 * orders.to('events', Order, { format: protobuf({ naming: 'topic-record' }) })
 */
export function protobuf(options: SubjectOptions = {}): OtherLanguageMessages {
  return otherLanguage('protobuf', options)
}

/**
 * A topic of JSON values in Confluent's framing. This is the default for a schema from a `.schema.json` file.
 *
 * @example
 * orders.to('orders', Order, { format: jsonSchema({ subject: 'orders-v2' }) })
 */
export function jsonSchema(options: SubjectOptions = {}): OtherLanguageMessages {
  return otherLanguage('jsonSchema', options)
}

/**
 * A topic in a format of your own. A source needs `decode`, and a sink `encode`.
 *
 * @example
 * t.source('readings', { format: codec({ decode: (bytes) => ({ celsius: bytes.readFloatBE(0) }) }) })
 */
export function codec<R extends object = Row>(functions: Codec<R>): CodecMessages {
  checkFormatOptions('codec', functions, ['decode', 'encode'])
  const given = Object.values(functions)
  if (given.length === 0 || given.some((each) => typeof each !== 'function'))
    throw new UsageError('codec() takes { decode, encode }: functions from bytes to a row, and from a row to bytes.')
  for (const each of given) noteDeclared(each)
  return { ...(functions as Codec<object>), medium: 'message', kind: 'codec' }
}

/**
 * A topic of plain UTF-8 text. A row has it in one field, which is `text` unless another is named.
 *
 * @example
 * t.source<{ line: string }>('logs', { format: text({ field: 'line' }) })
 */
export function text(options: { readonly field?: string } = {}): CodecMessages {
  checkFormatOptions('text', options, ['field'])
  const { field = 'text' } = options
  return codec({
    decode: (bytes) => ({ [field]: strictUtf8(bytes, 0, bytes.length) }),
    encode({ [field]: value }: Row) {
      if (typeof value === 'string' && value.isWellFormed()) return Buffer.from(value)
      throw new BadValueError('must be text, which is all that text() writes', field)
    },
  })
}
