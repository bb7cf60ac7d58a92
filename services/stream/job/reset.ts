/** Starts a stopped job over, or deletes it. State never outlives a move: it would count records twice, or lack some. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Admin, SESSION_TIMEOUT_MS, TransactionalProducer } from '../../kafka/index.js'
import { holdsRecords } from '../../kafka/topic-records.js'
import { ROUTED } from '../settings.js'
import { type DeployedJob, historyOf } from './deployed-job.js'
import { INTERNAL_KINDS, internalTopic, queryTopic, transactionalId } from './internal-topics.js'
import { isReset, type JobRecord, proposeJobRecord, readJobHistory } from './job-record.js'

export async function refuseRunning({ cluster, appId, signal }: DeployedJob): Promise<void> {
  const { members } = await new Admin(cluster).describeGroup(appId, signal)
  if (members.length === 0) return
  throw new TidemarkError(
    `Job "${appId}" still has workers (${members.length}). Stop them first. One that was killed counts for ${SESSION_TIMEOUT_MS / 1000} s more.`,
  )
}

/** The topics of its sinks that hold records. */
export async function filledSinks({ cluster, record, signal }: DeployedJob): Promise<string[]> {
  const names = Object.values(record.sinks).flatMap(({ topic }) => (topic === ROUTED ? [] : topic))
  const filled: string[] = []
  for (const topic of await new Admin(cluster).describeTopics([...new Set(names)], signal)) {
    if (topic && (await holdsRecords(cluster, topic, signal))) filled.push(topic.name)
  }
  return filled
}

/** Those that exist. The job topic is last, so that a deletion that was cut short can be run again. */
export async function ownTopics(job: DeployedJob): Promise<string[]> {
  const { cluster, appId, signal } = job
  const history = await historyOf(cluster, appId, signal)
  const queried = history.flatMap(({ sources }) => Object.keys(sources).map((name) => queryTopic(appId, name)))
  const read = history.flatMap(({ sources }) => Object.values(sources).map(({ topic }) => topic))
  const names = [
    ...topicSetsOf(history).flatMap((set) =>
      INTERNAL_KINDS.filter((kind) => kind !== 'job').map((kind) => internalTopic(appId, kind, set)),
    ),
    ...queried.filter((topic) => read.includes(topic)),
    internalTopic(appId, 'job'),
  ]
  return (await new Admin(cluster).describeTopics([...new Set(names)], signal)).flatMap((topic) => topic?.name ?? [])
}

/** Those that a job has had, and those that a move which was cut short may have made. */
export function topicSetsOf(history: readonly JobRecord[]): (number | undefined)[] {
  return [undefined, ...history.flatMap(({ isMoving, generation }) => (isMoving ? generation + 1 : []))]
}

/** Shuts out workers that the group has given up on, and ends their open transactions. */
export async function shutOutTasks(job: DeployedJob): Promise<void> {
  const { cluster, appId, record, signal } = job
  await refuseRunning(job)
  for (const task of [...Array(record.taskCount).keys(), 'retry' as const, 'load' as const]) {
    const producer = new TransactionalProducer(cluster, { transactionalId: transactionalId(appId, task) })
    await producer.fence(signal).finally(() => producer.close())
  }
}

/** Also forgets the copied offsets. */
async function shutOut(job: DeployedJob): Promise<void> {
  await shutOutTasks(job)
  await new Admin(job.cluster).deleteGroup(job.appId, job.signal)
}

export async function deleteJob(job: DeployedJob): Promise<void> {
  const admin = new Admin(job.cluster)
  const topics = await ownTopics(job)
  await shutOut(job)
  await admin.deleteTopics(topics.slice(0, -1), job.signal)
  await admin.deleteTopics(topics.slice(-1), job.signal)
}

/** One message does it: a generation with nothing in it. Each task deletes its old state when it next starts. */
export async function startOver(job: DeployedJob, from: number | undefined): Promise<void> {
  const { cluster, appId, record, signal } = job
  const topic = await new Admin(cluster).outputTopic(internalTopic(appId, 'job'), undefined, signal)
  await shutOut(job)
  const generation = record.generation + 1
  await proposeJobRecord(
    cluster,
    topic,
    { ...record, generation, from, origin: undefined, sources: {}, sinks: {}, stages: {} },
    signal,
  )
  const stands = (await readJobHistory(cluster, topic.name, signal)).find((each) => each.generation === generation)
  if (!stands || !isReset(stands) || stands.from !== from)
    throw new TidemarkError(`Job "${appId}" was changed meanwhile, and has not been reset. Run the command again.`)
}
