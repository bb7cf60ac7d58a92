/**
 * Starts queued runs and sees them to their end, for the scheduler and for a command alike. All that it writes is
 * written in one transaction a tick, so an outage of the history, or a commit of unknown outcome, is mended by the next.
 */
import { CancelledError, messageOf } from '../engine/errors.js'
import type { Log } from '../engine/log.js'
import type { RunRecord, StepRecord } from '../engine/workflows.js'
import type { Clock } from './clock.js'
import type { Entry } from './entry.js'
import type { History, Sql } from './history/database.js'
import { endRun, LEASE, markInterrupted, markOverdue, startRun } from './history/moves.js'
import { newOwner } from './history/owner.js'
import { resumedSteps, runOf } from './history/records.js'
import type { Outcome } from './runner.js'
import { DEFAULT_MAX_RUNS, type Settings } from './settings.js'
import { addDueRuns } from './triggers.js'

export interface Start {
  readonly run: RunRecord
  /** The steps of the run that it resumes. */
  readonly earlier: readonly StepRecord[]
}

export type Launcher = (start: Start, entry: Entry, signal: AbortSignal) => Promise<Outcome>

export interface Served {
  readonly entries: readonly Entry[]
  readonly settings: Settings
}

export interface DispatcherOptions {
  /** A scheduler adds the runs that are due, and starts any that nobody owns. A command starts only its own. */
  readonly role: 'scheduler' | 'command'
  readonly served: Served
  readonly history: History
  readonly launch: Launcher
  readonly clock: Clock
  readonly log: Log
}

interface Held {
  readonly stop: AbortController
  outcome?: Outcome
}

const TICK = 500
const SHUT_DOWN: Outcome = { status: 'interrupted', error: 'Its scheduler was stopped before it ended.' }

export class Dispatcher {
  readonly owner = newOwner()
  tickedAt: number | null = null
  triedAt: number
  /** `draining` starts nothing more, and `stopping` also stops what is running. */
  #phase: 'working' | 'draining' | 'stopping' = 'working'
  readonly #held = new Map<string, Held>()
  #alarm = new AbortController()
  #outOfTouchAt = Number.NEGATIVE_INFINITY

  constructor(private readonly options: DispatcherOptions) {
    this.triedAt = options.clock.now()
  }

  /** Whether every run that it started has ended and been recorded. */
  get idle(): boolean {
    return this.#held.size === 0
  }

  drain(): void {
    if (this.#phase === 'working') this.#phase = 'draining'
    this.wake()
  }

  /** Stops the running runs. A scheduler's count as interrupted, and a command's as cancelled. */
  stop(): void {
    this.#phase = 'stopping'
    for (const { stop } of this.#held.values()) stop.abort(new CancelledError('The run was stopped.'))
    this.wake()
  }

  wake(): void {
    this.#alarm.abort()
  }

  /** Ticks until `done`, which is asked after each tick that leaves it idle. */
  async runUntil(done: () => boolean | Promise<boolean>): Promise<void> {
    const { clock, log } = this.options
    for (let failing = false; ; ) {
      this.#alarm = new AbortController()
      try {
        await this.tick()
        if (failing) log.info({}, 'The history answers again')
        failing = false
        if (this.idle && (await done())) return
      } catch (error) {
        if (!failing) log.error({ error: messageOf(error) }, 'The history does not answer. No run starts until it does')
        failing = true
        this.#outOfTouchAt = clock.now()
        // Whoever reaches the history next will mark these runs as interrupted.
        if (this.#phase === 'stopping' && [...this.#held.values()].every(({ outcome }) => outcome)) throw error
      }
      this.triedAt = clock.now()
      await clock.sleep(TICK, this.#alarm.signal)
    }
  }

  async tick(): Promise<void> {
    const { history, clock, log, role } = this.options
    const { entries } = this.options.served
    const ended = [...this.#held].flatMap(([id, { outcome }]) => (outcome ? [{ id, ...outcome }] : []))
    const { overdue, added, own, starts } = await history.locked(async (sql) => {
      const now = clock.now()
      for (const { id, status, error } of ended) await endRun(sql, now, id, status, error)
      await sql`
        update tidemark_runs set lease_until = ${now + LEASE}
        where status in ('queued', 'running') and owner = ${this.owner} and lease_until < ${now + LEASE - LEASE / 6}`
      // An outage or a suspended machine kept the others from renewing too, so they get one lease to come back.
      if (now - (this.tickedAt ?? now) > LEASE) this.#outOfTouchAt = now
      await markInterrupted(sql, now, now - this.#outOfTouchAt > LEASE ? now : 0)
      const overdue = await markOverdue(sql, now)
      const working = this.#phase === 'working'
      const added = working && role === 'scheduler' ? await addDueRuns(sql, now, entries) : []
      if (working) await this.#claim(sql, now, entries)
      const own = await sql`select * from tidemark_runs where status = 'running' and owner = ${this.owner}`
      const starts: Start[] = []
      for (const run of own.map(runOf)) {
        if (!this.#held.has(run.id)) starts.push({ run, earlier: await resumedSteps(sql, run.id) })
      }
      return { overdue, added, own, starts }
    })
    this.tickedAt = clock.now()

    for (const { id } of ended) this.#held.delete(id)
    for (const run of overdue) log.warn({}, `${nameOf(run)} is overdue`)
    for (const run of added) if (run.status !== 'queued') log.warn({}, `${nameOf(run)}: ${run.status}`)
    for (const start of starts) this.#launch(start, entries)
    for (const [id, { stop }] of this.#held) {
      const row = own.find((other) => String(other.id) === id)
      if (!row || Number(row.cancel_asked) === 1) stop.abort(new CancelledError('The run was cancelled.'))
    }
  }

  /** Starts queued runs, oldest first, as far as the limits allow. */
  async #claim(sql: Sql, now: number, entries: readonly Entry[]): Promise<void> {
    const { maxRuns = DEFAULT_MAX_RUNS, groups = {} } = this.options.served.settings
    const forAnyone = this.options.role === 'scheduler'
    const running = await sql`select workflow, group_name, owner from tidemark_runs where status = 'running'`
    const mayStart = ({ workflow, group, overlap }: Entry): boolean =>
      (overlap === 'allow' || !running.some((run) => run.workflow === workflow.name)) &&
      (group === null ||
        running.filter((run) => run.group_name === group).length < (groups[group]?.maxRuns ?? Infinity))
    // Someone is waiting for a command, so only its own runs count against the limit.
    while (running.filter(({ owner }) => forAnyone || owner === this.owner).length < maxRuns) {
      const oldest = await sql`
        select workflow, min(id) as id from tidemark_runs
        where status = 'queued' and coalesce(owner, '') = ${forAnyone ? '' : this.owner}
          and not (cause in ('schedule', 'after') and workflow in (select workflow from tidemark_schedules where paused = 1))
        group by workflow order by min(id)`
      const [next] = oldest.flatMap((row) => {
        const entry = entries.find(({ workflow }) => workflow.name === row.workflow)
        return entry && mayStart(entry) ? [{ id: Number(row.id), entry }] : []
      })
      if (!next) return
      await startRun(sql, now, next.id, next.entry, this.owner)
      running.push({ workflow: next.entry.workflow.name, group_name: next.entry.group, owner: this.owner })
    }
  }

  #launch(start: Start, entries: readonly Entry[]): void {
    const { run } = start
    const { launch, log, role } = this.options
    const held: Held = { stop: new AbortController() }
    this.#held.set(run.id, held)
    if (this.#phase === 'stopping') this.stop()
    log.info({}, `${nameOf(run)}: started`)
    const entry = entries.find(({ workflow }) => workflow.name === run.workflow)
    void (entry ? launch(start, entry, held.stop.signal) : Promise.reject(new Error('Its workflow has been removed.')))
      .catch((error): Outcome => ({ status: 'failed', error: messageOf(error) }))
      .then((outcome) => {
        const shutDown = outcome.status === 'cancelled' && role === 'scheduler' && this.#phase === 'stopping'
        held.outcome = shutDown ? SHUT_DOWN : outcome
        log[outcome.status === 'succeeded' ? 'info' : 'warn']({}, `${nameOf(run)}: ${held.outcome.status}`)
        this.wake()
      })
  }
}

export function nameOf({ id, workflow }: RunRecord): string {
  return `Run ${id} of ${workflow}`
}
