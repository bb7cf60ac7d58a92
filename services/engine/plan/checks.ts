/** What a plan must have before it can run in a mode. Each refusal says what to add. */
import { UsageError } from '../diagnostics/errors.js'
import { firstTimeDependent, type Mode, type Plan, type Stage, stagesAfter, tableConsumersOf } from './plan.js'
import { ownerOf, tableKeyOf } from './step-queries.js'
import type { KeyedStep, SourceStep } from './steps.js'

export function checkPlan(plan: Plan, mode: Mode): void {
  for (const { step } of plan.stages) {
    if (mode === 'live') refuseLive(step)
    if (step.kind === 'sort' && step.by.length > 0) refuseTimeAfter(plan, step, step.id)
  }
  for (const source of plan.sources) {
    for (const stage of firstTimeDependent(plan, source.id)) checkTime(source, stage.step, mode)
  }
  if (mode === 'bounded') return
  for (const stage of plan.stages) checkCanEnd(plan, stage)
  checkTableKeys(plan)
}

function refuseLive(step: KeyedStep): void {
  const isFinal = step.kind === 'join' && step.reach.kind === 'reference' && step.reach.final
  if (step.kind !== 'sort' && !isFinal) return
  const remedy = isFinal
    ? 'Without `final`, each row meets the table as of its own time'
    : 'For the first rows of a table at any time, use groupBy().top(name, count, { by })'
  throw new UsageError(
    `Step "${step.id}" needs the whole of its input, and a live run's never ends. Replay it, or run with --bounded. ${remedy}.`,
  )
}

/** Sorted rows all have the time of the input's end. */
function refuseTimeAfter(plan: Plan, sort: KeyedStep, origin: string): void {
  for (const { id, step } of stagesAfter(plan, origin)) {
    if (measuresTime(step) || (step.kind === 'join' && step.reach.kind === 'asOf'))
      throw new UsageError(`Step "${ownerOf(id)}" goes by event time, which rows lose in "${sort.id}". Sort after it.`)
    refuseTimeAfter(plan, sort, id)
  }
}

/** The others need only an order, which bounded input has even with no time. */
function measuresTime(step: KeyedStep): boolean {
  if ('traits' in step) return step.traits.measuresTime
  switch (step.kind) {
    case 'aggregate':
    case 'groups':
      return step.window !== undefined && step.window.kind !== 'count'
    case 'join':
      return step.reach.kind === 'interval' || (step.reach.kind === 'window' && step.reach.window !== undefined)
    default:
      return false
  }
}

function needsWholeInput(step: KeyedStep): boolean {
  if (step.kind === 'groups') return step.window === undefined
  return step.kind === 'join' && step.reach.kind === 'window' && step.reach.window === undefined
}

function checkTime(source: SourceStep, step: KeyedStep, mode: Mode): void {
  if (mode === 'live' && needsWholeInput(step)) return
  if (source.time === undefined && (mode === 'live' || measuresTime(step))) {
    throw new UsageError(
      `Step "${ownerOf(step.id)}" depends on time, and source "${source.name}" has none. Name its time field: { time: 'ts', grace: '5s' }.`,
    )
  }
  if (mode === 'live' && source.grace === undefined) {
    throw new UsageError(
      `Source "${source.name}" states no grace, which step "${ownerOf(step.id)}" needs to run live. ` +
        `Add how far out of order a partition's records may be, such as { grace: '5s' }.`,
    )
  }
}

function checkCanEnd(plan: Plan, { step, sources }: Stage): void {
  if (needsWholeInput(step)) {
    throw new UsageError(
      `Step "${step.id}" needs the whole of its input, and a live run's never ends. ` +
        `Give it a window${step.kind === 'join' ? ' or `within`, or join a table' : ''}, or run with --bounded.`,
    )
  }
  const reportsAbsence =
    'traits' in step
      ? step.traits.reportsAbsence
      : step.kind === 'join' &&
        ['interval', 'window'].includes(step.reach.kind) &&
        (step.gives.left || step.gives.right)
  const undecided = sources.find(
    (source) => source.closeAfterQuiet === undefined && firstTimeDependent(plan, source.id).length > 0,
  )
  if (reportsAbsence && undecided) {
    throw new UsageError(
      `Step "${step.id}" acts when something does not happen, and time stands still while all input is quiet. ` +
        `Add to source "${undecided.name}" either { closeAfterQuiet: '1m' }, to let the wall clock carry time on after that long, ` +
        'or { closeAfterQuiet: false }, to wait for more records.',
    )
  }
}

function checkTableKeys(plan: Plan): void {
  for (const step of plan.steps) {
    const key = tableKeyOf(step)
    if (key === undefined) continue
    for (const sink of tableConsumersOf(plan, step.id)) {
      if (sink.kind !== 'sink' || sink.key === undefined || String(sink.key) === String(key)) continue
      throw new UsageError(
        `Sink "${sink.name}" takes a table, whose rows replace one another by ${key.join(', ')}. Remove its key option.`,
      )
    }
  }
}
