/** The narrowest schema that holds every value seen, exactly. What only looks like a number, such as `007`, is text. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { AvroField, AvroJson, AvroRecord, Row } from '../../engine/records/schema.js'
import { MAX_DECIMAL_DIGITS } from '../../engine/types/logical-types.js'
import { Decimal } from '../../engine/values/decimal.js'
import { numberOfText, spellsNumber } from '../../engine/values/numeric.js'
import { isMapValue, printsDouble } from '../avro/value-checks.js'
import { provenMark } from '../text/parse-number.js'
import { parseBigTimestamp, parseDate } from '../text/parse-time.js'

/** `wide` is a long that a double would round. `doubtful` is `1,234`, which is a number only beside a clearer one, as `unbounded`, which is `NaN` or `inf`, is. */
type Seen =
  | 'null'
  | 'boolean'
  | 'int'
  | 'long'
  | 'wide'
  | 'double'
  | 'decimal'
  | 'comma'
  | 'doubtful'
  | 'unbounded'
  | Moment
  | 'string'
type Moment = 'date' | 'millis' | 'micros' | 'nanos'

const MAX_FIELDS = 2000

/** Whole years on either side of 1970 that a number holds in microseconds, and a long in nanoseconds. */
const MICROS_REACH = 284
const NANOS_REACH = 291

const WHOLE = /^(?:0|-?[1-9]\d*)$/
// An exponent counts only after a point or with a sign, since codes such as 0E68 and 12E3 are more common.
const FRACTION = /^-?(0|[1-9]\d*)(?:\.(\d+)(?:[eE][+-]?\d{1,3})?|e[+-]\d{1,3})$/
const WITH_COMMA = /^-?(?:0|[1-9]\d{0,8}),\d{1,8}$/
const MOMENT = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(?::\d\d(?:\.(\d{1,9}))?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?$/

function ofWhole(value: bigint): Seen | undefined {
  if (BigInt.asIntN(32, value) === value) return 'int'
  if (Number.isSafeInteger(Number(value))) return 'long'
  return BigInt.asIntN(64, value) === value ? 'wide' : undefined
}

function ofText(text: string): Seen {
  const [moment, clock, fraction = ''] = MOMENT.exec(text) ?? []
  if (!moment) return 'string'
  const unit = fraction.length > 6 ? 'nanos' : fraction.length > 3 ? 'micros' : 'millis'
  try {
    if (clock) return ofWhole(parseBigTimestamp(text, unit)) ? unit : 'string'
    parseDate(text)
    return 'date'
  } catch {
    return 'string'
  }
}

function ofCell(text: string): Seen {
  if (WHOLE.test(text)) return (text.length <= 20 && ofWhole(BigInt(text))) || 'string'
  const [number, whole, fraction = ''] = FRACTION.exec(text) ?? []
  if (number) {
    if (!spellsNumber(text) || `${whole}${fraction}`.length > MAX_DECIMAL_DIGITS) return 'string'
    return ofJson(numberOfText(text)) === 'decimal' ? 'decimal' : 'double'
  }
  if (/^(?:nan|[+-]?inf(?:inity)?)$/i.test(text)) return 'unbounded'
  if (WITH_COMMA.test(text)) return provenMark(text) ? 'comma' : 'doubtful'
  return /^(?:true|false)$/i.test(text) ? 'boolean' : ofText(text)
}

function ofJson(value: unknown): Seen {
  if (typeof value === 'string') return ofText(value)
  if (typeof value === 'boolean') return 'boolean'
  if (value === null) return 'null'
  if (value instanceof Decimal) return printsDouble(value) ? 'double' : 'decimal'
  return (
    (typeof value === 'bigint' || Number.isSafeInteger(value) ? ofWhole(BigInt(value as number)) : undefined) ??
    'double'
  )
}

/** `trade-prices` gives `TradePrices`. */
export function recordName(text: string): string {
  if (!/[A-Za-z\d]/.test(text)) return 'Row'
  const name = fieldName(text).replace(/(?:^|_)+(.)/g, (_, first) => first.toUpperCase())
  return /^[A-Z]/.test(name) ? name : `Row${name}`
}

export function fieldName(text: string): string {
  if (/^[A-Za-z_]\w*$/.test(text) && text !== '__proto__') return text
  const plain = text.normalize('NFKD').replace(/\p{Mark}/gu, '')
  return (plain.match(/[A-Za-z\d]+/g) ?? ['field']).join('_').replace(/^\d/, '_$&')
}

function unused(name: string, used: Set<string>): string {
  let candidate = name
  for (let count = 2; used.has(candidate); count++) candidate = `${name}${count}`
  used.add(candidate)
  return candidate
}

/** All that has been seen in one place of the rows. */
export class InferredShape {
  objects = 0
  private values = 0
  private fromCells = false
  /** The most years from 1970 of any date or time. */
  private reach = 0
  private readonly seen = new Set<Seen>()
  private readonly fields = new Map<string, InferredShape>()
  private items?: InferredShape

  /** With `nullTexts`, strings are CSV cells, which may spell any type. */
  add(value: unknown, nullTexts?: ReadonlySet<string>): void {
    this.values++
    if (Array.isArray(value)) {
      this.items ??= new InferredShape()
      for (const item of value) this.items.add(item)
    } else if (isMapValue(value)) {
      this.objects++
      for (const [key, held] of Object.entries(value as Row)) this.field(key).add(held, nullTexts)
    } else if (nullTexts && typeof value === 'string') {
      this.fromCells = true
      this.see(nullTexts.has(value) ? 'null' : ofCell(value), value)
    } else {
      this.see(ofJson(value), value)
    }
  }

  private see(kind: Seen, value: unknown): void {
    this.seen.add(kind)
    if (kind === 'date' || kind === 'millis' || kind === 'micros' || kind === 'nanos')
      this.reach = Math.max(this.reach, Math.abs(Number.parseInt(String(value), 10) - 1970))
  }

  private field(key: string): InferredShape {
    if (!this.fields.has(key)) this.fields.set(key, new InferredShape())
    if (this.fields.size > MAX_FIELDS) {
      throw new TidemarkError(
        `An object has more than ${MAX_FIELDS} different keys. Write its schema by hand, as a map.`,
      )
    }
    return this.fields.get(key) as InferredShape
  }

  record(name: string, usedNames: Set<string>): AvroRecord {
    const own = unused(name, usedNames)
    const keys = [...this.fields.keys()]
    const used = new Set(keys.filter((key) => fieldName(key) === key))
    const fields = [...this.fields].map(([key, shape]): AvroField => {
      const renamed = fieldName(key) !== key
      const nullable = shape.values < this.objects || shape.seen.has('null')
      return {
        name: renamed ? unused(fieldName(key), used) : key,
        type: shape.type(`${own}${recordName(key)}`, usedNames, nullable),
        ...(nullable && { default: null }),
        ...(renamed && { aliases: [key] }),
      }
    })
    return { type: 'record', name: own, fields }
  }

  private type(name: string, usedNames: Set<string>, nullable = this.seen.has('null')): AvroJson {
    const branches = this.scalars()
    if (this.items) branches.push({ type: 'array', items: this.items.type(name, usedNames) })
    if (this.objects > 0) branches.push(this.record(name, usedNames))
    if (branches.length === 0) branches.push('string')
    if (nullable) branches.unshift('null')
    return branches.length === 1 ? branches[0] : branches
  }

  private scalars(): AvroJson[] {
    const has = (...kinds: Seen[]): boolean => kinds.some((kind) => this.seen.has(kind))
    const numbers: AvroJson[] = has('decimal')
      ? [{ type: 'bytes', logicalType: 'big-decimal' }]
      : has('double', 'comma', 'unbounded')
        ? [...(has('wide') ? ['long'] : []), 'double']
        : has('long', 'wide')
          ? ['long']
          : has('int')
            ? ['int']
            : []
    const others: AvroJson[] = [...(has('boolean') ? ['boolean'] : []), ...numbers]
    const unit = (['nanos', 'micros', 'millis'] as const).find((kind) => has(kind))
    const moment = unit
      ? {
          type: 'long',
          logicalType: `timestamp-${unit}`,
          ...(unit === 'micros' && this.reach > MICROS_REACH && { tsType: 'bigint' }),
        }
      : has('date')
        ? { type: 'int', logicalType: 'date' }
        : undefined
    const isWord = has('unbounded') && (has('decimal') || !has('int', 'long', 'double', 'comma'))
    const text =
      has('string') ||
      isWord ||
      (unit === 'nanos' && this.reach > NANOS_REACH) ||
      (has('comma') ? has('double') : has('doubtful')) ||
      (moment && others.length > 0)
    // JSON tells text from numbers, so a mixture is a union. A CSV column is text unless all of it is something else.
    if (this.fromCells && (text || others.length > 1)) return ['string']
    return text ? [...others, 'string'] : moment ? [moment] : others
  }
}
