/** An average or a percentile of times is a time. What is none, or could not be exact, is refused. */
import { UsageError } from '../diagnostics/errors.js'
import type { Step } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { isMiddle } from './row-types.js'
import { isTemporal, typeAt, typeText, UNKNOWN, type ValueType } from './value-type.js'

/** `input` is the type of the rows that the step is given. */
export function refuseTimeAggregates(step: Step, input: ValueType): void {
  if (!('aggregations' in step)) return
  for (const { kind, field } of step.aggregations) {
    const type = (field !== undefined && typeAt(input, field)) || UNKNOWN
    if (!isTemporal(type)) continue
    const why =
      kind === 'sum'
        ? "a sum of times is no time. To add up their counts, convert it to 'number' first"
        : kind.startsWith('approxPercentile')
          ? 'approxPercentile could be off by months. Use agg.percentile'
          : isMiddle(kind) && type.kind === 'timestamp' && type.unit === 'nanos'
            ? "an average or a percentile cannot keep nanoseconds. Convert it to 'timestamp' first"
            : undefined
    if (why)
      throw new UsageError(`Step "${step.id}": ${field} is a ${typeText({ ...type, nullable: false })}, and ${why}.`)
  }
}

/** Rounds such times in a step's results, of this type, to whole units. Undefined if it has none. */
export function timeRounder(step: Step, results: ValueType): ((row: Row) => Row) | undefined {
  if (!('aggregations' in step)) return undefined
  const names = step.columns.filter(
    (name, at) => isMiddle(step.aggregations[at].kind) && isTemporal(typeAt(results, name) ?? UNKNOWN),
  )
  if (names.length === 0) return undefined
  return (row) => {
    const rounded = { ...row }
    for (const name of names) if (typeof row[name] === 'number') rounded[name] = Math.round(row[name]) + 0
    return rounded
  }
}
