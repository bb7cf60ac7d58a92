/** One stage as a task sees it: its senders, the watermarks that go with them, and the operator at the far end. */
import { createOperator } from '../operators/create.js'
import type { Clock, Operator, Push } from '../operators/operator.js'
import type { StepCounts } from '../operators/step-counts.js'
import { type Omission, omissionOf } from '../plan/gaps.js'
import { firstTimeDependent, orderMatters, type Stage, timedInputs } from '../plan/plan.js'
import type { Slice } from '../slice.js'
import { StageState } from '../state/stage-state.js'
import { windowMath } from '../time/window-math.js'
import { isFixed } from '../time/windows.js'
import type { TaskOptions, WatermarkMessage } from './ports.js'
import { createSender, type Sender } from './senders.js'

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
}

/** How far an origin's rows have come in one task. */
export interface Frontier {
  readonly watermark: number
  readonly greatest: number
}

export class Exchange implements Frontier {
  readonly senders: readonly Sender[]
  /** Of its results. It moves only when all that was released has been emitted. */
  watermark = -Infinity
  private readonly state: ExchangeSnapshot
  private readonly worthSending: (input: number, sent: number, watermark: number) => boolean
  /** Empty until its operator is made. */
  readonly declared: StageState
  private created: Operator | undefined
  private omits: Omission | undefined

  constructor(
    readonly stage: Stage,
    private readonly options: TaskOptions,
    counts: StepCounts,
    private readonly wire: () => Push,
    private readonly snapshot: ExchangeSnapshot | undefined,
  ) {
    const { index, taskCount, shuffle } = options
    this.state = structuredClone(snapshot) ?? {
      received: stage.origins.map(() => new Array(taskCount).fill(-Infinity)),
      sent: stage.origins.map(() => -Infinity),
      greatest: -Infinity,
      missed: Math.max((options.range?.from ?? -Infinity) - 1, options.missedBy?.(stage) ?? -Infinity),
      emitted: -Infinity,
    }
    this.declared = new StageState(options.store, stage.id)
    this.miss(this.state.missed)
    this.senders = stage.origins.map((_, input) =>
      createSender(
        {
          ...options,
          stage,
          counts,
          deliver: (task, block) =>
            task === index ? this.operator.receive(block) : shuffle.send(task, stage.id, block),
        },
        input,
      ),
    )
    this.worthSending = watermarkPolicy(stage, options)
  }

  /** Made when it is first needed: a replay's tasks each run one stage. */
  get operator(): Operator {
    const { stage, options } = this
    this.created ??= createOperator({
      stage,
      mode: options.mode,
      store: options.store,
      startsEmpty: this.snapshot === undefined,
      state: this.declared,
      layouts: options.layoutsOf?.(stage),
      values: options.values,
      emit: this.omitting(this.wire()),
      orderMatters: orderMatters(options.plan, stage.step.id),
      combineBytes: options.bufferBytes,
    })
    return this.created
  }

  private omitting(push: Push): Push {
    return (row, stamp) => {
      if (this.omits === undefined || !this.omits(row, stamp)) push(row, stamp)
    }
  }

  private miss(time: number): void {
    this.state.missed = time
    this.omits = omissionOf(this.options.plan, this.stage, time, this.options.range?.until)
  }

  get greatest(): number {
    return this.state.greatest
  }

  get clock(): Clock {
    const inputs = this.state.received.map((byTask) => byTask.reduce((least, next) => Math.min(least, next)))
    return { inputs, watermark: Math.min(...inputs), greatest: this.state.greatest }
  }

  /** Sends what the senders hold, and only then the watermarks that cover it. */
  send(frontierOf: (origin: string) => Frontier): void {
    const { index, shuffle } = this.options
    for (const [input, origins] of this.stage.origins.entries()) {
      this.senders[input].flush()
      const frontiers = origins.map(frontierOf)
      const watermark = Math.min(...frontiers.map((frontier) => frontier.watermark))
      const sent = this.state.sent[input]
      if (watermark <= sent || (watermark < Infinity && !this.worthSending(input, sent, watermark))) continue
      this.state.sent[input] = watermark
      const timed = input < timedInputs(this.stage.step)
      const greatest = timed ? Math.max(...frontiers.map((frontier) => frontier.greatest)) : -Infinity
      const message = { stage: this.stage.id, input, from: index, watermark, greatest, missed: this.state.missed }
      shuffle.broadcast(message)
      this.hear(message)
    }
  }

  hear({ input, from, watermark, greatest, missed }: WatermarkMessage): void {
    if (missed > this.state.missed) this.miss(missed)
    const byTask = this.state.received[input]
    if (watermark > byTask[from]) byTask[from] = watermark
    this.state.greatest = Math.max(this.state.greatest, greatest)
  }

  endInput(greatest: number): void {
    for (const byTask of this.state.received) byTask.fill(Infinity)
    this.state.greatest = greatest
  }

  fire(slice: Slice): boolean {
    const { clock } = this
    if (!this.operator.fire(clock, slice)) return false
    // Bounded input has no watermark but its end, when results may come out with any time.
    if (this.options.mode === 'live') this.watermark = this.operator.watermarkAfter(clock)
    else if (clock.watermark === Infinity) this.watermark = Infinity
    return true
  }

  save(): ExchangeSnapshot {
    this.created?.save()
    this.state.emitted = Math.max(this.state.emitted, this.watermark)
    return structuredClone(this.state)
  }
}

/** A watermark costs a message to every task, so it is sent only when it can release something. */
function watermarkPolicy(stage: Stage, { plan }: TaskOptions): Exchange['worthSending'] {
  const { step, kind } = stage
  if (kind === 'ordered') return () => true
  if (kind === 'lookup') {
    const needed = firstTimeDependent(plan, stage.id).length > 0
    return () => needed
  }
  if (step.kind !== 'aggregate' || !isFixed(step.window)) return () => false
  const math = windowMath(step.window)
  return (_input, sent, watermark) => sent === -Infinity || math.nextEnd(sent) <= watermark
}
