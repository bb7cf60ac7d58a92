/** Where a record's way forks, its rows wait here until it has passed every function and check, so a bad record reaches no branch. */

import type { Push } from '../operators/operator.js'
import { stepError } from '../operators/step-errors.js'
import type { Stamp } from '../records/order.js'
import type { Row } from '../records/schema.js'

export interface ForkTarget {
  readonly step: string
  readonly isSink: boolean
  readonly push: Push
  readonly check?: Push
}

interface Held {
  readonly to: ForkTarget
  readonly row: Row
  readonly rest: string
}

export class ForkBuffer {
  /** Most records take one branch, and need no list. */
  private first: Held | undefined
  private all: Held[] | undefined

  holding(to: ForkTarget): Push {
    return (row, { rest }) => {
      if (this.first === undefined) this.first = { to, row, rest }
      else {
        this.all ??= [this.first]
        this.all.push({ to, row, rest })
      }
    }
  }

  releasing(chain: Push): Push {
    return (row, stamp) => {
      const { rest } = stamp
      this.first = this.all = undefined
      chain(row, stamp)
      this.release(stamp)
      stamp.rest = rest
    }
  }

  private release(stamp: Stamp): void {
    const { first, all } = this
    if (all !== undefined) releaseAll(all, stamp)
    else if (first !== undefined) push(first, stamp)
  }
}

function push({ to, row, rest }: Held, stamp: Stamp): void {
  stamp.rest = rest
  to.push(row, stamp)
}

function releaseAll(items: readonly Held[], stamp: Stamp): void {
  // The first to be pushed is its own check. A sink's is the dearest, as it means encoding the row.
  const first = items.find(({ to }) => to.isSink) ?? items[0]
  for (const item of items) if (item !== first) item.to.check?.(item.row, stamp)
  push(first, stamp)
  for (const item of items) {
    try {
      if (item !== first) push(item, stamp)
    } catch (error) {
      throw stepError(item.to.step, stamp.key, stamp.time, error)
    }
  }
}
