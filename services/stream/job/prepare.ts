/** All that happens before a worker joins its group or fences anyone, so that a worker that does not fit disturbs nothing. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import { Admin, type Cluster, partitionsOf } from '../../kafka/index.js'
import { type LiveSettings, ROUTED } from '../settings.js'
import { historyOf } from './deployed-job.js'
import { describeExternalTopics, mapValues } from './desired-job.js'
import { ensureInternalTopics, ensureQueryTopics } from './internal-topics.js'
import { isLoading, proposeJobRecord, readJobHistory } from './job-record.js'
import type { PreparedJob } from './prepared-job.js'
import { planUpgrade } from './upgrade.js'

const MOST_TASKS_BY_DEFAULT = 64

export async function prepareJob(
  cluster: Cluster,
  plan: Plan,
  settings: LiveSettings,
  signal: AbortSignal,
): Promise<PreparedJob> {
  const { appId, outputs, tasks } = settings
  const { log } = cluster
  const admin = new Admin(cluster)
  await ensureQueryTopics(admin, appId, plan, signal)
  const ends = await describeExternalTopics(admin, settings, signal)

  for (const [source, { name, members }] of Object.entries(ends.sources))
    if (members?.length === 0)
      log.warn({ source }, `No topic fits ${name} yet, so source "${source}" has nothing to read`)

  const widest = Math.max(1, ...Object.values(ends.sources).map((topic) => topic.partitions))
  const taskCount = tasks ?? Math.min(widest, MOST_TASKS_BY_DEFAULT)
  const sinks = await mapValues(
    Object.fromEntries(Object.entries(outputs).filter(([, topic]) => topic !== ROUTED)),
    (topic) => admin.outputTopic(topic, undefined, signal),
  )
  if (settings.fromState !== undefined)
    await (await import('../snapshots/start-job.js')).startFromSnapshot({
      cluster,
      plan,
      settings,
      ends,
      taskCount,
      signal,
    })

  for (;;) {
    const set = (await historyOf(cluster, appId, signal)).at(-1)?.topicSet
    const made = await ensureInternalTopics(admin, appId, taskCount, signal, set)
    const { changelog, shuffle, job: jobTopic } = made.topics
    // Asked first: another worker's first checkpoint can only come after its job record.
    const hasState = (await admin.listOffsets(partitionsOf(changelog), 'highWatermark', signal)).some((end) => end > 0)
    const history = await readJobHistory(cluster, jobTopic.name, signal)
    const latest = history.at(-1)
    if (latest?.topicSet !== set) continue
    if (latest && isLoading(latest)) {
      throw new TidemarkError(
        `Job "${appId}" is being loaded from the snapshot in ${latest.origin?.location}. Give this worker --from-state too, or delete the job with tidemark reset --delete.`,
      )
    }
    // A job that has been rescaled has outgrown the flag, which may be left in its deployment.
    if (tasks !== undefined && tasks !== changelog.partitions && set === undefined) {
      throw new TidemarkError(
        `Job "${appId}" has ${changelog.partitions} tasks, one for each partition of "${changelog.name}". ` +
          `Leave out --tasks ${tasks}, or stop the job and run tidemark rescale --tasks ${tasks}.`,
      )
    }
    if (history.length === 0 && hasState) {
      throw new TidemarkError(
        `Topic "${changelog.name}" holds state, and "${jobTopic.name}" does not say of what. Choose another --app-id.`,
      )
    }
    const topics = { ...ends, changelog, shuffle }
    const { record, changes, refusals } = await planUpgrade(cluster, plan, settings, topics, history, signal)
    if (refusals.length > 0) throw new TidemarkError(`This worker does not fit job "${appId}". ${refusals.join(' ')}`)
    if (record === latest && !record.isMoving) return { ...made, record, sources: ends.sources, sinks }
    if (record === latest) {
      log.warn({ appId }, `A rescale or rebuild of job "${appId}" has not finished, and is called off`)
      await proposeJobRecord(
        cluster,
        jobTopic,
        { ...record, generation: record.generation + 1, isMoving: undefined },
        signal,
      )
      continue
    }
    const { generation, from } = record
    if (changes.every(({ fate }) => fate === 'new')) {
      const start = from === undefined ? 'the earliest offset of each source' : new Date(from).toISOString()
      log.info({ appId, tasks: record.taskCount }, `Job "${appId}" is new, and starts at ${start}`)
    } else {
      const changed = changes.filter(({ fate }) => fate !== 'kept')
      log.info({ appId, generation, changed }, `Job "${appId}" goes on to generation ${generation} of its plan`)
    }
    await proposeJobRecord(cluster, jobTopic, record, signal)
  }
}
