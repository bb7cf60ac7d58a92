/** Parsed JSON to values of a type. The JSON is plain: unions are not wrapped, as they are in Avro's own JSON. */
import type { Row } from '../../engine/schema.js'
import { Code, fieldAccess, quote } from '../avro/code.js'
import { fitString, inField, isObject, MAP_ENTRY, symbolIndex, within } from '../avro/fit.js'
import { type AvroType, type Field, isNullable, type RecordType, type UnionType } from '../avro/types.js'
import type { TimeOptions } from '../text/parse-time.js'
import { type Convert, jsonMisfit, scalarFromJson } from './convert-scalar.js'
import { JsonNumber } from './parse.js'

/** Converts what `parseExact` gave to a value of the type. */
export function jsonConverter(type: AvroType, options: TimeOptions = {}): Convert {
  return new Converters(options).of(type)
}

/** Converts a record from an array that has the value of each of `keys`. */
export function fieldsConverter(type: RecordType, keys: readonly string[], options: TimeOptions): Convert {
  return new Converters(options).fields(type, (key) => `json[${keys.indexOf(key)}]`)
}

/** The keys that a field may be under, best first. */
export function keysOf({ name, aliases }: Field, { avsc }: RecordType): string[] {
  return [name, ...aliases.filter((alias) => !avsc.fields.some((other) => other.name === alias))]
}

const isJsonObject = (value: unknown): value is Row => isObject(value) && !(value instanceof JsonNumber)

/** Ranks a union's branches: text stays text, a float would round, and a record would drop the keys that it lacks. */
function loss(type: AvroType, value: unknown): number {
  if (typeof value === 'string') return type.kind === 'string' ? 0 : 1
  if (type.kind !== 'record' || !isJsonObject(value)) return type.kind === 'float' ? 1 : 0
  return Object.keys(value).filter(
    (key) => !type.fields.some(({ name, aliases }) => name === key || aliases.includes(key)),
  ).length
}

class Converters {
  private readonly records = new Map<RecordType, Convert>()

  constructor(private readonly options: TimeOptions) {}

  of(type: AvroType): Convert {
    switch (type.kind) {
      case 'record':
        return this.records.get(type) ?? this.record(type)
      case 'union':
        return this.union(type)
      case 'enum':
        return (value) => type.symbols[symbolIndex(type, value)]
      case 'array': {
        const convert = this.of(type.items)
        return (value) => {
          if (!Array.isArray(value)) throw jsonMisfit(type, value)
          return value.map((item, index) => inField(`[${index}]`, () => convert(item)))
        }
      }
      case 'map': {
        const convert = this.of(type.items)
        return (value) => {
          if (!isJsonObject(value)) throw jsonMisfit(type, value)
          const entries = Object.entries(value)
          return inField(MAP_ENTRY, () =>
            Object.fromEntries(entries.map(([key, item]) => [fitString(key), convert(item)])),
          )
        }
      }
      default:
        return scalarFromJson(type, this.options)
    }
  }

  private union(type: UnionType): Convert {
    const nullable = isNullable(type)
    const branches = type.branches
      .filter(({ kind }) => kind !== 'null')
      .map((held) => ({ held, convert: this.of(held) }))
    if (nullable && branches.length === 1) {
      const [{ convert }] = branches
      return (value) => (value === null ? null : convert(value))
    }
    // A branch that fails deep inside is tried again from each level above it, which without this takes exponential time.
    const outcomes = new WeakMap<object, { value: unknown } | undefined>()
    const attempt = (value: unknown): { value: unknown } | undefined => {
      for (const { convert } of branches.toSorted((a, b) => loss(a.held, value) - loss(b.held, value))) {
        try {
          return { value: convert(value) }
        } catch {}
      }
      return undefined
    }
    return (value) => {
      if (value === null && nullable) return null
      const nests = typeof value === 'object' && value !== null
      if (nests && !outcomes.has(value)) outcomes.set(value, attempt(value))
      const outcome = nests ? outcomes.get(value) : attempt(value)
      if (!outcome) throw jsonMisfit(type, value)
      return outcome.value
    }
  }

  private record(type: RecordType): Convert {
    const convert: Convert = (json) => {
      if (!isJsonObject(json)) throw jsonMisfit(type, json)
      return fromObject(json)
    }
    // Set first, for a recursive type to find.
    this.records.set(type, convert)
    const fromObject = this.fields(type, (name) => fieldAccess('json', name))
    return convert
  }

  /** Builds the row as one object literal. `access` gives the code that takes a key's value from `json`. */
  fields(type: RecordType, access: (key: string) => string): Convert {
    const code = new Code()
    const reads = type.fields.map((field, index) => {
      const { name, type: held, makeDefault } = field
      const value = `v${index}`
      const read = `${code.bind(this.of(held))}(${value})`
      const missing = makeDefault ? `${code.bind(makeDefault)}()` : isNullable(held) ? 'null' : read
      const lookups = keysOf(field, type).map((key) => `if (${value} === undefined) ${value} = ${access(key)};`)
      return `field = ${quote(name)}; let ${value}; ${lookups.join(' ')}
${value} = ${value} === undefined ? ${missing} : ${read};`
    })
    return code.build(`(json) => { let field; try {
${reads.join('\n')}
return { ${type.fields.map(({ name }, index) => `${quote(name)}: v${index}`).join(', ')} };
} catch (error) { throw ${code.bind(within)}(field, error); } }`)
  }
}
