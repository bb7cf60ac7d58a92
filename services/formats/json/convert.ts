/** Parsed JSON to values of a type. A union's value may be plain, or wrapped in its branch's name as in Avro's own JSON. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../engine/plan/field-tracker.js'
import type { Row } from '../../engine/records/schema.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { fieldCode } from '../../engine/values/codegen.js'
import { Decimal } from '../../engine/values/decimal.js'
import { spellsNumber } from '../../engine/values/numeric.js'
import { matchFields, noneOfOurs } from '../adapter/fields.js'
import { typeChecker } from '../adapter/other-types.js'
import { type Convert, jsonMisfit, rounds, scalarFromJson, type TextOptions } from '../adapter/scalars.js'
import { Code, quote } from '../avro/code.js'
import { defaultValue } from '../avro/defaults.js'
import {
  type AvroType,
  fullNameOf,
  isNullable,
  isScalar,
  type RecordField,
  type RecordType,
  type UnionType,
  withoutNull,
} from '../avro/types.js'
import { branchNamedBy, refuseTie, tagged } from '../avro/unions.js'
import { fitString, inField, isObject, MAP_ENTRY, symbolRead, within } from '../avro/value-checks.js'
import { NamedValue } from './connect.js'
import { JsonNumber } from './parse.js'

/** Converts what `parseExact` gave to a value of the type. `fieldTracker` are told of the outermost record's fields. */
export function jsonConverter(type: AvroType, options: TextOptions = {}, fieldTracker?: FieldTracker): Convert {
  return new Converters(options, type, fieldTracker).of(type)
}

/** The same, and what converts a record from an array that has the value of each of `keys`. */
export function recordConverters(
  type: RecordType,
  keys: readonly string[],
  options: TextOptions,
  fieldTracker?: FieldTracker,
): [ofObject: Convert, ofValues: Convert] {
  const converters = new Converters(options, type, fieldTracker)
  return [converters.of(type), converters.fields(type, (key) => `json[${keys.indexOf(key)}]`)]
}

/** The keys that a field may be under as they stand, best first. */
export function keysOf({ name, aliases }: RecordField, { fields }: RecordType): string[] {
  return [name, ...aliases.filter((alias) => !fields.some((other) => other.name === alias))]
}

const isJsonObject = (value: unknown): value is Row =>
  isObject(value) && !(value instanceof JsonNumber || value instanceof NamedValue)

function isShapedLike({ kind }: AvroType, value: unknown): boolean {
  if (kind === 'map' || kind === 'record') return isJsonObject(value)
  return kind === 'array' ? Array.isArray(value) : kind === 'double' && value instanceof JsonNumber
}

function isRoundedBy(type: AvroType, value: unknown): boolean {
  const digits = value instanceof JsonNumber ? value.text : value
  return typeof digits === 'string' && spellsNumber(digits) && rounds(type, Decimal.from(digits))
}

/** Ranks a union's branches: text stays text, a float or a double may round, and a record would drop the keys that it lacks. */
function loss(type: AvroType, value: unknown): number {
  if (typeof value === 'string')
    return type.kind === 'string'
      ? 0
      : type.kind === 'enum' && !type.symbols.includes(value)
        ? 3
        : isScalar(type) && !type.logical && type.kind !== 'bytes' && type.kind !== 'fixed'
          ? 2 + (isRoundedBy(type, value) ? (type.kind === 'float' ? 0.75 : 0.5) : 0)
          : 1
  if (type.kind === 'double') return isRoundedBy(type, value) ? 0.5 : 0
  if (type.kind !== 'record' || !isJsonObject(value)) return type.kind === 'float' ? 1 : 0
  const keys = Object.keys(value)
  const matches = matchFields(type.fields, keys)
  const lacking = matches.filter((match) => match.length === 0).length
  return keys.length - (matches.length - lacking) + (lacking > 0 ? 0.5 : 0)
}

const MOST_SPELLINGS = 256

/** Gives an object whose keys are in another case or spacing under the fields' own names. */
function respeller(type: RecordType): (json: Row) => Row {
  const known = new Map<string, (readonly [name: string, key: string])[]>()
  const pairsOf = (keys: readonly string[]): (readonly [string, string])[] =>
    matchFields(type.fields, keys).flatMap(([at, other], index) => {
      const { name } = type.fields[index]
      if (other !== undefined) throw new BadValueError('is there in two spellings', name, `${keys[at]}, ${keys[other]}`)
      return at === undefined ? [] : [[name, keys[at]] as const]
    })
  return (json) => {
    const keys = Object.keys(json)
    const id = JSON.stringify(keys)
    const pairs = known.get(id) ?? pairsOf(keys)
    if (known.size < MOST_SPELLINGS && id.length < 10_000) known.set(id, pairs)
    if (pairs.length === 0 && keys.some((key) => key !== TYPE_FIELD)) throw noneOfOurs(type, keys)
    return pairs.every(([name, key]) => name === key)
      ? json
      : Object.fromEntries(pairs.map(([name, key]) => [name, json[key]]))
  }
}

function otherTypeRefuser(type: RecordType): ((json: Row) => void) | undefined {
  if (type.fields.some((field) => keysOf(field, type).includes(TYPE_FIELD))) return undefined
  const check = typeChecker(type)
  return ({ [TYPE_FIELD]: tag }) => {
    if (tag !== undefined) inField(TYPE_FIELD, () => check(tag))
  }
}

/** Code that is true of a value that the type takes as it is. All fields share the converters' code, which makes a call of one slow. */
function usualCode(type: AvroType, value: string): string | undefined {
  const only = withoutNull(type)
  if (!isScalar(only) || only.logical || only.big) return undefined
  if (only.kind === 'string') return `typeof ${value} === 'string' && ${value}.isWellFormed()`
  if (only.kind === 'long') return `Number.isSafeInteger(${value}) && ${value} !== 0`
  return only.kind === 'double' ? `Number.isFinite(${value})` : undefined
}

class Converters {
  private readonly made = new Map<AvroType, Convert>()

  constructor(
    private readonly options: TextOptions,
    private readonly root: AvroType,
    private readonly fieldTracker: FieldTracker | undefined,
  ) {}

  of(type: AvroType): Convert {
    const convert = this.made.get(type) ?? this.make(type)
    this.made.set(type, convert)
    return convert
  }

  private make(type: AvroType): Convert {
    switch (type.kind) {
      case 'record':
        return this.record(type)
      case 'union':
        return this.union(type)
      case 'enum':
        return (value) => symbolRead(type, value)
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
    const branches = type.branches.filter(({ kind }) => kind !== 'null')
    const plain = branches.length === 1 ? this.of(branches[0]) : this.eitherOf(type, branches)
    const unwrap = this.unwrapper(type, branches, plain)
    return (value) => (value === null && nullable ? null : isJsonObject(value) ? unwrap(value) : plain(value))
  }

  private branch(union: UnionType, branch: AvroType, value: unknown): unknown {
    return tagged(union, branch, this.of(branch)(value))
  }

  /** Reads `{"int": 7}`, unless a map or a record of the union takes that object as it is. */
  private unwrapper(union: UnionType, branches: readonly AvroType[], plain: Convert): (value: Row) => unknown {
    const byName = new Map(
      branches.map((branch) => [branch.avsc.name === undefined ? branch.kind : fullNameOf(branch), branch]),
    )
    return (value) => {
      const [key, other] = Object.keys(value)
      const branch = other === undefined ? byName.get(key) : undefined
      if (branch === undefined) return plain(value)
      if (
        branches.some(
          (held) => held.kind === 'map' || (held.kind === 'record' && held.fields.some(({ name }) => name === key)),
        )
      ) {
        try {
          return plain(value)
        } catch {}
      }
      // There, bytes are a string with a character for each, as in a default.
      const isBytes = (branch.kind === 'bytes' || branch.kind === 'fixed') && typeof value[key] === 'string'
      return isBytes ? defaultValue(branch, value[key]) : this.branch(union, branch, value[key])
    }
  }

  private eitherOf(union: UnionType, branches: readonly AvroType[]): Convert {
    const attempt = (value: unknown): unknown => {
      const named = branchNamedBy(union, value)
      if (named >= 0) return this.branch(union, union.branches[named], value)
      const taken: { branch: AvroType; lost: number; value: unknown }[] = []
      const refusals: unknown[] = []
      for (const [lost, branch] of branches
        .map((each) => [loss(each, value), each] as const)
        .sort(([a], [b]) => a - b)) {
        if (taken.length > 0 && (lost > taken[0].lost || taken[0].branch.kind !== 'record')) break
        try {
          taken.push({ branch, lost, value: this.branch(union, branch, value) })
        } catch (error) {
          if (isShapedLike(branch, value)) refusals.push(error)
        }
      }
      // The one branch that is meant knows what is wrong, and where.
      if (taken.length === 0) throw refusals.length === 1 ? refusals[0] : jsonMisfit(union, value)
      refuseTie(taken.map(({ branch }) => branch))
      return taken[0].value
    }
    // A branch that fails deep inside is tried again from each level above it, which without this takes exponential time.
    const outcomes = new WeakMap<object, { value: unknown } | { error: unknown }>()
    return (value) => {
      if (typeof value !== 'object' || value === null) return attempt(value)
      let outcome = outcomes.get(value)
      try {
        outcome ??= { value: attempt(value) }
      } catch (error) {
        outcome = { error }
      }
      outcomes.set(value, outcome)
      if ('error' in outcome) throw outcome.error
      return outcome.value
    }
  }

  private record(type: RecordType): Convert {
    const respell = respeller(type)
    const hasAll = new Code().build<(json: Row) => boolean>(
      `(json) => ${type.fields.map(({ name }) => `${fieldCode('json', name)} !== undefined`).join(' && ') || true}`,
    )
    const refuseOtherType = type === this.root ? otherTypeRefuser(type) : undefined
    const convert: Convert = (json) => {
      if (!isJsonObject(json)) throw jsonMisfit(type, json)
      refuseOtherType?.(json)
      return fromObject(hasAll(json) ? json : respell(json))
    }
    // Set first, for a recursive type to find.
    this.made.set(type, convert)
    const fromObject = this.fields(type, (name) => fieldCode('json', name))
    return convert
  }

  /** Builds the row as one object literal. `access` gives the code that takes a key's value from `json`. */
  fields(type: RecordType, access: (key: string) => string): Convert {
    const code = new Code()
    const fieldTracker = type === this.root ? this.fieldTracker : undefined
    const reads = type.fields.map((field, index) => {
      const { name, type: held, makeDefault } = field
      const value = `v${index}`
      const converted = `${code.bind(this.of(held))}(${value})`
      const isUsual = usualCode(held, value)
      const read = isUsual ? `(${isUsual} ? ${value} : ${converted})` : converted
      const missing = makeDefault ? `${code.bind(makeDefault)}()` : isNullable(held) ? 'null' : read
      const watched = fieldTracker?.fields.indexOf(name) ?? -1
      const seen = watched < 0 ? '' : `${code.bind(fieldTracker?.seen)}[${watched}] = 1, `
      const lookups = keysOf(field, type).map((key) => `if (${value} === undefined) ${value} = ${access(key)};`)
      return `field = ${quote(name)}; let ${value}; ${lookups.join(' ')} ${value} = ${value} === undefined ? ${missing} : (${seen}${read});`
    })
    return code.build(`(json) => {
      let field;
      try {
        ${reads.join('\n')}
        ${fieldTracker?.fields.length ? `${code.bind(fieldTracker)}.hadRows = true;` : ''}
        return { ${type.fields.map(({ name }, index) => `${quote(name)}: v${index}`).join(', ')} };
      } catch (error) { throw ${code.bind(within)}(field, error); }
    }`)
  }
}
