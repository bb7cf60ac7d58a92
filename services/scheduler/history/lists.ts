/**
 * Reads across runs, of which a history may hold hundreds of thousands. A test that is written as an expression, such as
 * `status || ''`, is one whose index would be the slower choice.
 */
import type {
  Interval,
  RunFilter,
  RunRecord,
  RunTally,
  RunWithSteps,
  StepStatus,
} from '../../engine/reports/workflows.js'
import { numberOrNull, runOf } from './records.js'
import type { Sql } from './sql.js'

const WEEK = 7 * 86_400_000

/** A failure whose place no later run for the same time has taken. It ends where the time of a week ago goes. */
const UNMENDED = `status in ('failed', 'partial', 'interrupted') and not exists (
  select 1 from tidemark_runs as later
  where later.workflow = runs.workflow and later.scheduled_at = runs.scheduled_at
    and later.id - runs.id > 0 and coalesce(later.file, '') = coalesce(runs.file, '')
    and later.status || '' in ('succeeded', 'failed', 'partial', 'interrupted')
) and ended_at >=`

export async function listRuns(sql: Sql, filter: RunFilter, now = Date.now()): Promise<RunRecord[]> {
  const tests = {
    'workflow =': filter.workflow,
    ...(filter.status === 'unmended' ? { [UNMENDED]: now - WEEK } : { 'status =': filter.status }),
    'scheduled_at >=': filter.from,
    'scheduled_at <': filter.until,
    'id <': filter.before && Number(filter.before),
    'id >': filter.after && Number(filter.after),
  }
  const given = Object.entries(tests).filter(([, value]) => value !== undefined) as [string, string | number][]
  const isUpwards = filter.after !== undefined
  const parts = [...given.map(([test]) => ` and ${test} `), ` order by id ${isUpwards ? 'asc' : 'desc'} limit `, '']
  parts[0] = `select * from tidemark_runs as runs where true${parts[0]}`
  const runs = (await sql(parts, ...given.map(([, value]) => value), filter.limit)).map(runOf)
  return isUpwards ? runs.reverse() : runs
}

export async function lastRunsWithSteps(sql: Sql, workflow: string, limit: number): Promise<RunWithSteps[]> {
  // The queue of a long backfill would otherwise fill the grid with runs that have no steps.
  const rows = await sql`
    select * from tidemark_runs where workflow = ${workflow} and (started_at is not null or ended_at is not null)
    order by id desc limit ${limit}`
  if (rows.length === 0) return []
  const start = "select run, name, status from tidemark_steps where name not like '%/%' and run in ("
  const parts = [start, ...rows.slice(1).map(() => ', '), ') order by position']
  const steps = await sql(parts, ...rows.map(({ id }) => Number(id)))
  return rows.map(runOf).map((run) => ({
    ...run,
    steps: steps
      .filter((step) => String(step.run) === run.id)
      .map(({ name, status }) => ({ name: name as string, status: status as StepStatus })),
  }))
}

/** A run that is only queued, or was left out, says nothing of how the workflow fares. */
export async function lastRunOf(sql: Sql, workflow: string): Promise<RunRecord | null> {
  const [row] = await sql`
    select * from tidemark_runs where workflow = ${workflow} and started_at is not null order by id desc limit 1`
  return row ? runOf(row) : ((await listRuns(sql, { workflow, limit: 1 }))[0] ?? null)
}

export async function countUnmended(sql: Sql, workflow: string, now: number): Promise<number> {
  const parts = ['select count(*) as runs from tidemark_runs as runs where workflow = ', ` and ${UNMENDED} `, '']
  return Number((await sql(parts, workflow, now - WEEK))[0].runs)
}

/** Whether the intervals of a workflow's successes leave no gap in this one. */
export async function hasSucceeded(sql: Sql, workflow: string, { from, until }: Interval): Promise<boolean> {
  const rows = await sql`
    select interval_from, interval_until from tidemark_runs
    where workflow = ${workflow} and interval_until > ${from} and interval_from < ${until} and status || '' = 'succeeded'
    order by interval_from`
  let covered = from
  for (const row of rows) {
    if (Number(row.interval_from) <= covered) covered = Math.max(covered, Number(row.interval_until))
  }
  if (covered >= until) return true
  // A run from format 1 has only its slot.
  const old = await sql`
    select status from tidemark_runs where workflow = ${workflow} and scheduled_at = ${until} and interval_from is null`
  return old.some(({ status }) => status === 'succeeded')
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
