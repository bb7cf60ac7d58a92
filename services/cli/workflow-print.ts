/** Workflows and runs as text for a terminal. */
import type { RunDetail, RunRecord, StepRecord, WorkflowSummary } from '../engine/workflows.js'
import { withIsoTimes } from '../scheduler/views.js'
import { table } from './print.js'

function time(millis: number | null): string {
  return millis === null ? '-' : `${new Date(millis).toISOString().slice(0, 19)}Z`
}

function took({ startedAt, endedAt }: RunRecord | StepRecord): string {
  if (startedAt === null) return '-'
  const seconds = ((endedAt ?? Date.now()) - startedAt) / 1000
  return seconds < 120 ? `${seconds.toFixed(1)}s` : `${Math.round(seconds / 60)}m`
}

function pairs(values: object): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ')
}

function status(run: RunRecord): string {
  return run.overdue ? `${run.status}, overdue` : run.status
}

function cause(run: RunRecord): string {
  return run.origin === null ? run.cause : `${run.cause === 'rerun' ? 'rerun of' : 'after'} ${run.origin}`
}

export function workflowsText(workflows: readonly WorkflowSummary[]): string {
  const rows = workflows.map(({ name, group, cron, zone, after, paused, nextRun, lastRun }) => [
    name,
    group ?? '-',
    [cron && `${cron} (${zone})`, after && `after ${after}`].filter(Boolean).join(', ') || '-',
    paused ? 'paused' : time(nextRun),
    lastRun ? `${lastRun.id} ${status(lastRun)}` : '-',
  ])
  return table(['WORKFLOW', 'GROUP', 'STARTS', 'NEXT RUN', 'LAST RUN'], rows)
}

export function runsText(runs: readonly RunRecord[]): string {
  if (runs.length === 0) return 'No runs.'
  const rows = runs.map((run) => [
    run.id,
    run.workflow,
    status(run),
    cause(run),
    time(run.scheduledAt),
    time(run.startedAt),
    took(run),
  ])
  return table(['ID', 'WORKFLOW', 'STATUS', 'CAUSE', 'SCHEDULED', 'STARTED', 'TOOK'], rows)
}

export function stepsText(run: RunDetail): string {
  const rows = run.steps.map((step) => [
    step.name,
    step.keptFrom === null ? step.status : `${step.status} in run ${step.keptFrom}`,
    String(step.attempts),
    took(step),
    pairs(step.counts),
  ])
  const steps = rows.length > 0 ? `\n\n${table(['STEP', 'STATUS', 'ATTEMPTS', 'TOOK', 'COUNTS'], rows)}` : ''
  return `Run ${run.id} of ${run.workflow}: ${status(run)}${steps}`
}

export function runText(run: RunDetail): string {
  const section = (title: string, text: string | null): string[] =>
    text ? [`${title}\n${text.trimEnd().replace(/^/gm, '  ')}`] : []
  const blocks = run.failedBlocks.map(
    ({ step, attempt, firstRow, rows, error }) =>
      `${step}, attempt ${attempt}, rows ${firstRow} to ${firstRow + rows - 1}: ${error}`,
  )
  return [
    stepsText(run),
    `Cause: ${cause(run)}. Scheduled: ${time(run.scheduledAt)}. Started: ${time(run.startedAt)}. Took: ${took(run)}.`,
    ...section('Parameters', pairs(run.params)),
    ...section('Error', run.error),
    ...section('Failed blocks', blocks.join('\n')),
    ...run.steps.flatMap((step) => section(`Log of ${step.name}`, step.log)),
  ].join('\n\n')
}

export function runJson(run: RunDetail): object {
  return { ...withIsoTimes(run), steps: run.steps.map(withIsoTimes) }
}

export function workflowJson(workflow: WorkflowSummary): object {
  return { ...withIsoTimes(workflow), lastRun: workflow.lastRun && withIsoTimes(workflow.lastRun) }
}
