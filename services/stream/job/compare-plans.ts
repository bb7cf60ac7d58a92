/** What an edit does to a job: to its steps' state, and to its sources' positions in their topics. */
import type { Plan } from '../../engine/plan/plan.js'
import { namedIn, selects } from '../../kafka/topic-selection.js'
import { compareParts, type PlanComparison, type Rules } from '../../upgrade/compare.js'
import { named } from '../../upgrade/stored-parts.js'
import type { JobRecord, StoredSource } from './job-record.js'
import { presentTopics } from './source-partitions.js'

/** `deleted` are topics that a source with several has read, and that are no longer there. */
export function comparePlans(
  plan: Plan,
  stored: JobRecord,
  wanted: JobRecord,
  permitted: Pick<Rules<StoredSource>, 'dropState' | 'keepState' | 'rebuilds'>,
  deleted: readonly string[] = [],
): PlanComparison<StoredSource> & { readonly merged: JobRecord } {
  const comparison = compareParts(plan, stored, wanted, {
    ...permitted,
    remedy: 'Stop the job and run tidemark rebuild, which computes its state.',
    faultsOf: (was, is) => topicChanges(was, is, deleted),
    editsOf: (was, is) => ({ ...keptTopics(was, is), encoding: is.encoding }),
    startOf: ({ topic }) => `it reads "${topic}" from the start`,
  })
  const sinks = Object.entries(wanted.sinks).map(([name, is]) => {
    const was = named(stored.sinks, name)
    return [name, was?.id === is.id ? { ...was, encoding: is.encoding } : is]
  })
  return { ...comparison, merged: { ...wanted, ...comparison.merged, sinks: Object.fromEntries(sinks) } }
}

/** A source may take in more topics, and its partitions keep their numbers. */
function keptTopics(was: StoredSource, is: StoredSource): Partial<StoredSource> {
  const joined = was.joined ?? is.joined?.filter(({ id }) => id === was.id)
  return joined ? { topic: is.topic, id: is.topic, joined } : {}
}

function topicChanges(was: StoredSource, is: StoredSource, deleted: readonly string[]): string[] {
  if (was.joined || is.joined) {
    const now = is.joined ?? [{ name: is.topic, id: is.id }]
    return (was.joined ? presentTopics(was.joined) : [{ name: was.topic, id: was.id }]).flatMap(({ name, id }) => {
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
