import { BadValueError, UsageError } from '../diagnostics/errors.js'
import { FunctionError } from '../operators/step-errors.js'
import { withMessageField } from '../plan/message-field.js'
import type { SourceStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { statedOption } from '../records/schema.js'
import { typeOfSchema } from '../types/schema-type.js'
import type { TimeUnit, ValueType } from '../types/value-type.js'
import { typeAt, UNKNOWN } from '../types/value-type.js'
import { fieldReader } from '../values/codegen.js'
import { Decimal } from '../values/decimal.js'
import { describeType } from '../values/numeric.js'
import type { EpochUnit } from './epoch.js'
import { floorDivide, inWrongUnit, nanosOfCount, outsideYears, plainUnitOf, yearsIn } from './epoch.js'
import { DAY } from './windows.js'

/** Reads a time that is written as text: milliseconds, or a bigint of nanoseconds if it is finer. Throws BadValueError. */
export type ParseTime = (text: string) => number | bigint

/** Within what Date can hold, with room for a window's end. */
const LATEST = 8e15
/** Times before March 1973 are taken for made up, and then nothing is read into their size. */
const LEAST_REAL_TIME = 1e11
const BARE_NUMBER = /^\s*[+-]?\d+(?:\.\d+)?\s*$/

/** A record's event time in milliseconds, which has a fraction if the field is finer. */
export interface EventTimeReader {
  (row: Row): number
  /** Of the latest record: the nanoseconds past its microsecond, for which a double has no room. */
  nanos: number
}

type Unit = EpochUnit | 'days'

/**
 * With `greatest`, which gives the latest time so far, the field is a source's event time and not just something to sort by:
 * it must be in the years 1 to 9999, and a bare number of no stated unit must not be plainly in another.
 */
export function eventTimeReader(
  source: Pick<SourceStep, 'time' | 'schema'> & Partial<Pick<SourceStep, 'id' | 'formats' | 'rowTypes' | 'meta'>>,
  parseTime: ParseTime,
  greatest?: () => number,
): EventTimeReader | undefined {
  const { time, schema, id = '', formats = [], rowTypes } = source
  if (time === undefined) return undefined
  const field = typeof time === 'string' ? time : 'the event time'
  const read = typeof time === 'string' ? fieldReader(time) : guarded(time)
  const unitOf = (rows: ValueType): Unit | undefined =>
    typeof time === 'string'
      ? (unitOfType(typeAt(rows, time)) ?? statedOption<EpochUnit>(formats, 'epochUnit'))
      : undefined
  const fixed = unitOf(withMessageField(schema ? typeOfSchema(schema.avro) : UNKNOWN, source.meta))
  const currentUnit = rowTypes && !schema ? rowTypes.follow(id, unitOf) : undefined
  const [least, limit] = greatest ? yearsIn('millis') : [-LATEST, LATEST]

  const fromNanos = (nanos: bigint): number => {
    const micros = floorDivide(nanos, 1000n)
    reader.nanos = Number(nanos - micros * 1000n)
    return Number(micros / 1000n) + Number(micros % 1000n) / 1000
  }
  const fromCount = (count: number | bigint, unit: Unit | undefined): number => {
    const millis = Number(count)
    if (unit === 'days') return millis * DAY
    if (unit === 'micros' && Number.isSafeInteger(millis)) return millis / 1000
    if (unit !== undefined)
      return unit === 'millis' || !Number.isFinite(millis) ? millis : fromNanos(nanosOfCount(count, unit))
    const before = greatest?.() ?? 0
    const plain =
      millis < LEAST_REAL_TIME && (before === -Infinity || before >= LEAST_REAL_TIME) && plainUnitOf(millis, 'millis')
    if (!plain) return millis
    if (typeof time === 'string') throw inWrongUnit(count, plain, 'millis')
    throw new BadValueError(`looks like ${plain}, and the function must give milliseconds`, undefined, String(count))
  }
  const toMillis = (value: unknown, unit: Unit | undefined): number => {
    if (typeof value === 'number' || typeof value === 'bigint') return fromCount(value, unit)
    if (value instanceof Date) return value.getTime()
    if (value instanceof Decimal) return toMillis(String(value), unit)
    if (typeof value === 'string' && value[4] !== '-' && BARE_NUMBER.test(value))
      return fromCount(value.includes('.') || value.length < 16 ? Number(value) : BigInt(value), unit)
    if (typeof value === 'string' && value !== '') {
      const parsed = parseTime(value)
      return typeof parsed === 'number' ? parsed : fromNanos(parsed)
    }
    const what = value === undefined ? 'missing' : value === '' ? 'empty' : describeType(value)
    throw new BadValueError(`is ${what}, and a record of this source needs a time`)
  }
  const checked = (value: unknown, unit: Unit | undefined): number => {
    const millis = toMillis(value, unit)
    if (millis >= least && millis < limit) return millis
    const isCount = greatest && Number.isFinite(millis) && BARE_NUMBER.test(String(value))
    if (isCount && unit !== 'yyyymmdd') throw outsideYears(Number(value), unit ?? 'millis')
    throw new BadValueError(
      `is not a time in ${greatest ? 'the years 1 to 9999' : 'milliseconds'}`,
      undefined,
      String(value),
    )
  }

  const isMillis = (unit: Unit | undefined): boolean => unit === 'millis' || unit === undefined
  const isAlwaysMillis = currentUnit === undefined && isMillis(fixed)
  const byUnit = (value: unknown, isReal: boolean): number => {
    const unit = currentUnit === undefined ? fixed : currentUnit()
    if (isReal && isMillis(unit)) return value as number
    try {
      return checked(value, unit)
    } catch (error) {
      throw atField(field, error)
    }
  }

  const reader: EventTimeReader = Object.assign(
    (row: Row): number => {
      const value = read(row)
      reader.nanos = 0
      const isReal = typeof value === 'number' && value >= LEAST_REAL_TIME && value < limit
      return isReal && isAlwaysMillis ? value : byUnit(value, isReal)
    },
    { nanos: 0 },
  )
  return reader
}

export function atField(field: string, error: unknown): unknown {
  return error instanceof BadValueError ? new BadValueError(error.reason, field, error.shown) : error
}

function guarded(time: (row: Row) => unknown): (row: Row) => unknown {
  return (row) => {
    try {
      return time(row)
    } catch (error) {
      throw new FunctionError('the time function', error)
    }
  }
}

function unitOfType(type: ValueType | undefined): TimeUnit | 'days' | undefined {
  if (type?.kind === 'time')
    throw new UsageError(`A field of type time-${type.unit} is a time of day, and cannot be an event time.`)
  if (type?.kind === 'union') return type.branches.map(unitOfType).find(Boolean)
  return type?.kind === 'date' ? 'days' : type?.kind === 'timestamp' ? type.unit : undefined
}
