/**
 * A run's life, each move under the history's lock:
 *
 *   queued -> running -> succeeded | partial | failed | cancelled
 *   running -> waiting -> queued                only sensors are left, and then one is met
 *   running -> queued                           its scheduler died or was stopped
 *   queued | running | waiting -> interrupted   the command that owned it died
 *   queued | waiting -> cancelled               (missed and skipped are recorded as they are)
 *
 * A run with an owner holds a lease, which the owner renews. One with none is for any scheduler.
 */
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../engine/plan/params.js'
import type { Row } from '../../engine/records/schema.js'
import { FAILURES, type Interval, type RunRecord, type RunStatus } from '../../engine/reports/workflows.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import type { Wait } from '../run/deferral.js'
import type { RunOutcome } from '../run/scope.js'
import { isKnownDead } from './owner.js'
import { runOf, runRow } from './records.js'
import type { Sql } from './sql.js'

export const LEASE = 30_000
/** A run that has lost its process this often may be what kills it. */
const INTERRUPTIONS_TO_ALERT = 5
/** With no `overdueAfter`, a run that still waits after this is overdue: later runs are waiting behind it unseen. */
const LONG_WAIT = 86_400_000

export type AlertKind = 'failed' | 'overdue' | 'missed' | 'interrupted'

export interface NewRun {
  readonly cause: RunRecord['cause']
  readonly scheduledAt: number
  /** If not those of its own schedule. */
  readonly zone?: string
  readonly interval?: Interval | null
  readonly file?: string | null
  /** Over those of the settings file. */
  readonly params?: ParamTexts
  readonly status?: 'queued' | 'missed' | 'skipped'
  readonly origin?: string
  /** Keep what `origin` finished. */
  readonly resume?: boolean
  /** The command that will run it, if no scheduler is to. */
  readonly owner?: string
}

export function isActive({ status }: Pick<RunRecord, 'status'>): boolean {
  return status === 'queued' || status === 'running' || status === 'waiting'
}

export async function addRun(sql: Sql, now: number, entry: ServedWorkflow, run: NewRun): Promise<RunRecord> {
  const { status = 'queued', owner = null, params = {}, zone = entry.slots?.calendar.zone ?? 'UTC' } = run
  const origin = run.origin === undefined ? null : Number(run.origin)
  const interval = run.interval ?? entry.slots?.calendar.intervalAt(run.scheduledAt)
  const [{ last_id }] = await sql`update tidemark_history set last_id = last_id + 1 returning last_id`
  const id = Number(last_id)
  const [row] = await sql`
    insert into tidemark_runs (id, workflow, module, status, cause, origin, resumes, params, given_params, scheduled_at,
      interval_from, interval_until, file, queued_at, zone, ended_at, owner, by_command, lease_until)
    values (${id}, ${entry.name}, ${entry.module.path}, ${status}, ${run.cause}, ${origin}, ${run.resume ? origin : null},
      ${JSON.stringify({ ...entry.settings, ...params })}, ${JSON.stringify(params)}, ${run.scheduledAt},
      ${interval?.from ?? null}, ${interval?.until ?? null}, ${run.file ?? null}, ${now}, ${zone},
      ${status === 'queued' ? null : now}, ${owner}, ${Number(owner !== null)}, ${owner === null ? null : now + LEASE})
    returning *`
  if (run.cause === 'rerun') await sql`update tidemark_runs set rerun = ${id} where id = ${origin}`
  return runOf(row)
}

/** Begins the next turn of a queued run. */
export async function startRun(
  sql: Sql,
  now: number,
  run: RunRecord,
  entry: ServedWorkflow,
  owner: string,
): Promise<void> {
  // One that was queued under format 1 has none.
  const interval = run.interval ?? entry.slots?.calendar.intervalAt(run.scheduledAt)
  const startedAt = run.startedAt ?? now
  await sql`
    update tidemark_runs set status = 'running', turn = turn + 1, started_at = ${startedAt}, owner = ${owner},
      lease_until = ${now + LEASE}, group_name = ${entry.group},
      overdue_at = ${entry.overdueAfter === null ? null : startedAt + entry.overdueAfter},
      downtime = ${run.downtime + Math.max(0, now - (run.interruptedAt ?? now))}, interrupted_at = null,
      interval_from = ${interval?.from ?? null}, interval_until = ${interval?.until ?? null}
    where id = ${Number(run.id)}`
}

/** Does nothing if the run has been taken from that turn. */
export async function endTurn(sql: Sql, now: number, id: string, turn: number, outcome: RunOutcome): Promise<void> {
  const [row] =
    await sql`select * from tidemark_runs where id = ${Number(id)} and status = 'running' and turn = ${turn}`
  if (!row) return
  if (outcome.status === 'interrupted') await interruptRun(sql, now, row, now)
  else if (outcome.status !== 'waiting') await endRun(sql, now, id, outcome.status, outcome.error)
  else if (Number(row.cancel_asked) === 1) await endRun(sql, now, id, 'cancelled', null)
  else {
    const status = outcome.waits.some(({ until }) => until !== null && until <= now) ? 'queued' : 'waiting'
    await sql`
      update tidemark_runs set status = ${status}, waits = ${JSON.stringify(outcome.waits)},
        owner = case when by_command = 1 then owner end, overdue_at = coalesce(overdue_at, started_at + ${LONG_WAIT})
      where id = ${Number(id)}`
  }
}

export async function wakeRun(sql: Sql, id: string, turn: number, waits: readonly Wait[]): Promise<void> {
  await sql`
    update tidemark_runs set status = 'queued', waits = ${JSON.stringify(waits)}
    where id = ${Number(id)} and status = 'waiting' and turn = ${turn}`
}

/** Does nothing to a run that has already ended. */
export async function endRun(
  sql: Sql,
  now: number,
  id: string,
  status: RunStatus,
  error: string | null,
): Promise<void> {
  const [{ last_end }] = await sql`update tidemark_history set last_end = last_end + 1 returning last_end`
  const ended = await sql`
    update tidemark_runs set status = ${status}, error = ${error}, ended_at = ${now}, end_order = ${Number(last_end)},
      waits = null
    where id = ${Number(id)} and status in ('queued', 'running', 'waiting') returning id`
  if (ended.length === 0) return
  await sql`
    update tidemark_steps set status = ${status}, error = ${error}, ended_at = ${now}, waits_for = null
    where run = ${Number(id)} and status in ('running', 'waiting')`
  if (FAILURES.includes(status)) await raiseAlert(sql, now, id, 'failed')
}

/** `seenAt` is when its process was last known to be alive. */
async function interruptRun(sql: Sql, now: number, row: Row, seenAt: number): Promise<void> {
  const id = Number(row.id)
  const interruptions = Number(row.interruptions) + 1
  await sql`update tidemark_steps set status = 'interrupted', ended_at = ${seenAt} where run = ${id} and status = 'running'`
  await sql`update tidemark_runs set interruptions = ${interruptions}, interrupted_at = ${seenAt} where id = ${id}`
  if (Number(row.cancel_asked) === 1) return endRun(sql, now, String(id), 'cancelled', null)
  // A scheduler may have other code, variables and files than the command had, so it does not take the run over.
  if (Number(row.by_command) === 1) {
    return endRun(sql, now, String(id), 'interrupted', 'The process that ran it died, or lost touch with the history.')
  }
  await sql`update tidemark_runs set status = 'queued', owner = null where id = ${id}`
  if (interruptions === INTERRUPTIONS_TO_ALERT) await raiseAlert(sql, now, String(id), 'interrupted')
}

export async function raiseAlert(sql: Sql, now: number, id: string, kind: AlertKind): Promise<void> {
  await sql`insert into tidemark_alerts (run, kind, raised_at, send_at) values (${Number(id)}, ${kind}, ${now}, ${now})`
}

/** A queued or waiting run ends at once. A running one is stopped by its owner, which looks once a tick. */
export async function askToCancel(sql: Sql, now: number, id: string): Promise<RunRecord> {
  const run = runOf(await runRow(sql, id))
  if (!isActive(run))
    throw new UsageError(`Run ${id} has already ended (${run.status}), so there is nothing to cancel.`)
  if (run.status !== 'running') await endRun(sql, now, id, 'cancelled', null)
  else await sql`update tidemark_runs set cancel_asked = 1 where id = ${Number(id)}`
  return runOf(await runRow(sql, id))
}

/** Takes their runs from dead processes, and from those whose lease ended before `leasesBefore`. */
export async function markInterrupted(sql: Sql, now: number, leasesBefore: number): Promise<void> {
  const owners = await sql`
    select owner, max(lease_until) as lease_until from tidemark_runs
    where status in ('queued', 'running', 'waiting') and owner is not null group by owner`
  for (const { owner, lease_until } of owners) {
    if (Number(lease_until) >= leasesBefore && !isKnownDead(owner as string)) continue
    const rows = await sql`
      select * from tidemark_runs where status in ('queued', 'running', 'waiting') and owner = ${owner as string} order by id`
    for (const row of rows) await interruptRun(sql, now, row, Math.min(now, Number(lease_until) - LEASE))
  }
}

export async function markOverdue(sql: Sql, now: number): Promise<RunRecord[]> {
  const rows = await sql`
    update tidemark_runs set overdue = 1 
    where status in ('queued', 'running', 'waiting') and overdue = 0 and overdue_at < ${now} returning *`
  for (const { id } of rows) await raiseAlert(sql, now, String(id), 'overdue')
  return rows.map(runOf)
}

/** Whether a run for this slot has succeeded or still may. */
/** A run by hand counts only if it did what the slot's own would: after the slot's time, with no parameters of its own. */
export async function isSlotTaken(sql: Sql, workflow: string, slot: number): Promise<boolean> {
  const rows = await sql`
    select status from tidemark_runs
    where workflow = ${workflow} and scheduled_at = ${slot} and file is null
      and (cause <> 'manual' or (given_params = '{}' and queued_at > scheduled_at))`
  return rows.some(({ status }) => status === 'succeeded' || isActive({ status: status as RunStatus }))
}

export async function setPaused(sql: Sql, workflow: string, paused: boolean): Promise<void> {
  await sql`
    insert into tidemark_schedules (workflow, paused) values (${workflow}, ${Number(paused)})
    on conflict (workflow) do update set paused = excluded.paused`
}
