/** The type that an Avro schema describes. It reads the JSON alone, so a plan has its types before any codec is loaded. */
import type { AvroJson } from '../records/schema.js'
import { declaredBy } from '../records/schema.js'
import type { Attributes, Logical } from './logical-types.js'
import { isHeldAsBigint, LONGS_SETTING, logicalTypeOf } from './logical-types.js'
import type { ValueType } from './value-type.js'
import { orNull, recordType, UNKNOWN } from './value-type.js'

const PRIMITIVES = new Map<unknown, ValueType>([
  ['null', { kind: 'null' }],
  ['boolean', { kind: 'boolean' }],
  ['int', { kind: 'integer' }],
  ['long', { kind: 'long', big: true }],
  ['float', { kind: 'double', float: true }],
  ['double', { kind: 'double' }],
  ['string', { kind: 'text' }],
  ['enum', { kind: 'text' }],
  ['bytes', { kind: 'bytes' }],
  ['fixed', { kind: 'bytes' }],
])

const LONG_AS_NUMBER: ValueType = { kind: 'long' }

const described = new WeakMap<object, ValueType>()

/** What is not valid comes out as unknown. The codecs refuse it, with the reason. */
export function typeOfSchema(schema: AvroJson): ValueType {
  const type =
    described.get(Object(schema)) ??
    new Describer(Object(schema)[LONGS_SETTING]).describe(declaredBy(schema), '', undefined)
  described.set(Object(schema), type)
  return type
}

class Describer {
  private readonly named = new Map<string, ValueType>()

  constructor(private readonly longs: unknown) {}

  describe(json: unknown, around: string, tsType: unknown): ValueType {
    if (json === 'long' && !isHeldAsBigint({}, tsType, this.longs)) return LONG_AS_NUMBER
    if (typeof json === 'string')
      return PRIMITIVES.get(json) ?? this.named.get(qualified(json, around)) ?? this.named.get(json) ?? UNKNOWN
    if (Array.isArray(json)) return unionOf(json.map((branch) => this.describe(branch, around, tsType)))
    const declared = Object(json) as Attributes
    const { type, name, namespace = around, fields } = declared
    if (type === undefined) return UNKNOWN
    if (type === 'array') return { kind: 'list', items: this.describe(declared.items, around, tsType) }
    if (type === 'map') return { kind: 'map', items: this.describe(declared.values, around, tsType) }
    const fullName = qualified(String(name), String(namespace ?? ''))
    if (Array.isArray(fields)) return this.record(fullName, fields)
    const heldAs = declared.tsType ?? tsType
    const scalar = this.logical(declared, heldAs) ?? this.describe(type, around, heldAs)
    if (type === 'enum' || type === 'fixed') this.named.set(fullName, scalar)
    return scalar
  }

  private record(name: string, declared: readonly (Attributes | null)[]): ValueType {
    const fields = new Map<string, ValueType>()
    const record: ValueType = { kind: 'record', name, fields }
    this.named.set(name, record)
    const namespace = name.slice(0, Math.max(0, name.lastIndexOf('.')))
    for (const field of declared) fields.set(String(field?.name), this.describe(field?.type, namespace, field?.tsType))
    return record
  }

  private logical(declared: Attributes, tsType: unknown): ValueType | undefined {
    const logical = logicalTypeOf(declared)
    return logical && typeOfLogical(logical, declared.type === 'long' && isHeldAsBigint(declared, tsType, this.longs))
  }
}

export function typeOfLogical(logical: Logical, big: boolean): ValueType {
  switch (logical.name) {
    case 'timestamp':
      return { kind: 'timestamp', unit: logical.unit, local: logical.local, big }
    case 'time':
      return { kind: 'time', unit: logical.unit, big }
    case 'decimal':
      return { kind: 'decimal', scale: logical.scale }
    case 'big-decimal':
      return { kind: 'decimal' }
    case 'date':
      return { kind: 'date' }
    case 'uuid':
      return { kind: 'text' }
    case 'duration':
      return recordType(['months', 'days', 'milliseconds'].map((part) => [part, { kind: 'integer' }]))
  }
}

function qualified(name: string, namespace: string): string {
  return name.includes('.') || namespace === '' ? name.replace(/^\./, '') : `${namespace}.${name}`
}

function unionOf(all: readonly ValueType[]): ValueType {
  const branches = all.filter(({ kind }) => kind !== 'null')
  const type: ValueType = branches.length > 1 ? { kind: 'union', branches } : (branches[0] ?? { kind: 'null' })
  return branches.length < all.length ? orNull(type) : type
}
