/** The types of columns that nothing states, from all of their values. */
import { NANOS_IN } from '../../../engine/time/epoch.js'
import type { TemporalShape, ValueType } from '../../../engine/types/value-type.js'
import { asRecord, EPOCH_MILLIS, isTemporal, typesIn, UNKNOWN } from '../../../engine/types/value-type.js'
import { Decimal } from '../../../engine/values/decimal.js'
import { isMapValue } from '../../avro/value-checks.js'

/** Objects with more names than this between them are maps. */
const MOST_FIELDS = 1000
const SPELLINGS: Readonly<Record<TemporalShape['kind'], RegExp>> = {
  date: /^\d{4}-\d\d-\d\d$/,
  timestamp: /^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?$/,
  time: /^\d\d:\d\d:[\d.]+$/,
}

type Kind =
  'whole' | 'fraction' | 'bigint' | 'decimal' | 'text' | 'boolean' | 'bytes' | 'time' | 'list' | 'object' | 'other'

function kindOf(value: unknown): Kind {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? 'whole' : 'fraction'
  if (typeof value === 'string') return 'text'
  if (typeof value === 'boolean') return 'boolean'
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value ? 'bigint' : 'decimal'
  if (Array.isArray(value)) return 'list'
  if (isMapValue(value)) return 'object'
  if (value instanceof Decimal) return 'decimal'
  return value instanceof Uint8Array ? 'bytes' : value instanceof Date ? 'time' : 'other'
}

/** Whether a count could be a time of this type since the 1970s, so that no function has changed its unit. */
export function isPlausible(count: number, type: TemporalShape): boolean {
  const millis = (Math.abs(count) * NANOS_IN[type.kind === 'date' ? 'days' : type.unit]) / 1e6
  return type.kind !== 'time' && millis >= 2.6e11 && millis < 2.6e14
}

export function needsInference(type: ValueType): boolean {
  return [...typesIn(type)].some(
    (held) =>
      held.kind === 'unknown' ||
      held.kind === 'union' ||
      (held.kind === 'record' && held.open) ||
      (held.kind === 'decimal' && held.scale === undefined),
  )
}

/** What has been seen at one place in the rows. */
export class TypeInference {
  private readonly kinds = new Set<Kind>()
  private readonly fields = new Map<string, TypeInference>()
  private items: TypeInference | undefined
  private greatest = 0
  private scale = 0
  private isMisspelt = false

  /** `likely` is the type that a field of this name had before a function made it unknown. */
  constructor(
    private readonly stated: ValueType,
    private readonly likely: ValueType,
    /** Other runs write beside this one, so a number that is whole here may have a fraction there. */
    private readonly isPart: boolean,
    private readonly mostFields = MOST_FIELDS,
  ) {}

  see(value: unknown): void {
    if (value === null || value === undefined) return
    const kind = kindOf(value)
    const { likely } = this
    this.kinds.add(kind)
    if (kind === 'whole' || kind === 'bigint') this.greatest = Math.max(this.greatest, Math.abs(Number(value)))
    else if (kind === 'text' && likely.kind === 'text' && likely.spells)
      this.isMisspelt ||= !SPELLINGS[likely.spells.kind].test(value as string)
    else if (kind === 'list') for (const item of value as unknown[]) this.item().see(item)
    else if (kind === 'object') this.seeObject(value as Record<string, unknown>)
    else if (kind === 'decimal') this.scale = Math.max(this.scale, Decimal.from(value as Decimal).scale)
    else if (kind === 'fraction' && Number.isFinite(value) && this.scale < 38)
      this.scale = Math.max(this.scale, digitsAfterPoint(value as number))
  }

  /** The stated type, with all that it leaves open settled. Values of no one type stay unknown. */
  type(around: readonly unknown[] = []): ValueType {
    const { stated } = this
    if (!needsInference(stated) || around.includes(Object(stated).fields)) return stated
    if (stated.kind === 'list' || stated.kind === 'map') return { ...stated, items: this.item().type(around) }
    if (stated.kind === 'record') return { ...stated, ...this.record([...around, stated.fields]) }
    return { ...this.found(around), nullable: true }
  }

  private found(around: readonly unknown[]): ValueType {
    const { kinds, likely, stated } = this
    const only = (...allowed: Kind[]): boolean => [...kinds].every((kind) => allowed.includes(kind))
    const decimal: ValueType = { kind: 'decimal', scale: Math.max(this.scale, Object(likely).scale ?? 0) }
    if (stated.kind === 'decimal') return decimal
    if (kinds.size === 0) return needsInference(likely) || likely.kind === 'null' ? { kind: 'text' } : bare(likely)
    if (only('whole', 'bigint')) {
      if (isTemporal(likely) && isPlausible(this.greatest, likely)) return bare(likely)
      const wasWhole = likely.kind === 'integer' || likely.kind === 'long'
      const mayHaveFraction = likely.kind === 'double' || (this.isPart && !wasWhole)
      return { kind: mayHaveFraction && !kinds.has('bigint') ? 'double' : 'long' }
    }
    if (only('whole', 'fraction')) return { kind: 'double' }
    if (only('whole', 'fraction', 'bigint', 'decimal')) return decimal
    if (only('text')) return likely.kind === 'text' && !this.isMisspelt ? bare(likely) : { kind: 'text' }
    if (only('boolean')) return { kind: 'boolean' }
    if (only('bytes')) return { kind: 'bytes' }
    if (only('time')) return EPOCH_MILLIS
    if (only('list')) return { kind: 'list', items: this.item().type(around) }
    if (!only('object')) return UNKNOWN
    if (likely.kind === 'map') return { kind: 'map', items: this.item().type(around) }
    return this.fields.size > this.mostFields ? { kind: 'map', items: UNKNOWN } : this.record(around)
  }

  private record(around: readonly unknown[]): ValueType {
    const { stated, fields, likely } = this
    const statedNames = stated.kind === 'record' ? [...stated.fields.keys()] : []
    const isClosed = stated.kind === 'record' && !stated.open
    const seen = this.kinds.size === 0 && statedNames.length === 0 ? asRecord(likely).fields : fields
    const names = new Set([...statedNames, ...(isClosed ? [] : seen.keys())])
    return {
      kind: 'record',
      open: false,
      fields: new Map([...names].map((name) => [name, this.field(name).type(around)])),
    }
  }

  private seeObject(object: Record<string, unknown>): void {
    const isMap = this.stated.kind === 'map' || (this.stated.kind !== 'record' && this.likely.kind === 'map')
    for (const name of Object.keys(object)) {
      if (isMap) this.item().see(object[name])
      else if (this.fields.size <= this.mostFields) this.field(name).see(object[name])
    }
  }

  private field(name: string): TypeInference {
    const inner = (type: ValueType): ValueType => (type.kind === 'record' && type.fields.get(name)) || UNKNOWN
    let field = this.fields.get(name)
    if (!field) {
      field = new TypeInference(inner(this.stated), inner(this.likely), this.isPart)
      this.fields.set(name, field)
    }
    return field
  }

  private item(): TypeInference {
    const inner = (type: ValueType): ValueType => ('items' in type ? type.items : UNKNOWN)
    this.items ??= new TypeInference(inner(this.stated), inner(this.likely), this.isPart)
    return this.items
  }
}

/** A function may have widened the values, so how they were stored no longer holds. */
function bare(type: ValueType): ValueType {
  return { ...type, stored: undefined }
}

function digitsAfterPoint(value: number): number {
  const [digits, exponent] = value.toExponential().split('e')
  return Math.max(0, digits.replace(/^-?\d\.?/, '').length - Number(exponent))
}
