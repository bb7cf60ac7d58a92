/** Rows from JSON text. With a schema the JSON is plain: unions are not wrapped, as they are in Avro's own JSON. */
import { BadValueError } from '../../engine/errors.js'
import type { Row } from '../../engine/schema.js'
import { Code, fieldAccess, quote } from '../avro/code.js'
import { fitString, inField, isObject, MAP_ENTRY, symbolIndex, within } from '../avro/fit.js'
import {
  type AvroType,
  isDecimal,
  isNullable,
  isScalar,
  type RecordType,
  typesWithin,
  type UnionType,
} from '../avro/types.js'
import type { TimeOptions } from '../text/parse-time.js'
import { JsonNumber, parseExact, parseJson, parseRounded } from './parse.js'
import { type Convert, jsonMisfit, scalarFromJson } from './read-scalar.js'

export interface JsonReadOptions extends TimeOptions {
  /** With a schema, the only fields to convert and keep. */
  readonly wanted?: readonly string[]
}

/** Reads one JSON object as a row: by the schema, or with none as it comes. The reader throws BadValueError. */
export function jsonRowReader(type: RecordType | undefined, options: JsonReadOptions = {}): (text: string) => Row {
  if (!type) {
    return (text) => {
      const row = parseJson(text)
      if (isObject(row)) return row
      throw new BadValueError('is not a JSON object', undefined, text)
    }
  }
  const { wanted } = options
  const kept = wanted ? { ...type, fields: type.fields.filter(({ name }) => wanted.includes(name)) } : type
  return jsonValueReader(kept, options) as (text: string) => Row
}

/** Reads JSON text as a value of any type. */
export function jsonValueReader(type: AvroType, options: TimeOptions = {}): (text: string) => unknown {
  const convert = jsonConverter(type, options)
  const needsDigits = [...typesWithin(type)].some((held) => isScalar(held) && (held.big || isDecimal(held)))
  const parse = needsDigits ? parseExact : parseRounded
  return (text) => convert(parse(text))
}

/** Converts what `parseExact` gave to a value of the type. */
export function jsonConverter(type: AvroType, options: TimeOptions = {}): Convert {
  return new Converters(options).of(type)
}

const isJsonObject = (value: unknown): value is Row => isObject(value) && !(value instanceof JsonNumber)

/** Ranks a union's branches: text stays text, a float would round, and a record would drop the keys that it lacks. */
function loss(type: AvroType, value: unknown): number {
  if (typeof value === 'string') return type.kind === 'string' ? 0 : 1
  if (type.kind !== 'record' || !isJsonObject(value)) return type.kind === 'float' ? 1 : 0
  return Object.keys(value).filter((key) => !type.fields.some(({ name }) => name === key)).length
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
    let convert: Convert
    // A recursive type reaches itself through this until its own code is built.
    this.records.set(type, (value) => convert(value))
    const code = new Code()
    const reads = type.fields.map(({ name, type: held, makeDefault }, index) => {
      const read = `${code.bind(this.of(held))}(v${index})`
      const missing = makeDefault ? `${code.bind(makeDefault)}()` : isNullable(held) ? 'null' : read
      return `field = ${quote(name)}; let v${index} = ${fieldAccess('json', name)}; v${index} = v${index} === undefined ? ${missing} : ${read};`
    })
    convert = code.build(`(json) => {
if (!${code.bind(isJsonObject)}(json)) throw ${code.bind(jsonMisfit)}(${code.bind(type)}, json);
let field;
try {
${reads.join('\n')}
return { ${type.fields.map(({ name }, index) => `${quote(name)}: v${index}`).join(', ')} };
} catch (error) { throw ${code.bind(within)}(field, error); } }`)
    this.records.set(type, convert)
    return convert
  }
}
