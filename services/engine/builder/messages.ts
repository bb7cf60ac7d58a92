/** A source's options for topics that others own: its message field, and which topics it reads. */

import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import type { MessageField } from '../plan/message-field.js'
import type { AnySchema, Schema } from '../records/schema.js'
import { typeOfSchema } from '../types/schema-type.js'
import { asRecord } from '../types/value-type.js'

/**
 * What a source's `meta` field holds. Bytes that are not UTF-8 are shown as base64.
 *
 * @example
 * t.source('orders', Order, { meta: 'kafka' }).filter((order) => order.kafka.headers.tenant === 'acme')
 */
export type MessageFields<Key = string, Value = string> = {
  key: Key | null
  /** Of a repeated name, the last. */
  headers: { [name: string]: Value | undefined }
  topic: string
  partition: number
  offset: number
  /** Kafka's, in milliseconds. */
  timestamp: number
}

export type MetaOption =
  string | { readonly as: string; readonly key?: 'text' | 'bytes' | AnySchema; readonly headers?: 'text' | 'bytes' }

type KeyOf<M> = M extends { key: 'bytes' } ? Uint8Array : M extends { key: Schema<infer K, unknown> } ? K : string
type HeaderOf<M> = M extends { headers: 'bytes' } ? Uint8Array : string
type NameOf<M> = M extends { as: infer Name extends string } ? Name : M & string

export type WithMeta<R, M> = undefined extends M ? R : R & { [K in NameOf<M>]: MessageFields<KeyOf<M>, HeaderOf<M>> }

export function messageFieldOf(source: string, meta?: MetaOption, schema?: AnySchema): MessageField | undefined {
  if (meta === undefined) return undefined
  const options = typeof meta === 'object' ? meta : { as: meta }
  const owner = `The meta of "${source}"`
  checkOptions(owner, options, ['as', 'key', 'headers'])
  const { as, key = 'text', headers = 'text' } = options
  const kinds: unknown[] = ['text', 'bytes']
  if (typeof as !== 'string' || !/^[A-Za-z]\w*$/.test(as))
    throw new UsageError(`${owner} is the name of a field, of letters, digits and "_", as in { meta: 'kafka' }.`)
  if (!kinds.includes(headers) || !(kinds.includes(key) || 'avro' in Object(key)))
    throw new UsageError(`${owner} gives headers as 'text' or 'bytes', and the key as one of those or by a schema.`)
  if (schema && asRecord(typeOfSchema(schema.avro)).fields.has(as))
    throw new UsageError(`${owner} is "${as}", and its schema has a field of that name. Choose another.`)
  return { as, key, headers }
}

/** As `--in` would give them. */
export function topicsText(source: string, topics?: RegExp | readonly string[]): string | undefined {
  if (topics === undefined) return undefined
  if (topics instanceof RegExp) return String(topics)
  if (Array.isArray(topics) && topics.length > 0 && topics.every((name) => /^[\w.*-]{1,249}$/.test(name)))
    return topics.join()
  throw new UsageError(
    `The topics of "${source}" are a list of names, in which * stands for any text, or a regular expression.`,
  )
}
