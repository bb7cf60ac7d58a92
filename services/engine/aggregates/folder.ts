import { fieldReader } from '../generate.js'
import type { Key } from '../keys.js'
import type { Order } from '../order.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { ResultRows } from './result-rows.js'

/** One plain state for each of a step's aggregations. */
export type Folded = unknown[]

/** Runs a step's aggregations in their plain form, as ordered steps do. */
export class Folder {
  private readonly readers: ((row: Row) => unknown)[]
  private readonly rows: ResultRows

  constructor(private readonly step: AggregateStep) {
    this.readers = step.aggregations.map(({ field }) =>
      field === undefined ? (row: Row): Row => row : fieldReader(field),
    )
    this.rows = new ResultRows(step)
  }

  init(): Folded {
    return this.step.aggregations.map(({ accumulator }) => accumulator.init())
  }

  add(states: Folded, row: Row, order: Order): void {
    const { aggregations } = this.step
    for (let index = 0; index < aggregations.length; index++) {
      const { accumulator, where } = aggregations[index]
      const value = this.readers[index](row)
      if (value === null || value === undefined || (where !== undefined && !where(row))) continue
      states[index] = accumulator.add(states[index], value, order)
    }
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
