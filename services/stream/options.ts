import { UsageError } from '../engine/diagnostics/errors.js'
import { TOPIC_NAME } from '../engine/operators/sink-addressing.js'
import { checkPlan } from '../engine/plan/checks.js'
import type { Plan } from '../engine/plan/plan.js'
import type { SinkStep, SourceStep } from '../engine/plan/steps.js'
import type { RegistryConfig } from '../formats/registry/config.js'
import { refreshedQueryOf } from '../formats/sql/refreshed.js'
import type { KafkaConfig } from '../kafka/config.js'
import { isSelection } from '../kafka/topic-selection.js'
import { defaultMemory, LEAST_MEMORY } from '../store/memory.js'
import { checkAppId, queryTopic } from './job/internal-topics.js'
import {
  DEFAULT_MAX_BAD_IN_A_ROW,
  DEFAULT_STATE_DIR,
  type JobSettings,
  type LiveSettings,
  ROUTED,
  type UpgradeSettings,
} from './settings.js'

/** Which job is meant. Each is the flag of the same name. */
export interface JobOptions {
  readonly kafka: KafkaConfig
  readonly registry?: RegistryConfig
  readonly appId?: string
  /** Topics by the name of the source or sink, where the topic has another name. A source takes a list or a pattern too. */
  readonly inputs?: Readonly<Record<string, string | readonly string[]>>
  readonly outputs?: Readonly<Record<string, string>>
  readonly bounded?: boolean
}

export interface LiveOptions
  extends JobOptions,
    Pick<UpgradeSettings, 'dropState' | 'keepState' | 'moveSink' | 'rollback' | 'from'> {
  readonly tasks?: number
  /** A snapshot's folder, or its `s3://` URL, that a new job begins from. A job that exists ignores it. */
  readonly fromState?: string
  /** By source: where such a job begins to read it. A number is a Kafka timestamp. */
  readonly start?: LiveSettings['start']
  readonly threads?: number
  readonly stateDir?: string
  /** In bytes. */
  readonly memory?: number
  readonly standbys?: number
  readonly maxBadInARow?: number
}

export function jobSettingsOf(plan: Plan, options: JobOptions): JobSettings {
  const appId = checkAppId(options.appId ?? plan.name)
  return {
    kafka: { ...options.kafka, clientId: options.kafka.clientId ?? appId },
    messages: { registry: options.registry },
    appId,
    mode: options.bounded ? 'bounded' : 'live',
    inputs: { ...topicsOf(plan, 'source', plan.sources, options.inputs), ...queryTopicsOf(plan, appId, options) },
    outputs: topicsOf(plan, 'sink', plan.sinks, options.outputs),
  }
}

/** Also checks that the plan can run in this mode. */
export function liveSettingsOf(plan: Plan, options: LiveOptions): LiveSettings {
  const job = jobSettingsOf(plan, options)
  checkPlan(plan, job.mode)
  const {
    tasks,
    threads = 1,
    standbys = 0,
    stateDir = DEFAULT_STATE_DIR,
    memory = defaultMemory(),
    maxBadInARow = DEFAULT_MAX_BAD_IN_A_ROW,
  } = options
  if (memory < LEAST_MEMORY) throw new UsageError(`--memory must be at least ${LEAST_MEMORY / 2 ** 20}m.`)
  const { dropState, keepState, moveSink, rollback, from, fromState, start } = options
  if (fromState !== undefined && (from !== undefined || options.bounded))
    throw new UsageError(
      `A job that begins from a snapshot is live, and goes on from its cut. Leave out ${options.bounded ? '--bounded' : '--from'}.`,
    )
  const unknown = Object.keys(start ?? {}).find((name) => !plan.sources.some((source) => source.name === name))
  if (unknown !== undefined) throw new UsageError(`Topology "${plan.name}" has no source "${unknown}".`)
  if (fromState === undefined && Object.keys(start ?? {}).length > 0)
    throw new UsageError('--start goes with --from-state. Without a snapshot, use --from.')
  if (from !== undefined && !Number.isSafeInteger(from))
    throw new UsageError(`A job starts from a time in whole milliseconds, not ${from}.`)
  return {
    ...job,
    dropState,
    keepState,
    moveSink,
    rollback,
    from,
    fromState,
    start,
    tasks,
    threads,
    stateDir,
    memory,
    standbys,
    maxBadInARow,
  }
}

function queryTopicsOf({ sources }: Plan, appId: string, { inputs = {}, bounded }: JobOptions): Record<string, string> {
  const names = sources.filter(refreshedQueryOf).map(({ name }) => name)
  const bound = names.find((name) => Object.hasOwn(inputs, name) && inputs[name] !== queryTopic(appId, name))
  if (bound !== undefined)
    throw new UsageError(`Table "${bound}" is read by its query. Leave out --in ${bound}, or the query's refresh.`)
  if (bounded && names.length > 0)
    throw new UsageError(
      `Table "${names[0]}" is read by a query, which a bounded run does not do. Use tidemark replay with --in NAME=kafka:TOPIC.`,
    )
  return Object.fromEntries(names.map((name) => [name, queryTopic(appId, name)]))
}

function topicsOf(
  plan: Plan,
  role: string,
  steps: readonly (SourceStep | SinkStep)[],
  given: Readonly<Record<string, string | readonly string[]>> = {},
): Record<string, string> {
  const names = steps.map(({ name }) => name)
  const unknown = Object.keys(given).find((name) => !names.includes(name))
  if (unknown !== undefined)
    throw new UsageError(`Topology "${plan.name}" has no ${role} "${unknown}". Its ${role}s: ${names.join(', ')}.`)
  const topicOf = (step: SourceStep | SinkStep): string => {
    const { name } = step
    const topic = Object.hasOwn(given, name) ? [given[name]].flat().join() : undefined
    if (step.kind === 'sink' && step.topicOf) {
      if (topic === undefined) return ROUTED
      throw new UsageError(`Sink "${name}" has a function that names its topics. Leave out --out ${name}=${topic}.`)
    }
    if (topic === undefined) return (step.kind === 'source' && step.topics) || name
    if (step.kind === 'source' ? isSelection(topic) : TOPIC_NAME.test(topic)) return topic
    throw new UsageError(
      `"${topic}" is not the name of a topic. A live run reads and writes topics; for files use tidemark replay.`,
    )
  }
  return Object.fromEntries(steps.map((step) => [step.name, topicOf(step)]))
}
