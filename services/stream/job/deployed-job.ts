/** A job as Kafka has it, for the commands that look at one from outside. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { MessageSettings } from '../../formats/messages/settings.js'
import { Admin, type Cluster } from '../../kafka/index.js'
import { named } from '../../upgrade/stored-parts.js'
import { type JobOptions, jobSettingsOf } from '../options.js'
import { type JobSettings, ROUTED, type UpgradeSettings } from '../settings.js'
import { describeExternalTopics } from './desired-job.js'
import { internalTopic } from './internal-topics.js'
import { isLoading, isReset, type JobRecord, readJobHistory } from './job-record.js'
import { planUpgrade, type Upgrade } from './upgrade.js'

export async function historyOf(cluster: Cluster, appId: string, signal: AbortSignal): Promise<JobRecord[]> {
  const [topic] = await new Admin(cluster).describeTopics([internalTopic(appId, 'job')], signal)
  return topic ? readJobHistory(cluster, topic.name, signal) : []
}

export async function deployedJob(cluster: Cluster, appId: string, signal: AbortSignal): Promise<JobRecord> {
  const record = (await historyOf(cluster, appId, signal)).at(-1)
  if (record) return record
  throw new TidemarkError(`There is no job "${appId}" on this cluster. Check --app-id and --brokers.`)
}

/** The settings that name the job's own topics, so that a command need not be given them again. */
export function settingsOfJob(
  { cluster, appId, record }: DeployedJob,
  plan: Plan,
  messages: MessageSettings,
  given: Pick<JobOptions, 'inputs' | 'outputs'> = {},
): JobSettings {
  const topicsOf = (
    steps: readonly { name: string }[],
    parts: Readonly<Record<string, { topic: string }>>,
  ): Record<string, string> =>
    Object.fromEntries(
      steps.flatMap(({ name }) =>
        (named(parts, name)?.topic ?? ROUTED) === ROUTED ? [] : [[name, parts[name].topic]],
      ),
    )
  const inputs = { ...topicsOf(plan.sources, record.sources), ...given.inputs }
  const outputs = {
    ...topicsOf(
      plan.sinks.filter(({ topicOf }) => !topicOf),
      record.sinks,
    ),
    ...given.outputs,
  }
  return { ...jobSettingsOf(plan, { kafka: cluster.config, appId, inputs, outputs }), messages, mode: record.mode }
}

/** For a command that runs the job's steps on its state. */
export async function refuseOtherPlan(job: DeployedJob, plan: Plan, messages: MessageSettings): Promise<void> {
  const { cluster, appId, record, signal } = job
  if (isLoading(record)) throw new TidemarkError(`Job "${appId}" is still being loaded from its snapshot.`)
  if (isReset(record)) throw new TidemarkError(`Job "${appId}" has been reset, and has not run since.`)
  const namesAll = (steps: readonly { name: string }[], parts: object): boolean =>
    steps.length === Object.keys(parts).length && steps.every(({ name }) => Object.hasOwn(parts, name))
  const check =
    namesAll(plan.sources, record.sources) && namesAll(plan.sinks, record.sinks)
      ? await checkUpgrade(cluster, plan, { ...settingsOfJob(job, plan, messages), rollback: true }, signal)
      : undefined
  if (check?.refusals.length === 0 && check.record.generation === record.generation) return
  throw new TidemarkError(
    `This is not the topology that job "${appId}" runs, or its topics have changed. ` +
      'Give the deployed one, with its --param flags. tidemark plan --check shows what differs.',
  )
}

export interface Check extends Upgrade {
  readonly deployed: JobRecord
}

/** What a worker with this plan would find. Undefined if there is no such job. */
export async function checkUpgrade(
  cluster: Cluster,
  plan: Plan,
  settings: UpgradeSettings,
  signal: AbortSignal,
): Promise<Check | undefined> {
  const { appId } = settings
  const admin = new Admin(cluster)
  const history = await historyOf(cluster, appId, signal)
  const deployed = history.at(-1)
  if (deployed === undefined || isLoading(deployed)) return undefined
  const ends = await describeExternalTopics(admin, settings, signal)
  const own = (['changelog', 'shuffle'] as const).map((kind) => internalTopic(appId, kind, deployed.topicSet))
  const [changelog, shuffle] = await admin.describeTopics(own, signal)
  return { deployed, ...(await planUpgrade(cluster, plan, settings, { ...ends, changelog, shuffle }, history, signal)) }
}

export interface DeployedJob {
  readonly cluster: Cluster
  readonly appId: string
  readonly record: JobRecord
  readonly signal: AbortSignal
}
