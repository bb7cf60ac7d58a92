/**
 * Runs a step that gives a table. Its entries wait in sorted runs until their moment is complete: their round, or their event time
 * if the step goes by that. It then takes one key's entries after another, and gives each row's net change. So nothing that was
 * true only between two entries comes out, and the store is read in the order of its keys.
 */
import type { Key } from '../keys/keys.js'
import { Emitter } from '../operators/emitter.js'
import type { Operator, OperatorContext, PlacedRow, StageClock } from '../operators/operator.js'
import { stepError } from '../operators/step-errors.js'
import type { Stage } from '../plan/plan.js'
import { ownerOf, tabulatesStream } from '../plan/step-queries.js'
import type { Order } from '../records/order.js'
import { compareOrders } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { type Block, type CompareEntries, type EntryCursor, TRUNCATION } from '../runs/block.js'
import type { SortedRuns } from '../runs/sorted-runs.js'
import type { Note } from '../state/store.js'
import { WorkSlice } from '../task/work-slice.js'

/** `Work` is what it has gathered of one key. Where it can pause, that is plain data, and is stored meanwhile. */
export interface TableLogic<Work> {
  /** A checkpoint may come between two of a key's entries, and wherever it asks `mustPause`. */
  readonly canPause: boolean
  begin(): Work
  /** Gives false if it has paused, and is then given the entry again. */
  take(work: Work, entry: EntryCursor): boolean
  /** Before work is stored. It may until then refer to blocks, which do not outlast the checkpoint. */
  makePlain?(work: Work): void
  /** After the key's last entry of the moment. Gives false if it has paused. */
  end(work: Work): boolean
  /** After a moment's last key, and after a restore. `next` is the moment of the next entry. Gives false if it has paused. */
  endMoment?(next: number): boolean
  list?: Operator['list']
  inspect(key: Key): unknown[]
}

export interface TableScope {
  readonly key: Key
  readonly moment: number
  /** The latest event time among the key's entries so far. */
  readonly time: number
  /** Every entry is of the one moment, so no state is needed afterwards. */
  readonly isOnlyMoment: boolean
  /** With a record, the change has that record's time and place in the order. */
  emit(before: Row | null, after: Row | null, key: Key, record?: Order): void
  mustPause(): boolean
}

/** The order of a table step's entries, in its senders and in its runs. */
export function entryOrderOf({ step, timeDependent }: Stage): CompareEntries {
  // The others' entries have their turn within the key as their lane, and their row's key as their rest.
  const withinKey: CompareEntries =
    step.kind === 'latest' || tabulatesStream(step)
      ? (a, b) => (b.flags & TRUNCATION) - (a.flags & TRUNCATION) || compareOrders(a, b)
      : (a, b) => a.lane - b.lane || (a.rest === b.rest ? a.seq - b.seq : a.rest < b.rest ? -1 : 1)
  const compare: CompareEntries = (a, b) => {
    const moments = timeDependent ? a.time - b.time : a.round - b.round
    return moments || (a.key === b.key ? withinKey(a, b) : a.key < b.key ? -1 : 1)
  }
  if (timeDependent) return compare
  return Object.assign(compare, { withinKey, lastWins: step.kind === 'latest' && !step.eachRecord })
}

type Paused<Work> = [moment: number, key: Key, time: number, work: Work] | null

/** A run for each task that sends, and for each of its blocks that is out of order with the one before. */
const FAN_IN = 128

export class TableOperator<Work> implements Operator, TableScope {
  key: Key = ''
  time = -Infinity
  readonly isOnlyMoment: boolean
  moment = Number.NaN
  private work: Work | undefined
  private greatest = Infinity
  private slice = WorkSlice.none()
  private readonly logic: TableLogic<Work>
  private readonly waiting: SortedRuns
  private readonly paused: Note<Paused<Work>>
  private readonly emitter: Emitter
  private readonly inEventTime: boolean

  constructor(
    private readonly context: OperatorContext,
    logicOf: (scope: TableScope) => TableLogic<Work>,
  ) {
    const { state, stage, isLasting } = context
    this.inEventTime = stage.timeDependent
    this.isOnlyMoment = !isLasting && !this.inEventTime
    this.emitter = new Emitter(context)
    this.logic = logicOf(this)
    this.waiting = state.runs('waiting', { compare: entryOrderOf(stage), fanIn: FAN_IN })
    this.paused = state.note('paused')
    const paused = this.paused.get()
    if (paused) [this.moment, this.key, this.time, this.work] = paused
  }

  receive(block: Block): void {
    this.waiting.add(block)
  }

  nextRound(): number {
    return this.inEventTime ? Infinity : (this.waiting.peek()?.round ?? Infinity)
  }

  fire(clock: StageClock, slice: WorkSlice): boolean {
    const hasEnded = this.context.mode === 'bounded' && clock.watermark === Infinity
    if (!this.waiting.compact(slice, hasEnded)) return false
    if (this.isOnlyMoment && !hasEnded) return true
    this.slice = slice
    this.greatest = clock.greatest
    try {
      return this.release(this.inEventTime ? clock.watermark : clock.round + 1)
    } catch (error) {
      throw stepError(ownerOf(this.context.stage.id), this.key, this.time, error)
    }
  }

  private release(until: number): boolean {
    const { waiting, logic, slice, inEventTime } = this
    for (;;) {
      const entry = waiting.peek()
      const moment = entry === undefined ? Infinity : inEventTime ? entry.time : entry.round
      if (this.work !== undefined && (moment !== this.moment || entry?.key !== this.key)) {
        if (!logic.end(this.work)) return false
        this.work = undefined
      }
      if (moment !== this.moment && logic.endMoment?.(moment) === false) return false
      if (entry === undefined || moment >= until) return true
      if ((this.work === undefined || logic.canPause) && !slice.allows()) return false
      if (this.work === undefined) {
        this.moment = moment
        this.key = entry.key
        this.time = entry.time
        this.work = logic.begin()
      } else if (entry.time > this.time) this.time = entry.time
      const payload = entry.reader.at
      if (!logic.take(this.work, entry)) {
        entry.reader.at = payload
        return false
      }
      waiting.pop()
    }
  }

  emit(before: Row | null, after: Row | null, key: Key, record?: Order): void {
    const { emitter } = this
    if (record === undefined) {
      emitter.change(before, after, key, this.isOnlyMoment ? this.greatest : this.time, emitter.causeOfKey(key))
      return
    }
    emitter.follow(record)
    emitter.change(before, after, key, record.time, emitter.causeOfRecord(record))
  }

  mustPause(): boolean {
    return !this.slice.allows()
  }

  /** Out of event time it tells only that reference data has been read to its end. */
  watermarkAfter({ watermark }: StageClock): number {
    return this.inEventTime || watermark === Infinity ? watermark : -Infinity
  }

  save(): void {
    this.waiting.save()
    if (this.work !== undefined) {
      this.logic.makePlain?.(this.work)
      this.paused.set([this.moment, this.key, this.time, this.work])
    } else if (this.paused.get()) this.paused.set(null)
  }

  list(from: string): Iterable<PlacedRow> {
    return this.logic.list?.(from) ?? []
  }

  inspect(key: Key): unknown[] {
    return this.logic.inspect(key)
  }
}
