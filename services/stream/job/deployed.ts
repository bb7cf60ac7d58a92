/** A job as Kafka has it, for the commands that look at one from outside. */
import { TidemarkError } from '../../engine/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import { Admin, type Cluster } from '../../kafka/index.js'
import type { UpgradeSettings } from '../settings.js'
import { type JobRecord, readJobHistory } from './record.js'
import { internalTopic } from './topics.js'
import { planUpgrade, type Upgrade } from './upgrade.js'
import { describeEnds } from './wanted.js'

async function historyOf(cluster: Cluster, appId: string, signal: AbortSignal): Promise<JobRecord[]> {
  const [topic] = await new Admin(cluster).describeTopics([internalTopic(appId, 'job')], signal)
  return topic ? readJobHistory(cluster, topic.name, signal) : []
}

export async function deployedJob(cluster: Cluster, appId: string, signal: AbortSignal): Promise<JobRecord> {
  const record = (await historyOf(cluster, appId, signal)).at(-1)
  if (record) return record
  throw new TidemarkError(`There is no job "${appId}" on this cluster. Check --app-id and --brokers.`)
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
  if (deployed === undefined) return undefined
  const ends = await describeEnds(admin, settings, signal)
  const own = [internalTopic(appId, 'changelog'), internalTopic(appId, 'shuffle')]
  const [changelog, shuffle] = await admin.describeTopics(own, signal)
  return { deployed, ...(await planUpgrade(admin, plan, settings, { ...ends, changelog, shuffle }, history, signal)) }
}
