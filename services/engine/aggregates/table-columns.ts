/**
 * Each aggregate over a table, where rows are also taken back. A sender gathers a group's `Change`, and the group's task applies
 * it to the `State`. Both are plain data. Null values never get here.
 */

import type { Key } from '../keys/keys.js'
import { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { copyValue } from '../values/codec.js'
import { toNumeric } from '../values/numeric.js'
import type { Accumulator } from './accumulators.js'
import { type CountedItems, type ItemChange, type LeadingItems, noLeadingItems } from './counted-items.js'
import { countedKey } from './counted-value.js'
import type { ExactSum } from './exact-sum.js'
import { addSigned, asExactSum, emptySignedSum, mergeSigned, type SignedSum } from './signed-sum.js'

export interface TableColumn<Change = unknown, State = unknown> {
  /** Its change grows with each row, and not only with each group. */
  readonly grows: boolean
  /** It must be given a moment's new rows before its old ones, so that it never takes back a row that it has not had. */
  readonly needsNewRowsFirst?: boolean
  noChange(): Change
  /** Puts in the value of the row with this key, or with a weight of -1 takes it back. */
  note(change: Change, value: unknown, weight: 1 | -1, row: Key): Change
  init(): State
  /** A group's changes come in no order, so the state need be sound only after the last. */
  apply(state: State, change: Change, items: CountedItems): State
  result(state: State, items: CountedItems): unknown
}

const ANY_ORDER = new Stamp()

export const countOnTable: TableColumn<number, number> = {
  grows: false,
  noChange: () => 0,
  note: (change, _value, weight) => change + weight,
  init: () => 0,
  apply: (count, change) => count + change,
  result: (count) => count,
}

/** For an aggregate whose result follows from the exact sum and the count. */
export function sumOnTable(field: string, { result }: Accumulator<ExactSum>): TableColumn<SignedSum, SignedSum> {
  return {
    grows: false,
    noChange: emptySignedSum,
    note(change, value, weight) {
      const number = toNumeric(value, field)
      if (number !== null) addSigned(change, number, weight)
      return change
    },
    init: emptySignedSum,
    apply: mergeSigned,
    result: (sum) => result(asExactSum(sum)),
  }
}

export type ItemChanges = Map<string, ItemChange>

/** `itemOf` gives a value's name among the group's items and what is kept for it, or undefined to skip it. */
export function notingItems(
  itemOf: (value: unknown, row: Key) => readonly [name: string, kept?: unknown] | undefined,
): Pick<TableColumn<ItemChanges>, 'grows' | 'noChange' | 'note'> {
  return {
    grows: true,
    noChange: () => new Map(),
    note(changes, value, weight, row) {
      const item = itemOf(value, row)
      if (item === undefined) return changes
      const [before = 0, kept] = changes.get(item[0]) ?? []
      return changes.set(item[0], [before + weight, weight > 0 ? copyValue(item[1]) : kept])
    },
  }
}

export function leading(count: number): Pick<TableColumn<ItemChanges, LeadingItems>, 'init' | 'apply'> {
  return {
    init: noLeadingItems,
    apply(leaders, changes, items) {
      for (const [name, change] of changes) items.changeAmong(leaders, count, name, change)
      return leaders
    },
  }
}

export const countDistinctOnTable: TableColumn<ItemChanges, number> = {
  ...notingItems((value) => [countedKey(value)]),
  init: () => 0,
  apply(count, changes, items) {
    let now = count
    for (const [name, change] of changes) {
      const { was, is } = items.change(name, change)
      now += Number(is > 0) - Number(was > 0)
    }
    return now
  },
  result: (count) => count,
}

/** In the order of the rows' keys. */
export const collectOnTable: TableColumn<ItemChanges, null> = {
  ...notingItems((value, key) => [key, value]),
  init: () => null,
  apply(state, changes, items) {
    for (const [name, change] of changes) items.change(name, change)
    return state
  },
  result: (_, items) => items.values(),
}

export function customOnTable(
  { init, add, result }: Accumulator,
  remove: (state: unknown, row: Row) => unknown,
): TableColumn<[weight: number, row: Row][]> {
  return {
    grows: true,
    needsNewRowsFirst: true,
    noChange: () => [],
    note(rows, row, weight) {
      rows.push([weight, copyValue({ ...(row as Row) })])
      return rows
    },
    init,
    apply: (state, rows) =>
      rows.reduce((now, [weight, row]) => (weight > 0 ? add(now, row, ANY_ORDER) : remove(now, row)), state),
    result,
  }
}
