/** A source's whole past for a rebuild: files up to the time from which its topic is whole, and the topic from then on as the job took it. */

import { RECORD_BYTES } from '../batch/kafka-source.js'
import type { Intake, SourcePort } from '../batch/ports.js'
import { TidemarkError } from '../engine/errors.js'
import { firstTimeDependent, isReference } from '../engine/plan/plan.js'
import type { SourceStep } from '../engine/plan/steps.js'
import { forwardingTo, type MessageTarget } from '../engine/task/source-input.js'
import { eventTimeReader } from '../engine/time/event-time.js'
import { eventTimeParser } from '../formats/text/parse-time.js'
import { timeOptionsOf } from '../formats/value-rules.js'
import { Admin } from '../kafka/index.js'
import { wholeFrom } from '../snapshot/reach.js'
import type { SavedSource } from '../snapshot/snapshot.js'
import type { Inputs } from '../verify/inputs.js'
import type { Maintained } from './job.js'

const iso = (time: number): string => new Date(time).toISOString()

/** `job` has the record and the plan that are rebuilt. */
export async function pastOf(
  job: Maintained,
  source: SourceStep,
  saved: SavedSource,
  files: SourcePort | undefined,
  inputs: Inputs,
): Promise<SourcePort> {
  const { name } = source
  const { history, joined } = job.record.sources[name]
  const give = `Give the earlier records with --history ${name}=FILES.`
  if (history && !files) throw new TidemarkError(`Source "${name}" began from a snapshot. ${give}`)
  if (joined?.some(({ isGone }) => isGone))
    throw new TidemarkError(`Source "${name}" has read a topic that was deleted, so its past is not known.`)
  const trimmed = files && source.time ? await trimmedUntil(job, source, saved) : -Infinity
  const seam = Math.max(trimmed, history?.until ?? -Infinity)
  if (files && source.time && seam === -Infinity)
    throw new TidemarkError(
      `The topic of source "${name}" has all its records, so no time is left for files. Leave out --history ${name}.`,
    )
  const needed = trimmed > (history?.until ?? -Infinity) ? trimmed - 1 : (history?.greatest ?? -Infinity)
  const timeOf = eventTimeReader(source, eventTimeParser(timeOptionsOf(source.formats)))
  let latest = -Infinity

  const within = (target: MessageTarget, isTaken: (time: number) => boolean): MessageTarget =>
    timeOf === undefined || seam === -Infinity
      ? target
      : {
          ...forwardingTo(target),
          push: (row, ...place) => !isTaken(timeOf(row)) || target.push(row, ...place),
          remove: (key, lane, seq, time, ...rest) => !isTaken(time) || target.remove(key, lane, seq, time, ...rest),
          truncate: (lane, seq, time, late) => !isTaken(time) || target.truncate(lane, seq, time, late),
        }
  const isInFiles = (time: number): boolean => {
    latest = Math.max(latest, time)
    return time < seam
  }
  const readTopic = async (intake: Intake): Promise<void> => {
    if (Math.floor(latest) < Math.floor(needed)) {
      const end = latest === -Infinity ? 'have no record' : `end at ${iso(latest)}`
      throw new TidemarkError(
        `The files of source "${name}" ${end}, and must reach ${iso(needed)}, since its topic is whole only from ${iso(seam)}.`,
      )
    }
    await inputs.read({ ...intake, partition: within(intake.partition, (time) => time >= seam) })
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
    if (!files) throw new TidemarkError(`${lost} ${give}`)
  }
  const offsets = (saved.live?.partitions ?? []).reduce((sum, { offset }) => sum + offset, 0)
  return {
    driver: {
      read: (split, intake) =>
        split === name
          ? readTopic(intake)
          : (files as SourcePort).driver.read(split, { ...intake, partition: within(intake.partition, isInFiles) }),
    },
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
