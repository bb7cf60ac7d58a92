/** What the commands share that act on a deployed job, which either its topology or its app id names. */
import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { Plan } from '../../engine/plan/plan.js'
import type { MessageSettings } from '../../formats/messages/settings.js'
import { loadPlan, type Program, programOf } from '../../program.js'
import type { DeployedJob } from '../../stream/job/deployed-job.js'
import { checkAppId } from '../../stream/job/internal-topics.js'
import { switchFlag } from '../flags/flag.js'
import { addJobFlags, type JobFlags } from '../flags/job.js'
import { kafkaConfigOf } from '../flags/kafka.js'
import { paramsOf } from '../flags/params.js'
import { COMMAND_PATIENCE_MS, registryConfig } from '../flags/registry.js'
import { withCluster } from './cluster.js'

export interface NamedJob extends DeployedJob {
  readonly program: Program | undefined
  readonly plan: Plan | undefined
  readonly messages: MessageSettings
}

export interface JsonFlags {
  readonly json?: boolean
}

export function addJsonFlag(command: Command): Command {
  return command.addOption(switchFlag('--json', 'print JSON'))
}

export function addJobArguments(command: Command): Command {
  return addJobFlags(command.argument('[topology]', "the job's topology, if --app-id does not name the job"))
}

export async function withJob(
  topology: string | undefined,
  flags: JobFlags,
  work: (job: NamedJob) => Promise<void>,
): Promise<void> {
  const program = topology === undefined ? undefined : await programOf(topology, paramsOf(flags))
  const plan = program && (await loadPlan(program))
  const name = flags.appId ?? plan?.name
  if (name === undefined) throw new UsageError('Say which job is meant, by its topology or with --app-id.')
  const appId = checkAppId(name)
  const messages = { registry: registryConfig(flags, COMMAND_PATIENCE_MS) }
  await withCluster(kafkaConfigOf(flags), async (cluster, signal) => {
    const { deployedJob } = await import('../../stream/job/deployed-job.js')
    await work({ cluster, appId, signal, program, plan, messages, record: await deployedJob(cluster, appId, signal) })
  })
}

export const timeText = (millis: number): string => new Date(millis).toISOString().replace('.000Z', 'Z')
