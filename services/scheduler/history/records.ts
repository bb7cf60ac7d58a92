/** Reads one run and its steps, as they are stored. */
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import type { FailedBlock, RunRecord, StepRecord } from '../../engine/reports/workflows.js'
import type { StoredStep } from '../run/journal.js'
import type { RunStart } from '../run/scope.js'
import type { Sql } from './sql.js'

export const numberOrNull = (value: unknown): number | null => (value === null ? null : Number(value))
const idOrNull = (value: unknown): string | null => (value === null ? null : String(value))

export function runOf(row: Row): RunRecord {
  return {
    id: String(row.id),
    workflow: row.workflow as string,
    status: row.status as RunRecord['status'],
    cause: row.cause as RunRecord['cause'],
    origin: idOrNull(row.origin),
    rerun: idOrNull(row.rerun),
    params: JSON.parse(row.params as string),
    givenParams: JSON.parse(row.given_params as string) ?? {},
    scheduledAt: Number(row.scheduled_at),
    zone: row.zone as string,
    interval:
      row.interval_from === null ? null : { from: Number(row.interval_from), until: Number(row.interval_until) },
    file: row.file as string | null,
    queuedAt: Number(row.queued_at),
    startedAt: numberOrNull(row.started_at),
    endedAt: numberOrNull(row.ended_at),
    interruptions: Number(row.interruptions),
    interruptedAt: numberOrNull(row.interrupted_at),
    downtime: Number(row.downtime),
    overdue: Number(row.overdue) === 1,
    error: row.error as string | null,
  }
}

function stepOf(row: Row): StepRecord {
  return {
    name: row.name as string,
    kind: row.kind as StepRecord['kind'],
    after: JSON.parse(row.after_steps as string),
    onError: JSON.parse(row.error_steps as string),
    item: row.item as string | null,
    status: row.status as StepRecord['status'],
    waitsFor: row.waits_for as string | null,
    attempts: Number(row.attempts),
    startedAt: numberOrNull(row.started_at),
    endedAt: numberOrNull(row.ended_at),
    counts: JSON.parse(row.counts as string),
    output: JSON.parse(row.output as string),
    log: row.log as string,
    error: row.error as string | null,
    keptFrom: idOrNull(row.kept_from),
  }
}

export async function runRow(sql: Sql, id: string): Promise<Row> {
  const [row] = /^\d{1,15}$/.test(id) ? await sql`select * from tidemark_runs where id = ${Number(id)}` : []
  if (!row) throw new UsageError(`There is no run "${id}" in this history. "tidemark workflow history" lists them.`)
  return row
}

/** Each is followed by the steps inside it, though a list's were recorded later. */
export async function readSteps(sql: Sql, id: string, logs: boolean): Promise<StepRecord[]> {
  const rows = await sql`
    select name, kind, after_steps, error_steps, item, status, waits_for, attempts, started_at, ended_at, counts, output,
      case when ${Number(logs)} = 1 then log else '' end as log, error, kept_from
    from tidemark_steps where run = ${Number(id)} order by position`
  const steps = rows.map(stepOf)
  const inside = new Map<string, StepRecord[]>([['', []]])
  for (const step of steps) {
    let outer = step.name
    do outer = outer.slice(0, Math.max(0, outer.lastIndexOf('/')))
    while (!inside.has(outer))
    inside.get(outer)?.push(step)
    inside.set(step.name, [])
  }
  const under = (name: string): StepRecord[] => (inside.get(name) ?? []).flatMap((step) => [step, ...under(step.name)])
  return under('')
}

export async function readLog(sql: Sql, id: string, step: string): Promise<string> {
  const run = await runRow(sql, id)
  const [row] = await sql`select log from tidemark_steps where run = ${Number(run.id)} and name = ${step}`
  if (!row) throw new UsageError(`Run ${id} has no step "${step}".`)
  return row.log as string
}

export async function readFailedBlocks(sql: Sql, id: string): Promise<FailedBlock[]> {
  const rows = await sql`
    select * from tidemark_failed_blocks where run = ${Number(id)} order by step, attempt, first_row limit 100`
  return rows.map((row) => ({
    step: row.step as string,
    attempt: Number(row.attempt),
    firstRow: Number(row.first_row),
    rows: Number(row.row_count),
    error: row.error as string,
  }))
}

/** A run's reruns and theirs, and the later runs that took its slot, as a backfill's do. Oldest first. */
export async function readReruns(sql: Sql, id: string): Promise<Pick<RunRecord, 'id' | 'status'>[]> {
  const rows = await sql`
    with recursive line (id, status, cause) as (
      select id, status, cause from tidemark_runs where origin = ${Number(id)}
      union all
      select runs.id, runs.status, runs.cause from line join tidemark_runs as runs on runs.origin = line.id
      where line.cause = 'rerun'
    ) select id, status from line where cause = 'rerun'
    union
    select later.id, later.status from tidemark_runs as run join tidemark_runs as later
      on later.workflow = run.workflow and later.scheduled_at = run.scheduled_at and later.id - run.id > 0
    where run.id = ${Number(id)} and run.file is null and (run.cause <> 'manual' or run.given_params = '{}')
      and (later.cause in ('backfill', 'after')
        or (later.cause = 'manual' and later.file is null and later.given_params = '{}' and later.queued_at > later.scheduled_at))
      and (later.started_at is not null or later.ended_at is null)
    order by id`
  return rows.map((row) => ({ id: String(row.id), status: row.status as RunRecord['status'] }))
}

export async function startOf(sql: Sql, row: Row): Promise<RunStart> {
  const run = runOf(row)
  return {
    run,
    turn: Number(row.turn),
    steps: await storedSteps(sql, run.id),
    waits: JSON.parse(row.waits as string) ?? [],
    earlier: await earlierSteps(sql, run.id),
  }
}

async function storedSteps(sql: Sql, id: string): Promise<StoredStep[]> {
  const rows = await sql`select * from tidemark_steps where run = ${Number(id)} order by position`
  return rows.map((row) => ({ ...stepOf(row), progress: JSON.parse(row.progress as string) }))
}

/** The steps of the run that `id` reruns. What that run would have kept, and never got to record, is passed on. */
async function earlierSteps(sql: Sql, id: string): Promise<StoredStep[]> {
  const [row] = await sql`select resumes from tidemark_runs where id = ${Number(id)}`
  const earlier = idOrNull(row?.resumes ?? null)
  if (earlier === null) return []
  const steps = await storedSteps(sql, earlier)
  if (steps.length === 0) return earlierSteps(sql, earlier)
  const isInside = (step: StoredStep, list: StoredStep): boolean => step.name.startsWith(`${list.name}/`)
  const lists = steps.filter((list) => list.progress.keepsItems && !steps.some((step) => isInside(step, list)))
  const before = lists.length > 0 ? await earlierSteps(sql, earlier) : []
  return [
    ...steps.map((step) => ({ ...step, keptFrom: step.keptFrom ?? earlier })),
    ...before.filter((step) => lists.some((list) => isInside(step, list))),
  ]
}
