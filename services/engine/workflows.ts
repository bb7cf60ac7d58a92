/** What workflows report about themselves, as plain data, and the port through which HTTP drives a scheduler. Times are epoch milliseconds. */

export const RUN_STATUSES = [
  'queued',
  'running',
  'succeeded',
  /** Every step ran, but some SQL blocks failed. */
  'partial',
  'failed',
  'cancelled',
  /** Its process died. */
  'interrupted',
  /** Its slot passed while nothing could start it, and the schedule says not to catch up. */
  'missed',
  /** Its slot came during another run, and the schedule says not to wait. */
  'skipped',
] as const

export type RunStatus = (typeof RUN_STATUSES)[number]

/** The ways in which a run ends badly without anyone having asked for it. */
export const FAILURES: readonly RunStatus[] = ['failed', 'partial', 'interrupted']

export type StepStatus = 'pending' | Exclude<RunStatus, 'queued' | 'missed'>

export interface RunRecord {
  readonly id: string
  readonly workflow: string
  readonly status: RunStatus
  readonly cause: 'manual' | 'schedule' | 'backfill' | 'after' | 'rerun'
  /** The run that this one reruns, or whose success started it. */
  readonly origin: string | null
  readonly params: Readonly<Record<string, string>>
  readonly scheduledAt: number
  /** Of the schedule that it, or the run before it, belongs to. */
  readonly zone: string
  readonly queuedAt: number
  readonly startedAt: number | null
  readonly endedAt: number | null
  /** It has been running for longer than the workflow's `overdueAfter`, or did. */
  readonly overdue: boolean
  readonly error: string | null
}

export interface WorkflowStep {
  /** A sub-workflow's steps are `outer/inner`. */
  readonly name: string
  readonly kind: 'program' | 'replay' | 'call' | 'sql' | 'waitForFile' | 'workflow'
  /** Steps whose success leads here. */
  readonly after: readonly string[]
  /** Steps whose failure leads here. */
  readonly onError: readonly string[]
}

export interface StepRecord extends WorkflowStep {
  readonly status: StepStatus
  readonly attempts: number
  readonly startedAt: number | null
  readonly endedAt: number | null
  readonly counts: Readonly<Record<string, number>>
  readonly output: unknown
  /** The end of what it logged. */
  readonly log: string
  readonly error: string | null
  /** The earlier run that did this step, when a rerun kept its result. */
  readonly keptFrom: string | null
}

export interface FailedBlock {
  readonly step: string
  readonly attempt: number
  /** The place of the block's first row in the query's result, from 1. */
  readonly firstRow: number
  readonly rows: number
  readonly error: string
}

export interface RunDetail extends RunRecord {
  readonly steps: readonly StepRecord[]
  /** The first hundred. A step's `failedBlocks` count has the number. */
  readonly failedBlocks: readonly FailedBlock[]
}

export interface WorkflowSummary {
  readonly name: string
  readonly description: string | null
  readonly group: string | null
  readonly cron: string | null
  readonly zone: string | null
  /** The workflow whose success starts it. */
  readonly after: string | null
  readonly paused: boolean
  readonly nextRun: number | null
  readonly lastRun: RunRecord | null
  readonly params: readonly {
    readonly name: string
    readonly expects: string
    /** The console and the API may not set it. */
    readonly locked: boolean
    /** Null if it must be given. */
    readonly default: string | null
  }[]
}

export interface RunFilter {
  readonly workflow?: string
  readonly status?: RunStatus
  /** Only runs older than the one with this id. */
  readonly before?: string
  readonly limit: number
}

export interface RunTally {
  readonly workflow: string
  readonly status: RunStatus
  readonly runs: number
  readonly overdue: number
  readonly lastEndedAt: number | null
}

export interface SchedulerHealth {
  /** When it last looked at the clock and the history with success; null before the first time. */
  readonly tickedAt: number | null
  /** When it last finished trying to, with success or not. */
  readonly triedAt: number
  /** Modules and settings that failed to load. Their last good version stays in force. */
  readonly problems: readonly string[]
}

/** A running scheduler. A call that names nothing known, or cannot apply, rejects with UsageError. */
export interface SchedulerControl {
  health(): SchedulerHealth
  workflows(): Promise<WorkflowSummary[]>
  /** Newest first. */
  runs(filter: RunFilter): Promise<RunRecord[]>
  run(id: string): Promise<RunDetail>
  tallies(): Promise<RunTally[]>
  start(workflow: string, params: Readonly<Record<string, string>>): Promise<RunRecord>
  cancel(id: string): Promise<RunRecord>
  rerun(id: string): Promise<RunRecord>
  setPaused(workflow: string, paused: boolean): Promise<void>
}
