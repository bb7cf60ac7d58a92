import type { Plan } from './plan.js'
import { fieldsNamedBy } from './step-queries.js'
import type { SourceStep } from './steps.js'

export interface FieldUse {
  /** Fields that the plan names, which a file with no schema must therefore have. */
  readonly named: readonly string[]
  /** Whether those are all that it reads, so that no other need be decoded. */
  readonly complete: boolean
}

/** Of the rows that a step gives. */
export function fieldsUsedAfter(plan: Plan, from: string): FieldUse {
  const named = new Set<string>()
  const visit = (id: string): boolean =>
    (plan.consumers.get(id) ?? [])
      .map(({ step, input }) => {
        for (const field of fieldsNamedBy(step, input)) named.add(field)
        if (step.kind === 'merge' || step.kind === 'versions') return visit(step.id)
        // What a table keeps must serve a later plan too.
        if (step.kind === 'latest') visit(step.id)
        if (step.kind === 'filter' || step.kind === 'convert') visit(step.id)
        return (
          step.kind === 'aggregate' &&
          step.aggregations.every(
            ({ kind, field, where }) => where === undefined && (field !== undefined || kind === 'count'),
          )
        )
      })
      .every(Boolean)
  const complete = visit(from)
  return { named: [...named], complete }
}

export function fieldsUsed(plan: Plan, { id, time, tableKey = [] }: SourceStep): FieldUse {
  const { named, complete } = fieldsUsedAfter(plan, id)
  return {
    named: [...new Set([...(typeof time === 'string' ? [time] : []), ...tableKey, ...named])],
    complete: complete && typeof time !== 'function',
  }
}

/** The only fields of a source's rows that need decoding, if that is known. A path needs the field that it starts at. */
export function fieldsWanted(plan: Plan, source: SourceStep): string[] | undefined {
  const { named, complete } = fieldsUsed(plan, source)
  return complete ? [...new Set(named.flatMap((path) => [path, path.split('.')[0]]))] : undefined
}
