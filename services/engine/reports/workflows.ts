/** What workflows report about themselves, as plain data, and the port through which HTTP drives a scheduler. Times are epoch milliseconds. */
import type { ParamTexts } from '../plan/params.js'

export const RUN_STATUSES = [
  'queued',
  'running',
  /** Only sensors are under way. It has no process, and no place among `maxRuns`. */
  'waiting',
  'succeeded',
  /** Every step ran, but some SQL blocks failed, as their step allows. */
  'partial',
  'failed',
  'cancelled',
  /** The command that ran it died. A scheduler's run is queued again instead. */
  'interrupted',
  /** Its slot passed while nothing could start it, and the schedule says not to catch up. */
  'missed',
  /** Its slot came during another run, and the schedule says not to wait. */
  'skipped',
] as const

export type RunStatus = (typeof RUN_STATUSES)[number]

export const RUN_CAUSES = ['manual', 'schedule', 'backfill', 'after', 'file', 'rerun'] as const

/** The ways in which a run ends badly without anyone having asked for it. */
export const FAILURES: readonly RunStatus[] = ['failed', 'partial', 'interrupted']

export type StepStatus = 'pending' | Exclude<RunStatus, 'queued' | 'missed'>

/** `from` is in it, and `until` is not. */
export interface Interval {
  readonly from: number
  readonly until: number
}

export interface RunRecord {
  readonly id: string
  readonly workflow: string
  readonly status: RunStatus
  readonly cause: (typeof RUN_CAUSES)[number]
  /** The run that this one reruns, or whose success started it. */
  readonly origin: string | null
  /** The latest run that reruns this one. */
  readonly rerun: string | null
  /** Those of the settings file, and over them `givenParams`. */
  readonly params: ParamTexts
  /** Those that were given for this run, which a rerun keeps. */
  readonly givenParams: ParamTexts
  readonly scheduledAt: number
  /** Of the schedule that it, or the run before it, belongs to. */
  readonly zone: string
  readonly interval: Interval | null
  /** The file whose arrival started it. */
  readonly file: string | null
  readonly queuedAt: number
  readonly startedAt: number | null
  readonly endedAt: number | null
  /** How often it has lost its process. */
  readonly interruptions: number
  /** When it lost its process, until it has another. */
  readonly interruptedAt: number | null
  /** Milliseconds between earlier interruptions and the starts that followed them. */
  readonly downtime: number
  /** It has been under way for longer than the workflow's `overdueAfter`, or was. */
  readonly overdue: boolean
  readonly error: string | null
}

export interface WorkflowStep {
  /** A sub-workflow's steps are `outer/inner`, and those for the third item of a list `outer/3/inner`. */
  readonly name: string
  readonly kind:
    | 'program'
    | 'replay'
    | 'call'
    | 'sql'
    | 'mail'
    | 'waitForFile'
    | 'waitForSql'
    | 'waitForWorkflow'
    | 'waitUntil'
    | 'workflow'
    | 'forEach'
  /** Steps whose success leads here. */
  readonly after: readonly string[]
  /** Steps whose failure leads here. */
  readonly onError: readonly string[]
}

export interface StepRecord extends WorkflowStep {
  /** The item of a list that it works on, as JSON. */
  readonly item: string | null
  readonly status: StepStatus
  /** What a waiting step waits for. */
  readonly waitsFor: string | null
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

/** In milliseconds, without the time for which a run had lost its process. Null before it starts. */
export function durationOf(record: RunRecord | StepRecord, now: number): number | null {
  if (record.startedAt === null) return null
  const { interruptedAt = null, downtime = 0 } = 'downtime' in record ? record : {}
  return Math.max(0, (interruptedAt ?? record.endedAt ?? now) - record.startedAt - downtime)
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
  /** Why a queued or waiting run is not running. */
  readonly waitsFor: string | null
  /** Its reruns and theirs, and the later runs that took its slot. Oldest first. */
  readonly reruns: readonly Pick<RunRecord, 'id' | 'status'>[]
  readonly steps: readonly StepRecord[]
  /** The first hundred. A step's `failedBlocks` count has the number. */
  readonly failedBlocks: readonly FailedBlock[]
}

/** One column of a workflow's grid. */
export interface RunWithSteps extends RunRecord {
  /** Without the steps inside others. */
  readonly steps: readonly Pick<StepRecord, 'name' | 'status'>[]
}

export interface ParamSummary {
  readonly name: string
  readonly expects: string
  /** The console and the API may not set it. */
  readonly locked: boolean
  /** As it would be typed. Null if it must be given. */
  readonly default: string | null
}

export interface WorkflowSummary {
  readonly name: string
  readonly description: string | null
  readonly group: string | null
  readonly cron: string | null
  readonly zone: string | null
  /** The workflow whose success starts it. */
  readonly after: string | null
  /** The path or pattern whose files start it. */
  readonly onFile: string | null
  readonly paused: boolean
  readonly nextRun: number | null
  /** The newest that has started, or else the newest. */
  readonly lastRun: RunRecord | null
  /** Runs that ended badly in the last week, and whose place no later run for the same time has taken. */
  readonly failures: number
  readonly params: readonly ParamSummary[]
}

export interface RunFilter {
  readonly workflow?: string
  /** `unmended` is the runs that a workflow's `failures` counts. */
  readonly status?: RunStatus | 'unmended'
  /** Only runs scheduled at or after this time. */
  readonly from?: number
  /** Only runs scheduled before this time. */
  readonly until?: number
  /** Only runs older than the one with this id. */
  readonly before?: string
  /** Only the runs next newer than the one with this id. */
  readonly after?: string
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

export interface StartRequest {
  readonly params: ParamTexts
}

export interface RerunRequest {
  /** In place of those that were given for the old run. */
  readonly params?: ParamTexts
  readonly allSteps?: boolean
}

export interface BackfillRequest {
  /** Dates or times, in the schedule's zone unless they have an offset. */
  readonly from: string
  readonly until?: string
  readonly params?: ParamTexts
  /** Also the slots that have succeeded. */
  readonly again?: boolean
  /** Only count them. */
  readonly dryRun?: boolean
}

export interface BackfillAnswer {
  readonly slots: number
  /** The rest have succeeded or are under way. */
  readonly queued: number
}

/** A running scheduler. A call that names nothing known, or cannot apply, rejects with UsageError. */
export interface SchedulerControl {
  health(): SchedulerHealth
  workflows(): Promise<WorkflowSummary[]>
  /** A workflow's last runs, newest first. */
  grid(workflow: string): Promise<RunWithSteps[]>
  /** Newest first. */
  runs(filter: RunFilter): Promise<RunRecord[]>
  /** Without `logs`, each step's log is empty. */
  run(id: string, logs: boolean): Promise<RunDetail>
  log(id: string, step: string): Promise<string>
  tallies(): Promise<RunTally[]>
  start(workflow: string, request: StartRequest): Promise<RunRecord>
  backfill(workflow: string, request: BackfillRequest): Promise<BackfillAnswer>
  cancel(id: string): Promise<RunRecord>
  rerun(id: string, request: RerunRequest): Promise<RunRecord>
  setPaused(workflow: string, paused: boolean): Promise<void>
}
