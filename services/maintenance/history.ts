/** A source's whole past for a rebuild: files up to the time from which its topic is whole, and the topic from then on as the job took it. */

import { RECORD_BYTES } from '../batch/connectors/kafka-source.js'
import type { Intake, SourcePort } from '../batch/connectors/ports.js'
import { TidemarkError } from '../engine/diagnostics/errors.js'
import { firstTimeDependent, isReference } from '../engine/plan/plan.js'
import type { SourceStep } from '../engine/plan/steps.js'
import { forwardingTo, type MessageTarget } from '../engine/task/source-input.js'
import { eventTimeReader } from '../engine/time/event-time.js'
import { eventTimeParser } from '../formats/text/parse-time.js'
import { timeOptionsOf } from '../formats/value-rules.js'
import { Admin } from '../kafka/index.js'
import { wholeFrom } from '../snapshot/retention.js'
import type { SavedSource } from '../snapshot/snapshot.js'
import type { SourcePosition } from '../stream/task/checkpoint-record.js'
import type { AuditedInputs } from '../verify/inputs.js'
import type { Maintained } from './job.js'

const iso = (time: number): string => new Date(time).toISOString()

export interface Past {
  readonly saved: SavedSource
  readonly positions: readonly SourcePosition[]
  readonly files: SourcePort | undefined
  readonly inputs: AuditedInputs
  readonly keepsRejects: boolean
  /** What is left of its topic does not tell the times of what is gone, so the files must have all that the job has read. */
  readonly isDisordered: boolean
}

/** Files and topic together had fewer records than the job has read. */
export class DisorderedError extends Error {
  constructor(readonly source: string) {
    super()
  }
}

/** `job` has the record and the plan that are rebuilt. */
export async function pastOf(job: Maintained, source: SourceStep, past: Past): Promise<SourcePort> {
  const { saved, positions, files, inputs } = past
  const { name } = source
  const { history, joined } = job.record.sources[name]
  if (joined?.some(({ isGone }) => isGone))
    throw new TidemarkError(`Source "${name}" has read a topic that was deleted, so its past is not known.`)
  const trimmed = files && source.time ? await trimmedUntil(job, source, saved) : -Infinity
  const cut = history?.until ?? -Infinity
  const seam = past.isDisordered ? Math.floor(saved.greatest as number) + 1 : Math.max(trimmed, cut)
  if (files && source.time && seam === -Infinity)
    throw new TidemarkError(
      `The topic of source "${name}" has all its records, so no time is left for files. Leave out --history ${name}.`,
    )
  const timeOf = eventTimeReader(source, eventTimeParser(timeOptionsOf(source.formats)))
  const seen = { latest: -Infinity, beforeCut: 0, taken: 0 }

  const isInFiles = (time: number): boolean => {
    seen.latest = Math.max(seen.latest, time)
    seen.beforeCut += Number(timeOf === undefined || time < cut)
    return timeOf === undefined || time < seam
  }
  const taking = (target: MessageTarget, isTaken: (time: number) => boolean): MessageTarget => {
    const skips = (time: number): boolean => {
      if (!isTaken(time)) return true
      seen.taken++
      return false
    }
    return {
      ...forwardingTo(target),
      push: (row, ...place) => skips(timeOf?.(row) ?? 0) || target.push(row, ...place),
      remove: (key, lane, seq, time, ...rest) => skips(time) || target.remove(key, lane, seq, time, ...rest),
      truncate: (lane, seq, time, late) => skips(time) || target.truncate(lane, seq, time, late),
    }
  }
  const checkFiles = (): void => {
    const needed = seam > cut ? seam - 1 : (history?.greatest ?? -Infinity)
    if (timeOf && Math.floor(seen.latest) < Math.floor(needed)) {
      const end = seen.latest === -Infinity ? 'have no record' : `end at ${iso(seen.latest)}`
      throw new TidemarkError(
        `The files of source "${name}" ${end}, and must reach ${iso(needed)}, since its topic is whole only from ${iso(seam)}.`,
      )
    }
    const { records, rejected = 0 } = history ?? {}
    if (records === undefined || (seen.beforeCut >= records && seen.beforeCut <= records + rejected)) return
    throw new TidemarkError(
      `The snapshot that the job began from had ${records} records of source "${name}", and the files have ${seen.beforeCut} for the same time. ` +
        'Give the files that it was made from. For another history, replay that into a new snapshot, and start a new job.',
    )
  }
  const checkTopic = (): void => {
    if (inputs.compacted.has(name)) {
      if (source.tableKey && firstTimeDependent(job.plan, source.id).length === 0) return
      throw new TidemarkError(
        `The topic of source "${name}" has been compacted, so the records that the job read are no longer all there.`,
      )
    }
    if (!inputs.lostUntil.has(name) && !inputs.spoilt.has(name)) return
    const lost = `The topic of source "${name}" no longer has all that the job read.`
    if (source.time === undefined && !isReference(source))
      throw new TidemarkError(`${lost} Its records have no time by which files could fill the gap.`)
    if (!files) throw new TidemarkError(`${lost} Give the earlier records with --history ${name}=FILES.`)
    // A job that passes over early records counts them too, and files have no deletions to count.
    const isCounted =
      history === undefined && job.record.from === undefined && !source.tableKey && source.otherTypes !== 'skip'
    const read = positions.reduce((sum, each) => sum + each.count - each.bad - each.null, 0)
    if (!isCounted || seen.taken >= read) return
    if (!past.isDisordered) throw new DisorderedError(name)
    throw new TidemarkError(
      `The job has read ${read} records of source "${name}", and the files have only ${seen.taken} for that time.`,
    )
  }
  const read = async (split: unknown, intake: Intake): Promise<void> => {
    if (split !== name) {
      const reject = past.keepsRejects ? intake.reject : undefined
      return files?.driver.read(split, { ...intake, reject, partition: taking(intake.partition, isInFiles) })
    }
    checkFiles()
    await inputs.read({
      ...intake,
      partition: files ? taking(intake.partition, (time) => time >= seam) : intake.partition,
    })
    checkTopic()
  }
  const offsets = positions.reduce((sum, { offset }) => sum + offset, 0)
  return {
    driver: { read },
    bytes: files?.bytes === null ? null : (files?.bytes ?? 0) + offsets,
    weight: (files?.weight ?? 0) + offsets * RECORD_BYTES,
    isSequential: true,
    splits: async (bytes) => [...((await files?.splits(bytes)) ?? []), name],
  }
}

/** The time from which every partition is whole, or -Infinity if none has lost a record that the job could have read. */
async function trimmedUntil(
  job: Maintained,
  source: SourceStep,
  { live, greatest = -Infinity }: SavedSource,
): Promise<number> {
  const { starts, skipped = [] } = job.record.sources[source.name]
  const partitions = live?.partitions ?? []
  const earliest = await new Admin(job.cluster).listOffsets(partitions, 'earliest', job.signal)
  let until = -Infinity
  for (const [at, { number, topic, topicId, partition }] of partitions.entries()) {
    const offset = Math.max(earliest[at], ...skipped.flatMap((skip) => (skip.partition === number ? skip.to : [])))
    if (offset <= (starts?.[number] ?? 0)) continue
    until = Math.max(
      until,
      Math.min(await wholeFrom(job, source, { topic, topicId, partition, offset }), Math.floor(greatest) + 1),
    )
  }
  return until
}
