/** What an edit of an aggregate's columns does to its stored results. */
import { isDeepStrictEqual } from 'node:util'
import type { Stage } from '../engine/plan/plan.js'
import { windowOf } from '../engine/plan/step-queries.js'
import { typeAt } from '../engine/types/value-type.js'
import { type StoredColumn, withoutIds } from './columns.js'
import type { StoredStage } from './stored-parts.js'

export interface ColumnChanges {
  readonly columns: StoredStage['columns']
  /** Why the state cannot be kept. */
  readonly faults: string[]
  /** What happens to it if it is. */
  readonly notes: string[]
}

export function columnChanges(stage: Stage, was: StoredStage, is: StoredStage): ColumnChanges {
  const [wanted] = is.columns ?? []
  const { step } = stage
  if (wanted === undefined || !('aggregations' in step) || was.shape.operator !== is.shape.operator)
    return { columns: is.columns, faults: [], notes: [] }
  if (was.columns === undefined) {
    const [before, now] = [was.shape.aggregates, is.shape.aggregates]
    const fault = `its aggregates were "${before}" and are "${now}", and its state is of format 1, which has no column names (upgrade first, then change the columns)`
    const ofText = wanted
      .filter(({ kind }) => kind === 'min' || kind === 'max')
      .filter(({ field }) => typeAt(stage.rowTypes.of(step.inputs[0]), field)?.kind === 'text')
      .map(
        ({ name, field }) =>
          `column "${name}" has compared ${field} as a number, and would now compare it as text (convert it to a number first)`,
      )
    return { columns: is.columns, faults: before === now ? ofText : [fault], notes: [] }
  }
  const last = was.columns.at(-1) as readonly StoredColumn[]
  if (isDeepStrictEqual(withoutIds(last), withoutIds(wanted))) return { columns: was.columns, faults: [], notes: [] }
  let freeId = Math.max(-1, ...was.columns.flat().map(({ id }) => id)) + 1
  const next = wanted.map(
    (column) =>
      last.find((old) => isDeepStrictEqual(withoutIds([old]), withoutIds([column]))) ?? { ...column, id: freeId++ },
  )
  const added = next.filter((column) => !last.includes(column))
  const removed = last.filter((column) => !next.some(({ name }) => name === column.name))
  const starts = (what: string): string[] =>
    added.map(
      ({ name }) =>
        `column "${name}" ${last.some((old) => old.name === name) ? 'has another aggregate' : 'is new'}${what}`,
    )
  // A sliding window keeps its rows, and computes every column from them.
  const window = windowOf(step)
  const start = window?.kind === 'sliding' ? '' : ', so it is null in windows that have begun'
  const notes = [...removed.map(({ name }) => `column "${name}" is removed`), ...starts(start)]
  return {
    columns: [...was.columns, next],
    faults: window === undefined ? starts(', and its running total would lack the records so far') : [],
    notes: notes.length > 0 ? notes : ['its columns have another order'],
  }
}
