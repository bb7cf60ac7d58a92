/** A job's own topics: their names, how they are made, and what is asked of ones that an administrator made. */
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import { refreshedQueryOf } from '../../formats/sql/refreshed.js'
import type { Admin, OutputTopic } from '../../kafka/index.js'

/** A dead letter holds a whole record and more, and a row in the shuffle may be larger than its record. */
const MESSAGE_BYTES = String(8 * 2 ** 20)
const FOR_EVER = { 'cleanup.policy': 'delete', 'retention.ms': '-1', 'retention.bytes': '-1' }

interface Kind {
  readonly suffix: string
  readonly partitionForEachTask: boolean
  /** Settings without which data would be lost. */
  readonly needs: Readonly<Record<string, string>>
  readonly prefers: Readonly<Record<string, string>>
  /** Hosted clusters may not let these be set. */
  readonly segments?: Readonly<Record<string, string>>
}

const KINDS = {
  job: { suffix: 'job', partitionForEachTask: false, needs: FOR_EVER, prefers: {} },
  changelog: {
    suffix: 'changelog',
    partitionForEachTask: true,
    needs: { 'cleanup.policy': 'compact' },
    prefers: {},
    // Kafka never compacts the segment that is being written, and a restore must read all of it.
    segments: { 'segment.bytes': String(64 * 2 ** 20), 'segment.ms': String(3_600_000) },
  },
  shuffle: {
    suffix: 'shuffle',
    partitionForEachTask: true,
    needs: FOR_EVER,
    prefers: {},
    segments: { 'segment.bytes': String(64 * 2 ** 20) },
  },
  deadLetters: {
    suffix: 'dead-letters',
    partitionForEachTask: false,
    needs: { 'cleanup.policy': 'delete' },
    prefers: FOR_EVER,
  },
  late: { suffix: 'late', partitionForEachTask: false, needs: { 'cleanup.policy': 'delete' }, prefers: FOR_EVER },
  retries: { suffix: 'retries', partitionForEachTask: true, needs: FOR_EVER, prefers: {} },
  queries: {
    suffix: 'queries',
    partitionForEachTask: false,
    needs: {},
    prefers: {
      'cleanup.policy': 'delete',
      'retention.ms': '60000',
    },
    segments: {
      'segment.ms': '600000',
      'segment.bytes': String(64 * 2 ** 20),
    },
  },
} satisfies Record<string, Kind>

export type InternalKind = keyof typeof KINDS
export type InternalTopics = Record<Exclude<InternalKind, 'queries'>, OutputTopic>

export const INTERNAL_KINDS = Object.keys(KINDS) as InternalKind[]
/** A job runs without the other, and then answers look-ups only on the worker that has the key. */
const NEEDED_KINDS = INTERNAL_KINDS.filter((kind) => kind !== 'queries')

/** The kinds that a job makes anew when its state moves, as a topic's partitions cannot be changed in one step with its job. */
export const MOVING_KINDS = INTERNAL_KINDS.filter((kind) => KINDS[kind].partitionForEachTask)

/** `set` is the job's `topicSet`. */
export function internalTopic(appId: string, kind: InternalKind, set?: number): string {
  return `${appId}-${KINDS[kind].suffix}${set !== undefined && KINDS[kind].partitionForEachTask ? `-${set}` : ''}`
}

export function isInternalTopic(appId: string, topic: string): boolean {
  const set = /-(\d+)$/.exec(topic)?.[1]
  return INTERNAL_KINDS.some(
    (kind) => internalTopic(appId, kind, set === undefined ? undefined : Number(set)) === topic,
  )
}

/** Has the rows that a source's query has given. */
export function queryTopic(appId: string, source: string): string {
  return `${appId}-table-${source}`
}

export async function ensureQueryTopics(admin: Admin, appId: string, plan: Plan, signal: AbortSignal): Promise<void> {
  const configs = { 'max.message.bytes': MESSAGE_BYTES, 'cleanup.policy': 'compact' }
  const wanted = plan.sources
    .filter(refreshedQueryOf)
    .map(({ name }) => ({ name: queryTopic(appId, name), partitions: 1, configs }))
  if (wanted.length > 0) await admin.createTopics(wanted, signal)
}

/** Of a task, of the command that retries dead letters, or of whatever loads state into the changelog. */
export function transactionalId(appId: string, task: number | 'retry' | 'load'): string {
  return `${appId}-task-${task}`
}

export function checkAppId(appId: string): string {
  if (/^[A-Za-z0-9_][\w.-]{0,199}$/.test(appId)) return appId
  throw new UsageError(
    `The app id ${JSON.stringify(appId)} cannot be part of a topic's name. Use letters, digits, "_", "." and "-".`,
  )
}

export interface MadeTopics {
  readonly topics: InternalTopics
  /** How long the changelog keeps a deletion. */
  readonly tombstoneMs: number
}

export function createInternalTopics(
  admin: Admin,
  appId: string,
  kinds: readonly InternalKind[],
  taskCount: number,
  signal: AbortSignal,
  set?: number,
): ReturnType<Admin['createTopics']> {
  const wanted = kinds.map((kind) => ({
    name: internalTopic(appId, kind, set),
    partitions: KINDS[kind].partitionForEachTask ? taskCount : 1,
    configs: { 'max.message.bytes': MESSAGE_BYTES, ...KINDS[kind].prefers, ...KINDS[kind].needs },
    wishes: (KINDS[kind] as Kind).segments,
  }))
  return admin.createTopics(wanted, signal)
}

/** The changelog comes first: whoever creates it decides the number of tasks, also when workers start together. */
export async function ensureInternalTopics(
  admin: Admin,
  appId: string,
  tasks: number,
  signal: AbortSignal,
  set?: number,
): Promise<MadeTopics> {
  const create = (kinds: readonly InternalKind[], taskCount: number): ReturnType<Admin['createTopics']> =>
    createInternalTopics(admin, appId, kinds, taskCount, signal, set)
  const [{ partitions: taskCount }] = await create(['changelog'], tasks)
  await create(NEEDED_KINDS, taskCount)

  let tombstoneMs = 0
  const checked = NEEDED_KINDS.map(async (kind) => {
    const name = internalTopic(appId, kind, set)
    const [topic, configs] = await Promise.all([
      admin.outputTopic(name, undefined, signal),
      admin.describeConfigs(name, signal),
    ])
    const refuse = (has: string, needs: string): never => {
      throw new TidemarkError(
        `Topic "${name}" has ${has}, and the job needs ${needs}. Change it, or delete it and let the job make it.`,
      )
    }
    if (KINDS[kind].partitionForEachTask && topic.partitions !== taskCount) {
      refuse(`${topic.partitions} partitions`, `${taskCount}, as many as its changelog has`)
    }
    for (const [setting, value] of Object.entries(KINDS[kind].needs)) {
      if (configs[setting] !== value) refuse(`${setting}=${configs[setting]}`, `${setting}=${value}`)
    }
    if (kind === 'changelog') tombstoneMs = Number(configs['delete.retention.ms'])
    return [kind, topic]
  })
  return { topics: Object.fromEntries(await Promise.all(checked)), tombstoneMs }
}
