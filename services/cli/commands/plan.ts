import type { Command } from 'commander'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { checkPlan } from '../../engine/plan/checks.js'
import { loadPlan, programOf } from '../../program.js'
import { jobSettingsOf } from '../../stream/options.js'
import { flag, switchFlag } from '../flags/flag.js'
import { addJobFlags, type JobFlags, jobOptionsOf } from '../flags/job.js'
import { paramsOf } from '../flags/params.js'
import { addUpgradeFlags, type UpgradeFlags, upgradeOptionsOf } from '../flags/upgrade.js'
import { withCluster } from '../shared/cluster.js'
import { print } from '../terminal/print.js'
import { checkText, planMermaid, planText, viewOf } from '../terminal/print-plan.js'

interface PlanFlags extends JobFlags, UpgradeFlags {
  readonly format: 'text' | 'mermaid' | 'json'
  readonly check?: boolean
  readonly bounded?: boolean
}

const EXAMPLE = `
Examples:
  tidemark plan candles --format mermaid
  tidemark plan topologies/candles.ts --check --brokers localhost:9092`

export function define(command: Command): void {
  command
    .argument('<topology>', 'a name under topologies/, or the path of a module')
    .addOption(flag('--format <format>', 'how to print it').choices(['text', 'mermaid', 'json']).default('text'))
    .addOption(switchFlag('--check', 'compare it with the deployed job, and fail if a worker would be refused'))
    .addOption(switchFlag('--bounded', 'check it as a bounded run'))
  addJobFlags(addUpgradeFlags(command)).addHelpText('after', EXAMPLE).action(run)
}

async function run(topology: string, flags: PlanFlags): Promise<void> {
  const { format, check, bounded } = flags
  const json = format === 'json'
  if (check && format === 'mermaid') throw new UsageError('A check is printed as text or json.')
  const plan = await loadPlan(await programOf(topology, paramsOf(flags)))
  // Showing a plan needs no cluster.
  const settings = jobSettingsOf(plan, { ...jobOptionsOf(flags, check ? undefined : { brokers: [] }), bounded })
  const { appId } = settings
  if (!check) {
    const view = viewOf(plan, settings)
    return print({ json }, view, format === 'mermaid' ? planMermaid(view) : planText(view))
  }

  checkPlan(plan, settings.mode)
  const { checkUpgrade } = await import('../../stream/job/deployed-job.js')
  const found = await withCluster(settings.kafka, (cluster, signal) =>
    checkUpgrade(cluster, plan, { ...settings, ...upgradeOptionsOf(flags) }, signal),
  )
  const { changes = [], refusals = [] } = found ?? {}
  const generations = { deployed: found?.deployed.generation ?? null, generation: found?.record.generation ?? 1 }
  print({ json }, { appId, ok: refusals.length === 0, ...generations, changes, refusals }, checkText(appId, found))
  if (refusals.length > 0) throw new TidemarkError(refusals.join('\n'))
}
