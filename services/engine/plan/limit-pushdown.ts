import { consumersOf } from './plan.js'
import type { SortStep, Step } from './steps.js'

/** A `limit` right after an `orderBy` becomes part of it, so that rows which cannot be among the first are never sent. */
export function withLimitsInSorts(steps: readonly Step[]): readonly Step[] {
  const consumers = consumersOf(steps)
  for (const sort of steps) {
    const [{ step: next } = { step: undefined }, other] = consumers.get(sort.id) ?? []
    if (sort.kind !== 'sort' || next?.kind !== 'sort' || next.by.length > 0 || other !== undefined) continue
    const both: SortStep = { ...sort, limit: Math.min(sort.limit, next.limit) }
    const after = (step: Step): Step =>
      step.inputs.includes(next.id)
        ? { ...step, inputs: step.inputs.map((id) => (id === next.id ? sort.id : id)) }
        : step
    return withLimitsInSorts(steps.filter((step) => step !== next).map((step) => (step === sort ? both : after(step))))
  }
  return steps
}
