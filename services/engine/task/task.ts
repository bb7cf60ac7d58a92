/**
 * One numbered share of a topology: the synchronous core that a live worker, a replay and the test driver all run.
 *
 * Its driver pushes records into `sources` and hands it what other tasks sent. Before a checkpoint it calls `drain`, then
 * `save`. What the task has sent, written and stored by then, with the snapshot and the positions read, must commit together.
 */
import { UsageError } from '../diagnostics/errors.js'
import { joinKeyOf, type Key } from '../keys/keys.js'
import { Calls } from '../operators/call.js'
import { StepCounts } from '../operators/step-counts.js'
import { isCurrentTable, isReference, stageNamed, timedInputs } from '../plan/plan.js'
import type { CollectionReport, StepReport } from '../reports/job.js'
import type { Block } from '../runs/block.js'
import type { StageState } from '../state/stage-state.js'
import { Exchange, type ExchangeParts, type ExchangeSnapshot } from './exchange.js'
import type { ProgressMessage, TaskOptions } from './ports.js'
import { type ProgressHub, progressHubOf } from './progress-hub.js'
import { Rounds, type RoundsSnapshot, SOURCES } from './rounds.js'
import type { Sender } from './shuffle-buffers.js'
import { SourceInput, type SourceSnapshot } from './source-input.js'
import { UnpublishedRows } from './unpublished-rows.js'
import type { Frontier } from './watermark-policy.js'
import { type WiringParts, wireListing, wireSource, wireStage } from './wiring.js'
import { WorkSlice } from './work-slice.js'

/** What a task must remember besides its store, by source name and by stage id. */
export interface TaskSnapshot {
  readonly sources: Map<string, SourceSnapshot>
  readonly stages: Map<string, ExchangeSnapshot>
  readonly rounds?: RoundsSnapshot
  /** Blocks may have been sent in a round that it has not ended, or may wait in a total for that end. */
  readonly hasOpenRound?: boolean
}

export class Task {
  /** As the plan's sources. */
  readonly sources: readonly SourceInput[]
  /** Set by a driver that has much more to read. A long round takes each key's many changes as one. */
  prolongsRound = false
  private readonly exchanges = new Map<string, Exchange>()
  private readonly frontiers = new Map<string, Frontier>()
  private readonly counts = new Map<string, StepCounts>()
  private readonly counters: Record<string, number> = Object.create(null)
  private readonly options: TaskOptions
  private readonly hub: ProgressHub | undefined
  private readonly calls: Calls
  private readonly rounds: Rounds
  private readonly unpublished: UnpublishedRows
  /** Whether any stage works in rounds. */
  private readonly hasRounds: boolean
  /** A listing waits for the first round of this run, and so do blocks that were sent before their stage worked in rounds. */
  private owesRound: boolean
  /** A running total waits for the end of a long round. */
  private owesTotals = false

  constructor(given: TaskOptions, snapshot?: TaskSnapshot) {
    this.hub = progressHubOf(given)
    const options = this.hub === undefined ? given : { ...given, shuffle: this.hub.port }
    this.options = options
    const { plan } = options
    this.calls = new Calls(options.job)
    this.rounds = new Rounds(options, snapshot?.rounds)
    const wiringParts: WiringParts = {
      options,
      calls: this.calls,
      countsOf: (id) => this.countsOf(id),
      senderTo: (step, input, origin) =>
        this.exchanges.get(step.id)?.inlets.find((inlet) => inlet.input === input && inlet.origins.includes(origin))
          ?.sender as Sender,
      owesListing: (stage) => this.exchanges.get(stage)?.owesListing === true,
    }
    for (const stage of plan.stages) {
      const parts: ExchangeParts = {
        options,
        counts: this.countsOf(stage.id),
        wire: () => wireStage(stage, wiringParts),
        wireListing: () => wireListing(stage, wiringParts),
        roundOf: (origin) => this.exchanges.get(origin)?.round ?? this.rounds.own(SOURCES) + 1,
      }
      const exchange = new Exchange(stage, parts, snapshot?.stages.get(stage.id))
      this.exchanges.set(stage.id, exchange)
      this.frontiers.set(stage.id, exchange)
    }
    const inRounds = [...this.exchanges.values()].filter((exchange) => exchange.inRounds)
    this.hasRounds = inRounds.length > 0
    this.owesRound = inRounds.some(
      ({ stage, owesListing }) =>
        owesListing || (snapshot?.stages.has(stage.id) && !snapshot.stages.get(stage.id)?.rounds),
    )
    this.owesRound ||= this.hasRounds && snapshot?.hasOpenRound === true
    this.unpublished = new UnpublishedRows(wiringParts)
    this.sources = plan.sources.map((step) => {
      const next = wireSource(step, wiringParts)
      const source = new SourceInput(step, options, this.countsOf(step.id), next, snapshot?.sources.get(step.name))
      this.frontiers.set(step.id, source)
      return source
    })
  }

  /** Takes a block from the shuffle, and keeps it. */
  receive(stage: string, block: Block): void {
    this.exchanges.get(stage)?.operator.receive(block)
  }

  hear(message: ProgressMessage): void {
    // The hub gives a task its own watermarks back.
    if ('from' in message && message.from === this.options.index) return
    if ('stage' in message) this.exchanges.get(message.stage)?.hear(message)
    else this.rounds.hear(message)
    this.hub?.forward(message)
  }

  /**
   * For a driver that runs stage after stage: the stage has been given all its blocks. With `stops`, which has each source's watermark by its
   * id, the input only pauses.
   */
  endInput(stage: string, greatest: number, stops?: ReadonlyMap<string, number>): void {
    const exchange = this.exchanges.get(stage)
    exchange?.endInput(greatest, stops && this.watermarksAt(exchange, stops))
  }

  private watermarksAt({ stage }: Exchange, stops: ReadonlyMap<string, number>): number[] {
    const after = (origin: string): number => {
      const exchange = this.exchanges.get(origin)
      if (exchange === undefined) return stops.get(origin) as number
      // Its changes have the times of the records that made them.
      if (isCurrentTable(exchange.stage)) return Math.min(...exchange.stage.origins.flat().map(after))
      const inputs = this.watermarksAt(exchange, stops)
      return exchange.operator.watermarkAfter({ ...exchange.clock, inputs, watermark: Math.min(...inputs) })
    }
    return stage.origins.map((origins, input) =>
      input < timedInputs(stage.step) ? Math.min(...origins.map(after)) : Infinity,
    )
  }

  /** A stage's collections and notes. */
  stateOf(stage: string): StageState {
    return (this.exchanges.get(stage) as Exchange).allDeclared
  }

  /** As of the last `save`: a window is open, or a record or a timer waits for time to pass. */
  get waitsForTime(): boolean {
    return [...this.exchanges.values()].some(({ stage, holdsAnything }) => stage.timeDependent && holdsAnything)
  }

  /** How many `call`s are open. The driver bounds them, by `settle`. */
  get openCalls(): number {
    return this.calls.count
  }

  /** About how much waits in the senders, and goes out with the next checkpoint. */
  get bufferedBytes(): number {
    let bytes = 0
    for (const { inlets } of this.exchanges.values()) for (const { sender } of inlets) bytes += sender.bytes()
    return bytes
  }

  /** How many rows its sinks have been given. */
  get written(): number {
    return this.options.plan.sinks.reduce((sum, { id }) => sum + this.countsOf(id).recordsOut, 0)
  }

  settle(): Promise<void> {
    return this.calls.settle()
  }

  /**
   * Stage by stage: sends on what is buffered, then the watermarks, then emits what they release for as long as the slice
   * allows. It stops at open calls, whose rows no watermark may pass. Returns whether nothing is left to do.
   */
  advance(slice: WorkSlice): boolean {
    if (!this.emitUnpublished(slice)) return false
    let finished = true
    if (this.prolongsRound) this.owesRound = this.hasRounds
    else if (this.hasRounds && this.calls.count === 0 && !this.isLoadingTables) this.endSourcesRound()
    for (const exchange of this.exchanges.values()) {
      if (this.calls.count > 0) break
      if (exchange.inRounds) for (const { sender } of exchange.inlets) sender.flush()
      else exchange.send((origin) => this.frontiers.get(origin) as Frontier)
      if (this.prolongsRound && exchange.waitsOutLongRound) this.owesTotals = true
      else if (!(exchange.inRounds ? this.fireRounds(exchange, slice) : this.fire(exchange, slice))) finished = false
    }
    if (!this.prolongsRound && this.calls.count === 0) this.owesTotals = false
    this.rounds.tell()
    this.hub?.sumUp(this.exchanges.values(), this.rounds)
    return finished && this.calls.count === 0
  }

  /** Gives whether no result of a snapshot's is left to publish. */
  emitUnpublished(slice: WorkSlice): boolean {
    return this.unpublished.publish(slice)
  }

  /** A table is listed as of its first round, which therefore holds all that the tables with no time had at the start. */
  private get isLoadingTables(): boolean {
    return (
      [...this.exchanges.values()].some(({ owesListing, inRounds }) => owesListing && inRounds) &&
      this.sources.some(({ step, watermark }) => isReference(step) && watermark < Infinity)
    )
  }

  get hasOpenRound(): boolean {
    return (this.owesRound && !this.isLoadingTables) || this.owesTotals
  }

  private endSourcesRound(): void {
    const { rounds } = this
    const hasSent = this.sources.filter((source) => this.endRoundOf(source.step.id)).length > 0
    const own = rounds.own(SOURCES) + Number(hasSent || this.owesRound)
    this.owesRound = false
    rounds.finish(SOURCES, Math.max(own, rounds.furthest(SOURCES)))
  }

  /** Gives whether the origin has sent anything in its round. */
  private endRoundOf(origin: string): boolean {
    const frontier = this.frontiers.get(origin) as Frontier
    return [...this.exchanges.values()].filter((next) => next.inRounds && next.endRoundOf(origin, frontier)).length > 0
  }

  private fireRounds(exchange: Exchange, slice: WorkSlice): boolean {
    const { rounds, exchanges } = this
    const { id, origins } = exchange.stage
    const complete = rounds.complete(origins.flat().map((origin) => (exchanges.has(origin) ? origin : SOURCES)))
    while (exchange.beginRound(rounds.own(id), complete)) {
      if (!this.fire(exchange, slice) || this.calls.count > 0) return false
      this.endRoundOf(id)
      rounds.finish(id, exchange.round)
    }
    rounds.finish(id, complete)
    return true
  }

  /** The functions after a stage run within its firing, and their time is their own. */
  private fire(exchange: Exchange, slice: WorkSlice): boolean {
    const clock = (): number => {
      let ms = performance.now()
      for (const { busyMs } of this.counts.values()) ms -= busyMs
      return ms
    }
    const before = clock()
    const finished = exchange.fire(slice)
    const own = Math.max(0, clock() - before)
    this.countsOf(exchange.stage.id).busyMs += own
    return finished
  }

  /** Leaves nothing in flight, as a checkpoint needs, and starts no new work. Returns whether nothing is left to do. */
  async drain(): Promise<boolean> {
    for (;;) {
      await this.settle()
      const finished = this.advance(WorkSlice.none())
      if (this.calls.count === 0) return finished
    }
  }

  /** Bounded input has ended, and every result has been emitted. */
  get finished(): boolean {
    return [...this.frontiers.values()].every(({ watermark }) => watermark === Infinity)
  }

  /** Puts all state in the store, and gives the rest. */
  save(): TaskSnapshot {
    this.unpublished.save()
    return {
      sources: new Map(this.sources.map((source) => [source.step.name, source.save()])),
      stages: new Map([...this.exchanges].map(([id, exchange]) => [id, exchange.save()])),
      rounds: this.rounds.save(),
      hasOpenRound: this.hasOpenRound,
    }
  }

  /** Abandons open calls. The task is of no further use. */
  stop(): void {
    this.calls.stop()
  }

  inspect(step: string, key: Key): unknown[] {
    const exchange = this.exchanges.get(stageNamed(this.options.plan, step)?.id ?? '')
    if (exchange === undefined) throw new UsageError(`There is no stateful step "${step}".`)
    return exchange.operator.inspect(exchange.stage.step.inputs.length > 1 ? joinKeyOf(key) : key)
  }

  collections(): CollectionReport[] {
    return [...this.exchanges.values()].flatMap(({ stage, declared }) =>
      declared.collections.map(({ name, bytes }) => ({ step: stage.id, name, bytes: bytes() })),
    )
  }

  report(): { readonly steps: StepReport[]; readonly counters: Record<string, number> } {
    const { plan } = this.options
    for (const counter of plan.counters) {
      this.counters[counter.name] = (this.counters[counter.name] ?? 0) + counter.value
      counter.value = 0
    }
    const steps = plan.steps.map(({ id, kind }) => {
      const exchange = this.exchanges.get(id)
      const { recordsIn, recordsOut, deadLetters, busyMs } = this.countsOf(id)
      const watermark = exchange?.clock.watermark ?? Number.NaN
      return {
        id,
        recordsIn: kind === 'source' ? recordsOut : recordsIn,
        recordsOut,
        deadLetters,
        busySeconds: busyMs / 1000,
        watermark: Number.isFinite(watermark) ? watermark : null,
      }
    })
    return { steps, counters: { ...this.counters } }
  }

  private countsOf(id: string): StepCounts {
    const counts = this.counts.get(id) ?? new StepCounts()
    this.counts.set(id, counts)
    return counts
  }
}
