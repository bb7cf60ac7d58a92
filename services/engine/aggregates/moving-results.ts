/**
 * Results over a queue of rows, at a constant cost for each, where folding the queue again would take as long as it is. This is the
 * method of two stacks: the newer rows share one partial result, and the older ones have those from each place on.
 *
 * The older rows are taken in pages. Only the oldest page has a partial result for each row, and the rest have one for each page.
 * It is only a cache: it is never stored, and is made again from the rows once the older ones have all gone.
 */
import { ByteWriter } from '../bytes/writer.js'
import type { Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { Aggregation } from './aggregation.js'
import { growsWithInput } from './large-columns.js'
import { Partials } from './partials.js'

/** A column that keeps its rows' values costs as much to merge as to fold again. */
export function canMove(aggregations: readonly Aggregation[]): boolean {
  return aggregations.every((each) => each.accumulator.merge !== undefined && !growsWithInput(each))
}

/** Visits the queue's rows, oldest first, until `visit` gives false. */
export type WalkRows = (visit: (record: [Order, Row]) => boolean) => void

const PAGE_ROWS = 32
const NEWER = 0
/** A partial result may be this much larger than twice a page's, and still count as one that does not grow with its rows. */
const SLACK_BYTES = 2048

export class MovingResults {
  /** Set if its partial results turn out to grow with their rows, as a custom aggregate's may. It is then of no use. */
  readonly isTooLarge: boolean = false
  /** After `NEWER`, a slot for each page, with the older rows from that page on. */
  private readonly pages: Partials
  /** Slot n has the last n rows of the page `frontPage`, for as many as were left when it was first needed. */
  private readonly front: Partials
  private frontPage = -1
  private olderRows = 0
  private dropped = 0

  constructor(
    aggregations: readonly Aggregation[],
    private readonly walk: WalkRows,
  ) {
    const pages = new Partials(aggregations)
    this.pages = pages
    this.front = new Partials(aggregations)
    let last = pages.allocate()
    walk(([order, row]) => {
      if (this.olderRows++ % PAGE_ROWS === 0) last = pages.allocate()
      pages.add(last, row, order)
      return true
    })
    const limit = 2 * bytesOf(pages, 1) + SLACK_BYTES
    for (let slot = last - 1; slot > NEWER && !this.isTooLarge; slot--) {
      pages.absorbSlot(slot, pages, slot + 1)
      const merged = last - slot
      this.isTooLarge = (merged & (merged - 1)) === 0 && bytesOf(pages, slot) > limit
    }
  }

  add(row: Row, order: Order): void {
    this.pages.add(NEWER, row, order)
  }

  /** Returns whether it is still of use. */
  dropOldest(): boolean {
    return ++this.dropped < this.olderRows
  }

  /** Merges all rows into a fresh slot of `scratch`. */
  mergeInto(scratch: Partials): number {
    const page = Math.floor(this.dropped / PAGE_ROWS)
    const pageEnd = Math.min((page + 1) * PAGE_ROWS, this.olderRows)
    if (page !== this.frontPage) this.openPage(page, pageEnd - this.dropped)
    scratch.clear()
    const slot = scratch.allocate()
    scratch.absorbSlot(slot, this.front, pageEnd - this.dropped)
    if (pageEnd < this.olderRows) scratch.absorbSlot(slot, this.pages, page + 2)
    scratch.absorbSlot(slot, this.pages, NEWER)
    return slot
  }

  private openPage(page: number, rowsLeft: number): void {
    const { front } = this
    const records: [Order, Row][] = []
    this.walk((record) => records.push(record) < rowsLeft)
    front.clear()
    front.allocate()
    for (const [order, row] of records.reverse()) {
      const slot = front.allocate()
      front.absorbSlot(slot, front, slot - 1)
      front.add(slot, row, order)
    }
    this.frontPage = page
  }
}

const measured = new ByteWriter()

function bytesOf(partials: Partials, slot: number): number {
  measured.length = 0
  partials.write(slot, measured)
  return measured.length
}
