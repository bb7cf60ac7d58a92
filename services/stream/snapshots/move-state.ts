/**
 * Moves a stopped job's state into new topics, of another number of partitions or with other steps. One message of the job topic makes
 * the new ones the job's, so a command that is killed leaves the old job or the new one.
 *
 * A worker that starts meanwhile must not commit to the old topics unnoticed. So the job first goes on to a generation that is marked as
 * moving, which is also written to each task's checkpoint. A worker that read the job before stands by when it meets that. One that reads
 * it afterwards proposes the next generation, as the move does, and only the first of the two stands.
 */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Plan, Stage } from '../../engine/plan/plan.js'
import { Admin, FencedError, Outbox, type OutputTopic, partitionsOf, TransactionalProducer } from '../../kafka/index.js'
import { committedRecords } from '../../kafka/topic-records.js'
import type { Snapshot } from '../../snapshot/snapshot.js'
import { named } from '../../upgrade/stored-parts.js'
import { type DeployedJob, historyOf } from '../job/deployed-job.js'
import { ensureInternalTopics, internalTopic, MOVING_KINDS, transactionalId } from '../job/internal-topics.js'
import { advanceJob, type JobRecord, proposeJobRecord, readJobHistory } from '../job/job-record.js'
import { type Checkpoints, readCheckpoints } from '../job/read-checkpoints.js'
import { refuseRunning, topicSetsOf } from '../job/reset.js'
import { numberOfPartition } from '../job/source-partitions.js'
import { readSideOutputHeaders } from '../side-outputs/headers.js'
import { encodeCheckpoint } from '../task/checkpoint-codec.js'
import {
  CHECKPOINT_KEY,
  type Checkpoint,
  type GenerationSwitch,
  SHUFFLE_START,
  type SourcePosition,
} from '../task/checkpoint-record.js'
import { loadTasks, sharesOf } from './load.js'
import type { StateWorkspace } from './progress.js'

export interface Move extends Snapshot {
  readonly plan: Plan
  /** The generation after the one that `holdingStill` gave, but for its topics. */
  readonly record: JobRecord
  /** The old job's. */
  readonly checkpoints: Checkpoints
  readonly positions: readonly SourcePosition[]
  /** What the new steps have not published, by source: the results up to this time. */
  readonly reached?: GenerationSwitch['reached']
  isListed(stage: Stage): boolean
  /** Writes to sinks in the transaction that makes the move. */
  publish?(producer: TransactionalProducer): Promise<void>
}

const TRANSACTION_BYTES = 4 * 2 ** 20

const calledOff = (appId: string): TidemarkError =>
  new TidemarkError(
    `A worker or another command has taken up job "${appId}" meanwhile, and it is as it was. Stop them, and run this again.`,
  )

/** `move` is given the job as it is from then on. If it fails, the job is let go again. */
export async function holdingStill(job: DeployedJob, move: (held: DeployedJob) => Promise<void>): Promise<void> {
  const { cluster, appId, signal } = job
  const held = await holdStill(job)
  try {
    await move(held)
  } catch (error) {
    const released = { ...held.record, generation: held.record.generation + 1, isMoving: undefined }
    // A worker does the same if this fails too.
    await new Admin(cluster)
      .outputTopic(internalTopic(appId, 'job'), undefined, signal)
      .then((topic) => proposeJobRecord(cluster, topic, released, signal))
      .catch(() => {})
    throw error
  }
}

async function holdStill(job: DeployedJob): Promise<DeployedJob> {
  const { cluster, appId, signal } = job
  const admin = new Admin(cluster)
  await refuseRunning(job)
  const record = { ...job.record, generation: job.record.generation + 1, isMoving: true }
  if (
    !(await advanceJob(
      cluster,
      await admin.outputTopic(internalTopic(appId, 'job'), undefined, signal),
      record,
      signal,
    ))
  )
    throw calledOff(appId)
  const changelog = await admin.outputTopic(internalTopic(appId, 'changelog', record.topicSet), undefined, signal)
  const producers = [...Array(record.taskCount).keys(), 'retry' as const].map(
    (task) => new TransactionalProducer(cluster, { transactionalId: transactionalId(appId, task) }),
  )
  try {
    for (const producer of producers) await producer.fence(signal)
    const { checkpoints } = await readCheckpoints(cluster, appId, record, 'highWatermark', signal)
    for (const [task, last = blank(record)] of checkpoints.entries()) {
      const outbox = new Outbox()
      outbox
        .partition(changelog, task)
        .add({ key: CHECKPOINT_KEY, value: encodeCheckpoint({ ...last, number: last.number + 1, changed: 0 }) })
      await producers[task].commit(outbox, signal)
    }
  } catch (error) {
    throw error instanceof FencedError ? calledOff(appId) : error
  } finally {
    for (const producer of producers) producer.close()
  }
  return { ...job, record }
}

function blank({ generation }: JobRecord): Checkpoint {
  return {
    ...{
      number: 0,
      changed: 0,
      digest: { entries: 0, checksum: 0 },
      generation,
      positions: [],
      shuffle: SHUFFLE_START,
      retryOffset: 0,
    },
    ...{ written: 0, snapshot: { sources: new Map(), stages: new Map() }, hasWork: false, switches: [], dropping: [] },
  }
}

export async function moveState(held: DeployedJob, move: Move, workspace: StateWorkspace): Promise<JobRecord> {
  const { cluster, appId, signal } = held
  const { plan, checkpoints, isListed } = move
  const { generation: topicSet, taskCount } = move.record
  const admin = new Admin(cluster)
  const {
    changelog,
    shuffle,
    retries,
    job: jobTopic,
  } = (await ensureInternalTopics(admin, appId, taskCount, signal, topicSet)).topics
  const record = { ...move.record, topicSet, changelogId: changelog.id, shuffleId: shuffle.id, isMoving: undefined }
  const shares = await sharesOf(plan, record, move.state, workspace)
  const switches = mergedSwitches(checkpoints, record, move.reached)
  const producer = new TransactionalProducer(cluster, { transactionalId: transactionalId(appId, 'load') })
  try {
    await producer.fence(signal)
    const retryOffsets = await copyRetries(held, checkpoints, record, retries, producer)
    const written = checkpoints.reduce((sum, checkpoint) => sum + (checkpoint?.written ?? 0), 0)
    const inherited = (task: number) => ({
      positions: move.positions.filter(({ partition }) => partition % taskCount === task),
      ...{ switches, written: task === 0 ? written : 0, retryOffset: retryOffsets[task] ?? 0 },
    })
    await loadTasks(
      move.description,
      shares,
      { plan, record, changelog, producer, signal, isListed, inherited },
      workspace,
    )
    const outbox = new Outbox()
    outbox.partition(jobTopic, 0).add({ value: JSON.stringify(record) })
    // Its place in the topic is now fixed, and readers wait for its outcome. So it stands unless another has come before it.
    await producer.write(outbox, signal)
    const [stable] = await admin.listOffsets(partitionsOf(jobTopic), 'lastStable', signal)
    if ((await readJobHistory(cluster, jobTopic.name, signal, stable)).at(-1)?.generation !== held.record.generation) {
      await producer.fence(signal)
      await deleteOtherTopics(held)
      throw calledOff(appId)
    }
    await move.publish?.(producer)
    await producer.commit(outbox, signal)
  } catch (error) {
    throw error instanceof FencedError ? calledOff(appId) : error
  } finally {
    producer.close()
  }
  await deleteOtherTopics(held)
  return record
}

/** Those of the job's earlier moves, and of moves that were cut short. A move that is under way keeps its own. */
export async function deleteOtherTopics({ cluster, appId, signal }: DeployedJob): Promise<void> {
  const history = await historyOf(cluster, appId, signal)
  const { topicSet, generation } = history.at(-1) as JobRecord
  const others = topicSetsOf(history).filter((set) => set !== topicSet && (set ?? 0) <= generation)
  await new Admin(cluster).deleteTopics(
    others.flatMap((set) => MOVING_KINDS.map((kind) => internalTopic(appId, kind, set))),
    signal,
  )
}

/** One for each generation in which a step or a sink began, with the furthest that any task had come by then. */
function mergedSwitches(
  checkpoints: Checkpoints,
  record: JobRecord,
  reachedNow: GenerationSwitch['reached'] | undefined,
): GenerationSwitch[] {
  const all = checkpoints.flatMap((checkpoint) => checkpoint?.switches ?? [])
  const beginnings = new Set(
    [...Object.values(record.stages), ...Object.values(record.sinks)].map(({ since }) => since),
  )
  return [...beginnings].map((to) => {
    const reached = new Map(to === record.generation ? reachedNow : [])
    for (const each of all.filter((each) => each.from < to && to <= each.to))
      for (const [source, time] of each.reached) reached.set(source, Math.max(time, reached.get(source) ?? -Infinity))
    return { from: to - 1, to, reached }
  })
}

/** The topic is also the list of the dead letters that have been retried. Gives each task's offset after those that have been read. */
async function copyRetries(
  { cluster, appId, record: old, signal }: DeployedJob,
  checkpoints: Checkpoints,
  record: JobRecord,
  into: OutputTopic,
  producer: TransactionalProducer,
): Promise<number[]> {
  const topic = await new Admin(cluster).describeTopic(internalTopic(appId, 'retries', old.topicSet), signal)
  const offsets: number[] = []
  const outbox = new Outbox()
  for (const wereRead of [true, false]) {
    const commit = async (): Promise<void> => {
      for (const { partition, lastOffset } of await producer.commit(outbox, signal))
        if (wereRead) offsets[partition] = lastOffset + 1
    }
    for await (const { records, partition } of committedRecords(cluster, topic, signal)) {
      while (records.next()) {
        if (records.offset < (checkpoints[partition]?.retryOffset ?? 0) !== wereRead) continue
        const kept = readSideOutputHeaders(records)
        const source = named(record.sources, kept.source)
        const task = ((source && numberOfPartition(source, kept)) ?? 0) % record.taskCount
        outbox.partition(into, task).add({ key: records.key(), value: records.value(), headers: records.headers() })
      }
      if (outbox.byteCount >= TRANSACTION_BYTES) await commit()
    }
    await commit()
  }
  return offsets
}
