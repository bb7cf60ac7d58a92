/** How a topic's values are encoded. These are plain data, and importing them loads no codec. */
import { UsageError } from '../../engine/errors.js'
import type { AnySchema, AvroJson, Format } from '../../engine/schema.js'
import { checkFormatOptions, TIME_OPTIONS } from '../options.js'
import type { TimeOptions } from '../text/parse-time.js'

const FRAMINGS = ['confluent', 'single-object', 'bare'] as const

export type Framing = (typeof FRAMINGS)[number]

export interface AvroOptions extends Pick<TimeOptions, 'truncateTimes' | 'epochUnit'> {
  /** What comes before the Avro bytes. The default is `confluent` with a registry, and `single-object` without. */
  readonly framing?: Framing
  /** The schema of a sink's keys, or of a table's bare keys: `'long'`, or a record. Without it, keys are strings. */
  readonly key?: AnySchema | AvroJson
  /** The registry subject of the values. The default is `TOPIC-value`. */
  readonly subject?: string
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

export type MessageFormat = AvroMessages | JsonMessages

/** A topic of Avro values. This is the default for a source or sink with a schema. */
export function avro(options: AvroOptions = {}): AvroMessages {
  checkFormatOptions('avro', options, ['framing', 'key', 'subject', 'truncateTimes', 'epochUnit'])
  const { framing, key } = options
  if (framing !== undefined && !FRAMINGS.includes(framing)) {
    throw new UsageError(`avro() has no framing ${JSON.stringify(framing)}. Choose one of ${FRAMINGS.join(', ')}.`)
  }
  return { ...options, medium: 'message', kind: 'avro', key: (Object(key).avro ?? key) as AvroJson | undefined }
}

/** A topic whose values are JSON objects. The options say how a schema's time fields are read from text. */
export function json(options: TimeOptions = {}): JsonMessages {
  checkFormatOptions('json', options, TIME_OPTIONS)
  return { ...options, medium: 'message', kind: 'json' }
}
