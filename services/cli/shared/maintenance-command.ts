/** What the commands share that work on a live job's state. */
import type { Command } from 'commander'
import { CancelledError } from '../../engine/diagnostics/errors.js'
import type { MaintenanceOptions } from '../../maintenance/options.js'
import { quietFlag } from '../flags/files.js'
import { sizeFlag } from '../flags/flag.js'
import { addJobFlags, type JobFlags } from '../flags/job.js'
import { kafkaConfigOf } from '../flags/kafka.js'
import { paramsOf } from '../flags/params.js'
import { COMMAND_PATIENCE_MS, registryConfig } from '../flags/registry.js'
import { interruptible } from '../terminal/interrupt.js'
import { ProgressBar } from '../terminal/progress-bar.js'
import { warningsOnly } from './cluster.js'

export interface MaintenanceFlags extends Omit<JobFlags, 'in' | 'out'> {
  readonly memory?: number
  readonly quiet?: boolean
}

/** With `namesTopics` it takes `--in` and `--out` too. */
export function addMaintenanceFlags(command: Command, namesTopics = false): Command {
  command
    .addOption(sizeFlag('--memory <size>', "memory to use before temporary files (default: by the container's limit)"))
    .addOption(quietFlag())
  return addJobFlags(command, namesTopics)
}

/** Runs the work under a progress bar, and prints the sentence that it gives. */
export function maintain(
  flags: MaintenanceFlags,
  work: (options: MaintenanceOptions) => Promise<string>,
): Promise<void> {
  const { appId, memory, quiet } = flags
  const bar = new ProgressBar(!quiet)
  return interruptible(async (signal) => {
    try {
      const outcome = await work({
        ...{
          kafka: kafkaConfigOf(flags),
          registry: registryConfig(flags, COMMAND_PATIENCE_MS),
          params: paramsOf(flags),
        },
        ...{ appId, memory, signal, log: warningsOnly },
        onProgress: (progress) => bar.show(progress),
      }).finally(() => bar.clear())
      if (!quiet) console.log(outcome)
    } catch (error) {
      throw signal.aborted ? new CancelledError('Cancelled.') : error
    }
  })
}
