/** Schemas to and from the text of `.avsc` files, container headers and the registry. */
import type { AvroJson } from '../../engine/schema.js'
import { parseJson } from '../json/parse.js'
import { printJson } from '../json/print-any.js'

/** Set on a schema by `tidemark schema types --longs number`. It is no part of the schema that others see. */
export const LONGS_SETTING = 'tidemark.longs'

/** Holds the digits of a default beyond 2^53, so that a schema stays plain JSON. */
export const EXACT_LONG = 'tidemark.long'

function mapValues(value: unknown, replace: (value: unknown) => unknown): unknown {
  const replaced = replace(value)
  if (replaced !== value || typeof value !== 'object' || value === null) return replaced
  if (Array.isArray(value)) return value.map((item) => mapValues(item, replace))
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapValues(item, replace)]))
}

/** Throws BadValueError if the text is not JSON. */
export function schemaFromText(text: string): AvroJson {
  const json = parseJson(text.replace(/^\ufeff/, ''))
  return mapValues(json, (value) => (typeof value === 'bigint' ? { [EXACT_LONG]: String(value) } : value)) as AvroJson
}

export function schemaToText(json: AvroJson): string {
  const shared = Object(json)[LONGS_SETTING] ? { ...(json as object), [LONGS_SETTING]: undefined } : json
  return printJson(
    mapValues(shared, (value) => (Object(value)[EXACT_LONG] ? BigInt(Object(value)[EXACT_LONG]) : value)),
  )
}
