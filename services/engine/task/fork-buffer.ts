/** Where a record's way forks, its rows wait here until it has passed every function and check, so a bad record reaches no branch. */

import type { Push } from '../operators/operator.js'
import { stepError } from '../operators/step-errors.js'
import type { Row } from '../records/schema.js'

export interface ForkTarget {
  readonly step: string
  readonly isSink: boolean
  readonly push: Push
  readonly check?: Push
}

export class ForkBuffer {
  private readonly items: { readonly to: ForkTarget; readonly row: Row; readonly rest: string }[] = []

  holding(to: ForkTarget): Push {
    return (row, { rest }) => void this.items.push({ to, row, rest })
  }

  releasing(chain: Push): Push {
    const { items } = this
    return (row, stamp) => {
      const { rest } = stamp
      // Setting the length is a call into the runtime.
      while (items.length > 0) items.pop()
      chain(row, stamp)
      if (items.length === 0) return
      // The first to be pushed is its own check. A sink's is the dearest, as it means encoding the row.
      const first = items.length === 1 ? items[0] : (items.find(({ to }) => to.isSink) ?? items[0])
      for (const item of items) if (item !== first) item.to.check?.(item.row, stamp)
      stamp.rest = first.rest
      first.to.push(first.row, stamp)
      for (const item of items) {
        stamp.rest = item.rest
        try {
          if (item !== first) item.to.push(item.row, stamp)
        } catch (error) {
          throw stepError(item.to.step, stamp.key, stamp.time, error)
        }
      }
      stamp.rest = rest
    }
  }
}
