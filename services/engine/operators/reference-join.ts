/** Joins records with a table that has no time. They wait until the table has been read to its end, and after that for nothing. */
import { holdsNull, type Key } from '../keys/keys.js'
import type { JoinStep } from '../plan/steps.js'
import { compareOrders, copyOrder, type Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { type Block, byRound, EntryCursor, inEventOrder, LATE, REMOVAL, SECOND_INPUT } from '../runs/block.js'
import type { SortedRuns } from '../runs/sorted-runs.js'
import type { StateTable } from '../state/store.js'
import type { WorkSlice } from '../task/work-slice.js'
import { Emitter } from './emitter.js'
import { type JoinRows, joinRows } from './join-rows.js'
import type { JoinStateKeys } from './join-state.js'
import { joinKeysOf } from './join-state.js'
import type { Operator, OperatorContext, StageClock } from './operator.js'
import { stepError } from './step-errors.js'

/** A deleted row keeps its order, so that an earlier row that arrives later does not bring it back. */
interface Latest {
  readonly order: Order
  readonly row: Row | null
}

export class ReferenceJoin implements Operator {
  private readonly table: StateTable<Latest>
  private readonly waiting: SortedRuns
  private readonly rows: JoinRows
  private readonly keys: JoinStateKeys
  private readonly emitter: Emitter

  constructor(
    private readonly step: JoinStep,
    context: OperatorContext,
  ) {
    this.table = context.state.values('rows')
    this.waiting = context.state.runs('waiting', { compare: byRound(inEventOrder), fanIn: 32 })
    this.rows = joinRows(step)
    this.keys = joinKeysOf(context, this.table) as JoinStateKeys
    this.emitter = new Emitter(context)
  }

  /** A block holds the entries of one input. */
  receive(block: Block): void {
    const entry = EntryCursor.over(block)
    entry.next()
    if (!(entry.flags & SECOND_INPUT)) {
      this.waiting.add(block)
      return
    }
    do {
      const key = this.keys.find(entry.key)
      const latest = this.table.get(key)
      if (holdsNull(entry.key) || (latest !== undefined && compareOrders(latest.order, entry) > 0)) continue
      try {
        if (!(entry.flags & REMOVAL)) this.keys.check?.(1, key)
      } catch (error) {
        throw stepError(this.step.id, key, entry.time, error)
      }
      this.table.put(key, { order: copyOrder(entry), row: entry.row() }, entry.end - entry.start)
    } while (entry.next())
  }

  fire({ inputs: [, table], round }: StageClock, slice: WorkSlice): boolean {
    const { waiting, emitter, step } = this
    if (!waiting.compact(slice, table === Infinity)) return false
    if (table < Infinity) return true
    for (let entry = waiting.peek(); entry !== undefined && entry.round <= round; entry = waiting.peek()) {
      if (!slice.allows()) return false
      const { key, time } = entry
      const match = this.table.get(this.keys.find(key))?.row ?? null
      emitter.follow(entry)
      emitter.enter(entry)
      try {
        this.keys.check?.(0, key)
        if (match === null ? step.gives.left : step.gives.matches) {
          const row = this.rows.pair(entry.row() as Row, match)
          emitter.emit(row, key, time, emitter.causeOfRecord(entry), (entry.flags & LATE) !== 0)
        }
      } catch (error) {
        throw stepError(step.id, key, time, error)
      }
      waiting.pop()
    }
    return true
  }

  nextRound({ inputs: [, table] }: StageClock): number {
    return table < Infinity ? Infinity : (this.waiting.peek()?.round ?? Infinity)
  }

  watermarkAfter({ inputs: [stream, table] }: StageClock): number {
    return table === Infinity ? stream : -Infinity
  }

  save(): void {
    this.waiting.save()
  }

  inspect(key: Key): unknown[] {
    const row = this.table.get(this.keys.search(key))?.row
    return row ? [row] : []
  }
}
