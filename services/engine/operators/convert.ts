import { BadValueError } from '../diagnostics/errors.js'
import type { ConvertStep, FieldType } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import type { ParseTime } from '../time/event-time.js'
import { atField } from '../time/event-time.js'
import { fieldReader } from '../values/codegen.js'
import { Decimal } from '../values/decimal.js'
import { describeType, toNumeric } from '../values/numeric.js'
import { rowExtender } from '../values/row-shape.js'
import type { Push } from './operator.js'
import type { StepCounts } from './step-counts.js'

const BOOLEANS = new Map(Object.entries({ true: true, false: false, yes: true, no: false, 1: true, 0: false }))

function refuse(value: unknown, what: string): never {
  if (typeof value === 'object') throw new BadValueError(`is ${describeType(value)}, not ${what}`)
  throw new BadValueError(`is not ${what}`, undefined, String(value))
}

function toNumber(value: unknown): number {
  const numeric = toNumeric(value, undefined)
  if (typeof numeric !== 'bigint') return numeric instanceof Decimal ? numeric.toNumber() : (numeric as number)
  return BigInt(Number(numeric)) === numeric ? Number(numeric) : refuse(value, 'a number that a double holds exactly')
}

function toLong(value: unknown): bigint {
  const numeric = toNumeric(value, undefined)
  if (typeof numeric === 'bigint') return numeric
  if (numeric instanceof Decimal) return numeric.withScale(0).unscaled
  return Number.isSafeInteger(numeric) ? BigInt(numeric as number) : refuse(value, 'a whole number')
}

function converterTo(type: FieldType, parseTime: ParseTime): (value: unknown) => unknown {
  switch (type) {
    case 'string':
      return (value) => (typeof value !== 'object' || value instanceof Decimal ? String(value) : refuse(value, 'text'))
    case 'number':
      return toNumber
    case 'integer':
      return (value) =>
        Number.isSafeInteger(toNumber(value)) ? toNumber(value) : refuse(value, 'a whole number below 2^53')
    case 'long':
      return toLong
    case 'decimal':
      return (value) => Decimal.from(String(value).trim())
    case 'boolean':
      return (value) => BOOLEANS.get(String(value).trim().toLowerCase()) ?? refuse(value, 'true or false')
    case 'timestamp':
      return (value) => {
        const time = typeof value === 'string' ? parseTime(value) : toNumber(value)
        return typeof time === 'number'
          ? time
          : refuse(value, 'in whole milliseconds. For a finer time, give the source a schema')
      }
  }
}

/** `toMillis` converts the row's times that have a unit of their own. */
export function converting(
  step: ConvertStep,
  parseTime: ParseTime,
  toMillis: (row: Row) => Row,
  counts: StepCounts,
  next: Push,
): Push {
  const fields = Object.entries(step.types).map(([name, declared]) => {
    const type = declared.replace('?', '') as FieldType
    const convert = converterTo(type, parseTime)
    const converted = (value: unknown): unknown => {
      const blank = type !== 'string' && typeof value === 'string' && value.trim() === ''
      if (value !== null && value !== undefined && !blank) {
        try {
          return convert(value)
        } catch (error) {
          throw atField(name, error)
        }
      }
      if (declared !== type) return null
      throw new BadValueError(`is empty. If it may be, convert it to '${type}?'`, name)
    }
    return { read: fieldReader(name), converted, replace: rowExtender(name) }
  })
  return (row, stamp) => {
    counts.recordsIn++
    const given = toMillis(row)
    let result = given
    for (const { read, converted, replace } of fields) result = replace(result, converted(read(given)))
    counts.recordsOut++
    next(result, stamp)
  }
}
