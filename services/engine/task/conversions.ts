/** Where rows change type on their way: into a merge, a `convert`, a `reshape` or a sink. */
import type { Push } from '../operators/operator.js'
import type { ConvertStep, MergeStep, SourceStep } from '../plan/steps.js'
import type { Format, Row } from '../records/schema.js'
import { likelyTypeOf, withEarlierTimes } from '../types/guessed-types.js'
import { mergedTimeWatcher } from '../types/merged-times.js'
import { refuseLostTimes } from '../types/schemaless-times.js'
import type { ValueType } from '../types/value-type.js'
import { asRecord, EPOCH_MILLIS, isTemporal, recordType, typeAt, UNKNOWN } from '../types/value-type.js'
import type { TaskOptions } from './ports.js'

export type ConvertRow = (row: Row, eventTime?: number) => Row

/** Converts the rows that a step gives, by whatever type they have as they pass. */
export function conversion(
  { plan, values }: Pick<TaskOptions, 'plan' | 'values'>,
  from: string,
  to: (type: ValueType) => ValueType,
  formats?: readonly Format[],
): ConvertRow {
  const likely = likelyTypeOf(plan, from)
  const converter = plan.rowTypes.follow(from, (stated) => {
    const type = withEarlierTimes(stated, likely)
    return values.converter(type, to(type), formats)
  })
  return (row, eventTime = Number.NaN) => converter()?.(row, eventTime) ?? row
}

/** Rows take the type that the merge's inputs have in common. Where that is not known, each keeps its own. */
export function intoMerge({ plan, values }: TaskOptions, step: MergeStep, input: number, merge: Push): Push {
  const { rowTypes } = plan
  const watch = mergedTimeWatcher(plan, step, input)
  const next: Push =
    watch === undefined
      ? merge
      : (row, stamp) => {
          watch(row)
          merge(row, stamp)
        }
  const [own, common] = [rowTypes.of(step.inputs[input]), rowTypes.of(step.id)]
  const convert = own === common ? undefined : values.converter(own, common)
  const push: Push = convert === undefined ? next : (row, stamp) => next(convert(row, Number.NaN), stamp)
  if (!rowTypes.varies(step.id)) return push
  const known = [...asRecord(common).fields].filter(([, type]) => type.kind !== 'unknown')
  const passing = rowTypes.follow(step.inputs[input], (type) =>
    known.length === 0 ? type : recordType([...asRecord(type).fields, ...known], true),
  )
  return (row, stamp) => {
    rowTypes.learnRecords(step.id, passing())
    push(row, stamp)
  }
}

/** Each type that the source's records state is checked once, before the first of them goes on. */
export function checkingTimes({ plan }: TaskOptions, source: SourceStep, next: Push): Push {
  if (!plan.rowTypes.varies(source.id)) return next
  const check = plan.rowTypes.follow(
    source.id,
    (type) => type.kind === 'unknown' || refuseLostTimes(plan, source, type),
  )
  return (row, stamp) => {
    check()
    next(row, stamp)
  }
}

/** The times among a `convert`'s fields that it makes timestamps, which are milliseconds. */
export function timestampsOf({ types }: ConvertStep, rows: ValueType): ValueType {
  const isCount = (type: ValueType): boolean =>
    type.kind === 'unknown' ? !!type.was && !type.wasText : isTemporal(type)
  const isWanted = (name: string): boolean =>
    types[name].startsWith('timestamp') && isCount(typeAt(rows, name) ?? UNKNOWN)
  return recordType(
    Object.keys(types)
      .filter(isWanted)
      .map((name) => [name, EPOCH_MILLIS]),
    true,
  )
}
