/**
 * Percentiles of doubles, interpolated between the two values around their rank, as SQL's `percentile_cont`. The approximate one is
 * the same of values that are rounded to seven bits, so that there are few to keep, whatever their number and their order.
 */
import { sortableNumber } from '../keys/sortable.js'
import { toNumeric } from '../values/numeric.js'
import type { Accumulator } from './accumulators.js'
import type { Aggregation } from './aggregation.js'
import { RankPicker } from './rank-picker.js'
import { changeRanked, noRanks, percentileAt, type Ranks, seekRank } from './ranked-items.js'
import { type ItemChanges, notingItems, type TableColumn } from './table-columns.js'

export interface Values {
  /** In no order. */
  readonly values: number[]
  /** How many more lie in a window's runs, as entries of their own. */
  apart: number
}

export const sortedValues = ({ values }: Values): Float64Array => Float64Array.from(values).sort()

function doubleOf(value: unknown, field: string): number | null {
  const number = typeof value === 'number' ? value : toNumeric(value, field)
  // Both zeros are one value.
  return number === null ? null : Number(number) + 0
}

function onTable(fraction: number, read: (value: unknown) => number | null): TableColumn<ItemChanges, Ranks> {
  return {
    ...notingItems((value) => {
      const number = read(value)
      return number === null ? undefined : [sortableNumber(number)]
    }),
    init: noRanks,
    apply(ranks, changes, items) {
      for (const [name, [weight]] of changes) changeRanked(ranks, items, name, weight)
      return ranks
    },
    result(ranks, items) {
      seekRank(ranks, items, fraction)
      return percentileAt(ranks, items, fraction)
    },
  }
}

export function percentile(field: string, fraction: number): Pick<Aggregation, 'accumulator' | 'onTable' | 'fraction'> {
  const accumulator: Accumulator<Values> = {
    valueBytes: 12,
    init: () => ({ values: [], apart: 0 }),
    add(state, value) {
      const number = doubleOf(value, field)
      if (number !== null) state.values.push(number)
      return state
    },
    merge(state, other) {
      for (const value of other.values) state.values.push(value)
      state.apart += other.apart
      return state
    },
    result(state) {
      const picker = new RankPicker(state.values.length, fraction)
      for (const value of sortedValues(state)) if (!picker.take(value, 1)) break
      return picker.result
    },
  }
  return { accumulator, fraction, onTable: onTable(fraction, (value) => doubleOf(value, field)) }
}

/** Leaves seven significant bits (Veltkamp), which moves a value by at most one part in 128. */
function rounded(value: number | null): number | null {
  if (value === null) return null
  const scaled = value * (2 ** 46 + 1)
  return Number.isFinite(scaled) ? scaled - (scaled - value) : value
}

export function approxPercentile(field: string, fraction: number): Pick<Aggregation, 'accumulator' | 'onTable'> {
  const read = (value: unknown): number | null => rounded(doubleOf(value, field))
  const count = (counts: Map<number, number>, value: number | null, more: number): Map<number, number> =>
    value === null ? counts : counts.set(value, (counts.get(value) ?? 0) + more)
  const accumulator: Accumulator<Map<number, number>> = {
    valueBytes: 48,
    init: () => new Map(),
    add: (counts, value) => count(counts, read(value), 1),
    merge(counts, other) {
      for (const [value, more] of other) count(counts, value, more)
      return counts
    },
    result(counts) {
      const picker = new RankPicker(
        [...counts.values()].reduce((total, more) => total + more, 0),
        fraction,
      )
      for (const value of Float64Array.from(counts.keys()).sort()) picker.take(value, counts.get(value) as number)
      return picker.result
    },
  }
  return { accumulator, onTable: onTable(fraction, read) }
}
