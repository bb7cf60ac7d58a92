import { downstreamOf, isCurrentTable, type Plan, type Stage, tableConsumersOf } from './plan.js'
import { resultKeyOf } from './step-queries.js'
import type { SinkStep } from './steps.js'

/** A source or stage whose rows reach a sink. */
export interface SinkInput {
  readonly id: string
  /** Undefined for a source. */
  readonly stage: Stage | undefined
  /** What the sink's records are keyed by. */
  readonly keyFields: readonly string[]
  /** It is a stage whose rows replace one another in the sink. */
  readonly isTable: boolean
}

export function inputsOfSink(plan: Plan, sink: SinkStep): SinkInput[] {
  const reaches = (id: string): boolean => downstreamOf(plan, id).includes(sink)
  return [
    ...plan.sources
      .filter(({ id }) => reaches(id))
      .map(({ id, tableKey }) => ({ id, stage: undefined, keyFields: sink.key ?? tableKey ?? [], isTable: false })),
    ...plan.stages
      .filter(({ id }) => reaches(id))
      .map((stage) => ({
        id: stage.id,
        stage,
        keyFields: sink.key ?? resultKeyOf(stage.step) ?? [],
        isTable: isCurrentTable(stage) && tableConsumersOf(plan, stage.id).includes(sink),
      })),
  ]
}

/** Whether a table's rows reach any sink or sort as a table's. A join's do so through its `rekey`, which keeps none. */
export function reachesSinks(plan: Plan, { id }: Pick<Stage, 'id'>): boolean {
  return tableConsumersOf(plan, id).some(
    (step) => step.kind === 'sink' || step.kind === 'sort' || (step.kind === 'rekey' && reachesSinks(plan, step)),
  )
}
