/** All that happens before a worker joins its group or fences anyone, so that a worker that does not fit disturbs nothing. */
import { TidemarkError } from '../../engine/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import { Admin, type Cluster, type OutputTopic, partitionsOf } from '../../kafka/index.js'
import { type LiveSettings, ROUTED } from '../settings.js'
import { type JobRecord, proposeJobRecord, readJobHistory } from './record.js'
import { ensureInternalTopics, ensureQueryTopics, type MadeTopics } from './topics.js'
import { planUpgrade } from './upgrade.js'
import { describeEnds, type Ends, mapValues } from './wanted.js'

const MOST_TASKS_BY_DEFAULT = 64

/** A job as a worker runs it. Plain data. */
export interface Job extends MadeTopics {
  readonly record: JobRecord
  /** By the name of the source or sink. A `Roster` follows the sources' partitions from there. */
  readonly sources: Ends['sources']
  readonly sinks: Readonly<Record<string, OutputTopic>>
}

export async function prepareJob(
  cluster: Cluster,
  plan: Plan,
  settings: LiveSettings,
  signal: AbortSignal,
): Promise<Job> {
  const { appId, outputs, tasks } = settings
  const { log } = cluster
  const admin = new Admin(cluster)
  await ensureQueryTopics(admin, appId, plan, signal)
  const ends = await describeEnds(admin, settings, signal)

  for (const [source, { name, members }] of Object.entries(ends.sources))
    if (members?.length === 0)
      log.warn({ source }, `No topic fits ${name} yet, so source "${source}" has nothing to read`)

  const widest = Math.max(1, ...Object.values(ends.sources).map((topic) => topic.partitions))
  const [made, sinks] = await Promise.all([
    ensureInternalTopics(admin, appId, tasks ?? Math.min(widest, MOST_TASKS_BY_DEFAULT), signal),
    mapValues(Object.fromEntries(Object.entries(outputs).filter(([, topic]) => topic !== ROUTED)), (topic) =>
      admin.outputTopic(topic, undefined, signal),
    ),
  ])
  const { changelog, shuffle, job: jobTopic } = made.topics
  if (tasks !== undefined && tasks !== changelog.partitions) {
    throw new TidemarkError(
      `Job "${appId}" has ${changelog.partitions} tasks, one for each partition of "${changelog.name}", and that is fixed. ` +
        `Leave out --tasks ${tasks}, or start a new job with another --app-id.`,
    )
  }

  // Asked first: another worker's first checkpoint can only come after its job record.
  const hasState = (await admin.listOffsets(partitionsOf(changelog), 'highWatermark', signal)).some((end) => end > 0)
  for (;;) {
    const history = await readJobHistory(cluster, jobTopic.name, signal)
    if (history.length === 0 && hasState) {
      throw new TidemarkError(
        `Topic "${changelog.name}" holds state, and "${jobTopic.name}" does not say of what. Choose another --app-id.`,
      )
    }
    const topics = { ...ends, changelog, shuffle }
    const { record, changes, refusals } = await planUpgrade(admin, plan, settings, topics, history, signal)
    if (refusals.length > 0) throw new TidemarkError(`This worker does not fit job "${appId}". ${refusals.join(' ')}`)
    if (record === history.at(-1)) return { ...made, record, sources: ends.sources, sinks }
    const { generation, taskCount, from } = record
    if (changes.every(({ fate }) => fate === 'new')) {
      const start = from === undefined ? 'the earliest offset of each source' : new Date(from).toISOString()
      log.info({ appId, tasks: taskCount }, `Job "${appId}" is new, and starts at ${start}`)
    } else {
      const changed = changes.filter(({ fate }) => fate !== 'kept')
      log.info({ appId, generation, changed }, `Job "${appId}" goes on to generation ${generation} of its plan`)
    }
    await proposeJobRecord(cluster, jobTopic, record, signal)
  }
}
