/** What an edit does to state. A starting worker, `tidemark plan --check`, `tidemark rebuild` and the loading of a snapshot all go by this. */
import { isDeepStrictEqual } from 'node:util'
import type { Plan, Stage } from '../engine/plan/plan.js'
import { shapeChanges } from '../engine/plan/state-shape.js'
import { joinsTable, ownerOf, tabulatesStream } from '../engine/plan/step-queries.js'
import type { SourceStep } from '../engine/plan/steps.js'
import type { AvroRecord } from '../engine/records/schema.js'
import { parseSchema } from '../formats/avro/parse.js'
import { whyUnreadable } from '../formats/avro/resolve.js'
import { columnChanges } from './column-changes.js'
import { type Retyped, retypedFields } from './field-forms.js'
import { type KnownSource, named, type StoredParts, type StoredStage } from './stored-parts.js'

export interface StateChange {
  /** A stage's id, or `source:NAME` for a source's positions. */
  readonly id: string
  /** What `--drop-state` calls it. */
  readonly step: string
  readonly fate: 'kept' | 'new' | 'dropped' | 'incompatible' | 'rebuilt'
  readonly why: string
  /** Set if it is incompatible for its fields' types. `--keep-state` settles only a doubt. */
  readonly retyping?: 'certain' | 'likely'
}

const EDITED_FUNCTIONS = 'a function or a parameter that its rows have been through has been edited'
const EDITED_TIME = 'its time function has been edited'
const GONE = 'it is no longer in the topology'

export interface Rules<Source> {
  readonly dropState: readonly string[]
  readonly keepState: readonly string[]
  /** If set, steps that are new or incompatible get their state anew, and so do these. */
  readonly rebuilds?: readonly string[]
  /** A sentence on how a new step can get the rows of a table. */
  readonly remedy: string
  /** Why the source cannot be read on from where it is. The last argument tells of an edit to its time function. */
  faultsOf(was: Source, is: Source, ofTimeFunction: string[]): string[]
  /** What a source that is kept takes from the new plan. */
  editsOf(was: Source, is: Source): Partial<Source>
  /** How a new source starts. */
  startOf(is: Source): string
}

export interface PlanComparison<Source extends KnownSource> {
  readonly changes: readonly StateChange[]
  /** Sentences on what no `--drop-state` mends. */
  readonly problems: readonly string[]
  /** `wanted`, with what it keeps of `stored`. */
  readonly merged: StoredParts<Source>
}

export function compareParts<Source extends KnownSource>(
  plan: Plan,
  stored: StoredParts<Source>,
  wanted: StoredParts<Source>,
  rules: Rules<Source>,
): PlanComparison<Source> {
  const { dropState, keepState, rebuilds } = rules
  const changes: StateChange[] = []
  const problems: string[] = []
  const sources = new Map<string, Source>()
  const stages = new Map<string, StoredStage>()
  /** By origin: why the state of the steps that it feeds cannot go on. */
  const breaks = new Map<string, string>()

  /** Returns whether it is kept. */
  const judge = (
    id: string,
    step: string,
    faults: readonly string[],
    kept: string,
    isRebuilt = false,
    retyping?: StateChange['retyping'],
  ): boolean => {
    const lost = isRebuilt ? 'rebuilt' : dropState.includes(step) ? 'dropped' : 'incompatible'
    const fate = faults.length === 0 ? 'kept' : lost
    changes.push({ id, step, fate, why: faults.join(' and ') || kept, ...(retyping && { retyping }) })
    if (fate !== 'kept') breaks.set(id, `its input "${step}" starts anew`)
    return fate === 'kept'
  }

  let freeIndex = Math.max(-1, ...Object.values(stored.sources).map(({ index }) => index)) + 1
  for (const { id, name } of plan.sources) {
    const [was, is] = [named(stored.sources, name), wanted.sources[name]]
    sources.set(name, { ...is, index: was?.index ?? freeIndex++ })
    const isRetimed =
      was?.timeFunction && is.timeFunction && was.timeFunction !== is.timeFunction && !keepState.includes(id)
    const ofTimeFunction = isRetimed ? [EDITED_TIME] : []
    if (was === undefined) changes.push({ id, step: id, fate: 'new', why: rules.startOf(is) })
    else if (judge(id, id, rules.faultsOf(was, is, ofTimeFunction), 'it reads on from its positions')) {
      const edits = [...shapeChanges(was.shape, is.shape), ...ofTimeFunction]
      if (edits.length > 0) breaks.set(id, sourceChanged(id, edits))
      const { shape, timed, timedSince } = edits.length > 0 ? is : was
      sources.set(name, { ...was, ...rules.editsOf(was, is), shape, timed, timedSince, timeFunction: is.timeFunction })
    }
  }

  for (const stage of plan.stages) {
    const { id, step, origins } = stage
    const [was, is] = [named(stored.stages, id), wanted.stages[id]]
    const name = ownerOf(id)
    stages.set(id, is)
    if (was === undefined)
      changes.push({
        id,
        step: name,
        fate: rebuilds ? 'rebuilt' : 'new',
        why: rebuilds ? 'it is new' : 'it starts empty',
      })
    else {
      const { columns, faults: ofColumns, notes } = columnChanges(stage, was, is)
      const own = [...shapeChanges({ ...was.shape, aggregates: is.shape.aggregates }, is.shape), ...ofColumns]
      if (own.length === 0 && was.functions !== is.functions && !keepState.includes(name)) own.push(EDITED_FUNCTIONS)
      const earlierForms = (was.fieldForms ?? []).filter((forms) => !isDeepStrictEqual([forms], is.fieldForms))
      const retyped = earlierForms.flatMap((forms) => retypedFields(plan, stage, forms))
      const unsettled = own.length > 0 ? [] : retyped.filter(({ isCertain }) => isCertain || !keepState.includes(name))
      const retyping = unsettled.some(({ isCertain }) => isCertain) ? 'certain' : unsettled[0] && 'likely'
      own.push(...new Set(unsettled.map(describeRetyped)))
      if (rebuilds?.includes(name)) own.push('it was asked for')
      if (stage.kind === 'table' && !rebuilds && was.shape['way of running'] !== 'table' && !dropState.includes(name)) {
        problems.push(
          `Step "${name}" was given every version of a table's rows, and would now follow their updates and deletes. ` +
            'To keep its state and its results as they were, put .versions() after the table.',
        )
      }
      const inherited = origins.flat().flatMap((origin) => breaks.get(origin) ?? [])
      const evolves = !isDeepStrictEqual(was.schemas.at(-1), is.schemas.at(-1))
      const faults = [...own, ...new Set(inherited), ...(evolves ? unreadable(is.schemas, was.schemas) : [])]
      if (
        judge(
          id,
          name,
          faults,
          evolves ? 'its new schema can read its state' : notes.join(' and ') || 'it is unchanged',
          rebuilds !== undefined,
          retyping,
        )
      )
        stages.set(id, {
          ...was,
          shape: is.shape,
          functions: is.functions,
          // What the user has vouched for is not asked about again.
          fieldForms: [...(retyped.length > 0 ? [] : earlierForms), ...(is.fieldForms ?? [])],
          columns,
          schemas: [...was.schemas, ...(evolves ? is.schemas : [])],
        })
    }
    const sinceOf = (origin: string): number | undefined =>
      (stages.get(origin) ?? sources.get(origin.replace('source:', '')))?.since
    const table = tablesKeptBy(stage).find((origin) => sinceOf(origin) !== wanted.generation)
    if (table !== undefined && !rebuilds && stages.get(id)?.since === wanted.generation) {
      problems.push(
        `Step "${name}" would start with none of the rows that the job has read from ${tableNamed(plan, table)}. ` +
          rules.remedy,
      )
    }
    const ranked = stage.sources.toSorted((a, b) => rankOf(sources, a) - rankOf(sources, b))
    if (!isDeepStrictEqual(namesOf(ranked), namesOf(stage.sources))) {
      problems.push(
        `Step "${step.id}" takes records of equal time in the order of their sources. ` +
          `Declare them in the job's order: ${namesOf(ranked).join(', ')}.`,
      )
    }
  }

  for (const name of Object.keys(stored.sources))
    if (!sources.has(name)) judge(`source:${name}`, `source:${name}`, [GONE], '')
  for (const [id, { step }] of Object.entries(stored.stages)) if (!stages.has(id)) judge(id, step, [GONE], '')

  const merged = {
    generation: wanted.generation,
    sources: Object.fromEntries(sources),
    stages: Object.fromEntries(stages),
  }
  return { changes, problems: [...new Set(problems)], merged }
}

/** Sentences on the state that cannot be kept, and the flags that let it go. `flagFor` spells one. */
export function lostState(
  changes: readonly StateChange[],
  flagFor: (flag: 'drop-state' | 'keep-state', step: string) => string,
): { readonly sentences: string[]; readonly steps: string[]; readonly edited: string[] } {
  const lost = changes.filter(({ fate }) => fate === 'incompatible')
  const steps = [...new Set(lost.map(({ step }) => step))]
  const edited = [...new Set(lost.filter(({ why }) => why === EDITED_FUNCTIONS).map(({ step }) => step))]
  const retyped = [...new Set(lost.filter(({ retyping }) => retyping === 'likely').map(({ step }) => step))]
  const retimed = changes.flatMap(({ id }) =>
    lost.some((each) => each.why.includes(each.id === id ? EDITED_TIME : sourceChanged(id, [EDITED_TIME]))) &&
    id.startsWith('source:')
      ? id
      : [],
  )
  const sentences = [
    ...lost.map(({ id, why }) => `The state of "${id}" cannot be kept, as ${why}.`),
    ...edited.map((step) => `If "${step}" is still given the same rows, add ${flagFor('keep-state', step)}.`),
    ...(lost.some(({ retyping }) => retyping)
      ? ['Give the fields their earlier types, with a schema or convert.']
      : []),
    ...retyped.map(
      (step) =>
        `If "${step}" is still given the very same JavaScript values, and not 7n for 7 or a time's count for its text, add ${flagFor('keep-state', step)}.`,
    ),
    ...retimed.map((id) => `If that function still gives the same times, add ${flagFor('keep-state', id)}.`),
  ]
  return { sentences, steps, edited: [...edited, ...retyped, ...retimed] }
}

const describeRetyped = ({ path, was, is }: Retyped): string => `its field ${path} was ${was} and is ${is}`

const sourceChanged = (id: string, edits: readonly string[]): string =>
  `source "${id.replace('source:', '')}" has changed: ${edits.join(' and ')}`

/** A hidden step is named after the one that it serves, so the table is told by what feeds it. */
function tableNamed(plan: Plan, origin: string): string {
  const stage = plan.stages.find(({ id }) => id === origin)
  if (stage?.step.kind === 'latest' && stage.step.ofTable) return tableNamed(plan, stage.origins[0][0])
  return `table "${ownerOf(origin).replace('source:', '')}"`
}

const namesOf = (sources: readonly SourceStep[]): string[] => sources.map(({ name }) => name)
const rankOf = (sources: Map<string, KnownSource>, { name }: SourceStep): number => sources.get(name)?.index ?? 0

/** A key that has had no record for long still has its value in an early schema. */
function unreadable([reader]: readonly AvroRecord[], writers: readonly AvroRecord[]): string[] {
  if (reader === undefined) return []
  const why = writers.map((writer) => whyUnreadable(parseSchema(reader), parseSchema(writer))).find(Boolean)
  return why === undefined ? [] : [`its new schema cannot read its state: ${why}`]
}

/** The origins whose tables a stage has all the rows of. */
function tablesKeptBy({ step, kind, origins }: Stage): readonly string[] {
  if (kind !== 'table') return joinsTable(step) ? origins[1] : []
  return step.kind === 'rekey' || tabulatesStream(step) ? [] : origins.flat()
}
