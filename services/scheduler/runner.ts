/** Runs one run's steps: each when its turn comes, with its retries and timeout, recorded in the journal. */
import { setMaxListeners } from 'node:events'
import { formatDuration } from '../engine/duration.js'
import { messageOf, TidemarkError } from '../engine/errors.js'
import type { Log } from '../engine/log.js'
import type { RunStatus, StepRecord, StepStatus } from '../engine/workflows.js'
import { type Clock, later, onAbort } from './clock.js'
import { type Scope, stepContext } from './context.js'
import type { Start } from './dispatcher.js'
import { hasOutput, isReached, isRecovered, needsOf, planSteps } from './graph.js'
import { Journal, type JournalStore } from './journal.js'
import { resolveParams } from './params.js'
import type { Databases } from './steps/databases.js'
import { storable } from './steps/output.js'
import { given, perform } from './steps/perform.js'
import { KILL_GRACE } from './steps/program.js'
import type { Action, AnyParams, ReplayPort, StepContext, StepNode, Workflow } from './types.js'

export interface Outcome {
  readonly status: Exclude<RunStatus, 'queued' | 'running' | 'missed' | 'skipped'>
  readonly error: string | null
}

export interface RunSetting extends Start {
  readonly stateDir: string
  readonly store: JournalStore
  readonly replay: ReplayPort
  readonly databases: Databases
  readonly clock: Clock
  readonly log: Log
  readonly signal: AbortSignal
}

/** How long an attempt that was told to stop is waited for. A program is dead by then; a function may not be. */
export const STOP_GRACE = KILL_GRACE + 1000
const LONGEST_BACKOFF = 3_600_000

export async function runWorkflow(workflow: Workflow, setting: RunSetting): Promise<Outcome> {
  const { run, store, clock, log, signal } = setting
  const params = resolveParams(workflow, run.params)
  const journal = new Journal(store, clock, log, signal)
  const earlier = new Map(setting.earlier.map((step) => [step.name, step]))
  for (const step of planSteps(workflow, '', earlier)) journal.put(step)
  // Any number of steps, and of blocks in a step, may listen at once.
  setMaxListeners(0, signal)
  const ended = new AbortController()
  const saving = journal.saveUntil(ended.signal)
  try {
    return await runSteps({ workflow, params, prefix: '', journal, setting, signal })
  } finally {
    ended.abort()
    await saving
  }
}

async function runSteps(scope: Scope): Promise<Outcome> {
  const { workflow, journal, prefix } = scope
  const statusOf = (name: string): StepStatus => journal.get(prefix + name).status
  const ends = new Map<string, Promise<void>>()
  for (const step of workflow.steps) {
    const turn = Promise.all(needsOf(step).map((name) => ends.get(name)))
    ends.set(
      step.name,
      turn.then(async () => {
        if (statusOf(step.name) !== 'pending' || scope.signal.aborted) return
        if (isReached(step, statusOf)) await runStep(scope, step)
        else skip(journal, prefix + step.name)
      }),
    )
  }
  await Promise.all(ends.values())

  const having = (...statuses: StepStatus[]): StepRecord[] =>
    workflow.steps
      .filter(({ name }) => statuses.includes(statusOf(name)) && !isRecovered(workflow, name, statusOf))
      .map(({ name }) => journal.get(prefix + name))
  if (having('cancelled', 'pending').length > 0) return { status: 'cancelled', error: null }
  const error = having('failed', 'partial').map(describe).join('\n') || null
  return { status: having('failed').length > 0 ? 'failed' : error ? 'partial' : 'succeeded', error }
}

function describe({ name, kind, status, error }: StepRecord): string {
  // A sub-workflow's error already names the step inside it.
  if (kind === 'workflow' && error?.startsWith(`Step ${name}/`)) return error
  return `Step ${name} ${status === 'failed' ? 'failed' : 'partly failed'}: ${error}`
}

function skip(journal: Journal, name: string): void {
  for (const other of journal.steps.keys()) {
    if (other === name || other.startsWith(`${name}/`)) journal.change(other, { status: 'skipped' })
  }
}

async function runStep(scope: Scope, step: StepNode): Promise<void> {
  const { journal, signal } = scope
  const { clock, log } = scope.setting
  const name = scope.prefix + step.name
  let result: Result
  try {
    if (step.when && !(await step.when(stepContext(scope, step, 0, signal)))) return skip(journal, name)
    journal.change(name, { status: 'running', startedAt: clock.now() })
    result = await attemptWithRetries(scope, step)
  } catch (error) {
    result = signal.aborted ? { status: 'cancelled' } : { status: 'failed', error: messageOf(error) }
  }
  journal.change(name, { output: null, error: null, ...result, endedAt: clock.now() })
  await journal.save()
  log.info({}, `Step ${name}: ${result.status}`)
}

export type Result = Pick<StepRecord, 'status'> & Partial<Pick<StepRecord, 'output' | 'error'>>

async function attemptWithRetries(scope: Scope, step: StepNode): Promise<Result> {
  const { journal, signal } = scope
  const name = scope.prefix + step.name
  for (let attempt = 1; ; attempt++) {
    journal.change(name, { attempts: attempt, counts: {} })
    await journal.save()
    signal.throwIfAborted()
    try {
      return await attemptOnce(scope, step, attempt)
    } catch (error) {
      if (signal.aborted) throw error
      if (error instanceof Error && !(error instanceof TidemarkError)) journal.append(name, `${error.stack}\n`)
      if (attempt > step.retries) throw error
      const wait = Math.min(step.backoff * 2 ** (attempt - 1), Math.max(step.backoff, LONGEST_BACKOFF))
      const news = `attempt ${attempt} failed, and the next is in ${formatDuration(wait)}`
      journal.append(name, `-- ${news}: ${messageOf(error)}\n`)
      scope.setting.log.warn({}, `Step ${name}: ${news}`)
      await scope.setting.clock.sleep(wait, signal)
      signal.throwIfAborted()
    }
  }
}

async function attemptOnce(scope: Scope, step: StepNode, attempt: number): Promise<Result> {
  const { clock } = scope.setting
  const { action, timeout } = step
  const stop = new AbortController()
  setMaxListeners(0, stop.signal)
  const cleanUps = [onAbort(scope.signal, () => stop.abort(scope.signal.reason))]
  if (timeout !== undefined) {
    const error = new TidemarkError(`It took longer than its timeout of ${formatDuration(timeout)}.`)
    cleanUps.push(later(clock, timeout, () => stop.abort(error)))
  }
  const abandoned = new Promise<never>((_, reject) => {
    // A sub-workflow's own steps are abandoned in time, and must be recorded first.
    if (action.kind !== 'workflow') onAbort(stop.signal, () => cleanUps.push(later(clock, STOP_GRACE, reject)))
  })
  try {
    const context = stepContext(scope, step, attempt, stop.signal)
    const name = scope.prefix + step.name
    const work =
      action.kind === 'workflow' ? runInner(scope, name, action, context) : perform(action, context, scope, name)
    const result = await Promise.race([work, abandoned])
    stop.signal.throwIfAborted()
    return { ...result, output: storable(result.output) }
  } catch (error) {
    throw stop.signal.aborted ? stop.signal.reason : error
  } finally {
    for (const cleanUp of cleanUps) cleanUp()
  }
}

async function runInner(
  outer: Scope,
  name: string,
  { workflow, params }: Extract<Action, { kind: 'workflow' }>,
  context: StepContext<AnyParams>,
): Promise<Result> {
  const { journal } = outer
  const prefix = `${name}/`
  // A retry resumes at the inner step that failed.
  if (context.attempt > 1) for (const step of planSteps(workflow, prefix, journal.steps)) journal.put(step)
  const values = resolveParams(workflow, {}, given(params, context))
  const { status, error } = await runSteps({ ...outer, workflow, prefix, params: values, signal: context.signal })
  if (!hasOutput(status)) throw new TidemarkError(error ?? status)
  const outputs = workflow.steps.map((step) => [step.name, journal.get(prefix + step.name).output])
  return { status, error, output: Object.fromEntries(outputs) }
}
