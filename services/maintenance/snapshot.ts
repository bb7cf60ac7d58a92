import type { Topology } from '../engine/builder/topology.js'
import { UsageError } from '../engine/diagnostics/errors.js'
import { bytesOf, type SavedPartition, type SavedSource } from '../snapshot/snapshot.js'
import { SnapshotFolder } from '../snapshot/snapshot-files.js'
import { type DeployedJob, refuseOtherPlan } from '../stream/job/deployed-job.js'
import { mapValues } from '../stream/job/desired-job.js'
import { bookmarkAt } from '../stream/snapshots/bookmarks.js'
import { capture } from '../stream/snapshots/capture.js'
import { maintaining } from './job.js'
import type { MaintenanceOptions } from './options.js'

/**
 * What `snapshot()` takes.
 *
 * @example
 * const options: SnapshotOptions = { kafka: { brokers: ['localhost:9092'] }, out: 's3://backups/revenue' }
 */
export interface SnapshotOptions extends MaintenanceOptions {
  /** A folder or an `s3://` URL. An earlier backup of the job there is replaced. */
  readonly out: string
}

/**
 * What `snapshot()` saved.
 *
 * @example
 * const { id, bytes }: SnapshotReport = await snapshot('revenue', { kafka, out: 'backup' })
 */
export interface SnapshotReport {
  readonly appId: string
  readonly id: string
  readonly bytes: number
  readonly seconds: number
}

export function snapshot(topology: string | Topology, options: SnapshotOptions): Promise<SnapshotReport> {
  return maintaining(topology, options, async (job, workspace) => {
    const { appId, plan, messages } = job
    const folder = await SnapshotFolder.at(options.out)
    const earlier = await folder.checkWritable(plan.name)
    if (earlier && earlier.job?.appId !== appId)
      throw new UsageError(
        `${options.out} holds a snapshot that is no backup of job "${appId}". Give this one another folder.`,
      )
    await refuseOtherPlan(job, plan, messages)
    const { description, state } = await capture(job, plan, workspace)
    const sources = await mapValues(description.sources, (source) => withBookmarks(job, source))
    const bytes = bytesOf(state.values())
    const prepared = await folder.prepare(
      { description: { ...description, sources }, state },
      workspace.spill,
      workspace.meter.begin('saving', bytes),
    )
    await prepared.commit()
    return { appId, id: prepared.manifest.id, bytes, seconds: workspace.meter.seconds }
  })
}

async function withBookmarks({ cluster, signal }: DeployedJob, source: SavedSource): Promise<SavedSource> {
  const partitions: SavedPartition[] = []
  for (const saved of source.live?.partitions ?? []) {
    const { topic, topicId, partition, offset } = saved
    partitions.push({ ...saved, last: await bookmarkAt(cluster, { topic, topicId, partition }, offset, signal) })
  }
  return { ...source, live: { ...source.live, partitions } }
}
