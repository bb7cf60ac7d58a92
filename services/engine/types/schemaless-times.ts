/**
 * A message that is read with no schema has its writer's type, and that does not wait with it in a stateful step or a `call`.
 * This refuses the type of which a time would then be taken for another.
 */

import { UsageError } from '../diagnostics/errors.js'
import type { Plan } from '../plan/plan.js'
import { fieldsNamedBy, isKeyed, ownerOf } from '../plan/step-queries.js'
import type { SourceStep, Step } from '../plan/steps.js'
import { typeOfSchema } from './schema-type.js'
import { refuseTimeAggregates } from './time-aggregates.js'
import type { TemporalShape, ValueType } from './value-type.js'
import { asRecord, countsAlike, EPOCH_MILLIS, isTemporal, recordType, typeAt, typeText, UNKNOWN } from './value-type.js'

type Lost = readonly [path: string, time: ValueType & TemporalShape]

const membersOf = (type: ValueType): Iterable<readonly [string, ValueType]> =>
  'items' in type ? [['', type.items]] : asRecord(type).fields
const memberOf = (type: ValueType, name: string): ValueType =>
  'items' in type ? type.items : (asRecord(type).fields.get(name) ?? UNKNOWN)

/** The first time of `held` that the plan does not know of, and that is not in the unit that `taken` has for it. */
function firstLost(held: ValueType, known: ValueType, taken?: ValueType, outer: unknown[] = []): Lost | undefined {
  if (isTemporal(held)) {
    // Where nothing is stated, a bare count is milliseconds.
    const target = taken ?? EPOCH_MILLIS
    return !isTemporal(known) && isTemporal(target) && !countsAlike(target, held) ? ['', held] : undefined
  }
  const identity = held.kind === 'record' ? held.fields : held
  if (outer.includes(identity)) return undefined
  for (const [name, member] of membersOf(held)) {
    const lost = firstLost(member, memberOf(known, name), taken && memberOf(taken, name), [...outer, identity])
    if (lost) return [[name, lost[0]].filter(Boolean).join('.'), lost[1]]
  }
  return undefined
}

function lostAt(step: Step, input: number, held: ValueType, { rowTypes }: Plan): Lost | undefined {
  const known = rowTypes.of(step.inputs[input])
  if (step.kind === 'sink' || step.kind === 'reshape')
    return firstLost(held, known, step.schema && typeOfSchema(step.schema.avro))
  if (step.kind === 'convert') {
    const names = Object.keys(step.types).filter((name) => step.types[name].startsWith('timestamp'))
    return firstLost(held, known, recordType(names.map((name) => [name, EPOCH_MILLIS])))
  }
  if (!isKeyed(step) || step.inputs.length < 2) return undefined
  for (const [at, name] of step.keys[input].entries()) {
    const other = typeAt(rowTypes.of(step.inputs[1 - input]), step.keys[1 - input][at]) ?? UNKNOWN
    const lost = firstLost(
      typeAt(held, name) ?? UNKNOWN,
      typeAt(known, name) ?? UNKNOWN,
      other.kind === 'unknown' ? undefined : other,
    )
    if (lost) return [name, lost[1]]
  }
  return undefined
}

/** A field by which a step compares rows, and that is a time's count in the rows of this type and may be text in others. */
function comparedTime(
  step: Step,
  input: number,
  held: ValueType,
  { rowTypes }: Plan,
  takesMillis: boolean,
): string | undefined {
  const fieldsOf = (kinds: RegExp): string[] =>
    'aggregations' in step
      ? step.aggregations.flatMap(({ kind, field, by }) => (kinds.test(kind) && (field ?? by)) || [])
      : []
  const toText =
    step.kind === 'convert' ? Object.keys(step.types).filter((name) => step.types[name].startsWith('string')) : []
  const equated = [
    ...(isKeyed(step) && step.kind !== 'sort' ? step.keys[input] : []),
    ...fieldsOf(/distinct$/i),
    ...toText,
  ]
  // Text that spells a time ranks as its milliseconds.
  const ranked = 'aggregations' in step ? fieldsOf(/^(?!count$)/) : isKeyed(step) ? fieldsNamedBy(step, input) : []
  return [...equated, ...ranked].find((name) => {
    const time = typeAt(held, name) ?? UNKNOWN
    if (!isTemporal(time) || isTemporal(typeAt(rowTypes.of(step.inputs[input]), name) ?? UNKNOWN)) return false
    return !countsAlike(time, EPOCH_MILLIS as TemporalShape) || (!takesMillis && equated.includes(name))
  })
}

type Visit = (step: Step, input: number, held: ValueType, waits: Step | undefined) => void

/** Visits each step after the source with the type that its input would have, and the first step in which those rows wait. */
function followType({ rowTypes, consumers }: Plan, source: SourceStep, written: ValueType, visit: Visit): void {
  const follow = (id: string, held: ValueType, waited: Step | undefined): void => {
    for (const { step, input } of consumers.get(id) ?? []) {
      const waits = waited ?? (isKeyed(step) || step.kind === 'call' ? step : undefined)
      visit(step, input, held, waits)
      if (step.kind !== 'merge') follow(step.id, rowTypes.supposing(step, id, held), waits)
      // A merge with rows of no known type loses the types of its other inputs too.
      // Where no type was written, that is the source's doing only if no function came between.
      else if (written.kind !== 'unknown' || rowTypes.varies(step.id))
        for (const each of step.inputs) follow(step.id, each === id ? held : rowTypes.of(each), waits)
    }
  }
  follow(source.id, written, undefined)
}

export function refuseLostTimes(plan: Plan, source: SourceStep, written: ValueType): void {
  followType(plan, source, written, (step, input, held, waits) => {
    refuseTimeAggregates(step, held)
    const [path, time] = (waits && lostAt(step, input, held, plan)) ?? []
    if (time === undefined) return
    throw new UsageError(
      `Source "${source.name}" has no schema, so past step "${waits?.id}" nothing knows that ${path} is a ${typeText({ ...time, nullable: false })}, and "${step.id}" would take it for another unit. Give the source a schema.`,
    )
  })
}

/** For a source with files that state no type, beside any that state `written`. */
export function refuseMixedTimes(plan: Plan, source: SourceStep, written: ValueType): void {
  // A source of JSON alone may well give bare milliseconds, as it does live.
  const takesMillis = written.kind === 'unknown' && plan.rowTypes.untypedFiles.get(source.id) !== 'text'
  followType(plan, source, written, (step, input, held) => {
    const field = comparedTime(step, input, held, plan, takesMillis)
    if (field === undefined) return
    throw new UsageError(
      `The field ${field} is a time in some input, and has no type in files of source "${source.name}", so step "${ownerOf(step.id)}" would take equal times for different values. Give the source a schema.`,
    )
  })
}
