/** Schemas to and from the text of `.avsc` files, container headers and the registry. */
import type { AvroJson } from '../../engine/records/schema.js'
import { declaredBy, ORIGINALS } from '../../engine/records/schema.js'
import { LONGS_SETTING } from '../../engine/types/logical-types.js'
import { Decimal } from '../../engine/values/decimal.js'
import { parseJson } from '../json/parse.js'
import { printJson } from '../json/print-any.js'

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
  const plain = (value: unknown): unknown =>
    typeof value === 'bigint' ? { [EXACT_LONG]: String(value) } : value instanceof Decimal ? value.toNumber() : value
  return mapValues(json, plain) as AvroJson
}

function shared(given: AvroJson): unknown {
  const json = declaredBy(given)
  const bare = (type: AvroJson): AvroJson =>
    Object(type)[LONGS_SETTING] || Object(type)[ORIGINALS]
      ? { ...(type as object), [LONGS_SETTING]: undefined, [ORIGINALS]: undefined }
      : type
  const own = Array.isArray(json) ? json.map(bare) : bare(json)
  return mapValues(own, (value) => (Object(value)[EXACT_LONG] ? BigInt(Object(value)[EXACT_LONG]) : value))
}

export function schemaToText(json: AvroJson): string {
  return printJson(shared(json))
}

export function schemaToFileText(json: AvroJson): string {
  return `${laidOut(shared(json))}\n`
}

const WIDTH = 110

/** Indented JSON, with a field that fits on one line kept on one. */
export function laidOut(json: unknown, indent = ''): string {
  if (typeof json !== 'object' || json === null) return printJson(json)
  const inner = `${indent}  `
  const [open, close] = Array.isArray(json) ? '[]' : '{}'
  const entries = Object.entries(json).filter(([, value]) => value !== undefined)
  const parts = entries.map(([key, value]) => `${open === '[' ? '' : `${printJson(key)}: `}${laidOut(value, inner)}`)
  const gap = open === '{' && parts.length > 0 ? ' ' : ''
  const line = `${open}${gap}${parts.join(', ')}${gap}${close}`
  const isOutline = indent === '' || (indent === '  ' && open === '[')
  if (parts.length === 0 || (!isOutline && inner.length + line.length <= WIDTH && !line.includes('\n'))) return line
  return `${open}\n${parts.map((part) => `${inner}${part}`).join(',\n')}\n${indent}${close}`
}
