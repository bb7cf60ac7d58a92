/** Workflows and runs as text for a terminal. */
import {
  durationOf,
  type RunDetail,
  type RunRecord,
  type StepRecord,
  type WorkflowSummary,
} from '../../engine/reports/workflows.js'
import { withIsoTimes } from '../../scheduler/api/views.js'
import { table } from '../terminal/print.js'

function time(millis: number | null): string {
  return millis === null ? '-' : `${new Date(millis).toISOString().slice(0, 19)}Z`
}

function took(record: RunRecord | StepRecord): string {
  const millis = durationOf(record, Date.now())
  if (millis === null) return '-'
  const seconds = millis / 1000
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
  if (workflows.length === 0) return 'No workflows. Add one under topologies/, or name one.'
  const rows = workflows.map(({ name, group, cron, zone, after, onFile, paused, nextRun, lastRun, failures }) => [
    name,
    group ?? '-',
    [cron && `${cron} (${zone})`, after && `after ${after}`, onFile && `on ${onFile}`].filter(Boolean).join(', ') ||
      '-',
    paused ? 'paused' : time(nextRun),
    lastRun ? `${lastRun.id} ${status(lastRun)}` : '-',
    String(failures || '-'),
  ])
  return table(['WORKFLOW', 'GROUP', 'STARTS', 'NEXT RUN', 'LAST RUN', 'FAILURES'], rows)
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
    step.item === null ? step.name : `${step.name} ${step.item.slice(0, 40)}`,
    step.keptFrom === null ? step.status : `${step.status} in run ${step.keptFrom}`,
    String(step.attempts),
    took(step),
    pairs(step.counts),
  ])
  const steps = rows.length > 0 ? `\n\n${table(['STEP', 'STATUS', 'ATTEMPTS', 'TOOK', 'COUNTS'], rows)}` : ''
  return `Run ${run.id} of ${run.workflow}: ${status(run)}${run.waitsFor === null ? '' : `. It waits for ${run.waitsFor}.`}${steps}`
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
    `Cause: ${cause(run)}. Scheduled: ${time(run.scheduledAt)}. Started: ${time(run.startedAt)}. Ended: ${time(run.endedAt)}. Took: ${took(run)}.`,
    ...section('Interval', run.interval && `${time(run.interval.from)} to ${time(run.interval.until)}`),
    ...section('File', run.file),
    ...section('Reruns', run.reruns.map(({ id, status }) => `${id} ${status}`).join('\n')),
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
