import type { Command } from 'commander'
import { MOST_TASKS } from '../../stream/settings.js'
import { countFlag } from '../flags/flag.js'
import { addMaintenanceFlags, type MaintenanceFlags, maintain } from '../shared/maintenance-command.js'
import { counted } from '../terminal/print.js'

const EXAMPLE = `
Example:
  tidemark rescale totals --brokers localhost:9092 --tasks 32`

export function define(command: Command): void {
  command
    .argument('<topology>', 'the topology that the job runs: a name under topologies/, or the path of a module')
    .addOption(countFlag('--tasks <count>', 'how many tasks the job is to have', 1, MOST_TASKS).makeOptionMandatory())
  addMaintenanceFlags(command).addHelpText('after', EXAMPLE).action(run)
}

async function run(topology: string, flags: MaintenanceFlags & { readonly tasks: number }): Promise<void> {
  const { rescale } = await import('../../maintenance/rescale.js')
  await maintain(flags, async (options) => {
    const { appId, tasksBefore, tasks, seconds } = await rescale(topology, { ...options, tasks: flags.tasks })
    if (tasks === tasksBefore) return `Job "${appId}" already has ${counted(tasks, 'task')}.`
    return `Job "${appId}" went from ${tasksBefore} to ${counted(tasks, 'task')} in ${seconds.toFixed(1)} s. Start its workers again.`
  })
}
