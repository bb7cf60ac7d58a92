import type { Command } from 'commander'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { partitionNumbered } from '../../stream/job/source-partitions.js'
import { countFlag, flag, switchFlag } from '../flags/flag.js'
import { addJobArguments, withJob } from '../shared/job-command.js'
import { type FilterFlags, filterOf } from '../shared/side-output-command.js'
import { confirm } from '../terminal/confirm.js'
import { counted, plain } from '../terminal/print.js'

const EXAMPLE = `
Example:
  tidemark skip candles --brokers localhost:9092 --source trades --partition 0`

export function define(command: Command): void {
  addJobArguments(command)
    .addOption(flag('--source <name>', 'only the positions in this source'))
    .addOption(countFlag('--partition <number>', 'only the one in this partition', 0, 2 ** 31))
    .addOption(switchFlag('--yes', 'do it without asking'))
    .addHelpText('after', EXAMPLE)
    .action(run)
}

function run(topology: string | undefined, flags: FilterFlags & { readonly yes?: boolean }): Promise<void> {
  return withJob(topology, flags, async (job) => {
    const [{ refuseRunning }, { applySkips, findSkips }] = await Promise.all([
      import('../../stream/job/reset.js'),
      import('../../stream/job/skip.js'),
    ])
    const { appId, record, signal } = job
    await refuseRunning(job)
    const skips = await findSkips(job, filterOf(flags, record.sources))
    if (skips.length === 0) {
      throw new TidemarkError(
        `Job "${appId}" can read on from where it stands, so nothing was skipped. Start it, and run this once it has stopped at the trouble.`,
      )
    }
    const moves = skips.map(
      ({ source, partition, from, to, reason }) =>
        `Partition ${partitionNumbered(record.sources[source], partition)?.partition} of source "${source}" goes from offset ${from} to ${to}. ${reason}`,
    )
    console.log(plain([`This moves job "${appId}", which keeps its state:`, ...moves].join('\n  - ')))
    if (!flags.yes) await confirm(appId, signal)
    await applySkips(job, skips)
    console.log(
      `Moved ${counted(skips.length, 'position')}. The job goes on with its next worker, and tidemark status lists what was passed over.`,
    )
  })
}
