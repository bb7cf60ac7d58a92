/** A time of one type as one of another, or as text. Each function that these give throws BadValueError. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { NANOS_IN, outsideYears, plainUnitOf, yearsIn } from '../../engine/time/epoch.js'
import type { TemporalShape, TimeUnit } from '../../engine/types/value-type.js'
import { typeText } from '../../engine/types/value-type.js'
import { DAY_MILLIS } from '../text/calendar.js'
import type { TimeOptions } from '../text/parse-time.js'
import { countIn, parseBigTimestamp, parseTimeOfDay } from '../text/parse-time.js'
import { formatDate, formatTimeOfDay, formatTimestamp } from '../text/print.js'

export interface ConvertValue {
  (value: unknown, eventTime: number): unknown
  /** It gives back as they are the numbers from the first up to the second, so it need not be called for those. */
  readonly keeps?: readonly [least: number, limit: number]
}

type Unit = TimeUnit | 'days'

const unitOf = (type: TemporalShape): Unit => (type.kind === 'date' ? 'days' : type.unit)
const isCount = (value: unknown): value is number | bigint => typeof value === 'bigint' || Number.isInteger(value)

export function timeSpeller(type: TemporalShape): ConvertValue {
  const spell = (count: number | bigint): string => {
    if (type.kind === 'timestamp') return formatTimestamp(count, type.unit, type.local)
    return type.kind === 'date' ? formatDate(Number(count)) : formatTimeOfDay(Number(count), type.unit)
  }
  const check = yearChecker(type)
  return (value) => (isCount(value) ? spell(check(value)) : value)
}

function yearChecker(type: TemporalShape): <Count extends number | bigint>(count: Count) => Count {
  if (type.kind === 'time') return (count) => count
  const [least, limit] = yearsIn(unitOf(type))
  return (count) => {
    if (count >= least && count < limit) return count
    throw outsideYears(count, unitOf(type), 'convert it, or give the field a type in')
  }
}

/** What is no count is left for the writer to refuse, but for the ISO 8601 text in which a database gives its times. */
export function timeConverter(from: TemporalShape, to: TemporalShape, options: TimeOptions): ConvertValue {
  if ((from.kind === 'time') !== (to.kind === 'time')) {
    return () => {
      throw new BadValueError(`is a ${typeText(from)}, which cannot be a ${typeText(to)}`)
    }
  }
  const check = yearChecker(to)
  const big = to.kind !== 'date' && to.big === true
  const fromNanos = (nanos: bigint, shown: unknown): number | bigint => {
    const count = check(countIn(unitOf(to), nanos, options, shown))
    return big || !Number.isSafeInteger(Number(count)) ? count : Number(count)
  }
  const same = unitOf(from) === unitOf(to)
  const per = BigInt(NANOS_IN[unitOf(from)])
  const convert: ConvertValue = (value) => {
    if (isCount(value)) return same ? check(value) : fromNanos(BigInt(value) * per, value)
    if (typeof value !== 'string') return value
    return fromNanos(
      from.kind === 'time' ? BigInt(parseTimeOfDay(value, 'nanos')) : parseBigTimestamp(value, 'nanos'),
      value,
    )
  }
  return same && to.kind !== 'time' ? Object.assign(convert, { keeps: yearsIn(unitOf(to)) }) : convert
}

const NEAR_EVENT_MS = 400 * DAY_MILLIS

/** As milliseconds, it is under two minutes. */
const MOST_DAYS = 100_000

/**
 * For a count whose unit nothing states, as after a function. It must be in the years 1 to 9999. Nor may it be in 1970 while, in a
 * coarser unit, it is about the time of its own record, as `windowStart` is, or that is the unit that the field `was` in.
 */
export function timeChecker(to: TemporalShape, was?: TemporalShape): ConvertValue {
  const check = yearChecker(to)
  if (to.kind !== 'timestamp') return (value) => (isCount(value) ? check(value) : value)
  const in1970 = (60 * NANOS_IN.days) / NANOS_IN[to.unit]
  const earlier = was && was.kind !== 'time' ? unitOf(was) : undefined
  const refuse = (count: number, unit: string, sign: string): never => {
    throw new BadValueError(
      `is in ${unit}, to judge by ${sign}, and ${to.unit} are wanted. Convert it in the function, or before it`,
      undefined,
      String(count),
    )
  }
  const convert: ConvertValue = (value, eventTime) => {
    if (!isCount(value)) return value
    if (value >= in1970) return check(value)
    const count = Number(value)
    const plain =
      earlier === 'days' && count !== 0 && Math.abs(count) < MOST_DAYS ? earlier : plainUnitOf(count, to.unit)
    if (plain === undefined || plain === 'yyyymmdd') return check(value)
    if (plain === earlier) refuse(count, plain, 'its type before the function')
    if (Math.abs((count * NANOS_IN[plain]) / 1e6 - eventTime) < NEAR_EVENT_MS) refuse(count, plain, "its record's time")
    return check(value)
  }
  return Object.assign(convert, { keeps: [in1970, yearsIn(to.unit)[1]] as const })
}
