import type { Command } from 'commander'
import { flag, groupedPairs, namesFlag, type Pairs, pairsFlag } from '../flags/flag.js'
import { type JobFlags, jobOptionsOf } from '../flags/job.js'
import { addStateFlags, moveSinkFlag, type UpgradeFlags } from '../flags/upgrade.js'
import { addMaintenanceFlags, type MaintenanceFlags, maintain } from '../shared/maintenance-command.js'
import { plain, table } from '../terminal/print.js'

interface RebuildFlags extends MaintenanceFlags, JobFlags, UpgradeFlags {
  readonly history?: Pairs
  readonly rejects?: string
  readonly step?: readonly string[]
  readonly tableAsNow?: readonly string[]
  readonly sameKeys?: readonly string[]
}

const EXAMPLE = `
Examples:
  tidemark rebuild totals --brokers localhost:9092
  tidemark rebuild totals --brokers kafka:9092 --history orders=history/ --step revenue`

export function define(command: Command): void {
  command
    .argument('<topology>', 'the edited topology: a name under topologies/, or the path of a module')
    .addOption(
      pairsFlag('--history <source=path>', "files with a source's records from before its topic is whole (repeatable)"),
    )
    .option(
      '--step <name>',
      'rebuild this step too, although no edit shows (repeatable)',
      (name, earlier: string[] = []) => [...earlier, name],
    )
    .addOption(flag('--rejects <file>', 'keep the bad records of those files in this one, and carry on'))
    .addOption(
      namesFlag('--table-as-now <table>', 'join past records with this changed table as it is now (repeatable)'),
    )
    .addOption(namesFlag('--same-keys <sink>', 'say that the table in this shared topic loses no key (repeatable)'))
    .addOption(moveSinkFlag())
  addMaintenanceFlags(addStateFlags(command), true).addHelpText('after', EXAMPLE).action(run)
}

async function run(topology: string, flags: RebuildFlags): Promise<void> {
  const { rebuild } = await import('../../maintenance/rebuild.js')
  const { dropState, keepState, moveSink, rejects, step: steps, tableAsNow: tablesAsNow, sameKeys } = flags
  const { inputs, outputs } = jobOptionsOf(flags)
  await maintain(flags, async (options) => {
    const history = groupedPairs(flags.history ?? [])
    const { appId, changes, seconds } = await rebuild(topology, {
      ...options,
      inputs,
      outputs,
      dropState,
      keepState,
      moveSink,
      steps,
      tablesAsNow,
      sameKeys,
      history,
      rejects,
    })
    if (!changes.some(({ fate }) => fate === 'rebuilt'))
      return `Job "${appId}" has no new or incompatible step, so nothing was changed. To rebuild one all the same, name it with --step.`
    const rows = changes.map(({ id, fate, why }) => [id, fate, why])
    return plain(
      `${table(['step', 'state', 'why'], rows)}\n\nJob "${appId}" was rebuilt in ${seconds.toFixed(1)} s. Start its workers with this topology.`,
    )
  })
}
