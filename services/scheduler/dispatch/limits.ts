/** What keeps a queued run from starting. The dispatcher decides by it, and the console explains by it. */
import type { RunRecord } from '../../engine/reports/workflows.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import { DEFAULT_MAX_RUNS, type SchedulerSettings } from '../catalogue/settings.js'
import { runOf } from '../history/records.js'
import type { Sql } from '../history/sql.js'

export interface Served {
  readonly entries: readonly ServedWorkflow[]
  readonly settings: SchedulerSettings
}

/** A run that has started and not ended. */
export interface ActiveRun {
  readonly id: string
  readonly workflow: string
  readonly group: string | null
  readonly owner: string | null
  readonly isRunning: boolean
}

export async function readActiveRuns(sql: Sql): Promise<ActiveRun[]> {
  const rows = await sql`
    select id, workflow, group_name, owner, status from tidemark_runs
    where status in ('queued', 'running', 'waiting') and started_at is not null`
  return rows.map((row) => ({
    id: String(row.id),
    workflow: row.workflow as string,
    group: row.group_name as string | null,
    owner: row.owner as string | null,
    isRunning: row.status === 'running',
  }))
}

/** Each workflow's next run, of those that `owner` may start: first the ones that have begun, and then the oldest. */
export async function readNextInLine(sql: Sql, owner: string | null): Promise<RunRecord[]> {
  const rows = await sql`
    select * from tidemark_runs where id in (
      select coalesce(min(case when started_at is not null then id end), min(id)) from tidemark_runs
      where status = 'queued' and coalesce(owner, '') = ${owner ?? ''} and not (
        started_at is null and cause in ('schedule', 'after', 'file')
        and workflow in (select workflow from tidemark_schedules where paused = 1)
      ) group by workflow
    ) order by started_at is null, id`
  return rows.map(runOf)
}

/** In words that follow "It waits for". `owner` is the command that the run belongs to, if one does. */
export function obstacleTo(
  run: RunRecord,
  owner: string | null,
  begun: readonly ActiveRun[],
  served: Served,
): string | null {
  const { maxRuns = DEFAULT_MAX_RUNS, groups = {} } = served.settings
  const entry = served.entries.find(({ name }) => name === run.workflow)
  if (!entry) return `a scheduler that serves ${run.workflow}`
  const sibling = begun.find(({ workflow }) => workflow === run.workflow)
  if (sibling && run.startedAt === null && entry.overlap !== 'allow') return `run ${sibling.id} of this workflow to end`
  const running = begun.filter(({ isRunning }) => isRunning)
  const ofGroup = entry.group === null ? undefined : groups[entry.group]?.maxRuns
  if (ofGroup !== undefined && running.filter(({ group }) => group === entry.group).length >= ofGroup) {
    return `a place in the group ${entry.group}, whose maxRuns is ${ofGroup}`
  }
  // Someone is waiting for a command, so only its own runs count against the limit.
  const taken = running.filter((other) => owner === null || other.owner === owner).length
  return taken >= maxRuns ? `a place, as maxRuns is ${maxRuns}` : null
}
