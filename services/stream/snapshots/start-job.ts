/**
 * Makes a new job from a snapshot. Its first generation says that it is being loaded, which keeps other workers off. Its second is
 * committed under the one transactional id that all loaders share, so a loader that another has fenced cannot start the job.
 */

import { sleep } from '../../engine/concurrency/abort.js'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import {
  Admin,
  type Cluster,
  FencedError,
  Outbox,
  OutcomeUnknownError,
  type OutputTopic,
  partitionsOf,
  TransactionalProducer,
} from '../../kafka/index.js'
import { committedRecords } from '../../kafka/topic-records.js'
import { fitted, keptState } from '../../snapshot/compatibility.js'
import type { SavedState, SnapshotDescription } from '../../snapshot/snapshot.js'
import { SnapshotFolder } from '../../snapshot/snapshot-files.js'
import { QUERIED } from '../../snapshot/source-state.js'
import { named } from '../../upgrade/stored-parts.js'
import { historyOf } from '../job/deployed-job.js'
import { desiredJobRecord, type ExternalTopics, mapValues } from '../job/desired-job.js'
import { withEncodings } from '../job/encodings.js'
import { ensureInternalTopics, internalTopic, transactionalId } from '../job/internal-topics.js'
import { isLoading, isReset, type JobRecord, proposeJobRecord } from '../job/job-record.js'
import { UpgradeApprovals } from '../job/upgrade-approvals.js'
import type { LiveSettings } from '../settings.js'
import { loadTasks, sharesOf } from './load.js'
import { inWorkspace, StateMeter, type StateProgress, type StateWorkspace } from './progress.js'
import { startingPoint } from './start-offsets.js'

export interface NewJob {
  readonly cluster: Cluster
  readonly plan: Plan
  readonly settings: LiveSettings
  readonly ends: ExternalTopics
  readonly taskCount: number
  readonly signal: AbortSignal
}

/** A loader commits far more often than this, so one that has not is taken for dead. If it is not, it is fenced. */
const QUIET_MS = 5000
const POLL_MS = 500
const LOG_EVERY_S = 5
const GENERATION = 2

/** Does nothing if the job exists. */
export async function startFromSnapshot(job: NewJob): Promise<void> {
  const { cluster, settings, signal } = job
  const { appId, memory } = settings
  let loggedAt = 0
  const meter = new StateMeter(signal, ({ phase, fraction, seconds }: StateProgress) => {
    if (seconds < loggedAt + LOG_EVERY_S) return
    loggedAt = seconds
    cluster.log.info(
      { appId, phase, fraction },
      `Job "${appId}" is ${phase} its snapshot: ${Math.floor(100 * (fraction ?? 0))}%`,
    )
  })
  const seen = { written: 0, at: 0 }
  const isOwnTurn = (): Promise<boolean> => waitForTurn(job, seen)
  while (await isOwnTurn()) {
    try {
      await inWorkspace(memory, meter, (workspace) => load(job, isOwnTurn, workspace))
    } catch (error) {
      if (!(error instanceof FencedError || error instanceof OutcomeUnknownError)) throw error
    }
  }
}

async function isStarted({ cluster, settings: { appId }, signal }: NewJob): Promise<boolean> {
  const latest = (await historyOf(cluster, appId, signal)).at(-1)
  if (latest === undefined || isLoading(latest)) return false
  if (!isReset(latest)) return true
  throw new TidemarkError(
    `Job "${appId}" has been reset to read its topics anew, and --from-state is for a new job. Leave that out, or delete the job with tidemark reset --delete.`,
  )
}

/** Waits while another worker loads. Gives false once the job has started. `seen` is how much the changelog held, and since when. */
async function waitForTurn(job: NewJob, seen: { written: number; at: number }): Promise<boolean> {
  const { cluster, settings, signal } = job
  const admin = new Admin(cluster)
  for (; !(await isStarted(job)); await sleep(POLL_MS, [signal])) {
    const [changelog] = await admin.describeTopics([internalTopic(settings.appId, 'changelog')], signal)
    const ends = changelog ? await admin.listOffsets(partitionsOf(changelog), 'highWatermark', signal) : []
    const sum = ends.reduce((total, end) => total + end, 0)
    if (sum > seen.written) Object.assign(seen, { written: sum, at: Date.now() })
    if (Date.now() - seen.at >= QUIET_MS) return true
  }
  return false
}

async function load(job: NewJob, isOwnTurn: () => Promise<boolean>, workspace: StateWorkspace): Promise<void> {
  const { cluster, plan, settings, ends, signal } = job
  const { appId, messages } = settings
  const admin = new Admin(cluster)
  const folder = await SnapshotFolder.at(settings.fromState as string)
  const manifest = await folder.manifest()
  const fit = fitted(plan, manifest, folder.location, settings)
  const origin = { id: manifest.id, location: folder.location }
  const facts = { generation: GENERATION, mode: 'live' as const, origin }
  const wanted = await desiredJobRecord(
    admin,
    plan,
    { ...ends, changelog: undefined, shuffle: undefined },
    facts,
    signal,
  )
  const points = await mapValues(wanted.sources, (source, name) => {
    const step = plan.sources.find((each) => each.name === name) as Plan['sources'][number]
    const start = settings.start && named(settings.start, name)
    return startingPoint({
      cluster,
      messages,
      signal,
      step,
      topics: ends.sources[name],
      wanted: source,
      description: fit,
      start,
    })
  })
  const description: SnapshotDescription = { ...fit, sources: await mapValues(points, async ({ saved }) => saved) }
  const read = workspace.meter.begin(
    'reading',
    manifest.files.reduce((sum, { bytes }) => sum + bytes, 0),
  )
  const state = withNewQueries(keptState(await folder.read(manifest, workspace.spill, read), fit))

  const { changelog, shuffle, job: jobTopic } = (await ensureInternalTopics(admin, appId, job.taskCount, signal)).topics
  const record: JobRecord = withEncodings(
    {
      ...{
        ...wanted,
        from: fit.job?.from,
        taskCount: changelog.partitions,
        changelogId: changelog.id,
        shuffleId: shuffle.id,
      },
      permits: new UpgradeApprovals(
        { 'drop-state': settings.dropState ?? [], 'keep-state': settings.keepState ?? [], 'move-sink': [] },
        [],
      ).all,
      sources: await mapValues(points, async ({ stored }) => stored),
      stages: await mapValues(fit.stages, async (stage) => ({ ...stage, since: GENERATION, isRebuilt: undefined })),
    },
    plan,
    messages.registry !== undefined,
  )
  const shares = await sharesOf(plan, record, state, workspace)
  // Another worker may have got here first.
  if (!(await isOwnTurn())) return
  await proposeJobRecord(cluster, jobTopic, { ...record, generation: 1, sources: {}, sinks: {}, stages: {} }, signal)
  const producer = new TransactionalProducer(cluster, { transactionalId: transactionalId(appId, 'load') })
  try {
    await producer.fence(signal)
    if (await isStarted(job)) return
    await forgetEarlierLoad(cluster, changelog, producer, signal)
    await loadTasks(description, shares, { plan, record, changelog, producer, signal, isListed: () => true }, workspace)
    const outbox = new Outbox()
    outbox.partition(jobTopic, 0).add({ value: JSON.stringify(record) })
    await producer.commit(outbox, signal)
    const cut = fit.job || fit.cut === undefined ? '' : `, at ${new Date(fit.cut).toISOString()}`
    cluster.log.info(
      { appId, tasks: record.taskCount, snapshot: origin.id },
      `Job "${appId}" is new, and goes on from the snapshot in ${origin.location}${cut}`,
    )
  } finally {
    producer.close()
  }
}

/** The new job runs each query into a topic of its own, from the start. */
function withNewQueries(state: SavedState): SavedState {
  return new Map(
    [...state].map(([id, { collections, notes }]) => [
      id,
      { collections, notes: new Map([...notes].filter(([name]) => name !== QUERIED.progress)) },
    ]),
  )
}

/** It may have been of another snapshot. */
async function forgetEarlierLoad(
  cluster: Cluster,
  changelog: OutputTopic,
  producer: TransactionalProducer,
  signal: AbortSignal,
): Promise<void> {
  const outbox = new Outbox()
  for await (const { records, partition } of committedRecords(cluster, changelog, signal)) {
    while (records.next())
      if (!records.valueIsNull) outbox.partition(changelog, partition).add({ key: records.key(), value: null })
    await producer.commit(outbox, signal)
  }
}
