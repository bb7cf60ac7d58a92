import { rowMaker } from '../generate.js'
import { type Key, valueOfKey, valuesOfKey } from '../keys.js'
import { asRow } from '../operators/failures.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../schema.js'

export const WINDOW_FIELDS = ['windowStart', 'windowEnd'] as const

/** Makes an aggregate's rows: the key fields, the window if there is one, then the columns. */
export class ResultRows {
  /** The caller puts the columns' values here, from `firstColumn` on, before `make`. */
  readonly values: unknown[]
  readonly firstColumn: number
  private readonly keyCount: number
  private readonly makeRow: (values: readonly unknown[]) => Row

  constructor(private readonly step: AggregateStep) {
    const leading = [...step.keys[0], ...(step.window ? WINDOW_FIELDS : [])]
    this.keyCount = step.keys[0].length
    this.firstColumn = leading.length
    this.values = [...leading, ...step.columns].map(() => null)
    this.makeRow = rowMaker(step.spread ? leading : [...leading, ...step.columns])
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
