/** The API's JSON: a few builders for the routes' schemas, and how values are written. */
export type JsonSchema = Readonly<Record<string, unknown>>

export const text: JsonSchema = { type: 'string' }
export const integer: JsonSchema = { type: 'integer' }
export const number: JsonSchema = { type: 'number' }
export const boolean: JsonSchema = { type: 'boolean' }
export const time: JsonSchema = { type: 'number', description: 'Epoch milliseconds' }

export function oneOf(...values: readonly string[]): JsonSchema {
  return { type: 'string', enum: values }
}

export function nullable(schema: JsonSchema): JsonSchema {
  return { ...schema, type: [schema.type, 'null'] }
}

export function list(items: JsonSchema): JsonSchema {
  return { type: 'array', items }
}

export function object(properties: Readonly<Record<string, JsonSchema>>): JsonSchema {
  return { type: 'object', properties, required: Object.keys(properties) }
}

/** A route's `response`: its answer, and the one shape of every failure. */
export function answers(description: string, schema: JsonSchema): JsonSchema {
  return { 200: { description, ...schema }, default: { description: 'What went wrong', ...object({ error: text }) } }
}

/**
 * A stored value as plain JSON with nothing lost. Longs become text, because most JSON readers would round them;
 * so do NaN and the infinities, and bytes, in hexadecimal.
 */
export function exactJson(value: unknown): unknown {
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value)
  if (typeof value !== 'object' || value === null) return value
  if (value instanceof Uint8Array) return Buffer.from(value).toString('hex')
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>, exactJson)
  if ('toJSON' in value && typeof value.toJSON === 'function') return value.toJSON()
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, exactJson(field)]))
}
