import { generate, pathCode } from '../generate.js'
import type { Key } from '../keys.js'
import type { Order } from '../order.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import type { Aggregation } from './agg.js'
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

/** Runs a step's aggregations in their plain form, as ordered steps do. */
export class Folder {
  readonly add: Add
  private readonly rows: ResultRows

  constructor(private readonly step: AggregateStep) {
    this.add = adderOf(step.aggregations)
    this.rows = new ResultRows(step)
  }

  init(): Folded {
    return this.step.aggregations.map(({ accumulator }) => accumulator.init())
  }

  /** The states can go on taking rows. */
  result(states: Folded, key: Key, start = 0, end = 0): Row {
    const { aggregations } = this.step
    const { values, firstColumn } = this.rows
    for (let index = 0; index < aggregations.length; index++) {
      values[firstColumn + index] = aggregations[index].accumulator.result(states[index])
    }
    return this.rows.make(key, start, end)
  }
}
