/** Which of the fields that a step names any row has had. One that none has is more likely misspelt than always null. */

import type { Log } from '../diagnostics/log.js'
import type { Push } from '../operators/operator.js'
import type { AnySchema, AvroField, Row } from '../records/schema.js'
import type { RowTypes } from '../types/row-types.js'
import { fieldNamesOf, typeAt } from '../types/value-type.js'
import type { Plan } from './plan.js'
import type { Step } from './steps.js'
import { fieldsNamedBy, isKeyed, joinsTable } from './steps.js'

/** Plain data. */
export interface FieldPresence {
  readonly step: string
  readonly field: string
  readonly hasDefault: boolean
  /** Some row had it. */
  readonly seen: boolean
  /** A whole file was without it. */
  readonly lackedByFile: boolean
}

/** The tasks of a thread share it, as they share the plan. */
export class FieldTracker {
  /** By field. Readers set these themselves, and `hadRows`. */
  readonly seen: Uint8Array
  hadRows = false
  private readonly lackedByFile = new Set<string>()
  private supplied: readonly string[] = []

  constructor(
    readonly step: string,
    readonly fields: readonly string[],
    private readonly withDefault: readonly string[] = [],
  ) {
    this.seen = new Uint8Array(fields.length)
  }

  /** The next file's rows get these fields from elsewhere, as from its folders. */
  supply(fields: readonly string[]): void {
    this.supplied = fields
    for (const [at, field] of this.fields.entries()) if (fields.includes(field)) this.seen[at] = 1
  }

  /** For a file that states its columns, and has rows. */
  noteFile(has: (field: string) => boolean): void {
    this.hadRows = true
    for (const [at, field] of this.fields.entries()) {
      if (has(field)) this.seen[at] = 1
      else if (!this.supplied.includes(field)) this.lackedByFile.add(field)
    }
  }

  /** Looks at rows until each field has been seen. */
  watching(next: Push): Push {
    let unseen = this.fields.map((field, at) => ({ field, at }))
    return (row, stamp) => {
      if (unseen.length > 0) {
        this.hadRows = true
        for (const { field, at } of unseen) if (hasPath(row, field)) this.seen[at] = 1
        if (unseen.some(({ at }) => this.seen[at] === 1)) unseen = unseen.filter(({ at }) => this.seen[at] === 0)
      }
      next(row, stamp)
    }
  }

  report(): FieldPresence[] {
    return (this.hadRows ? this.fields : []).map((field, at) => ({
      step: this.step,
      field,
      hasDefault: this.withDefault.includes(field),
      seen: this.seen[at] === 1,
      lackedByFile: this.lackedByFile.has(field),
    }))
  }
}

/** A path that meets a null, as in the other side of a row with no match, may well be right. */
function hasPath(value: unknown, path: string): boolean {
  if (typeof value !== 'object') return false
  if (value === null || path in value) return true
  const dot = path.indexOf('.')
  return dot > 0 && hasPath((value as Row)[path.slice(0, dot)], path.slice(dot + 1))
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
export function fieldPresenceOf({ fieldTrackers }: Pick<Plan, 'fieldTrackers'>): FieldPresence[] {
  return [...fieldTrackers.values()].flatMap((each) => each.report())
}

/** Those that no row on this thread has had so far. */
export function missingFields(plan: Pick<Plan, 'fieldTrackers'>): FieldPresence[] {
  return fieldPresenceOf(plan).filter(({ seen }) => !seen)
}

const warned = new WeakMap<object, Set<string>>()

/** A live job goes on, as the field may yet come. Each is warned of once on a thread. */
export function warnOfMissingFields(plan: Pick<Plan, 'fieldTrackers'>, log: Log): void {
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
