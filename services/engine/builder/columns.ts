/** Checks the columns and the order that a step is given against its rows. */
import type { Aggregation } from '../aggregates/aggregation.js'
import { UsageError } from '../diagnostics/errors.js'
import type { AggregateStep, SortField } from '../plan/steps.js'
import { checkFields, listOf } from './flow.js'
import type { Flow } from './graph.js'

/** `taken` are the names that the result has already. */
export function columnsOf(
  flow: Flow,
  step: string,
  given: Readonly<Record<string, Aggregation>>,
  taken: readonly string[],
): Pick<AggregateStep, 'columns' | 'aggregations'> {
  const [columns, aggregations] = [Object.keys(given), Object.values(given)]
  const wrong = columns.find((column) => taken.includes(column) || given[column]?.accumulator === undefined)
  if (wrong !== undefined) {
    throw new UsageError(
      `Step "${step}": column "${wrong}" must be an aggregator, such as agg.count(), and not have the name of a key or window field.`,
    )
  }
  const fields = aggregations.flatMap(({ field, by }) => field ?? by ?? [])
  checkFields(flow, step, fields)
  return { columns, aggregations }
}

export function sortFieldsOf(flow: Flow, step: string, given: string | readonly string[] | undefined): SortField[] {
  const order = listOf(given).map((field) =>
    field[0] === '-' ? { field: field.slice(1), sign: -1 } : { field, sign: 1 },
  )
  const fields = order.map(({ field }) => field)
  checkFields(flow, step, fields)
  return order
}
