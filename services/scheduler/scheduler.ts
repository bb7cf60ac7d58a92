/**
 * The long-running scheduler: it adds the runs that are due, has the dispatcher start them, and sends alerts. All that
 * it decides is decided in the history under one lock, so several schedulers can share a history, and any of them may
 * die.
 */

import { messageOf } from '../engine/diagnostics/errors.js'
import type { Log } from '../engine/diagnostics/log.js'
import type { SchedulerHealth } from '../engine/reports/workflows.js'
import { type AlertChannel, sendAlerts } from './alerts/alerts.js'
import type { Catalogue } from './catalogue/catalogue.js'
import { Dispatcher, type Launcher } from './dispatch/dispatcher.js'
import type { RunHistory } from './history/database.js'
import { prune } from './history/prune.js'
import { type Clock, later, onAbort } from './time/clock.js'
import { FileArrivals } from './triggers/file-arrivals.js'

/** How long one module that is slow to load may hold up the others. */
const LOAD_PATIENCE = 3000

export interface SchedulerOptions {
  readonly catalogue: Catalogue
  readonly history: RunHistory
  readonly launch: Launcher
  readonly clock: Clock
  readonly log: Log
  /** Where alerts go. */
  readonly channels: readonly AlertChannel[]
  /** How long an ended run stays in the history. */
  readonly keep: number
  /** How long the steps under way get to finish when it is asked to stop. */
  readonly drain: number
}

export class Scheduler {
  readonly #dispatcher: Dispatcher
  readonly #arrivals: FileArrivals
  #reported: readonly string[] = []

  constructor(readonly options: SchedulerOptions) {
    this.#dispatcher = new Dispatcher({ ...options, role: 'scheduler', served: options.catalogue })
    this.#arrivals = new FileArrivals(options.history, options.clock)
  }

  /** Works until `stop` is aborted and its runs have been put down. */
  async serve(stop: AbortSignal): Promise<void> {
    const { history, clock, log, catalogue, channels, keep, drain } = this.options
    const dispatcher = this.#dispatcher
    let spare = (): void => {}
    onAbort(stop, () => {
      if (!dispatcher.idle) log.info({}, 'Stopping once the steps under way have ended')
      dispatcher.drain()
      spare = later(clock, drain, () => dispatcher.stop())
    })
    const ended = new AbortController()
    const every = async (millis: number, chore: () => Promise<void>): Promise<void> => {
      while (!ended.signal.aborted) {
        // The dispatcher reports an outage of the history, once.
        await chore().catch((error) => log.debug({ error: messageOf(error) }, 'A chore failed'))
        await clock.sleep(millis, ended.signal)
      }
    }
    const alert = (): Promise<void> => sendAlerts(history, channels, clock.now, log)
    const chores = [
      every(1000, () => this.#reload()),
      every(1000, () => this.#arrivals.look(catalogue.entries)),
      every(1000, alert),
      every(3_600_000, async () => {
        while (!stop.aborted && (await history.locked((sql) => prune(sql, clock.now() - keep))));
      }),
    ]
    try {
      await dispatcher.runUntil(() => stop.aborted)
    } finally {
      spare()
      ended.abort()
      await Promise.all(chores)
    }
    await alert()
  }

  async #reload(): Promise<void> {
    const { catalogue, log } = this.options
    const fingerprint = (): string =>
      JSON.stringify([catalogue.settings, catalogue.entries.map(({ module }) => module.url)])
    const before = fingerprint()
    await catalogue.refresh(LOAD_PATIENCE)
    const { problems } = this.health()
    for (const problem of problems) if (!this.#reported.includes(problem)) log.error({}, problem)
    this.#reported = problems
    if (fingerprint() !== before) log.info({}, 'Workflows or settings changed, and have been reloaded')
  }

  health(): SchedulerHealth {
    const { catalogue } = this.options
    const { tickedAt, triedAt } = this.#dispatcher
    const problems = [...catalogue.problems, ...catalogue.schedulingProblems(), ...this.#arrivals.problems]
    return { tickedAt, triedAt, problems }
  }

  /** Has it look at the history now. */
  wake(): void {
    this.#dispatcher.wake()
  }
}
