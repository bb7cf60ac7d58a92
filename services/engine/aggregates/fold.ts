import type { Key } from '../keys/keys.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { generate, pathCode } from '../values/codegen.js'
import type { Aggregation } from './aggregation.js'
import { Columns } from './columns.js'
import type { LargeColumns } from './large-columns.js'
import { ResultRows } from './result-rows.js'

/** One plain state for each of a step's aggregations. */
export type Folded = unknown[]

type Add = (states: Folded, row: Row, order: Order) => void

/** Straight-line code gives each accumulator a call of its own, which can then be inlined. */
function adderOf(aggregations: readonly Aggregation[]): Add {
  const adds = aggregations.map(
    ({ field, where }, index) => `value = ${field === undefined ? 'row' : pathCode('row', field)}
      if (value !== null && value !== undefined${where ? ` && where${index}(row)` : ''})
        states[${index}] = accumulator${index}.add(states[${index}], value, order)`,
  )
  const bindings = aggregations.flatMap(({ accumulator, where }, index) => [
    [`accumulator${index}`, accumulator],
    [`where${index}`, where],
  ])
  return generate(Object.fromEntries(bindings), `return (states, row, order) => { let value\n${adds.join('\n')} }`)
}

/** Runs a step's aggregations in their plain form, as ordered steps do. States of an earlier layout are converted in place. */
export class AggregateFold {
  private readonly addToEach: Add
  private readonly rows: ResultRows

  constructor(
    private readonly step: AggregateStep,
    private readonly columns = new Columns(step.aggregations),
    private readonly large?: LargeColumns,
  ) {
    this.addToEach = adderOf(step.aggregations)
    this.rows = new ResultRows(step)
  }

  init(): Folded {
    const states = this.step.aggregations.map(({ accumulator }) => accumulator.init())
    if (this.columns.number > 0) this.columns.withExtra(states)
    return states
  }

  add(states: Folded, row: Row, order: Order, key: Key): void {
    if (this.columns.number > 0) this.convert(states)
    this.addToEach(states, row, order)
    this.large?.settle(key, states)
  }

  /** The states can go on taking rows. */
  result(states: Folded, key: Key, start = 0, end = 0): Row {
    if (this.columns.number > 0) this.convert(states)
    const { aggregations } = this.step
    const { values, firstColumn } = this.rows
    const lacks = this.columns.extraOf(states)?.lacks
    for (let index = 0; index < aggregations.length; index++) {
      values[firstColumn + index] = lacks?.includes(index)
        ? null
        : aggregations[index].accumulator.result(states[index])
    }
    this.large?.results(key, states, values, firstColumn)
    return this.rows.make(key, start, end)
  }

  /** The result of states that are of no further use. */
  close(states: Folded, key: Key, start: number, end: number): Row {
    const row = this.result(states, key, start, end)
    this.large?.free(key, states)
    return row
  }

  private convert(states: Folded): void {
    const { columns } = this
    const layout = columns.layoutOf(states)
    if (layout === columns.number) return
    const converted = columns.convertStates(states, layout)
    for (const index of columns.extraOf(converted)?.lacks ?? [])
      converted[index] = this.step.aggregations[index].accumulator.init()
    states.splice(0, states.length, ...converted)
  }
}
