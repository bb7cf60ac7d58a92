/** Workflows and runs as people and their scripts see them. */
import type { Row } from '../../engine/records/schema.js'
import type { RunDetail, StepRecord, WorkflowSummary } from '../../engine/reports/workflows.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import { obstacleTo, readActiveRuns, readNextInLine, type Served } from '../dispatch/limits.js'
import { countUnmended, lastRunOf } from '../history/lists.js'
import { readFailedBlocks, readReruns, readSteps, runOf, runRow } from '../history/records.js'
import type { Sql } from '../history/sql.js'

async function pausedNames(sql: Sql): Promise<unknown[]> {
  return (await sql`select workflow from tidemark_schedules where paused = 1`).map((row) => row.workflow)
}

export async function summarize(sql: Sql, now: number, entries: readonly ServedWorkflow[]): Promise<WorkflowSummary[]> {
  const allPaused = await pausedNames(sql)
  const summaries: WorkflowSummary[] = []
  for (const { name, description, group, after, onFile, slots, params, settings } of entries) {
    const paused = allPaused.includes(name)
    summaries.push({
      name,
      description,
      group,
      cron: slots?.calendar.cron ?? null,
      zone: slots?.calendar.zone ?? null,
      after,
      onFile: onFile?.path ?? null,
      paused,
      nextRun: slots && !paused ? slots.calendar.next(now) : null,
      lastRun: await lastRunOf(sql, name),
      failures: await countUnmended(sql, name, now),
      params: params.map((param) => ({ ...param, default: settings[param.name] ?? param.default })),
    })
  }
  return summaries
}

export async function readRun(sql: Sql, id: string, served: Served, logs = true): Promise<RunDetail> {
  const row = await runRow(sql, id)
  const steps = await readSteps(sql, id, logs)
  return {
    ...runOf(row),
    waitsFor: await whyWaiting(sql, row, steps, served),
    reruns: await readReruns(sql, id),
    steps,
    failedBlocks: await readFailedBlocks(sql, id),
  }
}

async function whyWaiting(sql: Sql, row: Row, steps: readonly StepRecord[], served: Served): Promise<string | null> {
  const run = runOf(row)
  if (run.status === 'waiting') {
    const [first = 'a step', ...others] = steps.flatMap(({ waitsFor }) => waitsFor ?? [])
    return others.length > 0 ? `${first}, and ${others.length} more` : first
  }
  if (run.status !== 'queued') return null
  const startsItself = run.startedAt === null && ['schedule', 'after', 'file'].includes(run.cause)
  if (startsItself && (await pausedNames(sql)).includes(run.workflow)) return `${run.workflow} to be resumed`
  const owner = row.owner as string | null
  const obstacle = obstacleTo(run, owner, await readActiveRuns(sql), served)
  if (obstacle !== null) return obstacle
  const next = (await readNextInLine(sql, owner)).find(({ workflow }) => workflow === run.workflow)
  return next && next.id !== run.id ? `run ${next.id}, which is ahead of it` : 'a scheduler to start it'
}

/** A run, step or workflow with its own times in ISO 8601. */
export function withIsoTimes(record: object): Record<string, unknown> {
  return Object.fromEntries(
    Object.entries(record).map(([key, value]) => {
      if (key === 'interval' && value !== null) return [key, withIsoTimes(value)]
      const isTime = typeof value === 'number' && /At$|^(nextRun|from|until)$/.test(key)
      return [key, isTime ? new Date(value).toISOString() : value]
    }),
  )
}
