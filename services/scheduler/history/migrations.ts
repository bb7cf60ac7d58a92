/** The history's tables, in SQL that SQLite and PostgreSQL both take. A released migration is never edited: add one. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Sql } from './sql.js'

const MIGRATIONS: readonly (readonly string[])[] = [
  [
    `create table tidemark_runs (
      id bigint primary key,
      workflow text not null,
      module text not null,
      status text not null,
      cause text not null,
      origin bigint,
      resumes bigint,
      params text not null,
      scheduled_at bigint not null,
      zone text not null,
      queued_at bigint not null,
      started_at bigint,
      ended_at bigint,
      end_order bigint,
      error text,
      group_name text,
      overdue_at bigint,
      overdue integer not null default 0,
      owner text,
      lease_until bigint,
      cancel_asked integer not null default 0
    )`,
    'create index tidemark_runs_by_workflow on tidemark_runs (workflow, id)',
    'create index tidemark_runs_by_status on tidemark_runs (status, workflow, end_order)',
    'create index tidemark_runs_by_slot on tidemark_runs (workflow, scheduled_at)',
    `create table tidemark_steps (
      run bigint not null,
      name text not null,
      position integer not null,
      kind text not null,
      after_steps text not null,
      error_steps text not null,
      status text not null,
      attempts integer not null,
      started_at bigint,
      ended_at bigint,
      counts text not null,
      output text not null,
      log text not null,
      error text,
      kept_from bigint,
      primary key (run, name)
    )`,
    `create table tidemark_failed_blocks (
      run bigint not null,
      step text not null,
      attempt integer not null,
      first_row bigint not null,
      row_count integer not null,
      error text not null,
      primary key (run, step, attempt, first_row)
    )`,
    `create table tidemark_schedules (
      workflow text primary key,
      slots_until bigint,
      follows_until bigint,
      paused integer not null default 0
    )`,
    `create table tidemark_alerts (
      run bigint not null,
      kind text not null,
      raised_at bigint not null,
      send_at bigint not null,
      primary key (run, kind)
    )`,
  ],
  [
    ...[
      'given_params text',
      'interval_from bigint',
      'interval_until bigint',
      'file text',
      'rerun bigint',
      'by_command integer not null default 0',
      'turn integer not null default 0',
      'waits text',
      'interruptions integer not null default 0',
      'interrupted_at bigint',
      'downtime bigint not null default 0',
    ].map((column) => `alter table tidemark_runs add column ${column}`),
    ...['item text', 'waits_for text', `progress text not null default '{}'`].map(
      (column) => `alter table tidemark_steps add column ${column}`,
    ),
    'alter table tidemark_schedules add column calendar text',
    'alter table tidemark_schedules add column last_slot bigint',
    `alter table tidemark_alerts add column sent_by text not null default ''`,
    `create table tidemark_files (
      workflow text not null,
      path text not null,
      stamp text not null,
      primary key (workflow, path)
    )`,
    'create index tidemark_runs_newest on tidemark_runs (status, id)',
    'create index tidemark_runs_by_time on tidemark_runs (scheduled_at)',
    'create index tidemark_runs_by_origin on tidemark_runs (origin)',
    'create index tidemark_runs_by_interval on tidemark_runs (workflow, interval_until)',
    'create index tidemark_runs_by_end on tidemark_runs (workflow, status, ended_at, overdue)',
    // Format 1 did not tell a run's own parameters from the settings'. A run that started by itself had none of its own.
    `update tidemark_runs set given_params = case when cause in ('schedule', 'after') then '{}' else params end`,
    `update tidemark_runs set rerun = (
      select max(id) from tidemark_runs as later where later.origin = tidemark_runs.id and later.cause = 'rerun'
    ) where id in (select origin from tidemark_runs where cause = 'rerun')`,
    // Nor did it keep what a run needs to go on after a crash, so those under way end as a command's do.
    'update tidemark_runs set by_command = 1 where owner is not null',
  ],
]

export const HISTORY_VERSION = MIGRATIONS.length

/** Call under the history's lock, so that processes starting together migrate once. */
export async function migrate(sql: Sql): Promise<void> {
  await sql`create table if not exists tidemark_history (version integer not null, last_id bigint not null, last_end bigint not null)`
  const [row] = await sql`select version from tidemark_history`
  if (!row) await sql`insert into tidemark_history values (0, 0, 0)`
  const version = Number(row?.version ?? 0)
  if (version > HISTORY_VERSION) {
    throw new TidemarkError(
      `The run history has format ${version}, and this Tidemark reads up to ${HISTORY_VERSION}. Upgrade Tidemark, or use another history.`,
    )
  }
  if (version === HISTORY_VERSION) return
  for (const statement of MIGRATIONS.slice(version).flat()) await sql([statement])
  await sql`update tidemark_history set version = ${HISTORY_VERSION}`
}
