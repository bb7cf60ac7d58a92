/** All that happens before a worker joins its group or fences anyone, so that a worker that does not fit disturbs nothing. */
import { TidemarkError, UsageError } from '../../engine/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import { shapesOf } from '../../engine/plan/shape.js'
import { Admin, type Cluster, type OutputTopic, partitionsOf, type TopicDescription } from '../../kafka/index.js'
import type { LiveSettings } from '../settings.js'
import { checkFit } from './fit.js'
import { JOB_FORMAT, type JobRecord, proposeJobRecord, readJobRecord, type StoredSource } from './record.js'
import { ensureInternalTopics, INTERNAL_KINDS, internalTopic, type MadeTopics } from './topics.js'

const MOST_TASKS_BY_DEFAULT = 64

/** A job as a worker runs it. Plain data. */
export interface Job extends MadeTopics {
  readonly record: JobRecord
  /** By the name of the source or sink. A source's topic may gain partitions later. */
  readonly sources: Readonly<Record<string, TopicDescription>>
  readonly sinks: Readonly<Record<string, OutputTopic>>
}

export async function prepareJob(
  cluster: Cluster,
  plan: Plan,
  settings: LiveSettings,
  signal: AbortSignal,
): Promise<Job> {
  const { appId, inputs, outputs, mode, tasks } = settings
  const admin = new Admin(cluster)
  refuseSharedTopics(settings)
  const sources = await describeAll(admin, inputs, 'source', '--in', signal)
  await describeAll(admin, outputs, 'sink', '--out', signal)

  const widest = Math.max(...Object.values(sources).map((topic) => topic.partitions))
  const [made, sinks] = await Promise.all([
    ensureInternalTopics(admin, appId, tasks ?? Math.min(widest, MOST_TASKS_BY_DEFAULT), signal),
    mapValues(outputs, (topic) => admin.outputTopic(topic, undefined, signal)),
  ])
  const { changelog, shuffle, job: jobTopic } = made.topics
  if (tasks !== undefined && tasks !== changelog.partitions) {
    throw new TidemarkError(
      `Job "${appId}" has ${changelog.partitions} tasks, one for each partition of "${changelog.name}", and that is fixed. ` +
        `Leave out --tasks ${tasks}, or start a new job with another --app-id.`,
    )
  }
  const wanted: JobRecord = {
    format: JOB_FORMAT,
    generation: 1,
    topology: plan.name,
    mode,
    taskCount: changelog.partitions,
    changelogId: changelog.id,
    shuffleId: shuffle.id,
    sources: await mapValues(sources, async (topic, name): Promise<StoredSource> => {
      const ends =
        mode === 'bounded' ? await admin.listOffsets(partitionsOf(topic), 'highWatermark', signal) : undefined
      return {
        topic: topic.name,
        id: topic.id,
        timed: plan.sources.some((step) => step.name === name && step.time !== undefined),
        ends,
      }
    }),
    stages: shapesOf(plan),
  }

  // Asked first: another worker's first checkpoint can only come after its job record.
  const hasState = (await admin.listOffsets(partitionsOf(changelog), 'highWatermark', signal)).some((end) => end > 0)
  for (let proposed = false; ; proposed = true) {
    const stored = await readJobRecord(cluster, jobTopic.name, signal)
    if (stored !== undefined && !checkFit(appId, stored, wanted)) return { ...made, record: stored, sources, sinks }
    if (stored === undefined && hasState) {
      throw new TidemarkError(
        `Topic "${changelog.name}" holds state, and "${jobTopic.name}" does not say of what. Choose another --app-id.`,
      )
    }
    if (stored === undefined && !proposed) {
      cluster.log.info(
        { appId, tasks: wanted.taskCount },
        `Job "${appId}" is new, and starts at the earliest offset of each source`,
      )
    }
    await proposeJobRecord(cluster, jobTopic, { ...wanted, generation: (stored?.generation ?? 0) + 1 }, signal)
  }
}

function refuseSharedTopics({ appId, inputs, outputs }: LiveSettings): void {
  const [read, written] = [Object.values(inputs), Object.values(outputs)]
  const internal = INTERNAL_KINDS.map((kind) => internalTopic(appId, kind)).find((name) =>
    [...read, ...written].includes(name),
  )
  if (internal) throw new UsageError(`The job needs the topic name "${internal}" for itself. Choose another --app-id.`)
  const both = written.find((topic) => read.includes(topic))
  if (both)
    throw new UsageError(`Topic "${both}" is both an input and an output, so the job would read its own results.`)
  const twice = read.find((topic, index) => read.indexOf(topic) !== index)
  if (twice) throw new UsageError(`Two sources read topic "${twice}". Declare one, and use its stream twice.`)
}

async function describeAll(
  admin: Admin,
  topics: Readonly<Record<string, string>>,
  role: string,
  flag: string,
  signal: AbortSignal,
): Promise<Record<string, TopicDescription>> {
  return mapValues(topics, async (topic, name) => {
    const [described] = await admin.describeTopics([topic], signal)
    if (described) return described
    throw new TidemarkError(
      `Topic "${topic}" of ${role} "${name}" does not exist. Create it, or name another with ${flag} ${name}=TOPIC.`,
    )
  })
}

async function mapValues<A, B>(
  object: Readonly<Record<string, A>>,
  map: (value: A, name: string) => Promise<B>,
): Promise<Record<string, B>> {
  return Object.fromEntries(
    await Promise.all(Object.entries(object).map(async ([name, value]) => [name, await map(value, name)])),
  )
}
