/** Which of the fields that a step names any row has had. One that none has is more likely misspelt than always null. */

import type { Log } from '../diagnostics/log.js'
import type { AnySchema, AvroField } from '../records/schema.js'
import type { RowTypes } from '../types/row-types.js'
import { fieldNamesOf, typeAt } from '../types/value-type.js'
import { type FieldPresence, FieldTracker } from './field-tracker.js'
import { fieldsNamedBy, isKeyed, joinsTable } from './step-queries.js'
import type { Step } from './steps.js'

interface TrackedPlan {
  readonly fieldTrackers: ReadonlyMap<string, FieldTracker>
}

/** The fields of a schema that its input or its rows may leave out. A table's key may come from the message's. */
export function optionalFieldsOf(step: string, { avro }: AnySchema, but: readonly string[] = []): FieldTracker {
  const optional = avro.fields.filter(
    (field) => !but.includes(field.name) && ('default' in field || [field.type].flat().includes('null')),
  )
  const names = (fields: readonly AvroField[]): string[] => fields.map(({ name }) => name)
  return new FieldTracker(step, names(optional), names(optional.filter((field) => 'default' in field)))
}

/** By `fieldTrackerKey`. */
export function fieldTrackersOf(steps: readonly Step[], rowTypes: RowTypes): Map<string, FieldTracker> {
  const all = new Map<string, FieldTracker>()
  for (const step of steps) {
    if (step.kind === 'source' && step.fieldTracker) all.set(step.id, step.fieldTracker)
    for (const [input, id] of step.inputs.entries()) {
      const type = rowTypes.of(id)
      const key = fieldTrackerKey(step, input)
      if (step.kind === 'sink' && step.schema && fieldNamesOf(type) === undefined)
        all.set(key, optionalFieldsOf(step.id, step.schema))
      // A table's rows are looked up by the key that they had at its source.
      const named = isKeyed(step) && input === 1 && joinsTable(step) ? [] : fieldsNamedBy(step, input)
      const unsure = [...new Set(named)].filter((field) => typeAt(type, field)?.kind === 'unknown')
      if (unsure.length > 0 && isKeyed(step)) all.set(key, new FieldTracker(step.id, unsure))
    }
  }
  return all
}

export function fieldTrackerKey(step: Step, input: number): string {
  return `${input} ${step.id}`
}

/** What the plan's steps have seen on this thread so far. */
export function fieldPresenceOf({ fieldTrackers }: TrackedPlan): FieldPresence[] {
  return [...fieldTrackers.values()].flatMap((each) => each.report())
}

/** Those that no row on this thread has had so far. */
export function missingFields(plan: TrackedPlan): FieldPresence[] {
  return fieldPresenceOf(plan).filter(({ seen }) => !seen)
}

const warned = new WeakMap<object, Set<string>>()

/** A live job goes on, as the field may yet come. Each is warned of once on a thread. */
export function warnOfMissingFields(plan: TrackedPlan, log: Log): void {
  const said = warned.get(plan) ?? new Set()
  warned.set(plan, said)
  for (const missing of missingFields(plan)) {
    const message = describeMissing(missing)
    if (!said.has(message)) log.warn({ step: missing.step, field: missing.field }, message)
    said.add(message)
  }
}

export function describeMissing({ step, field, hasDefault }: FieldPresence): string {
  const remedy = hasDefault
    ? 'It takes its default'
    : `Check its spelling${step.startsWith('source:') ? ', or give it a default' : '. A nested field is named as in payload.id'}`
  return `No row of "${step}" has the field "${field}". ${remedy}`
}

/** One for each field, from those of several threads. */
export function mergeFieldPresence(reports: readonly FieldPresence[]): FieldPresence[] {
  const merged = new Map<string, FieldPresence>()
  for (const report of reports) {
    const id = `${report.step}\0${report.field}`
    const { seen, lackedByFile } = merged.get(id) ?? report
    merged.set(id, { ...report, seen: seen || report.seen, lackedByFile: lackedByFile || report.lackedByFile })
  }
  return [...merged.values()]
}
