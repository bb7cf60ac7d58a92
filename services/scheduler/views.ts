/** Workflows and runs as people and their scripts see them. */
import type { WorkflowSummary } from '../engine/workflows.js'
import type { Entry } from './entry.js'
import type { Sql } from './history/database.js'
import { listRuns } from './history/records.js'

export async function summarize(sql: Sql, now: number, entries: readonly Entry[]): Promise<WorkflowSummary[]> {
  const pausedNames = (await sql`select workflow from tidemark_schedules where paused = 1`).map((row) => row.workflow)
  const summaries: WorkflowSummary[] = []
  for (const { workflow, group, slots, params } of entries) {
    const { name, options } = workflow
    const paused = pausedNames.includes(name)
    const [lastRun = null] = await listRuns(sql, { workflow: name, limit: 1 })
    summaries.push({
      name,
      description: options.description ?? null,
      group,
      cron: slots?.calendar.cron ?? null,
      zone: slots?.calendar.zone ?? null,
      after: options.after ?? null,
      paused,
      nextRun: slots && !paused ? slots.calendar.next(now) : null,
      lastRun,
      params: Object.entries(options.params ?? {}).map(([param, declared]) => ({
        name: param,
        expects: declared.expects,
        locked: options.lockedParams?.includes(param) ?? false,
        default: params[param] ?? (declared.default === undefined ? null : String(declared.default)),
      })),
    })
  }
  return summaries
}

/** A run, step or workflow with its own times in ISO 8601. */
export function withIsoTimes(record: object): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => [
      key,
      typeof value === 'number' && /At$|^nextRun$/.test(key) ? new Date(value).toISOString() : value,
    ]),
  )
}
