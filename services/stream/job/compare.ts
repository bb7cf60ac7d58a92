/** What an edit does to a job's state. A starting worker and `tidemark plan --check` both go by this. */

import { isDeepStrictEqual } from 'node:util'
import type { Plan, Stage } from '../../engine/plan/plan.js'
import { shapeChanges } from '../../engine/plan/shape.js'
import { joinsTable, ownerOf, type SourceStep } from '../../engine/plan/steps.js'
import type { AvroRecord } from '../../engine/schema.js'
import { parseSchema } from '../../formats/avro/parse.js'
import { whyUnreadable } from '../../formats/avro/resolve.js'
import { namedIn, selects } from '../../kafka/topic-selection.js'
import { columnChanges } from './columns.js'
import { presentIn } from './places.js'
import { type JobRecord, named, type StoredSource, type StoredStage } from './record.js'

export interface StateChange {
  /** A stage's id, or `source:NAME` for a source's positions. */
  readonly id: string
  /** What `--drop-state` calls it. */
  readonly step: string
  readonly fate: 'kept' | 'new' | 'dropped' | 'incompatible'
  readonly why: string
}

export const EDITED_FUNCTIONS = 'a function or a parameter by which it takes old rows back has been edited'

export interface Comparison {
  readonly changes: readonly StateChange[]
  /** Sentences on what no `--drop-state` mends. */
  readonly problems: readonly string[]
  /** `wanted`, with what it keeps of `stored`. */
  readonly merged: JobRecord
}

/** `deleted` are topics that a source with several has read, and that are no longer there. */
export function compare(
  plan: Plan,
  stored: JobRecord,
  wanted: JobRecord,
  dropState: readonly string[],
  keepState: readonly string[],
  deleted: readonly string[] = [],
): Comparison {
  const changes: StateChange[] = []
  const problems: string[] = []
  const sources = new Map<string, StoredSource>()
  const stages = new Map<string, StoredStage>()
  /** By origin: why the state of the steps that it feeds cannot go on. */
  const breaks = new Map<string, string>()

  /** Returns whether it is kept. */
  const judge = (id: string, step: string, faults: readonly string[], kept: string): boolean => {
    const fate = faults.length === 0 ? 'kept' : dropState.includes(step) ? 'dropped' : 'incompatible'
    changes.push({ id, step, fate, why: faults.join(' and ') || kept })
    if (fate !== 'kept') breaks.set(id, `its input "${step}" starts anew`)
    return fate === 'kept'
  }

  let freeIndex = Math.max(-1, ...Object.values(stored.sources).map(({ index }) => index)) + 1
  for (const { id, name } of plan.sources) {
    const [was, is] = [named(stored.sources, name), wanted.sources[name]]
    sources.set(name, { ...is, index: was?.index ?? freeIndex++ })
    if (was === undefined) changes.push({ id, step: id, fate: 'new', why: `it reads "${is.topic}" from the start` })
    else if (judge(id, id, topicChanges(was, is, deleted), 'it reads on from its positions')) {
      const edits = shapeChanges(was.shape, is.shape)
      if (edits.length > 0) breaks.set(id, `source "${name}" has changed: ${edits.join(' and ')}`)
      const { shape, timed, timedSince } = edits.length > 0 ? is : was
      sources.set(name, { ...was, ...keptTopics(was, is), shape, timed, timedSince, encoding: is.encoding })
    }
  }

  for (const stage of plan.stages) {
    const { id, step, origins } = stage
    const [was, is] = [named(stored.stages, id), wanted.stages[id]]
    const name = ownerOf(id)
    stages.set(id, is)
    if (was === undefined) changes.push({ id, step: name, fate: 'new', why: 'it starts empty' })
    else {
      const { columns, faults: ofColumns, notes } = columnChanges(stage, was, is)
      const own = [...shapeChanges({ ...was.shape, aggregates: is.shape.aggregates }, is.shape), ...ofColumns]
      if (own.length === 0 && was.functions !== is.functions && !keepState.includes(name)) own.push(EDITED_FUNCTIONS)
      if (stage.kind === 'table' && was.shape['way of running'] !== 'table' && !dropState.includes(name)) {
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
        )
      )
        stages.set(id, {
          ...was,
          shape: is.shape,
          functions: is.functions,
          columns,
          schemas: [...was.schemas, ...(evolves ? is.schemas : [])],
        })
    }
    const sinceOf = (origin: string): number | undefined =>
      (stages.get(origin) ?? sources.get(origin.replace('source:', '')))?.since
    const table = tablesKeptBy(stage).find((origin) => sinceOf(origin) !== wanted.generation)
    if (table !== undefined && stages.get(id)?.since === wanted.generation) {
      problems.push(
        `Step "${name}" would start with none of the rows that the job has read from table "${ownerOf(table).replace('source:', '')}". ` +
          'Start the job over with tidemark reset, or start a new one with another --app-id.',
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

  const gone = ['it is no longer in the topology']
  for (const name of Object.keys(stored.sources))
    if (!sources.has(name)) judge(`source:${name}`, `source:${name}`, gone, '')
  for (const [id, { step }] of Object.entries(stored.stages)) if (!stages.has(id)) judge(id, step, gone, '')

  const sinks = Object.entries(wanted.sinks).map(([name, is]) => {
    const was = named(stored.sinks, name)
    return [name, was?.id === is.id ? { ...was, encoding: is.encoding } : is]
  })
  const parts = {
    sources: Object.fromEntries(sources),
    sinks: Object.fromEntries(sinks),
    stages: Object.fromEntries(stages),
  }
  return { changes, problems: [...new Set(problems)], merged: { ...wanted, ...parts } }
}

const namesOf = (sources: readonly SourceStep[]): string[] => sources.map(({ name }) => name)
const rankOf = (sources: Map<string, StoredSource>, { name }: SourceStep): number => sources.get(name)?.index ?? 0

/** A source may take in more topics, and its partitions keep their numbers. */
function keptTopics(was: StoredSource, is: StoredSource): Partial<StoredSource> {
  const joined = was.joined ?? is.joined?.filter(({ id }) => id === was.id)
  return joined ? { topic: is.topic, id: is.topic, joined } : {}
}

function topicChanges(was: StoredSource, is: StoredSource, deleted: readonly string[]): string[] {
  if (was.joined || is.joined) {
    const now = is.joined ?? [{ name: is.topic, id: is.id }]
    return (was.joined ? presentIn(was.joined) : [{ name: was.topic, id: was.id }]).flatMap(({ name, id }) => {
      const isNamed = namedIn(is.topic).includes(name) || was.joined === undefined
      if (!selects(is.topic, name)) return deleted.includes(name) ? [] : `it no longer reads topic "${name}"`
      return isNamed && !now.some((topic) => topic.id === id)
        ? `topic "${name}" was deleted, so offsets in it mean nothing`
        : []
    })
  }
  if (was.topic !== is.topic) return [`its topic was "${was.topic}" and is "${is.topic}"`]
  return was.id === is.id ? [] : [`topic "${is.topic}" was deleted and made anew, so offsets in it mean nothing`]
}

/** A key that has had no record for long still has its value in an early schema. */
function unreadable([reader]: readonly AvroRecord[], writers: readonly AvroRecord[]): string[] {
  if (reader === undefined) return []
  const why = writers.map((writer) => whyUnreadable(parseSchema(reader), parseSchema(writer))).find(Boolean)
  return why === undefined ? [] : [`its new schema cannot read its state: ${why}`]
}

/** The origins whose tables a stage has all the rows of. */
function tablesKeptBy({ step, kind, origins }: Stage): readonly string[] {
  if (kind !== 'table') return joinsTable(step) ? origins[1] : []
  return step.kind === 'rekey' || (step.kind === 'latest' && !step.ofTable) ? [] : origins.flat()
}
