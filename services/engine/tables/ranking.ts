/** How `top`, `orderBy` and `sortBy` rank rows, and the keys of a `top`'s results. */
import { type Key, keyOfValues, valuesOfKey } from '../keys/keys.js'
import type { Stage } from '../plan/plan.js'
import type { SortField, TopStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { typeAt } from '../types/value-type.js'
import { fieldReader } from '../values/codegen.js'
import { type Rank, rankOf, ranksAsText, sortableRank } from '../values/ranks.js'

type Ranked = Pick<TopStep, 'by' | 'inputs'>

export interface RankedField {
  read(row: Row): Rank
  readonly sign: number
}

/** For the rows that the step `input` gives. */
export function rankedFields(by: readonly SortField[], input: string, rowTypes: Stage['rowTypes']): RankedField[] {
  return by.map(({ field, sign }) => {
    const read = fieldReader(field)
    const isText = ranksAsText(typeAt(rowTypes.throughFunctions(input), field))
    return { read: (row) => rankOf(read(row), isText), sign }
  })
}

/** Throws BadValueError for a row with a field that has no rank. */
export function rankChecker(step: Ranked, rowTypes: Stage['rowTypes']): (row: Row) => void {
  const fields = rankedFields(step.by, step.inputs[0], rowTypes)
  return (row) => {
    for (const { read } of fields) read(row)
  }
}

/** Gives a text that sorts as the step ranks the row. It throws as `rankChecker` does. */
export function rankReader(step: Ranked, rowTypes: Stage['rowTypes']): (row: Row) => string {
  const fields = rankedFields(step.by, step.inputs[0], rowTypes)
  return (row) => {
    let rank = ''
    for (const { read, sign } of fields) rank += sortableRank(read(row), sign)
    return rank
  }
}

/** Takes a group's key, and a place from 0. */
export function rankedKey(key: Key, at: number): Key {
  return keyOfValues([...valuesOfKey(key), at + 1])
}
