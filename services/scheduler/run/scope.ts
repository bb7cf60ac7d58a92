/** What a run and its steps work with, and how a run ends. */
import { CancelledError, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import type { Interval, RunRecord, StepRecord } from '../../engine/reports/workflows.js'
import type { AnyParams, ReplayPort, StepNode, Workflow } from '../builder/types.js'
import type { Databases } from '../steps/databases.js'
import type { Delivery } from '../steps/file.js'
import type { Clock } from '../time/clock.js'
import type { Deferral, Wait } from './deferral.js'
import type { Journal, JournalStore, StoredStep } from './journal.js'
import type { Secrets } from './secrets.js'
import type { StepsByName } from './step-plan.js'

/** One turn of a run: its time in one process. */
export interface RunStart {
  readonly run: RunRecord
  /** From 1. The history refuses what an earlier turn writes. */
  readonly turn: number
  /** Its own steps, as its last turn left them. */
  readonly steps: readonly StoredStep[]
  /** What its last turn waited for, with what the scheduler has seen since. */
  readonly waits: readonly Wait[]
  /** The steps of the run that it reruns. */
  readonly earlier: readonly StoredStep[]
}

export type RunOutcome =
  | { readonly status: 'succeeded' | 'partial' | 'failed' | 'cancelled' | 'interrupted'; readonly error: string | null }
  | { readonly status: 'waiting'; readonly waits: readonly Wait[] }

export interface RunStore extends JournalStore {
  hasSucceeded(workflow: string, interval: Interval): Promise<boolean>
  /** What this step last took at `path`, unless it was in this very run. */
  takenDelivery(step: string, path: string): Promise<Delivery | null>
  noteDelivery(step: string, path: string, delivery: Delivery): Promise<void>
}

export interface RunSetting extends RunStart {
  readonly stateDir: string
  readonly store: RunStore
  readonly replay: ReplayPort
  readonly databases: Databases
  readonly secrets: Secrets
  readonly clock: Clock
  readonly log: Log
  /** Stops the steps. With a HandOver as its reason, they are left for the next turn to decide on. */
  readonly signal: AbortSignal
  /** Lets the steps under way finish, and starts no other. */
  readonly draining: AbortSignal
  /** Has the run ended from outside with `error` after `millis`, unless the function that it returns is called first. */
  guard(millis: number, error: string): () => void
}

/** The run's own workflow, or one inside it whose steps are recorded under `prefix`. */
export interface RunScope {
  readonly workflow: Workflow
  readonly params: AnyParams
  readonly prefix: string
  /** For an item's steps, the step that has the list. They may read what it may. */
  readonly list?: { readonly scope: RunScope; readonly step: StepNode }
  /** The steps of the run that this one reruns. */
  readonly earlier: StepsByName
  /** When the first of the steps around these times out. */
  readonly deadline: number
  readonly journal: Journal
  readonly deferral: Deferral
  readonly setting: RunSetting
  readonly signal: AbortSignal
}

export type Result = Pick<StepRecord, 'status'> & Partial<Pick<StepRecord, 'output' | 'error'>>

/** A scheduler stops, and leaves the run to the next. */
export class HandOver extends CancelledError {}

/** A crash cut off a step that may not be repeated, so no retry may repeat it either. */
export class CutOffError extends TidemarkError {}
