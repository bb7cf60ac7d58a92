/** One stage as a task sees it: its senders, the watermarks that go with them, and the operator at the far end. */

import { createOperator } from '../operators/create-operator.js'
import type { Operator, OperatorContext, Push, StageClock } from '../operators/operator.js'
import type { StepCounts } from '../operators/step-counts.js'
import { type Omission, omissionOf } from '../plan/missed-input.js'
import { isCurrentTable, orderMatters, type Stage } from '../plan/plan.js'
import { reachesSinks } from '../plan/sink-inputs.js'
import { DERIVED_LANE, Stamp } from '../records/order.js'
import type { Block } from '../runs/block.js'
import { copyBlock } from '../runs/block-memory.js'
import { StageState } from '../state/stage-state.js'
import { EVERY_TASK, type TaskOptions, type WatermarkMessage } from './ports.js'
import { RoundWatermarks, type RoundWatermarksSnapshot } from './round-watermarks.js'
import { createSender } from './senders.js'
import type { Sender } from './shuffle-buffers.js'
import { type DueFrontier, type Frontier, watermarkPolicy } from './watermark-policy.js'
import type { WorkSlice } from './work-slice.js'

export interface ExchangeSnapshot {
  /** By input, then by the task that sent it. */
  readonly received: number[][]
  /** By input. */
  readonly sent: number[]
  greatest: number
  /** The latest time at which it may have missed a record. Every task has been heard on that before a window closes. */
  missed: number
  /** Every result of an earlier time has been emitted. */
  emitted: number
  /** It has no state from an earlier release. */
  readonly isNew?: boolean
  /** Of a table that owes its sinks all its rows. Until it has worked through `round` it tells them nothing, and then it gives them from a place on. */
  listing?: { readonly round: number; from: string }
  /** Of a stage that works in rounds. */
  rounds?: RoundWatermarksSnapshot & {
    /** The last that it has begun. */
    present: number
    /** The watermarks that it has sent, by input and origin. */
    readonly sent: Map<string, number>
  }
}

/** An input's way in. In rounds each origin has its own, as each is at a round of its own. */
interface Inlet {
  readonly input: number
  readonly origins: readonly string[]
  readonly sender: Sender
  /** It has sent a block in the present round. */
  hasSent: boolean
}

export interface ExchangeParts {
  readonly options: TaskOptions
  readonly counts: StepCounts
  wire(): Pick<OperatorContext, 'emit' | 'emitChange'>
  /** The way from a table to its sinks alone. */
  wireListing(): Push
  /** The round that an origin's rows now belong to. */
  roundOf(origin: string): number
}

export class Exchange implements Frontier {
  readonly inlets: readonly Inlet[]
  readonly inRounds: boolean
  private readonly options: TaskOptions
  private readonly roundWatermarks: RoundWatermarks | undefined
  /** Of its results. It moves only when all that was released has been emitted. */
  watermark = -Infinity
  /** Its last firing did all that there was to do. */
  private hasFinished = false
  private readonly state: ExchangeSnapshot
  private readonly dueFrontier: DueFrontier
  /** Empty until its operator is made. */
  readonly declared: StageState
  private created: Operator | undefined
  private omits: Omission | undefined
  private toSinks: Push | undefined
  /** The time of a replay's listed rows. */
  private endedAt: number | undefined

  constructor(
    readonly stage: Stage,
    private readonly parts: ExchangeParts,
    private readonly snapshot: ExchangeSnapshot | undefined,
  ) {
    const { options } = parts
    const { taskCount } = options
    this.options = options
    this.inRounds = stage.inRounds && options.mode === 'live'
    this.state = structuredClone(snapshot) ?? {
      received: stage.origins.map(() => new Array(taskCount).fill(-Infinity)),
      sent: stage.origins.map(() => -Infinity),
      greatest: -Infinity,
      missed: Math.max((options.range?.from ?? -Infinity) - 1, options.missedBy?.(stage) ?? -Infinity),
      emitted: -Infinity,
    }
    this.declared = new StageState(options.store, stage.id)
    this.miss(this.state.missed)
    this.state.rounds = this.inRounds
      ? (this.state.rounds ?? { present: 0, waiting: [], reached: new Map(), sent: new Map() })
      : undefined
    this.roundWatermarks = this.state.rounds && new RoundWatermarks(stage.origins, this.state.rounds)
    // It fires only in a round, and there may be none to come.
    if (this.inRounds) this.watermark = this.state.emitted
    this.inlets = stage.origins.flatMap((origins, input) =>
      (this.inRounds ? origins.map((origin) => [origin]) : [origins]).map((some) => this.inletOf(input, some)),
    )
    this.dueFrontier = watermarkPolicy(stage, options.plan)
  }

  private inletOf(input: number, origins: readonly string[]): Inlet {
    const { stage, options, parts } = this
    const round = (): number => options.carrying?.round ?? parts.roundOf(origins[0])
    // A stage that waits for time holds its records by their time, so only its watermarks need rounds.
    const holdsByRound = this.inRounds && !stage.timeDependent
    const deliver = (task: number, block: Block): void => {
      inlet.hasSent = true
      if (task === options.index) this.operator.receive(copyBlock(block))
      else options.shuffle.send(task, stage.id, block)
    }
    const isLookedUp = this.isLasting && stage.kind === 'lookup' && input === 1
    const fromRounds = options.plan.stages.some((other) => origins.includes(other.id) && isCurrentTable(other))
    const route = {
      ...options,
      stage,
      counts: parts.counts,
      deliver,
      roundOfBlocks: holdsByRound ? round : undefined,
      roundOfRows: isLookedUp && fromRounds ? round : undefined,
    }
    const inlet: Inlet = { input, origins, sender: createSender(route, input), hasSent: false }
    return inlet
  }

  private get isLasting(): boolean {
    return this.options.mode === 'live' || this.options.carrying !== undefined
  }

  get owesListing(): boolean {
    return this.state.listing !== undefined
  }

  /** Made when it is first needed: a replay's tasks each run one stage. */
  get operator(): Operator {
    const { stage, options } = this
    this.created ??= createOperator({
      stage,
      mode: options.mode,
      isLasting: this.isLasting,
      startsEmpty: this.snapshot === undefined || this.snapshot.isNew === true,
      state: this.declared,
      layouts: options.layoutsOf?.(stage),
      values: options.values,
      ...this.omitting(this.parts.wire()),
      feedsSinksAlone: (options.plan.consumers.get(stage.id) ?? []).every(
        ({ step }) => step.kind === 'sink' && !step.schema,
      ),
      orderMatters: orderMatters(options.plan, stage.step.id),
      combineBytes: options.bufferBytes,
    })
    return this.created
  }

  get allDeclared(): StageState {
    return this.operator && this.declared
  }

  private omitting({ emit, emitChange }: ReturnType<ExchangeParts['wire']>): ReturnType<ExchangeParts['wire']> {
    const push: Push = (row, stamp) => {
      if (this.omits === undefined || !this.omits(row, stamp)) emit(row, stamp)
    }
    return { emit: push, emitChange }
  }

  private miss(time: number): void {
    this.state.missed = time
    this.omits = omissionOf(this.options.plan, this.stage, time, this.options.range?.until)
  }

  get greatest(): number {
    return this.state.greatest
  }

  get clock(): StageClock {
    const inputs = this.state.received.map((byTask) => byTask.reduce((least, next) => Math.min(least, next)))
    return {
      inputs,
      watermark: Math.min(...inputs),
      greatest: this.state.greatest,
      round: this.state.rounds?.present ?? Infinity,
    }
  }

  /** Sends what the senders hold, and only then the watermarks that cover it. */
  send(frontierOf: (origin: string) => Frontier): void {
    for (const { input, origins, sender } of this.inlets) {
      sender.flush()
      const sent = this.sendWatermark(input, this.state.sent[input], origins.map(frontierOf))
      if (sent !== undefined) this.state.sent[input] = sent
    }
  }

  /** The same in rounds, at the end of one of an origin's. Gives whether anything was sent for it. */
  endRoundOf(origin: string, frontier: Frontier): boolean {
    const { sent } = this.state.rounds as NonNullable<ExchangeSnapshot['rounds']>
    let hasSent = false
    for (const inlet of this.inlets.filter(({ origins }) => origins[0] === origin)) {
      const { input, sender } = inlet
      sender.flush()
      const at = [origin, this.parts.roundOf(origin)] as const
      const watermark = this.sendWatermark(input, sent.get(`${input} ${origin}`) ?? -Infinity, [frontier], at)
      if (watermark !== undefined) sent.set(`${input} ${origin}`, watermark)
      hasSent ||= inlet.hasSent || watermark !== undefined
      inlet.hasSent = false
    }
    return hasSent
  }

  private sendWatermark(
    input: number,
    sent: number,
    frontiers: readonly Frontier[],
    at?: WatermarkMessage['at'],
  ): number | undefined {
    const due = this.dueFrontier(input, sent, frontiers)
    if (due === undefined) return undefined
    const { stage, options, state } = this
    const message = { stage: stage.id, input, from: options.index, ...due, missed: state.missed, ...(at && { at }) }
    options.shuffle.broadcast(message)
    this.hear(message)
    return due.watermark
  }

  /** The round that it has begun. */
  get round(): number {
    return this.state.rounds?.present ?? 0
  }

  /** Goes on with its round, or begins the next that has anything for it, among those after `finished` and up to `complete`. */
  beginRound(finished: number, complete: number): boolean {
    const { roundWatermarks, state } = this
    if (roundWatermarks === undefined || state.rounds === undefined) return false
    if (state.rounds.present > finished) return true
    const next = Math.max(
      finished + 1,
      Math.min(
        roundWatermarks.nextRound,
        this.operator.nextRound?.(this.clock) ?? Infinity,
        state.listing?.round ?? Infinity,
      ),
    )
    if (next > complete) return false
    state.rounds.present = next
    for (const message of roundWatermarks.take(next)) this.hear(message)
    return true
  }

  hear(message: WatermarkMessage): void {
    const { input, from, watermark, greatest, missed, at } = message
    if (missed > this.state.missed) this.miss(missed)
    if (at !== undefined) {
      // A stage that an upgrade has taken out of rounds is sent its watermarks anew.
      this.roundWatermarks?.hear(message)
      return
    }
    const byTask = this.state.received[input]
    for (const task of from === EVERY_TASK ? byTask.keys() : [from]) byTask[task] = Math.max(byTask[task], watermark)
    this.state.greatest = Math.max(this.state.greatest, greatest)
  }

  /** By input: what all tasks together have promised. */
  leastWatermarks(): WatermarkMessage[] {
    const { greatest, missed } = this.state
    const all = { stage: this.stage.id, from: EVERY_TASK, greatest, missed }
    return this.clock.inputs.map((watermark, input) => ({ ...all, input, watermark }))
  }

  /** As of the last `save`: records, timers or windows wait in it. */
  get holdsAnything(): boolean {
    return this.allDeclared.collections.some(({ isEmpty }) => isEmpty?.() === false)
  }

  /** With `watermarks`, by input, the input only pauses there, and all that is open stays open. */
  endInput(greatest: number, watermarks?: readonly number[]): void {
    for (const [input, byTask] of this.state.received.entries()) byTask.fill(watermarks?.[input] ?? Infinity)
    this.state.greatest = watermarks ? Infinity : greatest
    this.endedAt = greatest
  }

  /**
   * A total needs no rounds to be true, but it too waits for the end of a long one. Otherwise its own task's
   * share of a key and those that come through the shuffle would each be stored and published. Work that has begun is never put off.
   */
  get waitsOutLongRound(): boolean {
    return this.hasFinished && !this.inRounds && isCurrentTable(this.stage)
  }

  fire(slice: WorkSlice): boolean {
    const { clock } = this
    this.hasFinished = false
    // A total that needs no rounds is listed before it takes more, as steady input might leave it no turn afterwards.
    const listsFirst = this.options.mode === 'live' && !this.inRounds
    if (listsFirst && !this.list(slice)) return false
    if (!this.operator.fire(clock, slice) || !this.list(slice)) return false
    // Bounded input has no watermark but its end, when results may come out with any time.
    if (this.options.mode === 'live') this.watermark = this.operator.watermarkAfter(clock)
    else if (clock.watermark === Infinity) this.watermark = Infinity
    this.hasFinished = true
    return true
  }

  private list(slice: WorkSlice): boolean {
    const { listing } = this.state
    if (listing === undefined || (this.options.mode === 'bounded' && this.endedAt === undefined)) return true
    this.toSinks ??= this.parts.wireListing()
    const stamp = Object.assign(new Stamp(), { lane: DERIVED_LANE, seq: 0 })
    const time = this.endedAt ?? this.state.greatest
    let last: string | undefined
    for (const [place, key, row] of reachesSinks(this.options.plan, this.stage)
      ? (this.operator.list?.(listing.from) ?? [])
      : []) {
      if (place !== last && !slice.allows()) {
        if (last !== undefined) listing.from = place
        return false
      }
      last = place
      stamp.time = Number.isFinite(time) ? time : 0
      stamp.key = key
      stamp.rest = ''
      this.toSinks(row, stamp)
    }
    this.state.listing = undefined
    return true
  }

  save(): ExchangeSnapshot {
    this.created?.save()
    this.state.emitted = Math.max(this.state.emitted, this.watermark)
    return structuredClone(this.state)
  }
}
