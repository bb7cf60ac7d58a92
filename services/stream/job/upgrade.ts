/** Whether a plan may take a job over, and the generation that the job then has. Nothing here changes anything in Kafka. */

import { isDeepStrictEqual } from 'node:util'
import type { Plan } from '../../engine/plan/plan.js'
import { Admin, type Cluster } from '../../kafka/index.js'
import { withoutIds } from '../../upgrade/columns.js'
import { lostState, type StateChange } from '../../upgrade/compare.js'
import { named, withoutFieldForms } from '../../upgrade/stored-parts.js'
import type { UpgradeSettings } from '../settings.js'
import { comparePlans } from './compare-plans.js'
import { desiredJobRecord, type JobTopics } from './desired-job.js'
import { encodingClashes, withEncodings } from './encodings.js'
import { isReset, type JobRecord } from './job-record.js'
import { DELETE_JOB } from './position-errors.js'
import { readCheckpoints } from './read-checkpoints.js'
import { UpgradeApprovals } from './upgrade-approvals.js'

export interface Upgrade {
  /** The latest of the history itself, if nothing changes. */
  readonly record: JobRecord
  readonly changes: readonly StateChange[]
  /** Sentences. With none it can go ahead. */
  readonly refusals: readonly string[]
}

export async function planUpgrade(
  cluster: Cluster,
  plan: Plan,
  settings: UpgradeSettings,
  topics: JobTopics,
  history: readonly JobRecord[],
  signal: AbortSignal,
): Promise<Upgrade> {
  const { appId, mode, dropState = [], keepState = [], moveSink = [] } = settings
  const admin = new Admin(cluster)
  const approvals = new UpgradeApprovals(
    { 'drop-state': dropState, 'keep-state': keepState, 'move-sink': moveSink },
    history,
  )
  const latest = history.at(-1)
  const from = latest ? latest.from : settings.from
  const generation = (latest?.generation ?? 0) + 1
  const wanted = withEncodings(
    await desiredJobRecord(admin, plan, topics, { ...latest, generation, mode, from }, signal),
    plan,
    settings.messages?.registry !== undefined,
  )
  const stored = latest ?? { ...wanted, sources: {}, sinks: {}, stages: {} }
  const read = Object.values(stored.sources).flatMap(({ joined = [] }) => joined.map(({ name }) => name))
  const found = read.length === 0 ? [] : await admin.describeTopics(read, signal)
  const deleted = read.filter((_, at) => found[at] === undefined)
  const permitted = {
    dropState: approvals.names('drop-state'),
    keepState: approvals.names('keep-state'),
    rebuilds: settings.rebuilds,
  }
  let comparison = comparePlans(plan, stored, wanted, permitted, deleted)
  // As when a job stopped at its first record and asked for a schema. No value of the old types is held.
  const isRetyped = stored.changelogId === wanted.changelogId && comparison.changes.some(({ retyping }) => retyping)
  if (isRetyped && (await stoppedUnused(cluster, appId, stored, signal)))
    comparison = comparePlans(plan, withoutFieldForms(stored), wanted, permitted, deleted)
  const { changes, problems, merged } = comparison
  const isChanged =
    changes.some(({ fate }) => fate === 'rebuilt') || !isDeepStrictEqual(outlineOf(stored), outlineOf(merged))

  const refusals = [
    ...misfits(stored, wanted, isChanged && !isDeepStrictEqual(outlineOf(stored), outlineOf(asFormat1(merged)))),
    ...problems,
    ...refusalsOf(changes, wanted, approvals),
    ...movedSinks(stored, wanted, approvals),
    ...encodingClashes(stored, wanted),
  ]
  if (settings.from !== undefined && settings.from !== from) {
    const start = from === undefined ? 'its earliest records' : new Date(from).toISOString()
    refusals.push(`It started from ${start}, and --from is for a new job. Leave that out, or use tidemark reset --to.`)
  }
  // An old worker that restarts in the middle of an upgrade must not undo it.
  const earlier = history
    .slice(history.findLastIndex(isReset) + 1)
    .findLast((record) => isDeepStrictEqual(outlineOf(record), outlineOf(merged)))
  if (isChanged && earlier && !settings.rollback && (await admin.describeGroup(appId, signal)).members.length > 0) {
    refusals.push(
      `This is the plan of its generation ${earlier.generation}, and it is running generation ${stored.generation}. ` +
        'To go back, add --rollback, or stop its workers first.',
    )
  }
  return { record: isChanged ? { ...merged, permits: approvals.all } : stored, changes, refusals }
}

async function stoppedUnused(cluster: Cluster, appId: string, job: JobRecord, signal: AbortSignal): Promise<boolean> {
  // Asked first, or a worker could commit and leave between the two questions.
  if ((await new Admin(cluster).describeGroup(appId, signal)).members.length > 0) return false
  const { checkpoints } = await readCheckpoints(cluster, appId, job, 'highWatermark', signal)
  return checkpoints.every(
    (last) => !last || (last.digest?.entries === 0 && last.positions.every(({ count }) => count === 0)),
  )
}

/** Its mere migration is no change to a bounded run. */
function asFormat1(record: JobRecord): JobRecord {
  const stages = Object.entries(withoutFieldForms(record).stages).map(([id, stage]) => [
    id,
    { ...stage, columns: undefined },
  ])
  const sources = Object.entries(record.sources).map(([name, source]) => [name, { ...source, timeFunction: undefined }])
  return { ...record, format: 1, sources: Object.fromEntries(sources), stages: Object.fromEntries(stages) }
}

/** What tells one plan from another, without the history of its parts. */
function outlineOf({ format, sources, sinks, stages }: JobRecord): unknown {
  const each = <T>(parts: Readonly<Record<string, T>>, pick: (part: T) => unknown): Map<string, unknown> =>
    new Map(Object.entries(parts).map(([name, part]) => [name, pick(part)]))
  return [
    each(sources, ({ id, shape, timeFunction }) => [id, shape, timeFunction]),
    each(sinks, ({ id }) => id),
    each(stages, ({ shape, schemas, columns, functions, fieldForms }) => [
      shape,
      fieldForms?.at(-1)?.map(([input, path, form]) => [input, path, form]),
      functions,
      schemas.at(-1),
      withoutIds(columns?.at(-1) ?? []),
    ]),
    format,
  ]
}

function misfits(stored: JobRecord, wanted: JobRecord, isChanged: boolean): string[] {
  if (stored.changelogId !== wanted.changelogId || stored.shuffleId !== wanted.shuffleId)
    return [`Its changelog or shuffle topic was deleted, and its state went with it. ${DELETE_JOB}`]
  if (stored.taskCount !== wanted.taskCount)
    return [`It has ${stored.taskCount} tasks, and its changelog now has ${wanted.taskCount} partitions. ${DELETE_JOB}`]
  if (isReset(stored)) return []
  const another = 'To start a new job, give another --app-id.'
  if (stored.mode === 'live')
    return wanted.mode === 'live' ? [] : [`That is a live job, and this is a bounded run. ${another}`]
  if (wanted.mode === 'live') return [`That is a bounded run, whose state cannot go on live. ${another}`]
  return isChanged ? [`It is a bounded run, which cannot change its sources, steps or sinks. ${another}`] : []
}

/** A second worker with another `--out` would otherwise take its tasks' results from the real sink. */
function movedSinks(stored: JobRecord, wanted: JobRecord, approvals: UpgradeApprovals): string[] {
  return Object.entries(wanted.sinks).flatMap(([name, { topic }]) => {
    const was = named(stored.sinks, name)?.topic ?? topic
    if (was === topic || stored.mode === 'bounded' || approvals.names('move-sink').includes(name)) return []
    return [
      `Its sink "${name}" writes to topic "${was}", and this worker's to "${topic}".`,
      ...approvals.explain('move-sink', [name]),
      `To move the sink for the whole job, add ${approvals.needed('move-sink', name)}. To run a second job, give another --app-id.`,
    ]
  })
}

function refusalsOf(changes: readonly StateChange[], wanted: JobRecord, approvals: UpgradeApprovals): string[] {
  const { sentences, steps, edited } = lostState(changes, (flag, step) => approvals.needed(flag, step))
  if (steps.length === 0) return []
  const flags = steps.map((step) => approvals.needed('drop-state', step)).join(' ')
  const canRebuild = changes.some(({ id, fate }) => fate === 'incompatible' && named(wanted.stages, id))
  return [
    ...sentences,
    ...approvals.explain('keep-state', edited),
    ...approvals.explain('drop-state', steps),
    ...(canRebuild ? ['To compute it anew, stop the job and run tidemark rebuild.'] : []),
    `To go on without it, add ${flags}. Or start the job over with tidemark reset, or a new one with another --app-id.`,
  ]
}
