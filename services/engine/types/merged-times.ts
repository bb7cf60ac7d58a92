/**
 * A merge gives its inputs' times one unit, but cannot where a function has hidden their types. The function may have done so itself,
 * so only the values can tell. This refuses a field that the inputs plainly hold in two ways.
 */
import { UsageError } from '../diagnostics/errors.js'
import { downstreamOf, type Plan } from '../plan/plan.js'
import { fieldsUsedAfter } from '../plan/projection.js'
import type { MergeStep, Step } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { ISO_TIME, type TimeCountUnit, unitOfCount, unitsBefore } from './time-counts.js'
import { asRecord } from './value-type.js'

/** How one input of a merge has held a field. Plain data. */
export interface MergedTime {
  readonly step: string
  readonly input: number
  readonly field: string
  readonly form: TimeCountUnit | 'text'
}

/** A function treats its rows alike, so the first few show what it does, and then one in so many. */
const FIRST_ROWS = 64
const STRIDE = 1024

/** The tasks of a thread share what they have seen, as they share the plan. */
const seenBy = new WeakMap<Plan['rowTypes'], MergedTime[]>()

export const mergedTimesOf = ({ rowTypes }: Plan): readonly MergedTime[] => seenBy.get(rowTypes) ?? []

/** Throws if another input has held the field in another way. A replay also tells it what its other threads have seen. */
export function noteMergedTime(plan: Plan, time: MergedTime): void {
  const { step, input, field, form } = time
  const seen = mergedTimesOf(plan).filter((other) => other.step === step && other.field === field)
  if (seen.some((other) => other.input === input && other.form === form)) return
  const other = seen.find((each) => each.input !== input && each.form !== form && matters(plan, time, each.form))
  if (other !== undefined) {
    const [first, second] = [form, other.form].sort().map((each) => (each === 'text' ? 'text' : `a count of ${each}`))
    throw new UsageError(
      `Step "${step}": the time ${field} is ${first} in one input, and ${second} in another. A function has hidden its type, so the merge cannot convert it. Give both one type first, with convert or reshape before the function.`,
    )
  }
  seenBy.set(plan.rowTypes, [...mergedTimesOf(plan), time])
}

function matters(plan: Plan, { step, field, form }: MergedTime, other: MergedTime['form']): boolean {
  const { named, complete } = fieldsUsedAfter(plan, step)
  if ([form, other].sort().join() !== 'millis,text') return named.includes(field) || !complete
  // Wherever a time is read, those two are read alike. They differ only as keys and as distinct values.
  const isConverted = downstreamOf(plan, step).some((each) => each.kind === 'convert' && field in each.types)
  return named.includes(field) && !isConverted
}

/** Looks at the rows of one input. Undefined if the types leave nothing to check. */
export function mergedTimeWatcher(
  plan: Plan,
  { id, inputs }: MergeStep,
  input: number,
): ((row: Row) => void) | undefined {
  const { rowTypes } = plan
  // A source with no schema tells its rows' types as they pass, and has checks of its own.
  const followsFunction = inputs.some((each) => asRecord(rowTypes.of(each)).open && hasFunctionBefore(plan, each))
  const units = [...new Set(inputs.flatMap((each) => unitsBefore(rowTypes, each)))]
  if (!followsFunction || units.length === 0) return undefined
  let count = 0
  return (row) => {
    if (count++ >= FIRST_ROWS && count % STRIDE !== 0) return
    for (const [field, value] of Object.entries(row)) {
      const form = typeof value === 'string' ? ISO_TIME.test(value) && 'text' : unitOfCount(value, units)
      if (form) noteMergedTime(plan, { step: id, input, field, form })
    }
  }
}

function hasFunctionBefore(plan: Plan, id: string): boolean {
  const { kind, inputs } = plan.steps.find((each) => each.id === id) as Step
  return ['map', 'flatMap', 'groups'].includes(kind) || inputs.some((each) => hasFunctionBefore(plan, each))
}
