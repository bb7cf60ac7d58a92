/**
 * State holds values as they came, with no type beside them. If a field's type changes, 7 and 7n become two keys and a count of
 * milliseconds is taken for microseconds. So each stage notes the form of the fields that it holds, and a later run must agree.
 */
import type { Plan, Stage } from '../engine/plan/plan.js'
import { fieldsNamedBy, type KeyedStep, type Step } from '../engine/plan/steps.js'
import { likelyTypeOf } from '../engine/types/guessed-types.js'
import { asRecord, isTemporal, typeAt, UNKNOWN, type ValueType } from '../engine/types/value-type.js'

/** A path of `*` says that the input's rows are kept whole, and may have fields of no known type. */
export type FieldForm = readonly [input: number, path: string, form: string]

// Stored, and shown to people.
const UNTYPED = 'of no stated type'
const NUMBER = 'a number'
const BIGINT = 'a bigint'
const DECIMAL = 'a decimal'
const MILLIS = 'a timestamp in millis'
const ANY_FIELD = '*'

function formOf(type: ValueType): string {
  if ('items' in type) return formOf(type.items)
  if (type.kind === 'date') return 'a date'
  if (isTemporal(type))
    return `a ${type.kind} in ${type.unit}${type.big && type.unit !== 'nanos' ? ', as a bigint' : ''}`
  if (type.kind === 'long') return type.big ? BIGINT : NUMBER
  if (type.kind === 'integer' || type.kind === 'double') return NUMBER
  if (type.kind === 'decimal') return DECIMAL
  return ['text', 'boolean', 'bytes'].includes(type.kind) ? type.kind : UNTYPED
}

const isTime = (form: string): boolean => /^a (?:date|time)/.test(form)
const isNumeric = (form: string): boolean => [NUMBER, BIGINT, DECIMAL].includes(form)

function timePathsIn(type: ValueType, path = '', outer: readonly unknown[] = []): string[] {
  if (isTime(formOf(type))) return [path]
  const { fields } = asRecord(type)
  if (outer.includes(fields)) return []
  return [...fields].flatMap(([name, held]) => timePathsIn(held, path ? `${path}.${name}` : name, [...outer, fields]))
}

/** A partial result has only the fields that its aggregates name. */
const keepsRows = ({ step, kind }: Stage): boolean =>
  !('aggregations' in step) ||
  kind === 'ordered' ||
  step.aggregations.some(({ kind: aggregate, field }) => field === undefined && aggregate !== 'count')

function comesAsText({ steps, rowTypes }: Plan, id: string): boolean {
  let step = steps.find((each) => each.id === id) as Step
  while (['filter', 'convert', 'versions', 'latest'].includes(step.kind))
    step = steps.find((each) => each.id === step.inputs[0]) as Step
  return rowTypes.ofText.has(step.id)
}

/** After a function, a field is taken to have the type that its name had before. */
function formAt(plan: Plan, step: KeyedStep, input: number, path: string): string | undefined {
  const id = step.inputs[input]
  const stated = typeAt(plan.rowTypes.of(id), path)
  if (stated === undefined) return undefined
  const form = formOf(stated.kind === 'unknown' ? (typeAt(likelyTypeOf(plan, id), path) ?? UNKNOWN) : stated)
  return form === UNTYPED && comesAsText(plan, id) ? 'text' : form
}

const namedBy = (step: KeyedStep, input: number): string[] => [
  ...new Set([...step.keys[input], ...fieldsNamedBy(step, input)]),
]

export function fieldFormsOf(plan: Plan, stage: Stage): FieldForm[] {
  const { step } = stage
  return step.inputs.flatMap((id, input) => {
    const likely = likelyTypeOf(plan, id)
    const paths = new Set([...namedBy(step, input), ...(keepsRows(stage) ? timePathsIn(likely) : [])])
    const forms = [...paths].sort().map((path): FieldForm => [input, path, formAt(plan, step, input, path) ?? UNTYPED])
    const isOpen = keepsRows(stage) && stage.sources.some(({ id }) => asRecord(plan.rowTypes.of(id)).open)
    return isOpen ? [...forms, [input, ANY_FIELD, UNTYPED] satisfies FieldForm] : forms
  })
}

function clashes(step: KeyedStep, input: number, path: string, both: readonly [string, string]): boolean {
  const isKey = step.keys[input].includes(path)
  if (both.some(isTime)) {
    const other = both.includes(MILLIS) ? both.find((form) => form !== MILLIS) : undefined
    // Where nothing is stated a count is milliseconds, and a sink refuses what is neither that nor a time's text.
    return other !== NUMBER && (other !== UNTYPED || namedBy(step, input).includes(path))
  }
  if (!isKey) return false
  const matchesByValue = step.inputs.length > 1 || step.kind === 'latest'
  if (both.includes(UNTYPED)) return !matchesByValue && (both.includes(BIGINT) || both.includes(DECIMAL))
  return !(matchesByValue && both.every(isNumeric))
}

export interface Retyped {
  readonly path: string
  readonly was: string
  readonly is: string
}

/** The fields that a stage's state holds in another form than it would now be given them. */
export function retypedFields(plan: Plan, stage: Stage, before: readonly FieldForm[] = []): Retyped[] {
  const { step } = stage
  const held = [...before, ...fieldFormsOf(plan, stage)]
  return step.inputs.flatMap((_, input) => {
    const formBefore = (path: string): string | undefined =>
      before.find((each) => each[0] === input && each[1] === path)?.[2]
    const paths = keepsRows(stage)
      ? held.flatMap(([own, path]) => (own === input && path !== ANY_FIELD ? path : []))
      : namedBy(step, input)
    return [...new Set(paths)].flatMap((path) => {
      const [was, is] = [formBefore(path) ?? formBefore(ANY_FIELD), formAt(plan, step, input, path)]
      return was && is && was !== is && clashes(step, input, path, [was, is]) ? { path, was, is } : []
    })
  })
}
