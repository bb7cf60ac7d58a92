/** What is kept beside state to say what it is the state of, in a job's record and in a snapshot alike. */

import { TidemarkError } from '../engine/diagnostics/errors.js'
import { fingerprintOfFunctions, fingerprintOfTime } from '../engine/plan/function-fingerprint.js'
import type { Plan } from '../engine/plan/plan.js'
import { type StateShape, shapeOfSource, shapeOfStage } from '../engine/plan/state-shape.js'
import { ownerOf, tabulatesStream } from '../engine/plan/step-queries.js'
import type { SourceStep } from '../engine/plan/steps.js'
import type { AvroRecord } from '../engine/records/schema.js'
import { type StoredColumn, storedColumnsOf } from './columns.js'
import { type FieldForm, presentForms } from './field-forms.js'

/** `since` is the generation in which it began, or last began anew. What was stored under its name before that is void. */
export interface StoredPart {
  readonly since: number
}

export interface KnownSource extends StoredPart {
  readonly shape: StateShape
  /** Whether its records have an event time. */
  readonly timed: boolean
  /** A hash of its time function. Format 1 has none. */
  readonly timeFunction?: string
  /** The generation since which its time has been the same field or function. */
  readonly timedSince: number
  /** Orders records of equal time. It is the source's place as declared at first, and stays when others come or go. */
  readonly index: number
}

export interface StoredStage extends StoredPart {
  /** What the user calls it. A table can be two stages. */
  readonly step: string
  readonly shape: StateShape
  /** Of a `process`: every schema that its state may have, the present one last. */
  readonly schemas: readonly AvroRecord[]
  /** Of a table step: a hash of the functions that its rows have been through. */
  readonly functions?: string
  /** Of an aggregate: every layout that its state may have, the present one last. Format 1 has none. */
  readonly columns?: readonly (readonly StoredColumn[])[]
  /** Each set of forms in which its state may hold fields, the present one last. Format 1 has none. */
  readonly fieldForms?: readonly (readonly FieldForm[])[]
  /** It began with the state that `tidemark rebuild` computed. */
  readonly isRebuilt?: boolean
}

export interface StoredParts<Source extends KnownSource> {
  readonly generation: number
  readonly sources: Readonly<Record<string, Source>>
  readonly stages: Readonly<Record<string, StoredStage>>
}

export function knownSource(plan: Plan, step: SourceStep, since: number): KnownSource {
  const time = { timed: step.time !== undefined, timeFunction: fingerprintOfTime(plan, step), timedSince: since }
  return { since, shape: shapeOfSource(step), index: step.index, ...time }
}

export function storedStages(plan: Plan, since: number): Record<string, StoredStage> {
  const stages = plan.stages.map((stage) => {
    const { step } = stage
    const schemas = step.kind === 'process' && step.state ? [step.state.avro] : []
    const columns = storedColumnsOf(stage)
    const followsTable = stage.kind === 'table' && step.kind !== 'rekey' && !tabulatesStream(step)
    const functions = followsTable ? fingerprintOfFunctions(plan, step) : undefined
    const held = { schemas, columns: columns && [columns], functions, fieldForms: [presentForms(plan, stage)] }
    return [stage.id, { step: ownerOf(step.id), since, shape: shapeOfStage(stage), ...held }]
  })
  return Object.fromEntries(stages)
}

/** Names are the user's, and may be those of an object's methods. */
export function named<T>(parts: Readonly<Record<string, T>>, name: string): T | undefined {
  return Object.hasOwn(parts, name) ? parts[name] : undefined
}

export function refuseNewerFormat(what: string, format: number, known: number): void {
  if (format <= known) return
  throw new TidemarkError(
    `${what} has format ${format}, and this release of Tidemark reads up to ${known}. Run a newer release.`,
  )
}

export function withoutFieldForms<Parts extends Pick<StoredParts<KnownSource>, 'stages'>>(parts: Parts): Parts {
  const stages = Object.entries(parts.stages).map(([id, stage]) => [id, { ...stage, fieldForms: undefined }])
  return { ...parts, stages: Object.fromEntries(stages) }
}
