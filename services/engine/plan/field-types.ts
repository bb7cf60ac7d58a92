import type { RowTypes } from '../types/row-types.js'
import { typeAt } from '../types/value-type.js'
import type { Step } from './steps.js'

/** Tells each of a step's aggregations the type of its field. */
export function withFieldTypes(step: Step, rowTypes: RowTypes): Step {
  if (!('aggregations' in step)) return step
  const aggregations = step.aggregations.map(
    (each) => each.forType?.(() => typeAt(rowTypes.of(step.inputs[0]), each.field as string)) ?? each,
  )
  return { ...step, aggregations }
}
