/**
 * Results over a queue of rows, at a constant cost for each, where folding the queue again would take as long as it is. The
 * older rows each have the partial result from them on, the newer ones share one, and a result merges two. It is only a
 * cache: it is never stored, and is made again from the rows once the older ones have all gone.
 */
import type { Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { Aggregation } from './agg.js'
import { CELLS } from './cells.js'
import { Partials } from './partials.js'

/** The others' partial results grow with their rows, so that one for each row would take too much room. */
export function canMove(aggregations: readonly Aggregation[]): boolean {
  return aggregations.every(({ kind }) => CELLS.has(kind))
}

const NEWER = 0

export class MovingResults {
  private readonly partials: Partials
  /** The slot of the oldest row. Slots count down from it to the newest of the older rows, which is 1. */
  private oldest = NEWER

  constructor(aggregations: readonly Aggregation[], records: readonly [Order, Row][]) {
    const partials = new Partials(aggregations)
    partials.allocate()
    for (const [order, row] of records.toReversed()) {
      const slot = partials.allocate()
      partials.absorbSaved(slot, partials.save(this.oldest))
      partials.add(slot, row, order)
      this.oldest = slot
    }
    this.partials = partials
  }

  add(row: Row, order: Order): void {
    this.partials.add(NEWER, row, order)
  }

  /** Returns whether it is still of use. */
  dropOldest(): boolean {
    return --this.oldest > NEWER
  }

  /** Merges all rows into a fresh slot of `scratch`. */
  mergeInto(scratch: Partials): number {
    scratch.clear()
    const slot = scratch.allocate()
    for (const part of [this.oldest, NEWER]) scratch.absorbSaved(slot, this.partials.save(part))
    return slot
  }
}
