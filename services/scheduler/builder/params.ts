import { type ParamTexts, refuseUnknownParams, resolveParam } from '../../engine/plan/params.js'
import type { AnyParams, ParamValues, Workflow } from './types.js'

/** `values` come typed, from a workflow that runs this one. */
export function resolveParams(workflow: Workflow, texts: ParamTexts, values: ParamValues = {}): AnyParams {
  const declared = workflow.options.params ?? {}
  refuseUnknownParams(`Workflow ${workflow.name}`, Object.keys(declared), { ...texts, ...textsOf(values) })
  return Object.fromEntries(
    Object.entries(declared).map(([name, param]) => [name, values[name] ?? resolveParam(name, param, texts)]),
  )
}

export function textsOf(values: ParamValues = {}): ParamTexts {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, String(value)]))
}
