/** `orderBy` and `limit`. Each sender sorts its own rows into blocks, and one task merges them when the input has ended. */
import { keyOfValues } from '../keys/keys.js'
import { sortableCount } from '../keys/sortable.js'
import type { SortStep } from '../plan/steps.js'
import { compareOrders } from '../records/order.js'
import type { Row } from '../records/schema.js'
import type { Block, CompareEntries } from '../runs/block.js'
import type { SortedRuns } from '../runs/sorted-runs.js'
import type { Note } from '../state/store.js'
import type { WorkSlice } from '../task/work-slice.js'
import { Emitter } from './emitter.js'
import type { Operator, OperatorContext, StageClock } from './operator.js'
import { stepError } from './step-errors.js'

/** All the rows have it, so they meet in one task, and a replay writes them in the order that they come. */
export const SORTED_KEY = keyOfValues([])

/** An entry's key is its rank. Rows that tie stay in event order. */
export const byRank: CompareEntries = (a, b) => (a.key === b.key ? compareOrders(a, b) : a.key < b.key ? -1 : 1)

export class Sort implements Operator {
  private readonly waiting: SortedRuns
  private readonly saved: Note<number>
  private readonly emitter: Emitter
  private emitted: number

  constructor(
    private readonly step: SortStep,
    context: OperatorContext,
  ) {
    this.waiting = context.state.runs('waiting', { compare: byRank, fanIn: 64 })
    this.saved = context.state.note('emitted')
    this.emitted = this.saved.get() ?? 0
    this.emitter = new Emitter(context)
  }

  receive(block: Block): void {
    this.waiting.add(block)
  }

  fire({ watermark, greatest }: StageClock, slice: WorkSlice): boolean {
    const { step, waiting, emitter } = this
    if (!waiting.compact(slice, watermark === Infinity)) return false
    if (watermark < Infinity) return true
    for (let entry = waiting.peek(); entry !== undefined; entry = waiting.peek()) {
      if (!slice.allows()) return false
      if (this.emitted < step.limit) {
        const time = step.by.length === 0 ? entry.time : greatest
        const place = this.emitted++
        try {
          emitter.enter(entry)
          emitter.emit(entry.row() as Row, SORTED_KEY, time, emitter.orderMatters ? sortableCount(place) : '')
        } catch (error) {
          throw stepError(step.id, undefined, time, error)
        }
      }
      waiting.pop()
    }
    return true
  }

  watermarkAfter({ watermark }: StageClock): number {
    return watermark === Infinity ? watermark : -Infinity
  }

  save(): void {
    this.waiting.save()
    if (this.emitted !== (this.saved.get() ?? 0)) this.saved.set(this.emitted)
  }

  inspect(): unknown[] {
    return []
  }
}
