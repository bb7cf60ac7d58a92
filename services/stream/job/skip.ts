/** Moves a stopped job past input that cannot be read, and keeps its state. The job's record says for good what was passed over. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Admin, Fetcher, LogTruncatedError, OffsetOutOfRangeError, type ReadFrom } from '../../kafka/index.js'
import type { SideOutputFilter } from '../side-outputs/dead-letters.js'
import type { DeployedJob } from './deployed-job.js'
import { internalTopic } from './internal-topics.js'
import { JOB_FORMAT, proposeJobRecord, readJobHistory, type Skip } from './job-record.js'
import { isPositionError, type PositionError } from './position-errors.js'
import { readCheckpoints } from './read-checkpoints.js'
import { shutOutTasks } from './reset.js'
import { partitionNumbered } from './source-partitions.js'

export interface SourceSkip extends Skip {
  readonly source: string
}

/** Each position that the job cannot read on from, with the nearest one that it can. */
export async function findSkips(job: DeployedJob, filter: SideOutputFilter): Promise<SourceSkip[]> {
  const { cluster, appId, record, signal } = job
  const { checkpoints } = await readCheckpoints(cluster, appId, record, 'highWatermark', signal)
  const skips: SourceSkip[] = []
  for (const { source, ...position } of checkpoints.flatMap((checkpoint) => checkpoint?.positions ?? [])) {
    const { partition, offset: from } = position
    const place = partitionNumbered(record.sources[source], partition)
    if (!place || source !== (filter.source ?? source) || place.partition !== (filter.partition ?? place.partition))
      continue
    const error = await obstacleAt(job, { ...position, topic: place.topic, partition: place.partition })
    if (error)
      skips.push({
        source,
        generation: record.generation + 1,
        partition,
        from,
        to: offsetPast(error),
        reason: error.message,
      })
  }
  return skips
}

async function obstacleAt({ cluster, signal }: DeployedJob, from: ReadFrom): Promise<PositionError | undefined> {
  const fetcher = new Fetcher(cluster)
  const feed = fetcher.feed()
  feed.add(from)
  try {
    for (;;) {
      await feed.ready(undefined, signal)
      const result = feed.take()
      if (result && (result.byteCount === 0 || result.records.next())) return undefined
    }
  } catch (error) {
    if (isPositionError(error)) return error
    throw error
  } finally {
    fetcher.close()
  }
}

function offsetPast(error: PositionError): number {
  if (error instanceof LogTruncatedError) return error.divergesAt
  if (error instanceof OffsetOutOfRangeError) return error.offset < error.earliest ? error.earliest : error.end
  return error.end ?? error.offset + 1
}

/** One message does it: a generation that differs in these alone. Each task moves its position when it next starts. */
export async function applySkips(job: DeployedJob, skips: readonly SourceSkip[]): Promise<void> {
  const { cluster, appId, record, signal } = job
  const topic = await new Admin(cluster).outputTopic(internalTopic(appId, 'job'), undefined, signal)
  const sources = Object.entries(record.sources).map(([name, stored]) => {
    const own = skips.flatMap(({ source, ...skip }) => (source === name ? skip : []))
    return [name, own.length === 0 ? stored : { ...stored, skipped: [...(stored.skipped ?? []), ...own] }]
  })
  const next = {
    ...record,
    format: JOB_FORMAT,
    generation: record.generation + 1,
    sources: Object.fromEntries(sources),
  }
  await shutOutTasks(job)
  await proposeJobRecord(cluster, topic, next, signal)
  const stands = (await readJobHistory(cluster, topic.name, signal)).find(
    ({ generation }) => generation === next.generation,
  )
  if (JSON.stringify(stands) !== JSON.stringify(next))
    throw new TidemarkError(`Job "${appId}" was changed meanwhile, and nothing was skipped. Run the command again.`)
}
