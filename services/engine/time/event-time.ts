import { BadValueError, UsageError } from '../errors.js'
import { fieldReader } from '../generate.js'
import { FunctionError } from '../operators/failures.js'
import type { SourceStep } from '../plan/steps.js'
import type { AvroJson, Row } from '../schema.js'
import { describeType } from '../values/numeric.js'
import { DAY } from './windows.js'

/** Reads a time that is written as text, such as a schemaless cell. Throws BadValueError. */
export type ParseTime = (text: string) => number

/** Within what Date can hold, with room for a window's end. */
const LATEST = 8e15

/** Gives a record's event time in milliseconds, which has a fraction if the field is finer. */
export function eventTimeReader(
  source: Pick<SourceStep, 'time' | 'schema'>,
  parseTime: ParseTime,
): ((row: Row) => number) | undefined {
  const { time } = source
  if (time === undefined) return undefined
  const field = typeof time === 'string' ? time : 'the event time'
  const read = typeof time === 'string' ? fieldReader(time) : guarded(time)
  const perMilli =
    typeof time === 'string' ? unitsPerMilli(source.schema?.avro.fields.find(({ name }) => name === time)?.type) : 1
  const isDate = perMilli === 1 / DAY
  const toMillis = (value: unknown): number => {
    if (typeof value === 'number') return isDate ? value * DAY : value / perMilli
    if (typeof value === 'bigint') return Number(value / BigInt(perMilli)) + Number(value % BigInt(perMilli)) / perMilli
    if (value instanceof Date) return value.getTime()
    if (typeof value === 'string' && value !== '') return withField(field, () => parseTime(value))
    const what = value === undefined ? 'missing' : value === '' ? 'empty' : describeType(value)
    throw new BadValueError(`is ${what}, and a record of this source needs a time`, field)
  }
  return (row) => {
    const value = read(row)
    const millis = typeof value === 'number' && perMilli === 1 ? value : toMillis(value)
    if (!(Math.abs(millis) <= LATEST)) throw new BadValueError('is not a time in milliseconds', field, String(value))
    return millis
  }
}

export function withField<T>(field: string, read: () => T): T {
  try {
    return read()
  } catch (error) {
    throw error instanceof BadValueError ? new BadValueError(error.reason, field, error.shown) : error
  }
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

function unitsPerMilli(type: AvroJson | undefined): number {
  const branch = Array.isArray(type) ? type.find((item) => item !== 'null') : type
  const logical = String(branch?.logicalType)
  if (logical.startsWith('time-'))
    throw new UsageError(`A field of type ${logical} is a time of day, and cannot be an event time.`)
  if (logical === 'date') return 1 / DAY
  return logical.endsWith('timestamp-micros') ? 1000 : logical.endsWith('timestamp-nanos') ? 1_000_000 : 1
}
