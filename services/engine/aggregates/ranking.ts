/** `top` and `bottom`: the rows with the best values of a field, best first. */

import { compareOrders, copyOrder, type Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { copyValue } from '../values/codec.js'
import { fieldReader } from '../values/codegen.js'
import { compareByValue, type Numeric, toNumeric } from '../values/numeric.js'
import { sortableRank } from '../values/ranks.js'
import type { Accumulator } from './accumulators.js'
import type { LeadingItems } from './counted-items.js'
import { type ItemChanges, leading, notingItems, type TableColumn } from './table-columns.js'

export interface Ranking {
  readonly count: number
  readonly by: string
  /** 1 for the greatest and -1 for the least. */
  readonly sign: number
  /** Rows past the count are kept if they have the value of the last within it. */
  readonly withTies: boolean
}

interface Ranked {
  readonly score: Numeric
  readonly order: Order
  readonly row: Row
}

function scoreReader(field: string): (row: unknown) => Numeric | null {
  const read = fieldReader(field)
  return (row) => {
    const value = read(row as Row)
    return value === null || value === undefined ? null : toNumeric(value, field)
  }
}

/** Of rows that tie, the earlier comes first. */
export function ranking({ count, by, sign, withTies }: Ranking): Accumulator<Ranked[]> {
  const scoreOf = scoreReader(by)
  const isBefore = (score: Numeric, order: Order, other: Ranked): boolean =>
    (sign * compareByValue(other.score, score) || compareOrders(order, other.order)) < 0
  const earnsPlace = (best: readonly Ranked[], score: Numeric, order: Order): boolean =>
    best.length < count ||
    (withTies ? sign * compareByValue(score, best[count - 1].score) >= 0 : isBefore(score, order, best[count - 1]))

  const insert = (best: Ranked[], item: Ranked): void => {
    let low = 0
    for (let high = best.length; low < high; ) {
      const middle = (low + high) >>> 1
      if (isBefore(item.score, item.order, best[middle])) high = middle
      else low = middle + 1
    }
    best.splice(low, 0, item)
    // All that are past the count tie with each other, so they stay or go together.
    if (best.length > count && !(withTies && compareByValue(best[count].score, best[count - 1].score) === 0))
      best.length = count
  }

  return {
    init: () => [],
    add(best, row, order) {
      const score = scoreOf(row)
      if (score !== null && earnsPlace(best, score, order))
        insert(best, { score, order: copyOrder(order), row: copyValue({ ...(row as Row) }) })
      return best
    },
    merge(best, others) {
      for (const item of others) {
        if (!earnsPlace(best, item.score, item.order)) break
        insert(best, item)
      }
      return best
    },
    result: (best) => best.map((item) => copyValue(item.row)),
    copy: (best) => best.slice(),
    itemCount: (best) => best.length,
  }
}

/** Of rows that tie, that with the lesser key comes first. */
export function rankingOnTable({ count, by, sign, withTies }: Ranking): TableColumn<ItemChanges, LeadingItems> {
  const scoreOf = scoreReader(by)
  return {
    ...notingItems((row, key) => {
      const score = scoreOf(row)
      return score === null ? undefined : [sortableRank(score, -sign) + key, { ...(row as Row) }]
    }),
    ...leading(count),
    result(kept, items) {
      const rows = items.first(kept, count)
      if (!withTies || rows.length < count) return copyValue(rows)
      const [name, last] = kept.items[count - 1]
      return copyValue([...rows, ...items.after(name, sortableRank(scoreOf(last), -sign))])
    },
  }
}
