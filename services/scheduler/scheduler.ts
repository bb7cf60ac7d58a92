/** The long-running service: a dispatcher, and the chores around it. */
import { messageOf, UsageError } from '../engine/errors.js'
import type { Log } from '../engine/log.js'
import type { ParamTexts } from '../engine/params.js'
import type {
  RunDetail,
  RunFilter,
  RunRecord,
  RunTally,
  SchedulerControl,
  SchedulerHealth,
  WorkflowSummary,
} from '../engine/workflows.js'
import type { Catalogue } from './catalogue.js'
import { type Clock, later, onAbort } from './clock.js'
import { Dispatcher, type Launcher } from './dispatcher.js'
import type { History, Sql } from './history/database.js'
import { askToCancel, setPaused } from './history/moves.js'
import { listRuns, prune, readRun, runRow, tallyRuns } from './history/records.js'
import { requestRerun, requestRun } from './requests.js'
import { summarize } from './views.js'
import { sendAlerts } from './webhook.js'

export interface SchedulerOptions {
  readonly catalogue: Catalogue
  readonly history: History
  readonly launch: Launcher
  readonly clock: Clock
  readonly log: Log
  readonly webhook: string | undefined
  /** How long an ended run stays in the history. */
  readonly keep: number
  /** How long running runs get to finish when it is asked to stop. */
  readonly drain: number
}

export class Scheduler implements SchedulerControl {
  readonly #dispatcher: Dispatcher

  constructor(private readonly options: SchedulerOptions) {
    this.#dispatcher = new Dispatcher({ ...options, role: 'scheduler', served: options.catalogue })
  }

  /** Works until `stop` is aborted and its runs have ended. */
  async serve(stop: AbortSignal): Promise<void> {
    const { history, clock, log, webhook, keep, drain } = this.options
    const dispatcher = this.#dispatcher
    let spare = (): void => {}
    onAbort(stop, () => {
      if (!dispatcher.idle) log.info({}, 'Stopping once the running runs have ended')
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
    const alert = async (): Promise<void> => {
      if (webhook !== undefined) await sendAlerts(history, webhook, clock.now, log)
    }
    const chores = [
      every(1000, () => this.#reload()),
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
    const before = { fingerprint: fingerprint(), problems: this.health().problems }
    await catalogue.refresh()
    for (const problem of this.health().problems) if (!before.problems.includes(problem)) log.error({}, problem)
    if (fingerprint() !== before.fingerprint) log.info({}, 'Workflows or settings changed, and have been reloaded')
  }

  health(): SchedulerHealth {
    const { catalogue } = this.options
    const { tickedAt, triedAt } = this.#dispatcher
    return { tickedAt, triedAt, problems: [...catalogue.problems, ...catalogue.schedulingProblems()] }
  }

  workflows(): Promise<WorkflowSummary[]> {
    const { history, clock, catalogue } = this.options
    return summarize(history.sql, clock.now(), catalogue.entries)
  }

  runs(filter: RunFilter): Promise<RunRecord[]> {
    return listRuns(this.options.history.sql, filter)
  }

  run(id: string): Promise<RunDetail> {
    return readRun(this.options.history.sql, id)
  }

  tallies(): Promise<RunTally[]> {
    return tallyRuns(this.options.history.sql)
  }

  async start(workflow: string, params: ParamTexts): Promise<RunRecord> {
    const entry = this.options.catalogue.entry(workflow)
    const locked = entry.workflow.options.lockedParams?.find((name) => Object.hasOwn(params, name))
    if (locked) throw new UsageError(`The parameter "${locked}" can be set only by a command or the settings file.`)
    return this.#change((sql, now) => requestRun(sql, { entry, now, params }))
  }

  cancel(id: string): Promise<RunRecord> {
    return this.#change((sql, now) => askToCancel(sql, now, id))
  }

  rerun(id: string): Promise<RunRecord> {
    return this.#change(async (sql, now) => {
      const entry = this.options.catalogue.entry((await runRow(sql, id)).workflow as string)
      return requestRerun(sql, { entry, now, params: {} }, id, false)
    })
  }

  setPaused(workflow: string, paused: boolean): Promise<void> {
    return this.#change((sql) => setPaused(sql, this.options.catalogue.entry(workflow).workflow.name, paused))
  }

  async #change<T>(work: (sql: Sql, now: number) => Promise<T>): Promise<T> {
    const result = await this.options.history.locked((sql) => work(sql, this.options.clock.now()))
    this.#dispatcher.wake()
    return result
  }
}
