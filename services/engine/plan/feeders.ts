import { downstreamOf, type Plan, type Stage } from './plan.js'
import type { SinkStep } from './steps.js'

/** A source or stage whose rows reach a sink. */
export interface Feeder {
  readonly id: string
  /** Undefined for a source. */
  readonly stage: Stage | undefined
  /** What the sink's records are keyed by. */
  readonly keyFields: readonly string[]
}

export function feedersOf(plan: Plan, sink: SinkStep): Feeder[] {
  const reaches = (id: string): boolean => downstreamOf(plan, id).includes(sink)
  return [
    ...plan.sources
      .filter(({ id }) => reaches(id))
      .map(({ id, tableKey }) => ({ id, stage: undefined, keyFields: sink.key ?? tableKey ?? [] })),
    ...plan.stages
      .filter(({ step, feeds }) => feeds !== 'steps' && reaches(step.id))
      .map((stage) => ({ id: stage.id, stage, keyFields: sink.key ?? stage.step.keys[0] })),
  ]
}
