/** A workflow's steps as a graph: what must end before each, and whether it then runs. */
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { StepStatus } from '../../engine/reports/workflows.js'
import type { StepNode, Workflow } from './types.js'

export function needsOf(step: StepNode): readonly string[] {
  return [...step.after, ...step.afterAny, ...step.onError]
}

/** The steps with each after all that it needs. Refuses an unknown step and a cycle. */
export function inOrder(workflow: string, steps: readonly StepNode[]): StepNode[] {
  const byName = new Map(steps.map((step) => [step.name, step]))
  const ordered = new Set<StepNode>()
  function visit(step: StepNode, path: readonly string[]): void {
    if (ordered.has(step)) return
    if (path.includes(step.name)) {
      const cycle = [...path.slice(path.indexOf(step.name)), step.name].join(' waits for ')
      throw new UsageError(`Workflow ${workflow} has a cycle: ${cycle}. Remove one of these dependencies.`)
    }
    for (const name of needsOf(step)) {
      const needed = byName.get(name)
      if (!needed) {
        throw new UsageError(
          `Workflow ${workflow}: step ${step.name} waits for "${name}", which is not a step. Its steps are ${[...byName.keys()].join(', ')}.`,
        )
      }
      visit(needed, [...path, step.name])
    }
    ordered.add(step)
  }
  for (const step of steps) visit(step, [])
  return [...ordered]
}

/** Every step that has ended by the time that this one starts. */
export function ancestorsOf(workflow: Workflow, step: StepNode): Set<string> {
  const names = new Set(needsOf(step))
  for (const other of workflow.steps.toReversed()) {
    if (names.has(other.name)) for (const name of needsOf(other)) names.add(name)
  }
  return names
}

type StatusOf = (step: string) => StepStatus | undefined

export function hasOutput(status: StepStatus | undefined): boolean {
  return status === 'succeeded' || status === 'partial'
}

export function hasFailed(status: StepStatus | undefined): boolean {
  return status === 'failed' || status === 'interrupted'
}

/** Whether a step's turn has come, once all that it needs have ended. */
export function isReached(step: StepNode, statusOf: StatusOf): boolean {
  return (
    step.after.every((name) => hasOutput(statusOf(name))) &&
    (step.afterAny.length === 0 || step.afterAny.some((name) => hasOutput(statusOf(name)))) &&
    (step.onError.length === 0 || step.onError.some((name) => hasFailed(statusOf(name))))
  )
}

/** A step that a crash cut off is never recovered, as nobody knows how much of it was done. */
export function isRecovered(workflow: Workflow, name: string, statusOf: StatusOf): boolean {
  return (
    statusOf(name) === 'failed' &&
    workflow.steps.some((step) => step.recovers && step.onError.includes(name) && statusOf(step.name) === 'succeeded')
  )
}
