/** Adds the stateful steps that give a table. */
import type { Aggregation } from '../aggregates/aggregation.js'
import { checkOptions } from '../diagnostics/check-options.js'
import { UsageError } from '../diagnostics/errors.js'
import type { TableStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { fieldNamesOf } from '../types/value-type.js'
import { columnsOf, sortFieldsOf } from './columns.js'
import { checkFields, needsStream } from './flow.js'
import type { Flow } from './graph.js'
import { type AnyJoinOptions, GIVES, type JoinOperator, keyPairs, NEEDS_ON } from './joins.js'
import type { TopOptions } from './types.js'

type Written<Step> = Step extends TableStep ? Omit<Step, 'inEventTime' | 'inputs'> : never

function addTableStep(inputs: readonly Flow[], step: Written<TableStep>): Flow {
  const [{ graph }] = inputs
  const id = graph.add({ ...step, inputs: inputs.map((input) => input.id), inEventTime: false })
  return { graph, id, table: { key: step.tableKey, reference: inputs.every(({ table }) => table?.reference) } }
}

export function addLatest(flow: Flow, id: string, operator: string, key: readonly string[]): Flow {
  const ofTable = flow.table !== undefined
  return addTableStep([flow], { kind: 'latest', id, operator, keys: [key], tableKey: key, ofTable, eachRecord: false })
}

export function addTableAggregate(
  flow: Flow,
  name: string,
  key: readonly string[],
  given: Readonly<Record<string, Aggregation>>,
): Flow {
  const id = flow.graph.named('aggregate', name)
  const { columns, aggregations } = columnsOf(flow, id, given, key)
  const at = aggregations.findIndex(({ onTable }) => onTable === undefined)
  if (at >= 0) {
    const { kind } = aggregations[at]
    const remedy = kind === 'custom' ? 'Give it a `remove`, or put' : 'Put'
    throw new UsageError(
      `Step "${id}": column "${columns[at]}" is agg.${kind}, which cannot take back a table's row when that changes. ` +
        `${remedy} .versions() after the table to aggregate every version of each row.`,
    )
  }
  const step = { id, operator: 'aggregate', keys: [key], tableKey: key, columns, aggregations }
  return addTableStep([flow], { kind: 'tableAggregate', ...step })
}

export function addTop(
  flow: Flow,
  name: string,
  key: readonly string[],
  count: number,
  options: TopOptions<Row>,
): Flow {
  const id = flow.graph.named('top', name)
  checkOptions(`Step "${id}"`, options, ['by'])
  const by = sortFieldsOf(flow, id, options?.by)
  if (!Number.isInteger(count) || count < 1 || by.length === 0)
    throw new UsageError(
      `Step "${id}" takes a count of 1 or more and an order, as in top('${name}', 3, { by: '-cents' }).`,
    )
  if (key.includes('rank')) throw new UsageError(`Step "${id}" adds the field "rank", so it cannot be grouped by that.`)
  const step = { id, operator: 'top', keys: [key], tableKey: [...key, 'rank'], count, by }
  return addTableStep([flow], { kind: 'top', ofTable: flow.table !== undefined, ...step })
}

export function addTableJoin(
  operator: JoinOperator,
  name: string,
  left: Flow,
  right: Flow,
  options: AnyJoinOptions,
): Flow {
  const id = left.graph.named(operator, name)
  const refuse = (reason: string): never => {
    throw new UsageError(`Step "${id}": ${reason}.`)
  }
  const { within, window, maxAge, ties } = options
  if (left.table === undefined || right.table === undefined || (within ?? window ?? maxAge ?? ties) !== undefined)
    throw needsStream(`Step "${id}" joins by time, or with a stream, so it`)
  checkOptions(`Step "${id}"`, options, ['on', 'as'])
  const gives = GIVES[operator]
  const as = gives.matches ? (options.as ?? refuse('name the field that takes the other side, with `as`')) : undefined
  const inputKeys = [left.table.key, right.table.key]
  const pairs = keyPairs(options.on).sort(([, a], [, b]) => inputKeys[1].indexOf(a) - inputKeys[1].indexOf(b))
  if (pairs.length === 0 && !Array.isArray(options.on)) refuse(NEEDS_ON)
  const keys = [0, 1].map((side) => pairs.map((pair) => pair[side]))
  for (const [side, flow] of [left, right].entries())
    checkFields(
      flow,
      id,
      keys[side].filter((field) => !inputKeys[side].includes(field)),
    )

  const isKey = (side: number): boolean => String(keys[side].toSorted()) === String(inputKeys[side].toSorted())
  // A right row with no match has no left key to keep, unless that is what it was to be matched on.
  const isByMatch = gives.right && isKey(0) && isKey(1)
  const keyedBy = isByMatch ? 'match' : !gives.matches || (isKey(1) && !gives.right) ? 'left' : 'both'
  const tableKey = {
    match: keys[0],
    left: inputKeys[0],
    both: [...inputKeys[0], ...inputKeys[1].map((field) => `${as}.${field}`)],
  }[keyedBy]
  const leftFields = fieldNamesOf(left.graph.rowTypes.of(left.id)) ?? []
  return addTableStep([left, right], {
    ...{ kind: 'tableJoin', id, operator, keys, tableKey, gives, as, leftFields, inputKeys, keyedBy },
    onKey: [isByMatch, isKey(1)],
  })
}
