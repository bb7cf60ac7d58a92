/** Where rows change type on their way: into a merge, a `convert`, a `reshape` or a sink. */
import type { ConvertStep } from '../plan/steps.js'
import type { Format, Row } from '../schema.js'
import type { ValueType } from '../types/value-type.js'
import { EPOCH_MILLIS, isTemporal, recordType, typeAt, UNKNOWN } from '../types/value-type.js'
import type { TaskOptions } from './ports.js'

export type ConvertRow = (row: Row, eventTime?: number) => Row

/** Converts the rows that a step gives, by whatever type they have as they pass. */
export function conversion(
  { plan, values }: Pick<TaskOptions, 'plan' | 'values'>,
  from: string,
  to: (type: ValueType) => ValueType,
  formats?: readonly Format[],
): ConvertRow {
  const converter = plan.rowTypes.follow(from, (type) => values.converter(type, to(type), formats))
  return (row, eventTime = Number.NaN) => converter()?.(row, eventTime) ?? row
}

/** The times among a `convert`'s fields that it makes timestamps, which are milliseconds. */
export function timestampsOf({ types }: ConvertStep, rows: ValueType): ValueType {
  const isWanted = (name: string): boolean =>
    types[name].startsWith('timestamp') && isTemporal(typeAt(rows, name) ?? UNKNOWN)
  return recordType(
    Object.keys(types)
      .filter(isWanted)
      .map((name) => [name, EPOCH_MILLIS]),
    true,
  )
}
