/**
 * State holds values as they came, with no type beside them. If a field's type changes, 7 and 7n become two keys and a count of
 * milliseconds is taken for microseconds. So each stage notes the form of the fields that it holds, and a later run must agree.
 */
import type { Plan, Stage } from '../engine/plan/plan.js'
import { fieldsNamedBy } from '../engine/plan/step-queries.js'
import type { KeyedStep, Step } from '../engine/plan/steps.js'
import { likelyTypeOf } from '../engine/types/guessed-types.js'
import { asRecord, isTemporal, typeAt, UNKNOWN, type ValueType } from '../engine/types/value-type.js'

/**
 * A path of `*` says that the input's rows are kept whole, and may have fields of no known type. A form that is not certain is a
 * guess, as after a function.
 */
export type FieldForm = readonly [input: number, path: string, form: string, isCertain?: boolean]

// Stored, and shown to people.
const UNTYPED = 'of no stated type'
const NUMBER = 'a number'
const BIGINT = 'a bigint'
const DECIMAL = 'a decimal'
const MILLIS = 'a timestamp in millis'
const ANY_FIELD = '*'

const itemsOf = (type: ValueType): ValueType => ('items' in type ? itemsOf(type.items) : type)

function formOf(given: ValueType): string {
  const type = itemsOf(given)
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

/** By path. A list or a map stands for its items. */
function timesIn(type: ValueType, path = '', outer: readonly unknown[] = []): [path: string, type: ValueType][] {
  if (isTemporal(itemsOf(type))) return [[path, type]]
  const { fields } = asRecord(itemsOf(type))
  if (outer.includes(fields)) return []
  return [...fields].flatMap(([name, held]) => timesIn(held, path ? `${path}.${name}` : name, [...outer, fields]))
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
  return rowTypes.untypedFiles.get(step.id) === 'text'
}

/** Undefined where no row has a value. After a function, a field is taken to have the type that its name had before. */
function formAt(plan: Plan, { step, sources }: Stage, input: number, path: string): string | undefined {
  const id = step.inputs[input]
  const likely = likelyTypeOf(plan, id)
  const stated = timesIn(likely).find(([own]) => own === path)?.[1] ?? typeAt(plan.rowTypes.of(id), path)
  const type = stated?.kind === 'unknown' ? (typeAt(likely, path) ?? UNKNOWN) : stated
  if (type === undefined || type.kind === 'null') return undefined
  if (formOf(type) !== UNTYPED) return formOf(type)
  if (sources.some((source) => plan.rowTypes.untypedFiles.get(source.id) === 'empty')) return undefined
  return comesAsText(plan, id) ? 'text' : UNTYPED
}

const isCertain = ({ step, rowTypes }: Stage, input: number, path: string): boolean =>
  formOf(typeAt(rowTypes.of(step.inputs[input]), path) ?? UNKNOWN) !== UNTYPED

const namedBy = (step: KeyedStep, input: number): string[] => [
  ...new Set([...step.keys[input], ...fieldsNamedBy(step, input)]),
]

function isHeld(stage: Stage, input: number, path: string): boolean {
  return keepsRows(stage) || namedBy(stage.step, input).some((name) => `${path}.`.startsWith(`${name}.`))
}

/** As far as the plan knows them now. */
export function presentForms(plan: Plan, stage: Stage): FieldForm[] {
  const { step, sources } = stage
  const isOpen = keepsRows(stage) && sources.some(({ id }) => asRecord(plan.rowTypes.of(id)).open)
  return step.inputs.flatMap((id, input) => {
    const times = timesIn(likelyTypeOf(plan, id)).map(([path]) => path)
    const paths = new Set([...namedBy(step, input), ...times.filter((path) => isHeld(stage, input, path))])
    return [...paths, ...(isOpen ? [ANY_FIELD] : [])].sort().flatMap((path): FieldForm[] => {
      const form = formAt(plan, stage, input, path)
      return form === undefined
        ? []
        : [[input, path, path === ANY_FIELD ? UNTYPED : form, isCertain(stage, input, path)]]
    })
  })
}

const countsDistinct = (step: KeyedStep, path: string): boolean =>
  'aggregations' in step && step.aggregations.some(({ kind, field }) => field === path && /distinct$/i.test(kind))

function clashes(step: KeyedStep, input: number, path: string, both: readonly [string, string]): boolean {
  const isKey = step.keys[input].includes(path)
  if (both.some(isTime)) {
    const other = both.includes(MILLIS) ? both.find((form) => form !== MILLIS) : undefined
    // Where nothing is stated a count is milliseconds, and a sink refuses what is neither that nor a time's text.
    return other !== NUMBER && (other !== UNTYPED || namedBy(step, input).includes(path))
  }
  // As a decimal, "12.30" is 12.3.
  if (!isKey) return countsDistinct(step, path) && both.includes(DECIMAL) && !both.every(isNumeric)
  const matchesByValue = step.inputs.length > 1 || step.kind === 'latest'
  if (both.includes(UNTYPED)) return !matchesByValue && (both.includes(BIGINT) || both.includes(DECIMAL))
  return !(matchesByValue && both.every(isNumeric))
}

export interface Retyped {
  readonly path: string
  readonly was: string
  readonly is: string
  /** Both types were stated, so the values cannot be the same, whatever the user says. */
  readonly isCertain: boolean
}

/** The fields that a stage's state holds in another form than it would now be given them. */
export function retypedFields(plan: Plan, stage: Stage, before: readonly FieldForm[]): Retyped[] {
  const { step } = stage
  const held = [...before, ...presentForms(plan, stage)]
  return step.inputs.flatMap((_, input) => {
    const formBefore = (path: string): FieldForm | undefined =>
      before.find((each) => each[0] === input && each[1] === path)
    const paths = new Set(held.flatMap(([own, path]) => (own === input && path !== ANY_FIELD ? path : [])))
    return [...paths].flatMap((path) => {
      const [, , was, wasCertain = false] = formBefore(path) ?? formBefore(ANY_FIELD) ?? []
      const is = formAt(plan, stage, input, path)
      const differs = was && is && was !== is && isHeld(stage, input, path)
      return differs && clashes(step, input, path, [was, is])
        ? { path, was, is, isCertain: wasCertain && isCertain(stage, input, path) }
        : []
    })
  })
}
