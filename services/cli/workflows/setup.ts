/** What `tidemark workflow` and `tidemark scheduler` share: where the history and the settings are, and how runs start. */
import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import { secretFrom } from '../../formats/secrets.js'
import type { Launcher } from '../../scheduler/dispatch/dispatcher.js'
import { openHistory, type RunHistory } from '../../scheduler/history/database.js'
import { markInterrupted } from '../../scheduler/history/run-transitions.js'
import { processLauncher } from '../../scheduler/processes/launcher.js'
import { flag } from '../flags/flag.js'

export interface HistoryFlags {
  readonly stateDir: string
  readonly historyUrl?: string
  readonly settings?: string
}

export function addHistoryFlags(command: Command): Command {
  return command
    .addOption(flag('--state-dir <dir>', "where the history and the workflows' own folders are").default('.tidemark'))
    .addOption(flag('--history-url <url>', 'keep the history in this PostgreSQL database'))
    .addOption(flag('--settings <file>', 'a JSON file of schedules, limits and parameters'))
}

function historyUrlOf({ historyUrl }: HistoryFlags): string | undefined {
  if (!historyUrl || historyUrl === process.env.TIDEMARK_HISTORY_URL) return secretFrom('TIDEMARK_HISTORY_URL')
  if (!/\/\/[^/]*:[^/]*@|[?&]password=/.test(historyUrl)) return historyUrl
  throw new UsageError('Anyone on this machine can read a flag. Put a URL with a password in TIDEMARK_HISTORY_URL.')
}

export async function withHistory<T>(flags: HistoryFlags, work: (history: RunHistory) => Promise<T>): Promise<T> {
  const history = await openHistory(flags.stateDir, historyUrlOf(flags))
  try {
    // So that a crash shows in the history even when no scheduler is there to notice it.
    await history.locked((sql) => markInterrupted(sql, Date.now(), Date.now()))
    return await work(history)
  } finally {
    await history.close()
  }
}

export function launcherOf(flags: HistoryFlags, history: RunHistory, log: Log): Launcher {
  return processLauncher(new URL('process-main.js', import.meta.url), history, flags.stateDir, log)
}
