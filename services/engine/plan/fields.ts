import type { Plan } from './plan.js'
import type { SourceStep, Step } from './steps.js'

export interface FieldUse {
  /** Fields that the plan names, which a file with no schema must therefore have. */
  readonly named: readonly string[]
  /** Whether those are all that it reads, so that no other need be decoded. */
  readonly complete: boolean
}

export function fieldsUsed(plan: Plan, source: SourceStep): FieldUse {
  const named = new Set([...(typeof source.time === 'string' ? [source.time] : []), ...(source.tableKey ?? [])])
  const visit = (id: string): boolean =>
    (plan.consumers.get(id) ?? [])
      .map(({ step, input }) => {
        for (const field of fieldsNamedBy(step, input)) named.add(field)
        if (step.kind === 'merge') return visit(step.id)
        if (step.kind === 'filter' || step.kind === 'convert') visit(step.id)
        return (
          step.kind === 'aggregate' &&
          step.aggregations.every(
            ({ kind, field, where }) => where === undefined && (field !== undefined || kind === 'count'),
          )
        )
      })
      .every(Boolean)
  const complete = visit(source.id) && typeof source.time !== 'function'
  return { named: [...named], complete }
}

function fieldsNamedBy(step: Step, input: number): readonly string[] {
  if (step.kind === 'convert') return Object.keys(step.types)
  if (step.kind === 'aggregate')
    return [...step.keys[0], ...step.aggregations.flatMap(({ field, by }) => field ?? by ?? [])]
  return 'keys' in step ? step.keys[input] : []
}
