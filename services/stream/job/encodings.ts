/** A job remembers the units and scales of its topics' Avro, which a fingerprint leaves out, so that no edit changes them unseen. */

import type { Plan } from '../../engine/plan/plan.js'
import type { SinkStep, SourceStep } from '../../engine/plan/steps.js'
import { encodingClash, encodingOf } from '../../formats/messages/step-codecs.js'
import { named } from '../../upgrade/stored-parts.js'
import type { JobRecord } from './job-record.js'

export function withEncodings(record: JobRecord, plan: Plan, hasRegistry: boolean): JobRecord {
  const marked = <Part>(
    parts: Readonly<Record<string, Part>>,
    steps: readonly (SourceStep | SinkStep)[],
  ): Record<string, Part> =>
    Object.fromEntries(
      steps.map((step) => [step.name, { ...parts[step.name], encoding: encodingOf(step, hasRegistry) }]),
    )
  return { ...record, sources: marked(record.sources, plan.sources), sinks: marked(record.sinks, plan.sinks) }
}

/** Sentences on the topics that the job keeps, and whose messages it would read or write in another unit. */
export function encodingClashes(stored: JobRecord, wanted: JobRecord): string[] {
  return (['sources', 'sinks'] as const).flatMap((ends) =>
    Object.entries(wanted[ends]).flatMap(([name, is]) => {
      const was = named<typeof is>(stored[ends], name)
      return (was?.id === is.id && encodingClash(name, was?.encoding, is.encoding)) || []
    }),
  )
}
