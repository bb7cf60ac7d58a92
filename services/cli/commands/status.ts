import type { Command } from 'commander'
import type { JobStatus } from '../../engine/reports/job.js'
import { isReset, type JobRecord, type Skip } from '../../stream/job/job-record.js'
import { partitionNumbered } from '../../stream/job/source-partitions.js'
import type { JobFlags } from '../flags/job.js'
import { addJobArguments, addJsonFlag, type JsonFlags, timeText, withJob } from '../shared/job-command.js'
import { counted, print, table } from '../terminal/print.js'

const EXAMPLE = `
Examples:
  tidemark status candles --brokers localhost:9092
  tidemark status --app-id candles-eu --brokers kafka:9092 --json`

interface Status extends JobStatus, Pick<JobRecord, 'topology' | 'mode' | 'generation'> {
  /** The tasks that have not gone over to this generation yet. */
  readonly upgrading: readonly number[]
  readonly skipped: readonly (Skip & { readonly source: string })[]
}

export function define(command: Command): void {
  addJsonFlag(addJobArguments(command)).addHelpText('after', EXAMPLE).action(run)
}

function run(name: string | undefined, flags: JobFlags & JsonFlags): Promise<void> {
  return withJob(name, flags, async ({ cluster, appId, record, signal }) => {
    const [{ Admin }, { readCheckpoints }, { jobStatus }] = await Promise.all([
      import('../../kafka/index.js'),
      import('../../stream/job/read-checkpoints.js'),
      import('../../stream/job/status.js'),
    ])
    const { checkpoints, upgrading } = await readCheckpoints(cluster, appId, record, 'lastStable', signal)
    const { topology, mode, generation } = record
    const found = await jobStatus(new Admin(cluster), appId, record, signal, checkpoints)
    const skipped = Object.entries(record.sources).flatMap(
      ([source, stored]) =>
        stored.skipped?.map((skip) => ({
          source,
          ...skip,
          partition: partitionNumbered(stored, skip.partition)?.partition ?? skip.partition,
        })) ?? [],
    )
    const status = { ...found, topology, mode, generation, upgrading, skipped }
    print(
      flags,
      status,
      isReset(record) ? `Job "${appId}" has been reset, and starts over with its next worker.` : statusText(status),
    )
  })
}

function statusText({
  appId,
  mode,
  generation,
  taskCount,
  upgrading,
  workers,
  tasks,
  partitions,
  skipped,
}: Status): string {
  const lag = partitions.reduce((sum, partition) => sum + partition.lag, 0)
  const state = workers.length === 0 ? 'is stopped' : `has ${counted(workers.length, 'worker')}`
  const holder = partitions.find(({ holdsTimeBack }) => holdsTimeBack)
  const workerRows = workers.map((worker) => {
    const isPaused = worker.tasks.some((task) => tasks[task]?.paused)
    return [worker.id, worker.name, `${worker.tasks.join(' ') || '-'}${isPaused ? ' (paused)' : ''}`]
  })
  const topicOf = new Map(partitions.map(({ source, topic }) => [source, topic]))
  const several = new Set(partitions.flatMap(({ source, topic }) => (topic === topicOf.get(source) ? [] : source)))
  const partitionRows = partitions.map(
    ({ source, topic, partition, task, position, lag, watermark, quiet, loading, holdsTimeBack }) => [
      ...[several.has(source) ? `${source} (${topic})` : source, partition, task, position, lag].map(String),
      watermark === null ? '-' : timeText(watermark),
      [quiet && 'quiet', loading && 'loading', holdsTimeBack && 'holds time back'].filter(Boolean).join(', '),
    ],
  )
  const otherTypes = new Map<string, number>()
  for (const { source, totals } of partitions) otherTypes.set(source, (otherTypes.get(source) ?? 0) + totals.otherType)
  return [
    `Job "${appId}" (${mode}, generation ${generation}, ${counted(taskCount, 'task')}) ${state}. Its lag is ${counted(lag, 'offset')}.`,
    upgrading.length > 0 && `These tasks still wait for a worker of generation ${generation}: ${upgrading.join(' ')}.`,
    workers.length > 0 && table(['WORKER', 'HOST', 'TASKS'], workerRows),
    table(['SOURCE', 'PARTITION', 'TASK', 'POSITION', 'LAG', 'WATERMARK', 'NOTE'], partitionRows),
    holder && `Event time is held back by partition ${holder.partition} of "${holder.topic}": ${whyHeld(holder)}.`,
    ...(workers.length === 0 ? [] : tasks).map(({ task, blocked }) => blocked && `Task ${task} waits, as ${blocked}`),
    ...[...otherTypes].map(
      ([source, count]) =>
        count > 0 && `Source "${source}" has passed over ${counted(count, 'record')} of other types.`,
    ),
    ...skipped.map(
      ({ source, partition, from, to }) =>
        `Partition ${partition} of source "${source}" was moved from offset ${from} to ${to} by tidemark skip.`,
    ),
  ]
    .filter(Boolean)
    .join('\n\n')
}

function whyHeld({ lag, quiet, watermark }: JobStatus['partitions'][number]): string {
  if (lag > 0) return 'it has records that are not read yet'
  if (watermark === null) return 'it has had no record yet'
  return quiet ? 'it is quiet' : 'its records bring no later time'
}
