/** Where a job that begins from a snapshot starts to read each source. */
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { isReference } from '../../engine/plan/plan.js'
import type { SourceStep } from '../../engine/plan/steps.js'
import { refreshedQueryOf } from '../../formats/sql/refreshed.js'
import { placeOf } from '../../kafka/config.js'
import { Admin } from '../../kafka/index.js'
import { offsetsFrom } from '../../kafka/offsets-for-time.js'
import { shortOfCut, type TopicReader } from '../../snapshot/retention.js'
import type { SavedPartition, SavedSource, SnapshotDescription } from '../../snapshot/snapshot.js'
import type { SourceTopics } from '../job/desired-job.js'
import type { StoredSource } from '../job/job-record.js'
import { type NumberedPartition, numberedPartitionsOf } from '../job/source-partitions.js'
import type { JobStart } from '../settings.js'
import { positionOfBookmark } from './bookmarks.js'

export interface Starting extends TopicReader {
  readonly step: SourceStep
  readonly topics: SourceTopics
  /** As a job with no snapshot would have it. */
  readonly wanted: StoredSource
  readonly description: SnapshotDescription
  readonly start: JobStart | undefined
}

/** The source as the job's record has it, and as its tasks go on from it. */
export async function startingPoint(
  starting: Starting,
): Promise<{ readonly stored: StoredSource; readonly saved: SavedSource }> {
  const { cluster, step, topics, wanted, description, start, signal } = starting
  const { live, ...saved } = description.sources[step.name]
  const admin = new Admin(cluster)
  const places = numberedPartitionsOf(wanted, topics.partitions)
  const isKept = saved.since < description.generation
  const cut = step.time && isKept ? (live ? live.cut : description.cut) : undefined
  const { greatest, records, rejected } = saved
  const counts = isReference(step) ? {} : { records, rejected }
  const history =
    isKept && (!isReference(step) || saved.files)
      ? { ...counts, ...(step.time && { until: description.cut, greatest }) }
      : undefined
  const stored = { ...wanted, index: saved.index, cut, history }

  if (start !== undefined) {
    const kind = start === 'latest' ? 'lastStable' : start === 'earliest' ? start : { time: start }
    if (live && step.time)
      throw new UsageError(
        `Source "${step.name}" goes on from the positions in the snapshot. Leave out --start ${step.name}.`,
      )
    return { stored: { ...stored, starts: await admin.listOffsets(places, kind, signal) }, saved }
  }
  if (live && !refreshedQueryOf(step)) {
    const partitions: SavedPartition[] = []
    for (const partition of live.partitions) partitions.push(await resumed(starting, places, partition))
    const numbered = (pick: (partition: SavedPartition) => number | undefined): number[] =>
      places.map(({ number }) => pick(partitions.find((each) => each.number === number) ?? NOT_READ) ?? 0)
    const starts = numbered(({ offset }) => offset)
    return {
      stored: { ...stored, starts, shifts: numbered(({ shift }) => shift) },
      saved: { ...saved, live: { ...live, partitions, isLoaded: false } },
    }
  }
  if (isKept && step.time === undefined && !isReference(step)) {
    throw new UsageError(
      `Source "${step.name}" has no time, so nothing tells which records of its topic the snapshot holds. Add --start ${step.name}=earliest, latest or a time.`,
    )
  }
  if (cut === undefined) return { stored, saved }
  const short = await shortOfCut(starting, step, places, cut)
  if (short) {
    throw new TidemarkError(
      `${short} Bring the snapshot up to date with tidemark replay --from-state. If no record from the cut on is among those, add --start ${step.name}=earliest.`,
    )
  }
  return {
    stored: { ...stored, starts: await offsetsFrom(admin, topics.members ?? [topics], step, cut, signal) },
    saved,
  }
}

const NOT_READ = { offset: 0, shift: 0 } as SavedPartition

async function resumed(
  { cluster, step, topics, signal }: Starting,
  places: readonly NumberedPartition[],
  saved: SavedPartition,
): Promise<SavedPartition> {
  const place = places.find(
    ({ topic, partition }) => partition === saved.partition && (!topics.members || topic === saved.topic),
  )
  if (place === undefined)
    throw new TidemarkError(
      `The snapshot has read ${placeOf(saved)}, and source "${step.name}" now has no such partition.`,
    )
  const admin = new Admin(cluster)
  if (place.topicId === saved.topicId) {
    const [earliest] = await admin.listOffsets([place], 'earliest', signal)
    if (earliest <= saved.offset) return { ...saved, ...place }
    throw new TidemarkError(
      `The snapshot goes on from offset ${saved.offset} of ${placeOf(place)}, whose records before ${earliest} have been deleted.`,
    )
  }
  const offset = saved.last
    ? await positionOfBookmark(cluster, place, saved.last, signal)
    : saved.offset === 0
      ? 0
      : undefined
  if (offset !== undefined)
    return { ...saved, ...place, offset, shift: Math.max(0, saved.offset + (saved.shift ?? 0) - offset) }
  const record = saved.last ? `, which has the timestamp ${new Date(saved.last.timestamp).toISOString()},` : ''
  throw new TidemarkError(
    `Topic "${place.topic}" is not the one that the snapshot has read, and the last record that was read${record} is not found in its partition ${place.partition}. If it is a copy, wait until it has caught up.`,
  )
}
