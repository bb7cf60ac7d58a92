/** What a workflow's author writes, and the plain nodes that the builder makes of it. `P` is the parameters' values. */

import type { TimeRange } from '../../engine/plan/missed-input.js'
import type { Param } from '../../engine/plan/params.js'
import type { Row } from '../../engine/records/schema.js'
import type { ReplayReport } from '../../engine/reports/job.js'
import type { Duration } from '../../engine/time/duration.js'
import type { IfExists } from '../../formats/files/formats.js'

declare const output: unique symbol

/**
 * A step of a workflow, which gives a `T`. Pass it to `after`, and to `run.output`.
 *
 * @example
 * const counted: Step<number> = w.call('count', { run: () => 42 })
 * w.call('report', { after: counted, run: (step) => step.log(`${step.output(counted)} rows`) })
 */
export interface Step<T = unknown> {
  readonly name: string
  readonly [output]?: T
}

export type Steps = Step | string | readonly (Step | string)[]

/**
 * What a step's options may depend on: the run's parameters, its date, and what earlier steps gave.
 *
 * @example
 * const fileOfDay = (run: RunContext<unknown>) => `in/orders-${run.date}.csv`
 * w.waitForFile('delivered', { path: fileOfDay })
 */
export interface RunContext<P> {
  readonly id: string
  readonly params: P
  /** The slot of a scheduled or backfilled run, and otherwise the time at which it was asked for. A rerun keeps it. */
  readonly scheduledAt: Date
  /** The day of `scheduledAt` in the schedule's zone, as `2024-03-01`. */
  readonly date: string
  /** From the schedule's previous slot to this one. Throws in a run that belongs to no schedule. */
  readonly interval: { readonly from: Date; readonly until: Date }
  /** The path of the file whose arrival started the run. Throws if none did. */
  readonly file: string
  /** This workflow's own folder under the state directory. */
  readonly folder: string
  /**
   * Gives what an earlier step gave. It throws if that step did not succeed.
   *
   * @example
   * const delivered = w.waitForFile('delivered', { path: 'in/*.csv' })
   * w.replay('sum', { after: delivered, topology: 'revenue', in: (run) => ({ orders: run.output(delivered).files }) })
   */
  output<T>(step: Step<T>): T
  /**
   * Tells whether an earlier step succeeded.
   *
   * @example
   * w.call('note', { afterAny: [fetched, 'cached'], run: (step) => step.log(step.succeeded(fetched) ? 'fresh' : 'cached') })
   */
  succeeded(step: Step): boolean
  /**
   * Tells why an earlier step failed, or gives null.
   *
   * @example
   * w.mail('tell', { onError: fetched, to: 'ops@example.com', subject: (run) => `No orders: ${run.error(fetched)}` })
   */
  error(step: Step): string | null
  /**
   * Tells whether the variable `TIDEMARK_CONNECTION_<NAME>` is set.
   *
   * @example
   * w.call('tidy', { when: (run) => run.hasConnection('shop'), run: (step) => step.query('shop', 'DELETE FROM carts') })
   */
  hasConnection(name: string): boolean
}

/**
 * What a step's own function is given: all that the run knows, with a log, counters and queries.
 *
 * @example
 * const greet = (step: StepContext<unknown>) => step.log(`Attempt ${step.attempt} for ${step.date}`)
 * w.call('greet', { run: greet })
 */
export interface StepContext<P> extends RunContext<P> {
  /** From 1. */
  readonly attempt: number
  /** Aborted by a timeout, and when the run is cancelled. */
  readonly signal: AbortSignal
  /**
   * Adds a line to the step's log.
   *
   * @example
   * step.log(`Working on ${step.date}`)
   */
  log(line: string): void
  /**
   * Adds `amount`, or 1, to a counter of the step.
   *
   * @example
   * step.count('invoices', 25)
   */
  count(name: string, amount?: number): void
  /**
   * Runs one statement on a named connection, commits it, and gives all its rows.
   *
   * @example
   * const rows = await step.query<{ id: number }>('shop', 'SELECT id FROM orders WHERE day = $1', [step.date])
   */
  query<R = Row>(connection: string, sql: string, values?: readonly unknown[]): Promise<R[]>
}

/** A value, or a function that gives it when the step starts. */
export type Given<T, P> = T | ((run: RunContext<P>) => T)

/**
 * The options of every step: what it comes after, and how it is retried.
 *
 * @example
 * const patiently: StepOptions<unknown> = { after: fetched, retries: 3, backoff: '1m', timeout: '1h' }
 */
export interface StepOptions<P> {
  /** Runs if all of these succeeded. */
  readonly after?: Steps
  /** Runs when all of these have ended, if any succeeded: where branches meet again. */
  readonly afterAny?: Steps
  /** Runs when all of these have ended, if any failed. */
  readonly onError?: Steps
  /** With `onError`: if this step succeeds, those failures do not fail the run. */
  readonly recovers?: boolean
  /** A decision: the step is skipped unless this holds. */
  readonly when?: (run: RunContext<P>) => boolean | Promise<boolean>
  /** Attempts after the first. */
  readonly retries?: number
  /** The wait before the first retry, 10s by default. It doubles each time. */
  readonly backoff?: Duration
  /** For each attempt. */
  readonly timeout?: Duration
}

/**
 * The options of a step that does work, as against one that waits.
 *
 * @example
 * const safeToRepeat: WorkOptions<unknown> = { repeatable: true, retries: 3 }
 */
export interface WorkOptions<P> extends StepOptions<P> {
  /** Whether the step may be run again after a crash has cut it off. If it may not, the run fails. */
  readonly repeatable?: boolean
}

export interface ProgramOptions<P> {
  /** The program and its arguments. No shell reads them. */
  readonly command: Given<readonly string[], P>
  /** Added to the few variables that every program gets, such as PATH and HOME. */
  readonly env?: Given<Readonly<Record<string, string>>, P>
  /** The names of variables to pass on. Their values are masked in logs. */
  readonly secrets?: readonly string[]
  readonly cwd?: Given<string, P>
  /** Keeps standard output for later steps. */
  readonly captureOutput?: boolean
}

export interface ProgramOutput {
  /** Empty without `captureOutput`. */
  readonly stdout: string
}

export type ParamValues = Readonly<Record<string, string | number | boolean>>

/** What `replay()` takes. */
export interface ReplaySettings {
  readonly in?: Readonly<Record<string, string | readonly string[]>>
  readonly out?: Readonly<Record<string, string>>
  readonly params?: ParamValues
  readonly rejects?: string
  readonly ifExists?: IfExists
  readonly inFormat?: string
  readonly outFormat?: string
  readonly fromState?: string
  readonly saveState?: string
  readonly newRows?: readonly string[]
  readonly dropState?: readonly string[]
  readonly keepState?: readonly string[]
  readonly threads?: number
  /** In bytes. */
  readonly memory?: number
}

export type ReplayStepOptions<P> = { readonly [Name in keyof ReplaySettings]: Given<ReplaySettings[Name], P> } & {
  /** A name under `topologies/`, or a module's path. */
  readonly topology: string
  /** Only these event times, such as `run.interval`. */
  readonly slice?: Given<{ readonly from?: Date | number; readonly until?: Date | number }, P>
}

export interface ReplayPort {
  run(topology: string, settings: ReplaySettings & TimeRange & { signal: AbortSignal }): Promise<ReplayReport>
  /** Whether it would add to what one of its outputs holds. */
  appends(topology: string, settings: ReplaySettings): Promise<boolean>
}

export interface SensorOptions {
  /** How often to look: 1s by default for a file or a workflow, and 30s for a bucket, a query or a function. */
  readonly every?: Duration
}

export interface FileSensorOptions<P> extends SensorOptions {
  /** A file, a folder or a pattern, as a replay reads them. */
  readonly path: Given<string, P>
  /** A file that the writer makes when it has finished, such as `_SUCCESS`. */
  readonly marker?: Given<string, P>
  /** How long the files must have stayed as they are, 10s by default. */
  readonly stableFor?: Duration
  /** A scheduled run takes files that an earlier run took, or that are older than its interval, as in `{ path: 'rates.csv', acceptOld: true }`. */
  readonly acceptOld?: boolean
}

export interface FileSensorOutput {
  readonly path: string
  readonly files: readonly string[]
  /** Of all the files. */
  readonly bytes: number
}

export interface QueryOptions<P> {
  /** A connection's name, or `sqlite:PATH`. */
  readonly connection: Given<string, P>
  /** Fixed text. What varies goes in `values`. */
  readonly query: string
  readonly values?: Given<readonly unknown[], P>
}

/**
 * What a `w.sql` step worked through. It is the step's output, and is given to `afterBlocks`.
 *
 * @example
 * const afterBlocks = ({ rows, failedRows }: BlockTotals) => console.log(`${failedRows} of ${rows} rows failed`)
 */
export interface BlockTotals {
  readonly rows: number
  readonly blocks: number
  readonly failedRows: number
  readonly failedBlocks: number
}

export interface BlockHooks<R, P> {
  beforeBlocks?(step: StepContext<P>): unknown
  /** A throw is recorded, and the other blocks go on. */
  onBlock(rows: R[], step: StepContext<P>): unknown
  /** A throw from here fails the step. */
  onBlockError?(error: unknown, rows: R[], step: StepContext<P>): unknown
  afterBlocks?(totals: BlockTotals, step: StepContext<P>): unknown
}

export interface SqlOptions<R, P> extends QueryOptions<P>, BlockHooks<R, P> {
  /** 100 by default. */
  readonly blockSize?: Given<number, P>
  /** Blocks worked on at once, 1 by default. */
  readonly parallel?: Given<number, P>
  /** How many blocks may fail, 0 by default. With more the step fails, and with fewer the run ends as `partial`. */
  readonly maxFailedBlocks?: Given<number, P>
  /**
   * A column of the result that is unique and never null. Rows come in its order, and a crash, a retry or a rerun
   * repeats only the blocks that did not succeed.
   */
  readonly resumeBy?: keyof NoInfer<R> & string
}

export interface MailOptions<P> {
  /** Bare addresses, such as `ana@example.com`. */
  readonly to: Given<string | readonly string[], P>
  /** TIDEMARK_MAIL_FROM by default. */
  readonly from?: Given<string, P>
  readonly subject: Given<string, P>
  /** Plain text. */
  readonly text?: Given<string, P>
  /** Paths of files. */
  readonly attachments?: Given<readonly string[], P>
}

/**
 * When a workflow runs by itself.
 *
 * @example
 * const nightly: Schedule = { cron: '30 2 * * *', zone: 'Europe/Paris', missed: 'latest' }
 */
export interface Schedule {
  /** Five fields, or Quartz's six. */
  readonly cron: string
  /** UTC by default. */
  readonly zone?: string
  /** Of the slots that passed while nothing could start them, run `all` (the default), the `latest`, or `skip` them. */
  readonly missed?: 'all' | 'latest' | 'skip'
  /** How late a slot may be found and still count as on time, 30s by default. */
  readonly grace?: Duration
}

/** What an operator can also set in the settings file. */
export interface Timing {
  readonly schedule?: Schedule | null
  /** A run that comes during another waits (`queue`, the default), is recorded as skipped, or runs beside it. */
  readonly overlap?: 'queue' | 'skip' | 'allow'
  /** A run that takes longer raises an alert, and goes on. */
  readonly overdueAfter?: Duration
}

export type Params<P> = { readonly [Name in keyof P]: Param<P[Name]> }

/**
 * The second argument of `workflow`: what starts it, and its parameters.
 *
 * @example
 * const options: WorkflowOptions<{ shop: string }> = { schedule: { cron: '0 3 * * *' }, params: { shop: param.string() } }
 */
export interface WorkflowOptions<P> extends Timing {
  readonly description?: string
  readonly group?: string
  readonly params?: Params<P>
  /** Parameters that the console and the API may not set, such as a program's path. */
  readonly lockedParams?: readonly (keyof NoInfer<P> & string)[]
  /** The workflow whose every success starts this one. */
  readonly after?: string
  /** Each file that arrives at this path, folder or pattern starts a run, once it has stopped changing. */
  readonly onFile?: { readonly path: string; readonly stableFor?: Duration }
}

/** Inside the scheduler the parameters' types are no longer known. */
export type AnyParams = Readonly<Record<string, unknown>>

export type Action =
  | ({ readonly kind: 'program' } & ProgramOptions<AnyParams>)
  | ({ readonly kind: 'replay' } & ReplayStepOptions<AnyParams>)
  | ({ readonly kind: 'sql' } & SqlOptions<Row, AnyParams>)
  | ({ readonly kind: 'mail' } & MailOptions<AnyParams>)
  | { readonly kind: 'call'; run(step: StepContext<AnyParams>): unknown }
  | ({ readonly kind: 'waitForFile' } & FileSensorOptions<AnyParams>)
  | ({ readonly kind: 'waitForSql' } & QueryOptions<AnyParams> & SensorOptions)
  | ({ readonly kind: 'waitForWorkflow'; readonly workflow: string } & SensorOptions)
  | ({ readonly kind: 'waitUntil'; check(step: StepContext<AnyParams>): unknown } & SensorOptions)
  | { readonly kind: 'workflow'; readonly workflow: Workflow; readonly params?: Given<ParamValues, AnyParams> }
  | {
      readonly kind: 'forEach'
      readonly items: Given<readonly unknown[], AnyParams>
      readonly parallel?: Given<number, AnyParams>
      /** One item's steps, and the one whose output stands for them. */
      stepsFor(item: unknown): { readonly steps: readonly StepNode[]; readonly result: string | undefined }
    }

export type ActionOf<Kind extends Action['kind']> = Extract<Action, { kind: Kind }>

export interface StepNode {
  readonly name: string
  readonly action: Action
  readonly after: readonly string[]
  readonly afterAny: readonly string[]
  readonly onError: readonly string[]
  readonly recovers: boolean
  readonly when: StepOptions<AnyParams>['when']
  readonly retries: number
  readonly backoff: number
  readonly timeout: number | undefined
  readonly repeatable: boolean | undefined
}

/**
 * What `workflow()` gives. A scheduler serves it, and another workflow can run it as a step.
 *
 * @example
 * const include = (inner: Workflow) => w.workflow(inner.name, { workflow: inner })
 */
export interface Workflow<P = AnyParams> {
  readonly kind: 'workflow'
  readonly name: string
  readonly options: WorkflowOptions<P>
  /** Each comes after all that it needs. */
  readonly steps: readonly StepNode[]
}
