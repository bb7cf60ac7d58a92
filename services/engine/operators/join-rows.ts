import type { JoinStep, TableJoinStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { fieldReader, rowMaker } from '../values/codegen.js'
import { rowExtender } from '../values/row-shape.js'

/** A join's results: the left row's fields, with the right row nested in one more. */
export interface JoinRows {
  pair(left: Row, right: Row | null): Row
  /** The left fields are null, but for the keys, which are the right row's, or else those given. */
  rightOnly(right: Row, key?: readonly unknown[]): Row
}

export function joinRows({ as, keys: [leftKeys, rightKeys], leftFields }: JoinStep | TableJoinStep): JoinRows {
  const pair = as === undefined ? (left: Row): Row => left : rowExtender(as)
  const fields = [...new Set([...leftFields, ...leftKeys])]
  const makeLeft = rowMaker(fields)
  const readers = rightKeys.map(fieldReader)
  const places = fields.map((field) => leftKeys.indexOf(field))
  return {
    pair,
    rightOnly: (right, key) => pair(makeLeft(places.map((at) => readers[at]?.(right) ?? key?.[at] ?? null)), right),
  }
}
