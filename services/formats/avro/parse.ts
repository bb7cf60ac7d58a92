import type { Type } from 'avsc/lib/types.js'
import { messageOf, UsageError } from '../../engine/errors.js'
import type { AvroJson, AvroRecord } from '../../engine/schema.js'
import { type Attributes, declarationOf, leastValues, parseWithAvsc } from './avsc.js'
import { defaultValue } from './defaults.js'
import { MAX_EMPTY_VALUES } from './limits.js'
import { logicalTypeOf } from './logical.js'
import { LONGS_SETTING } from './schema-text.js'
import { type AvroType, type Field, type RecordType, type ScalarType, typesWithin } from './types.js'

const parsed = new WeakMap<object, AvroType>()

/** Parses a schema of the user's. Throws UsageError if it is not valid. */
export function parseSchema(json: AvroRecord): RecordType
export function parseSchema(json: AvroJson): AvroType
export function parseSchema(json: AvroJson): AvroType {
  const known = typeof json === 'object' ? parsed.get(json) : undefined
  if (known) return known
  const type = parseWriterSchema(json)
  for (const record of typesWithin(type)) if (record.kind === 'record') checkDefaults(record)
  if (typeof json === 'object') parsed.set(json, type)
  return type
}

/** Parses the schema that data came with. Reading never uses its defaults, so a wrong one is no obstacle. */
export function parseWriterSchema(json: AvroJson): AvroType {
  const { name, [LONGS_SETTING]: longs } = Object(json) as Attributes
  try {
    return new Describer(longs === 'number').describe(parseWithAvsc(json))
  } catch (error) {
    const which = typeof name === 'string' ? ` ${JSON.stringify(name)}` : ''
    throw new UsageError(`The Avro schema${which} is not valid: ${messageOf(error)}.`)
  }
}

function checkDefaults(record: RecordType): void {
  for (const field of record.fields) {
    try {
      field.makeDefault?.()
    } catch (error) {
      throw new UsageError(`The default of ${record.avsc.name}.${field.name} is not valid: ${messageOf(error)}.`)
    }
  }
}

class Describer {
  private readonly named = new Map<Type, AvroType>()

  constructor(private readonly longsAsNumbers: boolean) {}

  /** `tsType` is the attribute of the field that holds the type. */
  describe(avsc: Type, tsType?: unknown): AvroType {
    const declared = declarationOf(avsc)
    if (!declared) return { kind: 'union', avsc, branches: avsc.types.map((branch) => this.describe(branch, tsType)) }
    const kind = declared.type
    if (kind === 'array') return { kind, avsc, items: this.describe(avsc.itemsType, tsType) }
    if (kind === 'map') return { kind, avsc, items: this.describe(avsc.valuesType, tsType) }
    const known = this.named.get(avsc)
    if (known) return known
    if (kind === 'record' || kind === 'error') return this.record(avsc, declared.fields as Attributes[])
    if (kind !== 'enum') return this.scalar(avsc, declared, declared.tsType ?? tsType)
    const type = { kind, avsc, symbols: avsc.symbols } as const
    this.named.set(avsc, type)
    return type
  }

  private scalar(avsc: Type, declared: Attributes, tsType: unknown): ScalarType {
    const kind = declared.type as ScalarType['kind']
    const logical = logicalTypeOf(declared)
    if (kind !== 'long') return { kind, avsc, logical, big: false }
    if (tsType !== undefined && tsType !== 'number' && tsType !== 'bigint') {
      throw new Error('the tsType of a long is "number" or "bigint"')
    }
    // Nanoseconds since 1970 passed 2^53 in April of that year.
    const usuallyBig = logical ? 'unit' in logical && logical.unit === 'nanos' : !this.longsAsNumbers
    return { kind, avsc, logical, big: tsType === undefined ? usuallyBig : tsType === 'bigint' }
  }

  private record(avsc: Type, declared: readonly Attributes[]): RecordType {
    if (leastValues(avsc) > MAX_EMPTY_VALUES) {
      throw new Error(`${avsc.name} always contains itself, or more than ${MAX_EMPTY_VALUES} values`)
    }
    const fields: Field[] = []
    const record: RecordType = { kind: 'record', avsc, fields }
    this.named.set(avsc, record)
    for (const [index, { name, aliases, doc, type: held }] of avsc.fields.entries()) {
      const { default: json, tsType } = declared[index]
      const type = this.describe(held, tsType)
      fields.push({
        name,
        aliases,
        doc,
        type,
        makeDefault: json === undefined ? undefined : () => defaultValue(type, json),
      })
    }
    return record
  }
}
