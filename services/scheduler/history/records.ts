/** Reads runs, and reads and writes their steps. */
import { TidemarkError, UsageError } from '../../engine/errors.js'
import type { Row } from '../../engine/schema.js'
import type { FailedBlock, RunDetail, RunFilter, RunRecord, RunTally, StepRecord } from '../../engine/workflows.js'
import type { JournalStore } from '../journal.js'
import type { History, Sql } from './database.js'

const numberOrNull = (value: unknown): number | null => (value === null ? null : Number(value))
const idOrNull = (value: unknown): string | null => (value === null ? null : String(value))

export function runOf(row: Row): RunRecord {
  return {
    id: String(row.id),
    workflow: row.workflow as string,
    status: row.status as RunRecord['status'],
    cause: row.cause as RunRecord['cause'],
    origin: idOrNull(row.origin),
    params: JSON.parse(row.params as string),
    scheduledAt: Number(row.scheduled_at),
    zone: row.zone as string,
    queuedAt: Number(row.queued_at),
    startedAt: numberOrNull(row.started_at),
    endedAt: numberOrNull(row.ended_at),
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
    status: row.status as StepRecord['status'],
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

export async function readRun(sql: Sql, id: string): Promise<RunDetail> {
  const run = runOf(await runRow(sql, id))
  const blocks = await sql`
    select * from tidemark_failed_blocks where run = ${Number(id)} order by step, attempt, first_row limit 100`
  const failedBlocks = blocks.map((row) => ({
    step: row.step as string,
    attempt: Number(row.attempt),
    firstRow: Number(row.first_row),
    rows: Number(row.row_count),
    error: row.error as string,
  }))
  return { ...run, steps: await readSteps(sql, id), failedBlocks }
}

async function readSteps(sql: Sql, id: string): Promise<StepRecord[]> {
  return (await sql`select * from tidemark_steps where run = ${Number(id)} order by position`).map(stepOf)
}

/** The steps of the run that `id` resumes. One that ended before it recorded any passes on what it would have resumed. */
export async function resumedSteps(sql: Sql, id: string): Promise<StepRecord[]> {
  const [row] = await sql`select resumes from tidemark_runs where id = ${Number(id)}`
  const earlier = idOrNull(row?.resumes ?? null)
  if (earlier === null) return []
  const steps = await readSteps(sql, earlier)
  if (steps.length === 0) return resumedSteps(sql, earlier)
  return steps.map((step) => ({ ...step, keptFrom: step.keptFrom ?? earlier }))
}

export async function listRuns(sql: Sql, { workflow, status, before, limit }: RunFilter): Promise<RunRecord[]> {
  const parts = ['select * from tidemark_runs where id < ']
  const values: (string | number)[] = [Number(before ?? Number.MAX_SAFE_INTEGER)]
  for (const [column, value] of Object.entries({ workflow, status })) {
    if (value === undefined) continue
    parts.push(` and ${column} = `)
    values.push(value)
  }
  return (await sql([...parts, ' order by id desc limit ', ''], ...values, limit)).map(runOf)
}

export async function tallyRuns(sql: Sql): Promise<RunTally[]> {
  const rows = await sql`
    select workflow, status, count(*) as runs, sum(overdue) as overdue, max(ended_at) as ended_at
    from tidemark_runs group by workflow, status`
  return rows.map((row) => ({
    workflow: row.workflow as string,
    status: row.status as RunTally['status'],
    runs: Number(row.runs),
    overdue: Number(row.overdue),
    lastEndedAt: numberOrNull(row.ended_at),
  }))
}

export function journalStore(history: History, id: string): JournalStore {
  return {
    saveSteps: (steps) => history.locked((sql) => saveSteps(sql, id, steps)),
    saveFailedBlock: (block) => history.locked((sql) => saveFailedBlock(sql, id, block)),
  }
}

async function saveSteps(
  sql: Sql,
  id: string,
  steps: readonly (StepRecord & { readonly position: number })[],
): Promise<void> {
  // A run that was given up for dead may have been rerun. Refusing its writes holds it still until it is stopped.
  if ((await runRow(sql, id)).status !== 'running') throw new TidemarkError(`Run ${id} has been marked as ended.`)
  for (const step of steps) {
    await sql`delete from tidemark_steps where run = ${Number(id)} and name = ${step.name}`
    await sql`
      insert into tidemark_steps (run, name, position, kind, after_steps, error_steps, status, attempts, started_at,
        ended_at, counts, output, log, error, kept_from)
      values (${Number(id)}, ${step.name}, ${step.position}, ${step.kind}, ${JSON.stringify(step.after)},
        ${JSON.stringify(step.onError)}, ${step.status}, ${step.attempts}, ${step.startedAt}, ${step.endedAt},
        ${JSON.stringify(step.counts)}, ${JSON.stringify(step.output)}, ${step.log}, ${step.error},
        ${numberOrNull(step.keptFrom)})`
  }
}

async function saveFailedBlock(sql: Sql, id: string, block: FailedBlock): Promise<void> {
  await sql`
    insert into tidemark_failed_blocks (run, step, attempt, first_row, row_count, error)
    values (${Number(id)}, ${block.step}, ${block.attempt}, ${block.firstRow}, ${block.rows}, ${block.error})
    on conflict do nothing`
}

/** Under the lock. Forgets some runs that ended before `time`, and says whether there may be more. */
export async function prune(sql: Sql, time: number): Promise<boolean> {
  const [{ last }] = await sql`
    select max(id) as last from (select id from tidemark_runs where ended_at < ${time} order by id limit 1000) as old`
  if (last === null) return false
  for (const table of ['tidemark_steps', 'tidemark_failed_blocks', 'tidemark_alerts']) {
    const start = `delete from ${table} where run in (select id from tidemark_runs where ended_at < `
    await sql([start, ' and id <= ', ')'], time, Number(last))
  }
  await sql`delete from tidemark_runs where ended_at < ${time} and id <= ${Number(last)}`
  return true
}
