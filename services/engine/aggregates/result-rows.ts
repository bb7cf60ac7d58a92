import { type Key, valueOfKey, valuesOfKey } from '../keys/keys.js'
import { asRow } from '../operators/step-errors.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { generate, literalCode, rowMaker } from '../values/codegen.js'
import { cellsOf } from './cells.js'
import type { Partials } from './partials.js'

export const WINDOW_FIELDS = ['windowStart', 'windowEnd'] as const

type RowOfCells = (key: Key, start: number, end: number, cells: Float64Array, at: number) => Row

/** Goes from cells straight to a row. Undefined unless every aggregation has cells. */
function rowOfCells({ keys: [keys], window, columns, aggregations, spread }: AggregateStep): RowOfCells | undefined {
  const fields = keys.map((name, index): [string, string] => [name, keys.length === 1 ? 'values' : `values[${index}]`])
  if (window) fields.push([WINDOW_FIELDS[0], 'start'], [WINDOW_FIELDS[1], 'end'])
  const bindings: Record<string, unknown> = { decode: keys.length === 1 ? valueOfKey : valuesOfKey }
  let offset = 0
  for (const [index, aggregation] of aggregations.entries()) {
    const cells = cellsOf(aggregation)
    if (cells === undefined || spread) return undefined
    bindings[`result${index}`] = cells.result
    fields.push([columns[index], `result${index}(cells, at + ${offset})`])
    offset += cells.initial.length
  }
  return generate(
    bindings,
    `return (key, start, end, cells, at) => { const values = decode(key); return ${literalCode(fields)} }`,
  )
}

/** Makes an aggregate's rows: the key fields, the window if there is one, then the columns. */
export class ResultRows {
  /** The caller puts the columns' values here, from `firstColumn` on, before `make`. */
  readonly values: unknown[]
  readonly firstColumn: number
  private readonly keyCount: number
  private readonly makeRow: (values: readonly unknown[]) => Row
  private readonly ofCells: RowOfCells | undefined

  constructor(private readonly step: AggregateStep) {
    const leading = [...step.keys[0], ...(step.window ? WINDOW_FIELDS : [])]
    this.keyCount = step.keys[0].length
    this.firstColumn = leading.length
    this.values = [...leading, ...step.columns].map(() => null)
    this.makeRow = rowMaker(step.spread ? leading : [...leading, ...step.columns])
    this.ofCells = rowOfCells(step)
  }

  /** The slot is of no further use. `complete` adds what the slot's columns have elsewhere. */
  ofSlot(
    partials: Partials,
    slot: number,
    key: Key,
    start: number,
    end: number,
    complete?: (values: unknown[], from: number) => void,
  ): Row {
    if (this.ofCells !== undefined && partials.isAllCells(slot))
      return this.ofCells(key, start, end, partials.cells, slot * partials.width)
    partials.results(slot, this.values, this.firstColumn)
    complete?.(this.values, this.firstColumn)
    return this.make(key, start, end)
  }

  make(key: Key, start: number, end: number): Row {
    const { values, keyCount } = this
    if (keyCount === 1) values[0] = valueOfKey(key)
    else values.splice(0, keyCount, ...valuesOfKey(key))
    if (this.firstColumn > keyCount) {
      values[keyCount] = start
      values[keyCount + 1] = end
    }
    const row = this.makeRow(values)
    return this.step.spread ? { ...row, ...asRow(values[this.firstColumn]), ...row } : row
  }
}
