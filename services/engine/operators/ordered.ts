/**
 * Runs an ordered step. Records wait in sorted runs until the watermark has passed them, and then run in one order with the
 * timers. So a step's logic is written as if all its input had arrived sorted.
 */
import type { Key } from '../keys/keys.js'
import type { Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import {
  type Block,
  type EntryCursor,
  type EntryHead,
  inEventOrder,
  REMOVAL,
  SECOND_INPUT,
  TIMER,
} from '../runs/block.js'
import { EntryBuffer } from '../runs/entry-buffer.js'
import { Heap } from '../runs/heap.js'
import type { SortedRuns } from '../runs/sorted-runs.js'
import type { StateTable } from '../state/store.js'
import { WorkSlice } from '../task/work-slice.js'
import { END_OF_INPUT } from '../time/window-math.js'
import { Emitter } from './emitter.js'
import type { JoinStateKeys } from './join-state.js'
import { joinKeysOf } from './join-state.js'
import type { Operator, OperatorContext, PlacedRow, StageClock } from './operator.js'
import { stepError } from './step-errors.js'

export interface OrderedLogic<S> {
  /** How far before the record or timer that causes it a result's time may be. */
  readonly delay?: number
  /** Sees each state that is read back from bytes. */
  revive?(state: S): S
  /** Gives a state as any task can read it, where it is not so as it is. */
  portable?(state: S): S
  /** It sets a timer for the end of bounded input at a key's first record, so keys that were restored are given theirs. */
  readonly closesAtEnd?: boolean
  /** Of a table: the key's row. */
  rowOf?(state: S, key: Key): Row
  /** Is shown each block that arrives. */
  onBlock?(block: Block): void
  /** True if running the record would change nothing. It is then never decoded. */
  passesOver?(scope: KeyScope<S>, input: number): boolean
  onRecord(scope: KeyScope<S>, row: Row, order: Order, input: number): void
  /** A table's row was deleted. */
  onRemoval?(scope: KeyScope<S>, order: Order): void
  /** Timers cannot be taken back, so the state must tell whether this one still counts. */
  onTimer?(scope: KeyScope<S>, id: string): void
  /** Called before a checkpoint for each key that asked, with the time at which it last did. */
  onCheckpoint?(scope: KeyScope<S>): void
  /** The state for people to read, where it is not plain as it is. */
  describe?(state: S, key: Key): unknown
}

/** The key and time that the logic is running for. */
export interface KeyScope<S> {
  readonly key: Key
  readonly time: number
  /** Of bounded input; infinite in a live run. */
  readonly greatest: number
  /** Every record before this time has arrived. */
  readonly watermark: number
  readonly emitter: Emitter
  /** Of the record being run. */
  readonly recordBytes: number
  load(): S | undefined
  keep(state: S): void
  clear(): void
  setTimer(time: number, id?: string): void
  askForCheckpoint(): void
  /** True only if no other record of this one's time is still to be run, for any key. */
  isLastOfItsTime(): boolean
  /** Of all records and stored timers that wait. It reads a block of each run. */
  greatestWaitingTime(): number
  /** Visits the key's records that wait, up to a time. It reads those of every key. */
  lookAhead(until: number, visit: (entry: EntryHead) => void): void
  /**
   * For work without bound, to be asked between its units. If it gives true, the logic keeps how far it has come in its state and
   * returns. The record or timer is run again, before any other of its key.
   */
  mustPause(): boolean
}

const FAN_IN = 32
const MAX_FRESH_TIMERS = 50_000

export class OrderedOperator<S> implements Operator, KeyScope<S> {
  key: Key = ''
  time = Number.NaN
  greatest = Infinity
  watermark = -Infinity
  readonly emitter: Emitter
  private readonly states: StateTable<S>
  private readonly joinKeys: JoinStateKeys | undefined
  /** Records, and the timers that have been saved. */
  private readonly waiting: SortedRuns
  private readonly freshTimers = new Heap<EntryHead>(inEventOrder)
  recordBytes = 0
  /** What the state may have grown by since it was last kept. */
  private growth = 0
  private slice = WorkSlice.none()
  private isPaused = false
  private lacksEndTimers: boolean
  private readonly asked = new Map<Key, number>()

  constructor(
    private readonly logic: OrderedLogic<S>,
    private readonly context: OperatorContext,
  ) {
    const { state } = context
    this.states = state.values('keys', logic.revive, logic.portable)
    this.waiting = state.runs('waiting', { compare: inEventOrder, fanIn: FAN_IN })
    this.emitter = new Emitter(context)
    this.joinKeys = joinKeysOf(context, this.states)
    this.lacksEndTimers = logic.closesAtEnd === true && context.mode === 'bounded' && context.isLasting
  }

  receive(block: Block): void {
    this.logic.onBlock?.(block)
    this.waiting.add(block)
  }

  fire(clock: StageClock, slice: WorkSlice): boolean {
    if (this.context.mode === 'bounded') this.greatest = clock.greatest
    if (this.lacksEndTimers && clock.watermark === Infinity) this.setEndTimers()
    try {
      const finished = this.waiting.compact(slice, clock.watermark === Infinity) && this.release(clock.watermark, slice)
      for (const [key, time] of this.asked) {
        this.key = key
        this.time = time
        this.logic.onCheckpoint?.(this)
      }
      this.asked.clear()
      return finished
    } catch (error) {
      throw stepError(this.context.stage.step.id, this.key, this.time, error)
    }
  }

  private setEndTimers(): void {
    this.lacksEndTimers = false
    this.time = END_OF_INPUT
    for (const key of this.states.keys('')) {
      this.key = key
      this.setTimer(END_OF_INPUT)
      if (this.freshTimers.size > MAX_FRESH_TIMERS) this.storeTimers()
    }
  }

  private release(watermark: number, slice: WorkSlice): boolean {
    const { waiting, freshTimers, logic } = this
    this.slice = slice
    this.watermark = watermark
    this.isPaused = false
    for (;;) {
      const stored = waiting.peek()
      const fresh = freshTimers.least()
      const storedIsNext =
        stored !== undefined && (fresh === undefined || stored.time < fresh.time || inEventOrder(stored, fresh) <= 0)
      const time = storedIsNext ? stored.time : (fresh?.time ?? Infinity)
      if (time >= watermark) return true
      // A result so far must be that of all records before some time.
      if ((logic.onCheckpoint === undefined || time !== this.time) && !slice.allows()) return false
      this.time = time
      if (storedIsNext) {
        const payload = stored.reader.at
        this.run(stored)
        if (this.isPaused) stored.reader.at = payload
        else waiting.pop()
      } else if (fresh !== undefined) {
        freshTimers.pop()
        this.key = fresh.key
        this.emitter.follow(fresh)
        logic.onTimer?.(this, fresh.rest)
        if (this.isPaused) freshTimers.push(fresh)
      }
      if (this.isPaused) return false
      if (freshTimers.size > MAX_FRESH_TIMERS) {
        this.storeTimers()
        if (!waiting.compact(slice, watermark === Infinity)) return false
      }
    }
  }

  private run(entry: EntryCursor): void {
    this.key = entry.key
    this.emitter.follow(entry)
    if (entry.flags & TIMER) {
      this.logic.onTimer?.(this, entry.rest)
      return
    }
    const input = entry.flags & SECOND_INPUT
    if (this.joinKeys !== undefined) this.key = this.joinKeys.find(entry.key)
    if (!(entry.flags & REMOVAL)) this.joinKeys?.check?.(input, entry.key)
    if (this.logic.passesOver?.(this, input)) return
    this.emitter.enter(entry)
    this.recordBytes = entry.end - entry.reader.at
    this.growth = this.recordBytes
    const row = entry.row()
    if (row === null) this.logic.onRemoval?.(this, entry)
    else this.logic.onRecord(this, row, entry, input)
    this.emitter.leave()
  }

  private storeTimers(): void {
    const buffer = new EntryBuffer()
    for (const timer of this.freshTimers.takeAll().sort(inEventOrder)) {
      buffer.open(timer, timer.key, TIMER)
      buffer.close()
    }
    for (const block of buffer.seal()) this.waiting.add(block)
  }

  watermarkAfter({ watermark }: StageClock): number {
    return watermark - (this.logic.delay ?? 0)
  }

  save(): void {
    this.storeTimers()
    this.waiting.save()
  }

  keep(state: S): void {
    this.states.put(this.key, state, this.growth)
    this.growth = 0
  }

  load(): S | undefined {
    return this.states.get(this.key)
  }

  clear(): void {
    this.states.delete(this.key)
  }

  setTimer(time: number, id = ''): void {
    const at = Math.min(Math.max(time, this.time), END_OF_INPUT)
    this.freshTimers.push({ time: at, lane: 0, seq: 0, rest: id, flags: TIMER, key: this.key, round: 0 })
  }

  lookAhead(until: number, visit: (entry: EntryHead) => void): void {
    this.waiting.scan((entry) => entry.key === this.key && visit(entry), until)
  }

  greatestWaitingTime(): number {
    return this.waiting.greatestTime()
  }

  isLastOfItsTime(): boolean {
    return this.waiting.isLeastAloneInTime
  }

  mustPause(): boolean {
    this.isPaused = !this.slice.allows()
    return this.isPaused
  }

  askForCheckpoint(): void {
    this.asked.set(this.key, this.time)
  }

  *list(from: Key): Generator<PlacedRow> {
    const { logic, states } = this
    if (logic.rowOf) for (const key of states.keys(from)) yield [key, key, logic.rowOf(states.peek(key) as S, key)]
  }

  inspect(key: Key): unknown[] {
    const state = this.states.get(this.joinKeys?.search(key) ?? key)
    const entries: unknown[] = state === undefined ? [] : [{ state: this.logic.describe?.(state, key) ?? state }]
    this.waiting.scan((entry) => {
      if (entry.key === key && !(entry.flags & TIMER)) entries.push({ waiting: entry.row(), time: entry.time })
    })
    return entries
  }
}
