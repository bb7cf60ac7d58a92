/**
 * A run's life, each move under the history's lock:
 *
 *   queued -> running -> succeeded | partial | failed | cancelled | interrupted
 *   queued -> cancelled | interrupted           (missed and skipped are recorded as they are)
 *
 * A run with an owner holds a lease, which the owner renews. A queued run with none waits for any scheduler.
 */
import { UsageError } from '../../engine/errors.js'
import type { ParamTexts } from '../../engine/params.js'
import { FAILURES, type RunRecord, type RunStatus } from '../../engine/workflows.js'
import type { Entry } from '../entry.js'
import type { Sql } from './database.js'
import { isKnownDead } from './owner.js'
import { runOf, runRow } from './records.js'

export const LEASE = 30_000

export type AlertKind = 'failed' | 'overdue' | 'missed'

export interface NewRun {
  readonly cause: RunRecord['cause']
  readonly scheduledAt: number
  /** If not that of its own schedule. */
  readonly zone?: string
  /** Over those of the settings file. */
  readonly params?: ParamTexts
  readonly status?: 'queued' | 'missed' | 'skipped'
  readonly origin?: string
  /** Keep what `origin` finished. */
  readonly resume?: boolean
  /** The process that will run it, if not a scheduler. */
  readonly owner?: string
}

export function isActive({ status }: RunRecord): boolean {
  return status === 'queued' || status === 'running'
}

export async function addRun(sql: Sql, now: number, entry: Entry, run: NewRun): Promise<RunRecord> {
  const { status = 'queued', owner = null, zone = entry.slots?.calendar.zone ?? 'UTC' } = run
  const origin = run.origin === undefined ? null : Number(run.origin)
  const [{ last_id }] = await sql`update tidemark_history set last_id = last_id + 1 returning last_id`
  const [row] = await sql`
    insert into tidemark_runs (id, workflow, module, status, cause, origin, resumes, params, scheduled_at, queued_at,
      zone, ended_at, owner, lease_until)
    values (${Number(last_id)}, ${entry.workflow.name}, ${entry.module.path}, ${status}, ${run.cause}, ${origin},
      ${run.resume ? origin : null}, ${JSON.stringify({ ...entry.params, ...run.params })}, ${run.scheduledAt}, ${now},
      ${zone}, ${status === 'queued' ? null : now}, ${owner}, ${owner === null ? null : now + LEASE})
    returning *`
  return runOf(row)
}

export async function startRun(sql: Sql, now: number, id: number, entry: Entry, owner: string): Promise<void> {
  await sql`
    update tidemark_runs set status = 'running', started_at = ${now}, owner = ${owner}, lease_until = ${now + LEASE},
      group_name = ${entry.group}, overdue_at = ${entry.overdueAfter === null ? null : now + entry.overdueAfter}
    where id = ${id}`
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
    update tidemark_runs set status = ${status}, error = ${error}, ended_at = ${now}, end_order = ${Number(last_end)}
    where id = ${Number(id)} and status in ('queued', 'running') returning id`
  if (ended.length === 0) return
  await sql`
    update tidemark_steps set status = ${status}, error = ${error}, ended_at = ${now}
    where run = ${Number(id)} and status = 'running'`
  if (FAILURES.includes(status)) await raiseAlert(sql, now, id, 'failed')
}

export async function raiseAlert(sql: Sql, now: number, id: string, kind: AlertKind): Promise<void> {
  await sql`insert into tidemark_alerts (run, kind, raised_at, send_at) values (${Number(id)}, ${kind}, ${now}, ${now})`
}

/** A queued run ends at once. A running one is stopped by its owner, which looks once a tick. */
export async function askToCancel(sql: Sql, now: number, id: string): Promise<RunRecord> {
  const run = runOf(await runRow(sql, id))
  if (!isActive(run))
    throw new UsageError(`Run ${id} has already ended (${run.status}), so there is nothing to cancel.`)
  if (run.status === 'queued') await endRun(sql, now, id, 'cancelled', null)
  else await sql`update tidemark_runs set cancel_asked = 1 where id = ${Number(id)}`
  return runOf(await runRow(sql, id))
}

/** Marks the runs of dead processes, and of those whose lease ended before `leasesBefore`. */
export async function markInterrupted(sql: Sql, now: number, leasesBefore: number): Promise<void> {
  const owners = await sql`
    select owner, max(lease_until) as lease_until from tidemark_runs
    where status in ('queued', 'running') and owner is not null group by owner`
  for (const { owner, lease_until } of owners) {
    if (Number(lease_until) >= leasesBefore && !isKnownDead(owner as string)) continue
    const runs = await sql`
      select id from tidemark_runs where status in ('queued', 'running') and owner = ${owner as string} order by id`
    for (const { id } of runs) {
      await endRun(sql, now, String(id), 'interrupted', 'The process that ran it died, or lost touch with the history.')
    }
  }
}

export async function markOverdue(sql: Sql, now: number): Promise<RunRecord[]> {
  const rows = await sql`
    update tidemark_runs set overdue = 1 where status = 'running' and overdue = 0 and overdue_at < ${now} returning *`
  for (const { id } of rows) await raiseAlert(sql, now, String(id), 'overdue')
  return rows.map(runOf)
}

/** Whether a run for this slot has succeeded or still may. */
export async function isSlotTaken(sql: Sql, workflow: string, slot: number): Promise<boolean> {
  const rows = await sql`
    select status from tidemark_runs where workflow = ${workflow} and scheduled_at = ${slot} and cause <> 'manual'`
  return rows.some(({ status }) => status === 'queued' || status === 'running' || status === 'succeeded')
}

export async function setPaused(sql: Sql, workflow: string, paused: boolean): Promise<void> {
  await sql`
    insert into tidemark_schedules (workflow, paused) values (${workflow}, ${Number(paused)})
    on conflict (workflow) do update set paused = excluded.paused`
}
