import type { Topology } from '../engine/builder/topology.js'
import { TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import { downstreamOf, isReference, type Stage, without } from '../engine/plan/plan.js'
import { ownerOf, withAncestors } from '../engine/plan/step-queries.js'
import { refreshedQueryOf } from '../formats/sql/refreshed.js'
import { Admin } from '../kafka/index.js'
import { keptState } from '../snapshot/compatibility.js'
import {
  finite,
  type SavedPartition,
  type SavedSource,
  type SnapshotDescription,
  united,
} from '../snapshot/snapshot.js'
import { checkUpgrade, type DeployedJob, settingsOfJob } from '../stream/job/deployed-job.js'
import { mapValues } from '../stream/job/desired-job.js'
import { isReset, type JobRecord } from '../stream/job/job-record.js'
import { refuseRunning } from '../stream/job/reset.js'
import { numberedPartitionsOf } from '../stream/job/source-partitions.js'
import type { LiveOptions } from '../stream/options.js'
import { type Captured, capture } from '../stream/snapshots/capture.js'
import { deleteOtherTopics, holdingStill, moveState } from '../stream/snapshots/move-state.js'
import type { StateWorkspace } from '../stream/snapshots/progress.js'
import { NOTHING_READ, type SourcePosition } from '../stream/task/checkpoint-record.js'
import type { StateChange } from '../upgrade/compare.js'
import { named } from '../upgrade/stored-parts.js'
import { type Maintained, maintaining } from './job.js'
import type { History, MaintenanceOptions } from './options.js'
import { bindHistory, type HistoryFiles, recompute } from './recompute.js'
import { refuseStaleKeys } from './stale-keys.js'

/**
 * What `rebuild()` takes.
 *
 * @example
 * const options: RebuildOptions = { kafka: { brokers: ['localhost:9092'] }, history: { orders: 'archive/*.avro' } }
 */
export interface RebuildOptions
  extends MaintenanceOptions,
    Pick<LiveOptions, 'inputs' | 'outputs' | 'dropState' | 'keepState' | 'moveSink'> {
  /** By source: files, folders or patterns with the records that its topic no longer has, or never had. */
  readonly history?: History
  /** Bad records of those files are kept in this one, as JSON Lines. Without it, the first one is an error. */
  readonly rejects?: string
  /** Steps to rebuild although no edit shows, as after a change to a function before them. */
  readonly steps?: readonly string[]
  /** Tables with no time that have changed, and that all past records may be joined with as they are now. */
  readonly tablesAsNow?: readonly string[]
  /** Sinks whose rebuilt table has every key that it had. It must be said of one that shares its topic with other rows. */
  readonly sameKeys?: readonly string[]
}

/**
 * What `rebuild()` did.
 *
 * @example
 * const { changes }: RebuildReport = await rebuild('revenue', { kafka })
 * for (const { step, fate } of changes) console.log(step, fate)
 */
export interface RebuildReport {
  readonly appId: string
  /** What became of each step and source. With none `rebuilt`, nothing was changed. */
  readonly changes: readonly StateChange[]
  readonly seconds: number
}

export function rebuild(topology: string | Topology, options: RebuildOptions): Promise<RebuildReport> {
  return maintaining(topology, options, async (job, workspace) => {
    const { appId, plan } = job
    if (isReset(job.record)) throw new TidemarkError(`Job "${appId}" has no state yet.`)
    const unknown = options.steps?.find((name) => !plan.stages.some(({ id }) => ownerOf(id) === name))
    if (unknown !== undefined) throw new UsageError(`Topology "${plan.name}" has no stateful step "${unknown}".`)
    await refuseRunning(job)
    const { changes, record } = await upgradeOf(job, options)
    const rebuilt = new Set(changes.flatMap(({ id, fate }) => (fate === 'rebuilt' ? id : [])))
    // The same command may have been killed just after its move.
    if (rebuilt.size === 0) await deleteOtherTopics(job)
    else await rebuildSteps(job, record, rebuilt, options, workspace)
    return { appId, changes, seconds: workspace.meter.seconds }
  })
}

async function upgradeOf(
  job: Maintained,
  options: RebuildOptions,
): Promise<{ readonly changes: readonly StateChange[]; readonly record: JobRecord }> {
  const { cluster, appId, plan, messages, signal } = job
  const { dropState, keepState, moveSink, steps: rebuilds = [] } = options
  const settings = { ...settingsOfJob(job, plan, messages, options), dropState, keepState, moveSink, rebuilds }
  const check = await checkUpgrade(cluster, plan, settings, signal)
  if (check?.deployed.generation !== job.record.generation)
    throw new TidemarkError(`Job "${appId}" was changed just now. Run the command again.`)
  if (check.refusals.length > 0)
    throw new TidemarkError(`This topology does not fit job "${appId}". ${check.refusals.join(' ')}`)
  return check
}

/** Holding the job still takes the generation that the upgrade was planned for, so all that begins anew does so one later. */
function oneLater(planned: JobRecord, rebuilt: ReadonlySet<string>): JobRecord {
  const later = (since: number): number => (since === planned.generation ? since + 1 : since)
  const each = <T extends { since: number }>(
    parts: Readonly<Record<string, T>>,
    more: (part: T, name: string) => Partial<T>,
  ): Record<string, T> =>
    Object.fromEntries(
      Object.entries(parts).map(([name, part]) => [name, { ...part, since: later(part.since), ...more(part, name) }]),
    )
  return {
    ...planned,
    generation: planned.generation + 1,
    sources: each(planned.sources, ({ timedSince }) => ({ timedSince: later(timedSince) })),
    sinks: each(planned.sinks, () => ({})),
    stages: each(planned.stages, (_, id) => (rebuilt.has(id) ? { isRebuilt: true } : {})),
  }
}

async function rebuildSteps(
  job: Maintained,
  planned: JobRecord,
  rebuilt: ReadonlySet<string>,
  options: RebuildOptions,
  workspace: StateWorkspace,
): Promise<void> {
  const record = oneLater(planned, rebuilt)
  refuseStaleKeys({ ...job, record }, rebuilt, options.sameKeys ?? [])
  const files = await bindHistory({ ...job, record }, rebuilt, options)
  await holdingStill(job, (held) => moveRebuilt(job, held, record, rebuilt, files, options, workspace))
}

async function moveRebuilt(
  job: Maintained,
  held: DeployedJob,
  record: JobRecord,
  rebuilt: ReadonlySet<string>,
  files: HistoryFiles,
  { tablesAsNow = [] }: RebuildOptions,
  workspace: StateWorkspace,
): Promise<void> {
  const { plan } = job
  // The checkpoints lose what begins anew, as at an upgrade, and the rest is brought to rest.
  const kept = without(plan, ({ id }) => rebuilt.has(id))
  const captured = await capture(held, kept, workspace, record)
  refuseUnfinished(job, rebuilt, captured)
  const { checkpoints } = captured
  const tables = await newTables({ ...job, record }, withAncestors(plan, rebuilt))
  const positions = [
    ...captured.positions,
    ...tables.flatMap(({ name, partitions }) => partitions.map((each) => positionOf(name, each))),
  ]
  const withTables = (greatestOf: (name: string) => number | undefined): SnapshotDescription['sources'] => ({
    ...captured.description.sources,
    ...Object.fromEntries(
      tables.map(({ name, partitions }): [string, SavedSource] => {
        const live = { isLoaded: true, partitions: partitions.map((each) => ({ ...each, progress: greatestOf(name) })) }
        return [name, { ...captured.description.sources[name], live }]
      }),
    ),
  })
  // A table with no time is read whole, wherever the job began in it.
  const sources = await mapValues(record.sources, async (source, name) =>
    plan.sources.some((step) => step.name === name && isReference(step)) ? { ...source, starts: undefined } : source,
  )
  const past = { ...job, record: { ...record, topicSet: held.record.topicSet, sources } }
  const atRest = { ...captured.description, sources: withTables(() => undefined) }
  const { state, stale, greatest } = await recompute(
    { job: past, rebuilt, description: atRest, checkpoints, positions, tablesAsNow },
    files,
    workspace,
  )

  const missed = [...rebuilt].flatMap((id) => (record.from === undefined ? [] : [[id, record.from - 1]]))
  const description = {
    ...{ ...atRest, generation: record.generation, stages: record.stages },
    ...{
      sources: withTables((name) => finite(greatest.get(name))),
      missed: { ...atRest.missed, ...Object.fromEntries(missed) },
    },
  }
  const reached = new Map(
    Object.entries(description.sources).map(([name, source]) => [
      name,
      Math.max(source.greatest ?? -Infinity, source.live?.watermark ?? -Infinity),
    ]),
  )
  await moveState(
    held,
    {
      ...{ plan, record, description, checkpoints, positions, reached },
      state: united([keptState(captured.state, description), state]),
      isListed: ({ id }) => rebuilt.has(id),
      async publish(producer) {
        for (const keys of stale) await keys.delete(producer, Math.max(0, ...reached.values()))
      },
    },
    workspace,
  )
}

/** A window's results are told from those already published by their time. These cannot be, so none may be outstanding. */
function refuseUnfinished(
  { appId, plan, record }: Maintained,
  rebuilt: ReadonlySet<string>,
  { wasAtRest, checkpoints, description }: Captured,
): void {
  const isEmitting = checkpoints.some((checkpoint) => checkpoint?.hasWork)
  // After a move, a step does not know how far it had come until it has heard its sources' watermarks again.
  const hasLostCount = ({ id, sources }: Stage): boolean =>
    (record.topicSet !== undefined || record.origin !== undefined) &&
    sources.every(({ name }) => description.sources[name].live?.watermark !== undefined) &&
    checkpoints.some((checkpoint) => checkpoint?.snapshot.stages.get(id)?.emitted === -Infinity)
  const unfinished = plan.stages.find((stage) => {
    const { id, kind, timeDependent } = stage
    if (!rebuilt.has(id) || named(record.stages, id) === undefined || wasAtRest) return false
    const ends = downstreamOf(plan, id).map((step) => step.kind)
    return (
      ends.includes('call') ||
      (ends.includes('sink') && (kind === 'lookup' || (timeDependent && (isEmitting || hasLostCount(stage)))))
    )
  })
  if (unfinished) {
    throw new TidemarkError(
      `Job "${appId}" may have results of step "${ownerOf(unfinished.id)}" under way, which a rebuild could lose or repeat. ` +
        'Run the deployed topology, pause it, and then stop it.',
    )
  }
}

/** A table with no time that is new to the job is read to its present end, since the past is joined with it. */
async function newTables(
  { cluster, plan, record, signal }: Maintained,
  needed: ReadonlySet<string>,
): Promise<{ name: string; partitions: SavedPartition[] }[]> {
  const admin = new Admin(cluster)
  const tables = []
  for (const source of plan.sources
    .filter(({ id, name }) => needed.has(id) && record.sources[name].since === record.generation)
    .filter(isReference)) {
    if (refreshedQueryOf(source))
      throw new TidemarkError(
        `Table "${source.name}" is new, and only a worker runs its query. Deploy it without the steps that use it first.`,
      )
    const stored = record.sources[source.name]
    const places = numberedPartitionsOf(stored, stored.loaded?.length)
    const ends = await admin.listOffsets(places, 'lastStable', signal)
    tables.push({
      name: source.name,
      partitions: places.map((place, at) => ({ ...place, offset: ends[at], jumps: [] })),
    })
  }
  return tables
}

function positionOf(source: string, { topicId, number, offset }: SavedPartition): SourcePosition {
  return { source, topicId, partition: number, offset, ...NOTHING_READ }
}
