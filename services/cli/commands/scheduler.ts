import { existsSync } from 'node:fs'
import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { toMillis, toPositiveMillis } from '../../engine/time/duration.js'
import { secretFrom } from '../../formats/secrets.js'
import { serve } from '../../http/server.js'
import { schedulerService } from '../../http/workflows/service.js'
import { findModule, listModules } from '../../loader.js'
import { type AlertChannel, mailChannel, webhookChannel } from '../../scheduler/alerts/alerts.js'
import { checkAddress, mailerFrom } from '../../scheduler/alerts/mail.js'
import { controlOf } from '../../scheduler/api/control.js'
import { Catalogue } from '../../scheduler/catalogue/catalogue.js'
import { readSettings } from '../../scheduler/catalogue/settings.js'
import { Scheduler } from '../../scheduler/scheduler.js'
import { systemClock } from '../../scheduler/time/clock.js'
import { flag } from '../flags/flag.js'
import { addHttpFlags, type HttpFlags, httpOptions } from '../flags/http.js'
import { interruptible } from '../terminal/interrupt.js'
import { createLog, type LogFlags, logLevelFlag } from '../terminal/logging.js'
import { addHistoryFlags, type HistoryFlags, launcherOf, withHistory } from '../workflows/setup.js'

interface Flags extends HistoryFlags, HttpFlags, LogFlags {
  readonly keep: string
  readonly drain: string
  readonly alertTo?: string
}

export function define(command: Command): void {
  addHttpFlags(addHistoryFlags(command))
    .argument('[workflows...]', 'names or paths (default: the workflows under topologies/)')
    .addOption(flag('--keep <duration>', 'how long an ended run stays in the history').default('400d'))
    .addOption(flag('--drain <duration>', 'on SIGTERM, how long the steps under way get to finish').default('20s'))
    .addOption(flag('--alert-to <addresses>', 'mail alerts to these, separated by commas'))
    .addOption(logLevelFlag())
    .addHelpText(
      'after',
      '\nAlerts are posted to TIDEMARK_WEBHOOK_URL, if it is set. Mail goes from TIDEMARK_MAIL_FROM\nthrough the server in TIDEMARK_SMTP_URL.\n\nExample:\n  tidemark scheduler monthly-orders --port 9464',
    )
    .action((modules: string[], flags: Flags) => interruptible((stop) => run(modules, flags, stop)))
}

async function run(modules: readonly string[], flags: Flags, stop: AbortSignal): Promise<void> {
  const log = await createLog(flags)
  const http = httpOptions(flags, log)
  const limits = { keep: toPositiveMillis(flags.keep, '--keep'), drain: toMillis(flags.drain, '--drain') }
  const channels = channelsOf(flags)
  // A module that cannot be loaded leaves the others to run. Without its settings, each might run with wrong ones.
  readSettings(flags.settings)
  const unknown = modules.find((name) => !listModules().has(name) && !existsSync(name))
  if (unknown !== undefined) await findModule(unknown, 'workflow')
  const catalogue = new Catalogue({ modules, settingsFile: flags.settings })
  await catalogue.refresh()

  await withHistory(flags, async (history) => {
    const launch = launcherOf(flags, history, log)
    const scheduler = new Scheduler({ catalogue, history, launch, log, channels, clock: systemClock, ...limits })
    const server = await serve(schedulerService(controlOf(scheduler)), http)
    log.info({}, `Serving ${catalogue.entries.map(({ name }) => name).join(', ') || 'no workflow yet'}`)
    try {
      await scheduler.serve(stop)
    } finally {
      await server.close()
    }
  })
}

function channelsOf({ alertTo }: Flags): AlertChannel[] {
  const webhook = webhookUrl()
  const to = alertTo ? alertTo.split(',').map((address) => checkAddress('--alert-to', address.trim())) : []
  return [...(webhook ? [webhookChannel(webhook)] : []), ...(to.length > 0 ? [mailChannel(mailerFrom(), to)] : [])]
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
