/** A topology with its parameters applied: its steps, and the stages that they fall into. */
import { UsageError } from '../errors.js'
import { isFixed } from '../time/windows.js'
import type { RowTypes } from '../types/row-types.js'
import type { Sightings } from './sightings.js'
import { sightingsOf } from './sightings.js'
import { isKeyed, type KeyedStep, type SinkStep, type SourceStep, type Step } from './steps.js'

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
   */
  readonly kind: 'mergeable' | 'ordered' | 'lookup'
  /** A table gives sinks its changed rows and stateful steps every version, so it is a stage for each. */
  readonly feeds: 'all' | 'sinks' | 'steps'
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
  /** Each comes after its inputs, here and in `stages`. */
  readonly steps: readonly Step[]
  readonly sources: readonly SourceStep[]
  readonly sinks: readonly SinkStep[]
  readonly stages: readonly Stage[]
  readonly consumers: ReadonlyMap<string, readonly Edge[]>
  readonly counters: readonly CounterCell[]
  readonly rowTypes: RowTypes
  readonly sightings: ReadonlyMap<string, Sightings>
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

/** The key fields of a step whose rows replace one another by key. */
export function tableKeyOf(step: Step): readonly string[] | undefined {
  if (step.kind === 'source') return step.tableKey
  return step.kind === 'aggregate' && step.window === undefined ? step.keys[0] : undefined
}

export function makePlan({
  name,
  steps,
  counters,
  onError,
}: Pick<Plan, 'name' | 'steps' | 'counters' | 'onError'>): Plan {
  const consumers = consumersOf(steps)
  const sources = steps.filter((step) => step.kind === 'source')
  const [{ rowTypes }] = sources
  const byId = new Map(steps.map((step) => [step.id, step]))
  const stages: Stage[] = []

  const originsOf = (id: string): (SourceStep | Stage)[] => {
    const step = byId.get(id) as Step
    if (step.kind === 'source') return [step]
    if (isKeyed(step)) return stages.filter((stage) => stage.step === step && stage.feeds !== 'sinks')
    return [...new Set(step.inputs.flatMap(originsOf))]
  }

  for (const step of steps.filter(isKeyed)) {
    const origins = step.inputs.map(originsOf)
    const timed = origins.slice(0, timedInputs(step)).flat()
    const upstream = new Set(timed.flatMap((origin) => ('sources' in origin ? origin.sources : [origin])))
    const common = {
      step,
      rowTypes,
      origins: origins.map((list) => list.map((origin) => origin.id)),
      sources: sources.filter((source) => upstream.has(source)),
    }
    for (const role of rolesOf(step, downstreamOf({ consumers }, step.id))) stages.push({ ...common, ...role })
  }
  const sinks = steps.filter((step) => step.kind === 'sink')
  return {
    name,
    onError,
    steps,
    sources,
    sinks,
    stages,
    consumers,
    counters,
    rowTypes,
    sightings: sightingsOf(steps, rowTypes),
  }
}

type Role = Pick<Stage, 'id' | 'kind' | 'feeds' | 'timeDependent'>

function rolesOf(step: KeyedStep, downstream: readonly Step[]): Role[] {
  const ordered: Role = { id: step.id, kind: 'ordered', feeds: 'all', timeDependent: true }
  if (step.kind === 'join' && step.reach.kind === 'reference')
    return [{ ...ordered, kind: 'lookup', timeDependent: false }]
  if (step.kind !== 'aggregate') return [ordered]

  const merges = step.aggregations.every(({ accumulator }) => accumulator.merge !== undefined)
  if (step.early && !(merges && isFixed(step.window) && !downstream.some(isKeyed))) {
    throw new UsageError(
      `Step "${step.id}": early results need a tumbling or hopping window, aggregates that merge, and no stateful step after them.`,
    )
  }
  if (step.window !== undefined) return [merges && isFixed(step.window) ? { ...ordered, kind: 'mergeable' } : ordered]

  const roles: Role[] = []
  if (downstream.some(({ kind }) => kind === 'sink')) {
    roles.push({ id: step.id, kind: merges ? 'mergeable' : 'ordered', feeds: 'sinks', timeDependent: !merges })
  }
  if (downstream.some(isKeyed)) roles.push({ ...ordered, id: `${step.id}#versions`, feeds: 'steps' })
  return roles
}

/** The stages that rows from a source or stage are shuffled to. */
export function stagesAfter(plan: Plan, origin: string): Stage[] {
  return plan.stages.filter((stage) => stage.origins.some((ids) => ids.includes(origin)))
}

/** The first time-dependent stages that rows from a source or stage can reach. A reference table's rows end at its join. */
export function firstTimeDependent(plan: Plan, origin: string): Stage[] {
  return stagesAfter(plan, origin).flatMap((stage) => {
    if (stage.timeDependent) return [stage]
    return stage.origins[0].includes(origin) ? firstTimeDependent(plan, stage.id) : []
  })
}

/** How many of a step's inputs give its results their times: all but a reference table. */
export function timedInputs(step: KeyedStep): number {
  return step.kind === 'join' && step.reach.kind === 'reference' ? 1 : step.inputs.length
}

/** Whether anything after a step looks at the order of its rows, which takes time to spell out. */
export function orderMatters(plan: Plan, id: string): boolean {
  return downstreamOf(plan, id).some((step) => isKeyed(step) || step.kind === 'call')
}

/** A table with no time: it is read to its end first, and never holds time back. */
export function isReference(source: SourceStep): boolean {
  return source.tableKey !== undefined && source.time === undefined
}
