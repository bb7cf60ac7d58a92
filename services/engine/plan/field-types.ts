import type { RowTypes } from '../types/row-types.js'
import { typeAt } from '../types/value-type.js'
import { withAncestors } from './step-queries.js'
import type { Step } from './steps.js'

function callsFunction(step: Step): boolean {
  if ('traits' in step) return step.traits.rowType !== 'input'
  if ('aggregations' in step) return step.aggregations.some(({ kind }) => kind === 'custom')
  return ['map', 'flatMap', 'groups', 'call'].includes(step.kind)
}

function followsFunction({ inputs }: Step, rowTypes: RowTypes): boolean {
  const before = withAncestors(rowTypes, new Set(inputs))
  return rowTypes.steps.some((step) => before.has(step.id) && callsFunction(step))
}

/** Tells each of a step's aggregations the type of its field. */
export function withFieldTypes(step: Step, rowTypes: RowTypes): Step {
  if (!('aggregations' in step)) return step
  const aggregations = step.aggregations.map(
    (each) =>
      each.forType?.({
        typeOf: () => typeAt(rowTypes.of(step.inputs[0]), each.field as string),
        mayBeComputed: () => followsFunction(step, rowTypes),
      }) ?? each,
  )
  return { ...step, aggregations }
}
