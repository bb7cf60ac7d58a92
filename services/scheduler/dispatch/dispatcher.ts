/**
 * Starts queued runs and sees them to their end, for the scheduler and for a command alike. All that it writes is
 * written in one transaction a tick, so an outage of the history, or a commit of unknown outcome, is mended by the next.
 */
import { setMaxListeners } from 'node:events'
import { CancelledError, messageOf } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import type { RunRecord } from '../../engine/reports/workflows.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import type { RunHistory } from '../history/database.js'
import { newOwner } from '../history/owner.js'
import { startOf } from '../history/records.js'
import { endTurn, LEASE, markInterrupted, markOverdue, startRun, wakeRun } from '../history/run-transitions.js'
import type { Sql } from '../history/sql.js'
import { HandOver, type RunOutcome, type RunSetting, type RunStart } from '../run/scope.js'
import type { Clock } from '../time/clock.js'
import { addDueRuns } from '../triggers/due-runs.js'
import { obstacleTo, readActiveRuns, readNextInLine, type Served } from './limits.js'
import { SensorWatcher } from './sensor-watcher.js'

export type Launcher = (
  start: RunStart,
  entry: ServedWorkflow,
  signals: Pick<RunSetting, 'signal' | 'draining'>,
) => Promise<RunOutcome>

export interface DispatcherOptions {
  /** A scheduler adds the runs that are due, and starts any that nobody owns. A command starts only its own. */
  readonly role: 'scheduler' | 'command'
  readonly served: Served
  readonly history: RunHistory
  readonly launch: Launcher
  readonly clock: Clock
  readonly log: Log
}

interface Held {
  readonly turn: number
  readonly stop: AbortController
  outcome?: RunOutcome
}

const TICK = 500

export class Dispatcher {
  readonly owner = newOwner()
  tickedAt: number | null = null
  triedAt: number
  /** `draining` starts nothing more, and `stopping` also stops what is running. */
  #phase: 'working' | 'draining' | 'stopping' = 'working'
  readonly #held = new Map<string, Held>()
  readonly #draining = new AbortController()
  readonly #lookout = new SensorWatcher()
  #alarm = new AbortController()
  #outOfTouchAt = Number.NEGATIVE_INFINITY

  constructor(private readonly options: DispatcherOptions) {
    this.triedAt = options.clock.now()
    setMaxListeners(0, this.#draining.signal)
  }

  /** Whether every turn that it started has ended and been recorded. */
  get idle(): boolean {
    return this.#held.size === 0
  }

  /** Each run finishes the steps that are under way, and is left for the next scheduler. */
  drain(): void {
    if (this.#phase === 'working') this.#phase = 'draining'
    this.#draining.abort()
    this.wake()
  }

  /** Stops the running runs. A scheduler's are left for the next, and a command's are cancelled. */
  stop(): void {
    this.#phase = 'stopping'
    const Reason = this.options.role === 'scheduler' ? HandOver : CancelledError
    for (const { stop } of this.#held.values()) stop.abort(new Reason('The run was stopped.'))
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
    const command = role === 'command' ? this.owner : null
    const names = entries.map(({ name }) => name)
    const woken = await this.#lookout.due(history.sql, clock.now(), command, names)
    const ended = [...this.#held].flatMap(([id, { turn, outcome }]) => (outcome ? [{ id, turn, outcome }] : []))
    const { overdue, added, own, starts } = await history.locked(async (sql) => {
      const now = clock.now()
      for (const { id, turn, outcome } of ended) await endTurn(sql, now, id, turn, outcome)
      for (const { id, turn, waits } of woken) await wakeRun(sql, id, turn, waits)
      await sql`
        update tidemark_runs set lease_until = ${now + LEASE}
        where status in ('queued', 'running', 'waiting') and owner = ${this.owner}
          and lease_until < ${now + LEASE - LEASE / 6}`
      // An outage or a suspended machine kept the others from renewing too, so they get one lease to come back.
      if (now - (this.tickedAt ?? now) > LEASE) this.#outOfTouchAt = now
      await markInterrupted(sql, now, now - this.#outOfTouchAt > LEASE ? now : 0)
      const overdue = await markOverdue(sql, now)
      const working = this.#phase === 'working'
      const added = working && role === 'scheduler' ? await addDueRuns(sql, now, entries) : []
      if (working) await this.#claim(sql, now, command)
      const own = await sql`select * from tidemark_runs where status = 'running' and owner = ${this.owner}`
      const starts: RunStart[] = []
      for (const row of own) {
        // A turn that has been given up for dead must really have ended before the next begins.
        const id = String(row.id)
        if (!this.#held.has(id) || ended.some((turn) => turn.id === id)) starts.push(await startOf(sql, row))
      }
      return { overdue, added, own, starts }
    })
    this.tickedAt = clock.now()

    for (const { id } of ended) this.#held.delete(id)
    for (const run of overdue) log.warn({}, `${nameOfRun(run)} is overdue`)
    for (const run of added) if (run.status !== 'queued') log.warn({}, `${nameOfRun(run)}: ${run.status}`)
    for (const start of starts) this.#launch(start, entries)
    for (const [id, { turn, stop }] of this.#held) {
      const row = own.find((other) => String(other.id) === id && Number(other.turn) === turn)
      if (!row || Number(row.cancel_asked) === 1) stop.abort(new CancelledError('The run was cancelled.'))
    }
  }

  /** Starts queued runs as far as the limits allow. */
  async #claim(sql: Sql, now: number, command: string | null): Promise<void> {
    const { served } = this.options
    for (;;) {
      const inLine = await readNextInLine(sql, command)
      const begun = inLine.length > 0 ? await readActiveRuns(sql) : []
      const run = inLine.find((next) => obstacleTo(next, command, begun, served) === null)
      const entry = served.entries.find(({ name }) => name === run?.workflow)
      if (!run || !entry) return
      await startRun(sql, now, run, entry, this.owner)
    }
  }

  #launch(start: RunStart, entries: readonly ServedWorkflow[]): void {
    const { run, turn, waits } = start
    const { launch, log } = this.options
    const held: Held = { turn, stop: new AbortController() }
    this.#held.set(run.id, held)
    if (this.#phase === 'stopping') this.stop()
    // A sensor may take a turn for each look.
    const routine = waits.some(({ until }) => until !== 0) ? 'debug' : 'info'
    log[routine]({}, `${nameOfRun(run)}: ${turn === 1 ? 'started' : 'goes on'}`)
    const entry = entries.find(({ name }) => name === run.workflow)
    const signals = { signal: held.stop.signal, draining: this.#draining.signal }
    void (entry ? launch(start, entry, signals) : Promise.reject(new Error('Its workflow has been removed.')))
      .catch((error): RunOutcome => ({ status: 'failed', error: messageOf(error) }))
      .then((outcome) => {
        held.outcome = outcome
        const { status } = outcome
        if (status !== 'waiting') log[status === 'succeeded' ? 'info' : 'warn']({}, `${nameOfRun(run)}: ${status}`)
        else log[routine]({}, `${nameOfRun(run)}: ${signals.draining.aborted ? 'left for the next scheduler' : status}`)
        this.wake()
      })
  }
}

export function nameOfRun({ id, workflow }: RunRecord): string {
  return `Run ${id} of ${workflow}`
}
