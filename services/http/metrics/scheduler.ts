import {
  FAILURES,
  RUN_STATUSES,
  type RunStatus,
  type RunTally,
  type SchedulerHealth,
  type WorkflowSummary,
} from '../../engine/reports/workflows.js'
import { type Metric, metricsOf, toSeconds } from './metric.js'

/** Runs are counted in the history, so they outlast a restart, and every scheduler on one history reports the same. */
export interface SchedulerReport extends SchedulerHealth {
  readonly workflows: readonly WorkflowSummary[]
  readonly tallies: readonly RunTally[]
}

interface Tallied extends WorkflowSummary {
  of(...statuses: readonly RunStatus[]): RunTally[]
}

function tallied({ workflows, tallies }: SchedulerReport): Tallied[] {
  return workflows.map((workflow) => ({
    ...workflow,
    of: (...statuses) => tallies.filter((tally) => tally.workflow === workflow.name && statuses.includes(tally.status)),
  }))
}

const lastEnd = (tallies: readonly RunTally[]): number | null =>
  toSeconds(Math.max(0, ...tallies.map((tally) => tally.lastEndedAt ?? 0)))

const ofScheduler = metricsOf([], (report: SchedulerReport) => [[{}, report]])
const ofWorkflow = metricsOf(['workflow'], (report: SchedulerReport) =>
  tallied(report).map((workflow) => [{ workflow: workflow.name }, workflow]),
)
const ofStatus = metricsOf(['workflow', 'status'], (report: SchedulerReport) =>
  tallied(report).flatMap(({ name, of }) =>
    RUN_STATUSES.map((status) => [{ workflow: name, status }, of(status)[0]?.runs ?? 0] as const),
  ),
)

export const SCHEDULER_METRICS: readonly Metric<SchedulerReport>[] = [
  ofScheduler('tidemark_scheduler_tick_time_seconds', 'When it last reached the history, or 0.', (report) =>
    toSeconds(report.tickedAt ?? 0),
  ),
  ofScheduler('tidemark_scheduler_problems', 'Modules and settings that it cannot use.', (r) => r.problems.length),
  ofStatus('tidemark_workflow_runs', 'Runs in the history.', (runs) => runs),
  ofWorkflow('tidemark_workflow_overdue_runs', 'Runs under way that are past overdueAfter.', ({ of }) =>
    of('queued', 'running', 'waiting').reduce((sum, { overdue }) => sum + overdue, 0),
  ),
  ofWorkflow('tidemark_workflow_success_time_seconds', 'When a run last succeeded, or 0.', ({ of }) =>
    lastEnd(of('succeeded')),
  ),
  ofWorkflow(
    'tidemark_workflow_failure_time_seconds',
    'When one last ended failed, partial or interrupted, or 0.',
    ({ of }) => lastEnd(of(...FAILURES)),
  ),
  ofWorkflow('tidemark_workflow_miss_time_seconds', 'When a slot was last recorded as missed, or 0.', ({ of }) =>
    lastEnd(of('missed')),
  ),
  ofWorkflow('tidemark_workflow_next_run_time_seconds', 'Its next slot.', ({ nextRun }) => toSeconds(nextRun)),
  ofWorkflow('tidemark_workflow_paused', '1 while it is paused.', ({ paused }) => paused),
]
