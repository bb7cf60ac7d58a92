import type { Command } from 'commander'
import { toMillis, toPositiveMillis } from '../../engine/duration.js'
import { UsageError } from '../../engine/errors.js'
import { secretFrom } from '../../formats/secrets.js'
import { serve } from '../../http/server.js'
import { schedulerService } from '../../http/workflows/service.js'
import { Catalogue } from '../../scheduler/catalogue.js'
import { systemClock } from '../../scheduler/clock.js'
import { Scheduler } from '../../scheduler/scheduler.js'
import { flag } from '../flags.js'
import { addHttpFlags, type HttpFlags, httpOptions } from '../http-flags.js'
import { interruptible } from '../interrupt.js'
import { createLog, type LogFlags, logLevelFlag } from '../logging.js'
import { addHistoryFlags, type HistoryFlags, launcherOf, withHistory } from '../workflow-setup.js'

interface Flags extends HistoryFlags, HttpFlags, LogFlags {
  readonly keep: string
  readonly drain: string
}

export function define(command: Command): void {
  addHttpFlags(addHistoryFlags(command))
    .argument('[workflows...]', 'names or paths (default: the workflows under topologies/)')
    .addOption(flag('--keep <duration>', 'how long an ended run stays in the history').default('400d'))
    .addOption(flag('--drain <duration>', 'on SIGTERM, how long running runs get to finish').default('20s'))
    .addOption(logLevelFlag())
    .addHelpText(
      'after',
      '\nAlerts are posted to TIDEMARK_WEBHOOK_URL, if it is set.\n\nExample:\n  tidemark scheduler monthly-orders --port 9464',
    )
    .action((modules: string[], flags: Flags) => interruptible((stop) => run(modules, flags, stop)))
}

async function run(modules: readonly string[], flags: Flags, stop: AbortSignal): Promise<void> {
  const log = await createLog(flags)
  const http = httpOptions(flags, log)
  const limits = { keep: toPositiveMillis(flags.keep, '--keep'), drain: toMillis(flags.drain, '--drain') }
  const webhook = webhookUrl()
  const catalogue = new Catalogue({ modules, settingsFile: flags.settings })
  await catalogue.refresh()
  const problems = [...catalogue.problems, ...catalogue.schedulingProblems()]
  if (problems.length > 0) throw new UsageError(problems.join('\n'))

  await withHistory(flags, async (history) => {
    const launch = launcherOf(flags, history, log)
    const scheduler = new Scheduler({ catalogue, history, launch, log, webhook, clock: systemClock, ...limits })
    const server = await serve(schedulerService(scheduler), http)
    log.info({}, `Serving ${catalogue.entries.map(({ workflow }) => workflow.name).join(', ')}`)
    try {
      await scheduler.serve(stop)
    } finally {
      await server.close()
    }
  })
}

function webhookUrl(): string | undefined {
  const text = secretFrom('TIDEMARK_WEBHOOK_URL')
  if (text === undefined) return undefined
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return text
  throw new UsageError(
    'TIDEMARK_WEBHOOK_URL must be an http or https URL. Put a secret in its path or query, not before its host.',
  )
}
