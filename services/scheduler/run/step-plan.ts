/** The records with which a run starts: new ones, those that a rerun keeps, or its own after a wait or a crash. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { StepStatus } from '../../engine/reports/workflows.js'
import { isRecovered, needsOf } from '../builder/graph.js'
import type { Workflow } from '../builder/types.js'
import type { StoredStep } from './journal.js'

export type StepsByName = ReadonlyMap<string, StoredStep>

export function byName(steps: readonly StoredStep[]): StepsByName {
  return new Map(steps.map((step) => [step.name, step]))
}

export function stepsUnder(steps: StepsByName, name: string): StoredStep[] {
  return [...steps.values()].filter((step) => step.name.startsWith(`${name}/`))
}

/**
 * Sub-workflows' steps are among them. A step keeps its `earlier` record if that ended well and everything before it is
 * kept too. The rest are pending.
 */
export function planSteps(workflow: Workflow, prefix: string, earlier: StepsByName): StoredStep[] {
  const statusOf = (name: string): StepStatus | undefined => earlier.get(prefix + name)?.status
  const qualify = (names: readonly string[]): string[] => names.map((name) => prefix + name)
  const kept = new Set<string>()
  return workflow.steps.flatMap((step) => {
    const name = prefix + step.name
    const status = statusOf(step.name)
    const before = needsOf(step).every((needed) => kept.has(needed)) ? earlier.get(name) : undefined
    if (before && (status === 'succeeded' || status === 'skipped' || isRecovered(workflow, step.name, statusOf))) {
      kept.add(step.name)
      return [before, ...stepsUnder(earlier, name)]
    }
    const blocks = before?.progress.blocks
    const record: StoredStep = {
      name,
      kind: step.action.kind,
      after: qualify([...step.after, ...step.afterAny]),
      onError: qualify(step.onError),
      item: null,
      status: 'pending',
      waitsFor: null,
      attempts: 0,
      startedAt: null,
      endedAt: null,
      counts: {},
      output: null,
      log: '',
      error: null,
      keptFrom: null,
      progress: { blocks: blocks && { ...blocks, round: null }, keepsItems: before?.kind === 'forEach' || undefined },
    }
    if (step.action.kind !== 'workflow') return [record]
    return [record, ...planSteps(step.action.workflow, `${name}/`, before ? earlier : new Map())]
  })
}

/** A run's `own` records, and pending ones for steps that its workflow has gained since. */
export function continueSteps(workflow: Workflow, prefix: string, own: readonly StoredStep[]): StoredStep[] {
  const planned = new Map(byName(planSteps(workflow, prefix, new Map())))
  const lists = own.filter(({ kind }) => kind === 'forEach').map(({ name }) => `${name}/`)
  for (const step of own) {
    const isItems = lists.some((list) => step.name.startsWith(list))
    const fits = isItems || planned.get(step.name)?.kind === step.kind
    // It may have been renamed, and would then be done twice.
    if (!fits && step.attempts > 0) {
      throw new TidemarkError(
        `The workflow has changed since this run began, and no longer has the ${step.kind} step ${step.name}. Check what the run did, and rerun it.`,
      )
    }
    if (fits) planned.set(step.name, step)
    else if (!planned.has(step.name)) planned.set(step.name, { ...step, status: 'skipped' })
  }
  return [...planned.values()]
}
