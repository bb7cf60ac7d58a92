/** A workflow as plain data: all that a scheduler knows of one, since it never loads a user's code itself. */

import type { Param } from '../../engine/plan/params.js'
import type { ParamSummary } from '../../engine/reports/workflows.js'
import { formatDuration } from '../../engine/time/duration.js'
import type { AnyParams, Workflow, WorkflowOptions } from './types.js'

export interface WorkflowOutline extends Omit<WorkflowOptions<AnyParams>, 'params' | 'lockedParams'> {
  readonly name: string
  readonly params: readonly ParamSummary[]
  /** The workflows that its sensors wait for. */
  readonly awaits: readonly string[]
}

export function outlineOfWorkflow(workflow: Workflow): WorkflowOutline {
  const { params = {}, lockedParams = [], ...options } = workflow.options
  return {
    ...options,
    name: workflow.name,
    params: Object.entries(params).map(([name, param]) => ({
      name,
      expects: param.expects,
      locked: lockedParams.includes(name),
      default: defaultText(param),
    })),
    awaits: awaitedBy(workflow),
  }
}

/** A duration's default is a number, which nobody could type. */
function defaultText(param: Param<unknown>): string | null {
  const value = param.default
  if (value === undefined) return null
  const spellings = [String(value), ...(typeof value === 'number' ? [formatDuration(value)] : [])]
  return spellings.find((text) => param.parse(text) === value) ?? spellings[0]
}

function awaitedBy({ steps }: Workflow): string[] {
  return steps.flatMap(({ action }) => {
    if (action.kind === 'waitForWorkflow') return [action.workflow]
    return action.kind === 'workflow' ? awaitedBy(action.workflow) : []
  })
}
