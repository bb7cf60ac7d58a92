/** Each aggregate in its plain form. State is plain data, so that it can be stored. Null values never get here. */

import { compareOrders, type Order } from '../records/order.js'
import { copyValue } from '../values/codec.js'
import { Decimal } from '../values/decimal.js'
import { toNumeric } from '../values/numeric.js'
import { addToSum, type ExactSum, emptySum, mergeSums, totalOf, widenedTotalOf } from './exact-sum.js'

/** `add` and `merge` may change their first argument, and return the state. `merge` may keep parts of its second. */
export interface Accumulator<S = unknown> {
  init(): S
  add(state: S, value: unknown, order: Order): S
  /** Without it the aggregate needs its records in order. */
  merge?(state: S, other: S): S
  result(state: S): unknown
  /** A state that can change apart from this one, where that is cheaper than a deep copy. */
  copy?(state: S): S
  /** How many values a state keeps, where a new one need not add to that. */
  itemCount?(state: S): number
  /** About what a value adds to its state, where that does not depend on the value. */
  readonly valueBytes?: number
}

export const counting: Accumulator<number> = {
  init: () => 0,
  add: (count) => count + 1,
  merge: (count, other) => count + other,
  result: (count) => count,
}

/** `holdsDoubles` is asked only once rows pass, as a type may be learnt late. */
export function summing(field: string, holdsDoubles = (): boolean => true): Accumulator<ExactSum> {
  return {
    init: emptySum,
    add(sum, value) {
      const number = toNumeric(value, field)
      if (number === null) return sum
      sum.count++
      addToSum(sum, number)
      return sum
    },
    merge: mergeSums,
    result: (sum) => (sum.count === 0 ? null : holdsDoubles() ? totalOf(sum) : widenedTotalOf(sum)),
  }
}

export function averaging(field: string): Accumulator<ExactSum> {
  return {
    ...summing(field),
    result(sum) {
      if (sum.count === 0) return null
      const total = totalOf(sum)
      return (total instanceof Decimal ? total.toNumber() : Number(total)) / sum.count
    },
  }
}

export interface Placed extends Order {
  readonly value: unknown
}

function place(value: unknown, { time, lane, seq, rest }: Order): Placed {
  return { time, lane, seq, rest, value: copyValue(value) }
}

/** `sign` is 1 for the last and -1 for the first. */
export function outermost(sign: number): Accumulator<Placed | null> {
  const beats = (order: Order, best: Placed | null): boolean => best === null || sign * compareOrders(order, best) > 0
  return {
    init: () => null,
    add: (best, value, order) => (beats(order, best) ? place(value, order) : best),
    merge: (best, other) => (other !== null && beats(other, best) ? other : best),
    result: (best) => (best === null ? null : copyValue(best.value)),
  }
}

export const collecting: Accumulator<Placed[]> = {
  init: () => [],
  add(items, value, order) {
    items.push(place(value, order))
    return items
  },
  merge(items, others) {
    for (const item of others) items.push(item)
    return items
  },
  result: (items) => items.sort(compareOrders).map((item) => copyValue(item.value)),
}
