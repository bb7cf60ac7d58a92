import { statSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import { secretFrom } from '../../formats/secrets.js'
import { flag } from './flag.js'

export interface MetricsFlags {
  readonly metricsFile?: string
  readonly pushgateway?: string
}

export function addMetricsFlags(command: Command): Command {
  return command
    .addOption(flag('--metrics-file <file>', "on success, write the run's metrics here, in Prometheus's format"))
    .addOption(flag('--pushgateway <url>', "on success, push the run's metrics to this Prometheus Pushgateway"))
}

/** Checks the flags now, before a long run, and gives the function to call after it. */
export function metricsPublisher(flags: MetricsFlags): (report: ReplayReport) => Promise<void> {
  const { metricsFile: file, pushgateway } = flags
  if (!file && !pushgateway) return async () => {}
  if (file && !statSync(dirname(file), { throwIfNoEntry: false })?.isDirectory()) {
    throw new UsageError(`--metrics-file: there is no folder ${dirname(file)}. Create it, or give another path.`)
  }
  if (pushgateway && !(URL.canParse(pushgateway) && /^https?:\/\/[^@?#]+$/.test(pushgateway))) {
    throw new UsageError(
      '--pushgateway takes a URL such as http://localhost:9091. A login goes in TIDEMARK_PUSHGATEWAY_AUTH, as USER:PASSWORD.',
    )
  }
  const auth = secretFrom('TIDEMARK_PUSHGATEWAY_AUTH')
  return async (report) => {
    const { publishReplayMetrics } = await import('../../http/metrics/publish.js')
    await publishReplayMetrics(report, { file, pushgateway, auth })
  }
}
