/**
 * A plan is a topology with its parameters applied: its steps, and the stages that they fall into. Apart from the
 * user's functions it is data, so it can be printed, checked before anything runs, and compared with what a job has
 * stored.
 */

import { UsageError } from '../diagnostics/errors.js'
import { isFixed } from '../time/windows.js'
import type { RowTypes } from '../types/row-types.js'
import type { FieldTracker } from './field-tracker.js'
import { fieldTrackersOf } from './missing-fields.js'
import { isKeyed, isTableStep, merges } from './step-queries.js'
import type { KeyedStep, SinkStep, SourceStep, Step } from './steps.js'

/** In a bounded run, which a replay is, time stands still until the input ends. */
export type Mode = 'live' | 'bounded'

/** A counter of the user's own. Whichever task reports next takes its value. */
export interface CounterCell {
  readonly name: string
  value: number
}

/** A keyed step with the shuffle before it. The stateless steps after it run with it, up to the next shuffle or sink. */
export interface Stage {
  /** State and shuffle messages are stored under it. */
  readonly id: string
  readonly step: KeyedStep
  /**
   * - `mergeable`: partial results are combined before the shuffle, and merged in any order.
   * - `ordered`: records wait for the watermark, and run in order.
   * - `lookup`: records wait only until a reference table has been read.
   * - `table`: changes wait until their round, or their event time, is complete.
   */
  readonly kind: 'mergeable' | 'ordered' | 'lookup' | 'table'
  /** Live, it works through one round after another, as all other tasks do. See `task/rounds.ts`. */
  readonly inRounds: boolean
  /** Late records do not reach it. */
  readonly timeDependent: boolean
  /** For each input, the ids of the sources and stages that write to it. */
  readonly origins: readonly (readonly string[])[]
  /** The sources that give its records their times: all that it depends on, but for reference tables that are looked up. */
  readonly sources: readonly SourceStep[]
  readonly rowTypes: RowTypes
}

export interface Edge {
  readonly step: Step
  readonly input: number
}

/** What happens to a result that the stateless steps after it cannot take. */
export type OnError = 'stop' | 'dead-letter'

export interface Plan {
  readonly name: string
  readonly onError: OnError
  /** The value of each parameter, as text. */
  readonly params: Readonly<Record<string, string>>
  /** Each comes after its inputs, here and in `stages`. */
  readonly steps: readonly Step[]
  readonly sources: readonly SourceStep[]
  readonly sinks: readonly SinkStep[]
  readonly stages: readonly Stage[]
  readonly consumers: ReadonlyMap<string, readonly Edge[]>
  readonly counters: readonly CounterCell[]
  readonly rowTypes: RowTypes
  readonly fieldTrackers: ReadonlyMap<string, FieldTracker>
  /** The module that it was made from, if that was compiled here. */
  readonly code?: string
}

export function consumersOf(steps: readonly Step[]): Map<string, Edge[]> {
  const consumers = new Map<string, Edge[]>(steps.map((step) => [step.id, []]))
  for (const step of steps) for (const [input, id] of step.inputs.entries()) consumers.get(id)?.push({ step, input })
  return consumers
}

/** The steps that a step's rows pass through or end at, with no shuffle between. */
export function downstreamOf(plan: Pick<Plan, 'consumers'>, id: string): Step[] {
  const reached = (plan.consumers.get(id) ?? []).flatMap(({ step }) =>
    isKeyed(step) ? [step] : [step, ...downstreamOf(plan, step.id)],
  )
  return [...new Set(reached)]
}

/** The same for a table's rows as a table, and not as the stream that `versions` or `changes` makes of them. */
export function tableConsumersOf(plan: Pick<Plan, 'consumers'>, id: string): Step[] {
  const reached = (plan.consumers.get(id) ?? []).flatMap(({ step }) => {
    if (step.kind === 'versions' || step.kind === 'changes') return []
    return isKeyed(step) ? [step] : [step, ...tableConsumersOf(plan, step.id)]
  })
  return [...new Set(reached)]
}

export function makePlan({
  name,
  steps,
  counters,
  onError,
  params,
  rowTypes,
}: Pick<Plan, 'name' | 'steps' | 'counters' | 'onError' | 'params' | 'rowTypes'>): Plan {
  const consumers = consumersOf(steps)
  const sources = steps.filter((step) => step.kind === 'source')
  const byId = new Map(steps.map((step) => [step.id, step]))
  const stages: Stage[] = []

  const originsOf = (id: string): (SourceStep | Stage)[] => {
    const step = byId.get(id) as Step
    if (step.kind === 'source') return [step]
    if (isKeyed(step)) return stages.filter((stage) => stage.step === step)
    return [...new Set(step.inputs.flatMap(originsOf))]
  }

  for (const step of steps.filter(isKeyed)) {
    const origins = step.inputs.map(originsOf)
    const timed = origins.slice(0, timedInputs(step)).flat()
    const upstream = new Set(timed.flatMap((origin) => ('sources' in origin ? origin.sources : [origin])))
    stages.push({
      ...{ id: step.id, step, rowTypes, inRounds: false },
      ...roleOf(step, downstreamOf({ consumers }, step.id)),
      origins: origins.map((list) => list.map((origin) => origin.id)),
      sources: sources.filter((source) => upstream.has(source)),
    })
  }
  const sinks = steps.filter((step) => step.kind === 'sink')
  return {
    name,
    onError,
    params,
    steps,
    sources,
    sinks,
    stages: withRounds(stages),
    consumers,
    counters,
    rowTypes,
    fieldTrackers: fieldTrackersOf(steps, rowTypes),
  }
}

/** The plan with some steps cut out, so that nothing reaches what follows them. */
export function without(plan: Plan, isCutOut: (step: Step) => boolean): Plan {
  const steps = plan.steps.map((step): Step => {
    const { id, operator, inputs } = step
    // What follows a call must still find its sources.
    return isCutOut(step)
      ? { id, operator, kind: 'filter', inputs: isKeyed(step) ? [] : inputs, apply: () => false }
      : step
  })
  return makePlan({ ...plan, steps })
}

function roleOf(step: KeyedStep, downstream: readonly Step[]): Pick<Stage, 'kind' | 'timeDependent'> {
  if (isTableStep(step)) return { kind: 'table', timeDependent: step.inEventTime }
  if (step.kind === 'join' && step.reach.kind === 'reference') return { kind: 'lookup', timeDependent: false }
  if (step.kind === 'aggregate' && step.early && !(merges(step) && isFixed(step.window) && !downstream.some(isKeyed))) {
    throw new UsageError(
      `Step "${step.id}": early results need a tumbling or hopping window, aggregates that merge, and no stateful step after them.`,
    )
  }
  if (step.kind !== 'aggregate' || !merges(step) || step.inEventTime || (step.window && !isFixed(step.window)))
    return { kind: 'ordered', timeDependent: true }
  return { kind: 'mergeable', timeDependent: step.window !== undefined }
}

/**
 * A table that does not wait for time is true only if all that feeds it has come equally far. A running total that takes its
 * records straight from the sources always is, as each task's records reach a key in order.
 */
function withRounds(stages: readonly Stage[]): Stage[] {
  const ids = new Set(stages.map(({ id }) => id))
  const needed = new Set<string>()
  for (const { id, kind, timeDependent, origins } of stages.toReversed()) {
    const before = origins.flat().filter((origin) => ids.has(origin))
    if (!timeDependent && (kind === 'table' || (kind === 'mergeable' && before.length > 0))) needed.add(id)
    if (needed.has(id)) for (const origin of before) needed.add(origin)
  }
  return stages.map((stage) => ({ ...stage, inRounds: needed.has(stage.id) }))
}

/** Its rows are a table's as it is now, which a sink is told of as they change. */
export function isCurrentTable({ step }: Stage): boolean {
  return (isTableStep(step) || (step.kind === 'aggregate' && step.window === undefined)) && !step.inEventTime
}

/** The stage that has the state of the step that a user names. */
export function stageNamed({ stages }: Pick<Plan, 'stages'>, name: string): Stage | undefined {
  return [name, `${name}#versions`, `${name}#changes`]
    .map((id) => stages.find((stage) => stage.id === id))
    .find(Boolean)
}

/** The stages that rows from a source or stage are shuffled to. */
export function stagesAfter(plan: Plan, origin: string): Stage[] {
  return plan.stages.filter((stage) => stage.origins.some((ids) => ids.includes(origin)))
}

/** The first time-dependent stages that rows from a source or stage can reach. A reference table's rows end at its join. */
export function firstTimeDependent(plan: Plan, origin: string): Stage[] {
  return stagesAfter(plan, origin).flatMap((stage) => {
    if (stage.timeDependent) return [stage]
    return stage.kind !== 'lookup' || stage.origins[0].includes(origin) ? firstTimeDependent(plan, stage.id) : []
  })
}

/** How many of a step's inputs give its results their times: all but a reference table. */
export function timedInputs(step: KeyedStep): number {
  return step.kind === 'join' && step.reach.kind === 'reference' ? 1 : step.inputs.length
}

/** Whether anything after a step looks at the order of its rows, which takes time to spell out. */
export function orderMatters(plan: Plan, id: string): boolean {
  return downstreamOf(plan, id).some((step) => (isKeyed(step) && !ignoresOrder(step)) || step.kind === 'call')
}

const ORDER_FREE = new Set(['count', 'sum', 'avg', 'min', 'max', 'countDistinct'])

function ignoresOrder(step: KeyedStep): boolean {
  const combines = step.kind === 'aggregate' && !step.inEventTime && (step.window === undefined || isFixed(step.window))
  return combines && step.aggregations.every(({ kind }) => ORDER_FREE.has(kind))
}

/** A table with no time: it is read to its end first, and never holds time back. */
export function isReference(source: SourceStep): boolean {
  return source.tableKey !== undefined && source.time === undefined
}
