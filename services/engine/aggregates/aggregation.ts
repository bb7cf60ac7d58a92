/**
 * An aggregate's columns. Each has an accumulator for streams, and may have a second form for tables, which takes rows
 * back. The common ones also have a fast path in `cells.ts`, which must give the same result. `agg.ts` has the
 * functions that make them.
 */

import type { Row } from '../records/schema.js'
import type { ValueType } from '../types/value-type.js'
import type { Accumulator } from './accumulators.js'
import type { TableColumn } from './table-columns.js'

/** One column of an aggregate, as the plan holds it. */
export interface Aggregation {
  readonly kind: string
  /** The field whose values it takes, skipping nulls. With none it takes whole rows. */
  readonly field: string | undefined
  /** The field that it ranks whole rows by. */
  readonly by?: string
  readonly where: ((row: Row) => boolean) | undefined
  readonly accumulator: Accumulator
  /** Undefined if it cannot take a row back. */
  readonly onTable: TableColumn | undefined
  /** Of an exact percentile, whose values are stored apart when they are many. */
  readonly fraction?: number
  /** What text stands for, where that may be other than a number. */
  readonly readText?: (text: string) => unknown
  /** The same aggregation for a field of this type, where that matters. The type may be asked for only once rows pass. */
  readonly forType?: (facts: FieldFacts) => Aggregation
}

export interface FieldFacts {
  typeOf(): ValueType | undefined
  /** A function of the user's lies before it. */
  mayBeComputed(): boolean
}
