import type { Type } from 'avsc/lib/types.js'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { AvroJson, AvroRecord } from '../../engine/records/schema.js'
import { declaredBy, rowSchemaOf } from '../../engine/records/schema.js'
import type { Attributes } from '../../engine/types/logical-types.js'
import { isHeldAsBigint, LONGS_SETTING, logicalTypeOf, MAX_DECIMAL_DIGITS } from '../../engine/types/logical-types.js'
import { declarationOf, leastValues, parseWithAvsc } from './avsc.js'
import { defaultMaker } from './defaults.js'
import { MAX_EMPTY_VALUES } from './limits.js'
import { isJavaName, unescapedName, unqualified } from './names.js'
import {
  type AvroType,
  fullNameOf,
  nameOf,
  type RecordField,
  type RecordType,
  type ScalarType,
  typesWithin,
} from './types.js'

const parsed = new WeakMap<object, AvroType>()

/** Parses a schema of the user's. Throws UsageError if it is not valid. */
export function parseSchema(json: AvroJson): AvroType {
  const known = typeof json === 'object' ? parsed.get(json) : undefined
  if (known) return known
  const type = describe(json, Object(json)[LONGS_SETTING] === AS_WRITTEN)
  for (const held of Object(json)[LONGS_SETTING] === AS_WRITTEN ? [] : typesWithin(type)) {
    checkNames(held)
    if (held.kind === 'record') checkDefaults(held)
  }
  if (typeof json === 'object') parsed.set(json, type)
  return type
}

/** For a format whose rows all have the same columns. */
export function parseRecordSchema(json: AvroRecord): RecordType {
  const type = parseSchema(json)
  if (type.kind === 'record') return type
  throw new UsageError(`The schema ${json.name} is a union, which only Avro and JSON hold. Map its rows to one record.`)
}

/** Parses the schema that data came with. Reading never uses its defaults, so a wrong one is no obstacle. */
export function parseWriterSchema(json: AvroJson): AvroType {
  return describe(json, true)
}

const AS_WRITTEN = 'as written'

/** A writer's schema, to be used where the user gave none. */
export function asReaderSchema(json: AvroJson): AvroRecord {
  return { ...rowSchemaOf(json), [LONGS_SETTING]: AS_WRITTEN }
}

function checkNames(type: AvroType): void {
  const members =
    type.kind === 'record' ? type.fields.map(({ name }) => name) : type.kind === 'enum' ? type.symbols : []
  const wrong = (type.avsc.name === undefined ? [] : [unqualified(fullNameOf(type)), ...members]).find(
    (name) => !isJavaName(name),
  )
  if (wrong !== undefined) {
    throw new UsageError(
      `The Avro schema of ${nameOf(type)} is not valid: ${JSON.stringify(wrong)} is an invalid name. Use letters, digits and "_", and keep this as an alias.`,
    )
  }
}

function describe(json: AvroJson, widens: boolean): AvroType {
  const { name, [LONGS_SETTING]: longs } = Object(json) as Attributes
  try {
    return new Describer(longs, widens).describe(parseWithAvsc(declaredBy(json)))
  } catch (error) {
    const which = typeof name === 'string' ? ` ${JSON.stringify(name)}` : ''
    throw new UsageError(`The Avro schema${which} is not valid: ${unescapedName(messageOf(error))}.`)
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

  constructor(
    private readonly longs: unknown,
    private readonly widens: boolean,
  ) {}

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
    const type = {
      kind,
      avsc,
      symbols: avsc.symbols.map(unescapedName),
      fallback: avsc.default && unescapedName(avsc.default),
    } as const
    this.named.set(avsc, type)
    return type
  }

  private scalar(avsc: Type, declared: Attributes, tsType: unknown): ScalarType {
    const kind = declared.type as ScalarType['kind']
    const logical = logicalTypeOf(declared)
    if (logical?.name === 'decimal' && logical.precision > MAX_DECIMAL_DIGITS)
      throw new Error(`a decimal has at most ${MAX_DECIMAL_DIGITS} digits`)
    if (kind !== 'long') return { kind, avsc, logical, big: false, exactWholes: declared.exactWholes === true }
    if (tsType !== undefined && tsType !== 'number' && tsType !== 'bigint') {
      throw new Error('the tsType of a long is "number" or "bigint"')
    }
    return { kind, avsc, logical, big: isHeldAsBigint(declared, tsType, this.longs), widens: this.widens }
  }

  private record(avsc: Type, declared: readonly Attributes[]): RecordType {
    if (leastValues(avsc) > MAX_EMPTY_VALUES) {
      throw new Error(`${avsc.name} always contains itself, or more than ${MAX_EMPTY_VALUES} values`)
    }
    const fields: RecordField[] = []
    const record: RecordType = { kind: 'record', avsc, fields }
    this.named.set(avsc, record)
    for (const [index, { name, aliases, doc, type: held }] of avsc.fields.entries()) {
      const { default: json, tsType } = declared[index]
      const type = this.describe(held, tsType)
      fields.push({
        name: unescapedName(name),
        aliases,
        doc,
        type,
        makeDefault: json === undefined ? undefined : defaultMaker(type, json),
      })
    }
    return record
  }
}
