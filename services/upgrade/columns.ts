/** An aggregate's columns are matched by name. One whose aggregate has changed is a new column. */
import type { Column } from '../engine/aggregates/columns.js'
import type { Stage } from '../engine/plan/plan.js'

export interface StoredColumn extends Column {
  readonly name: string
  /** Empty if it takes whole rows. */
  readonly field: string
  /** It has a `where`. An edit inside that is not noticed. */
  readonly isFiltered: boolean
}

export function storedColumnsOf({ step }: Stage): StoredColumn[] | undefined {
  if (!('aggregations' in step)) return undefined
  return step.aggregations.map(({ kind, field = '', where }, id) => ({
    id,
    name: step.columns[id] ?? '',
    kind,
    field,
    isFiltered: where !== undefined,
  }))
}

export const withoutIds = (columns: readonly StoredColumn[]): unknown[][] =>
  columns.map(({ name, kind, field, isFiltered }) => [name, kind, field, isFiltered])
