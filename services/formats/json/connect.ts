/** Kafka Connect's JSON, which wraps each value as `{"schema": …, "payload": …}`. Only that schema has its units and scales. */

import type { Logical } from '../../engine/types/logical-types.js'
import { connectTypeNamed } from '../../engine/types/logical-types.js'
import { typeOfLogical } from '../../engine/types/schema-type.js'
import type { TemporalShape } from '../../engine/types/value-type.js'
import { Decimal } from '../../engine/values/decimal.js'
import { signedFrom } from '../avro/logical.js'
import type { ScalarType } from '../avro/types.js'
import { isObject } from '../avro/value-checks.js'
import { timeSpeller } from '../conversion/times.js'
import { parseLong } from '../text/parse-number.js'
import { JsonNumber } from './parse.js'

/** A time or a decimal as Connect wrote it, with what its schema says that it is. */
export class NamedValue {
  constructor(
    readonly plain: unknown,
    private readonly logical: Logical,
  ) {}

  /** Whether a field of this type is better served by its text than by the bare count or bytes. */
  takesText(type: ScalarType): boolean {
    if (this.logical.name === 'decimal')
      return typeof this.plain === 'string' && (type.logical !== undefined || type.kind !== 'bytes')
    return type.logical !== undefined || type.kind === 'string'
  }

  text(): string {
    const { logical, plain } = this
    if (logical.name === 'decimal') {
      const bytes = Buffer.from(plain as string, 'base64')
      return String(new Decimal(signedFrom(bytes, 0, bytes.length), logical.scale))
    }
    const count = parseLong(plain instanceof JsonNumber ? plain.text : String(plain))
    return String(timeSpeller(typeOfLogical(logical, true) as TemporalShape)(count, Number.NaN))
  }
}

export function isEnvelope(json: unknown): json is { schema: unknown; payload: unknown } {
  if (!isObject(json) || !('payload' in json) || Object.keys(json).length !== 2) return false
  return json.schema === null || (isObject(json.schema) && typeof json.schema.type === 'string')
}

/** The payload, with a NamedValue wherever its schema names a time or a decimal. */
export function payloadOf({ schema, payload }: { schema: unknown; payload: unknown }): unknown {
  if (!isObject(schema) || payload === null || payload === undefined) return payload
  const logical = connectTypeNamed(schema.name, schema.parameters)
  if (logical) return new NamedValue(payload, logical)
  // JSON has no number for these, so Connect writes them as text.
  if (/^(float|double)/.test(String(schema.type)) && /^(-?Infinity|NaN)$/.test(String(payload))) return Number(payload)
  if (Array.isArray(payload)) return payload.map((item) => payloadOf({ schema: schema.items, payload: item }))
  if (!isObject(payload) || payload instanceof JsonNumber) return payload
  const fields: unknown[] = Array.isArray(schema.fields) ? schema.fields : []
  const schemas = new Map(fields.map((field) => [Object(field).field, field]))
  return Object.fromEntries(
    Object.entries(payload).map(([key, value]) => [
      key,
      payloadOf({ schema: schemas.get(key) ?? schema.values, payload: value }),
    ]),
  )
}
