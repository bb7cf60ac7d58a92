import type { TaskOptions } from '../../engine/task/ports.js'
import type { JobRecord, StoredSource } from './job-record.js'
import { partitionNumbered } from './source-partitions.js'

/** What a job's record says to each of its tasks. `latest` gives a source with the topics that have joined it since. */
export function optionsOfJob(
  { sources, stages, from }: JobRecord,
  latest = (name: string): StoredSource => sources[name],
): Pick<TaskOptions, 'sourceNames' | 'placeOf' | 'range' | 'boundsOf' | 'layoutsOf'> {
  return {
    sourceNames: new Map(Object.entries(sources).map(([name, { index }]) => [index, name])),
    placeOf: (source, number) => sources[source].joined && partitionNumbered(latest(source), number),
    range: from === undefined ? undefined : { from },
    boundsOf: ({ name }) => ({ cut: sources[name].cut }),
    layoutsOf: ({ id }) => stages[id].columns,
  }
}
