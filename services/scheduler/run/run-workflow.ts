/** Runs one turn of a run: each step when its time comes, with its retries, recorded in the journal. */
import { setMaxListeners } from 'node:events'
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import { placeInUserCode } from '../../engine/diagnostics/user-stack.js'
import type { StepRecord, StepStatus } from '../../engine/reports/workflows.js'
import { formatDuration } from '../../engine/time/duration.js'
import { hasFailed, isReached, isRecovered, needsOf } from '../builder/graph.js'
import { resolveParams } from '../builder/params.js'
import type { StepNode, Workflow } from '../builder/types.js'
import { isNesting, runNested } from '../steps/nested.js'
import { storable } from '../steps/output.js'
import { isRepeatable, perform } from '../steps/perform.js'
import { isSensor, sense } from '../steps/sensor.js'
import { onAbort } from '../time/clock.js'
import { Deferral, Deferred } from './deferral.js'
import { hasEnded, isCutOff, Journal } from './journal.js'
import { CutOffError, HandOver, type Result, type RunOutcome, type RunScope, type RunSetting } from './scope.js'
import { stepContext } from './step-context.js'
import { byName, continueSteps, planSteps, stepsUnder } from './step-plan.js'

const LONGEST_BACKOFF = 3_600_000
const CUT_OFF =
  'It was under way when its process was stopped, and it does not say "repeatable: true". Check what it did, then rerun.'

export async function runWorkflow(workflow: Workflow, setting: RunSetting): Promise<RunOutcome> {
  const { run, steps, clock, signal } = setting
  const earlier = byName(setting.earlier)
  const params = resolveParams(workflow, run.params)
  const journal = new Journal(setting)
  const planned = steps.length > 0 ? continueSteps(workflow, '', steps) : planSteps(workflow, '', earlier)
  for (const step of planned) journal.put(step)
  // Any number of steps, and of blocks in a step, may listen at once.
  setMaxListeners(0, signal)
  const deferral = new Deferral(clock)
  const stopListening = onAbort(setting.draining, () => deferral.begin())
  const ended = new AbortController()
  const saving = journal.saveUntil(ended.signal)
  try {
    const deadline = Number.POSITIVE_INFINITY
    return await runSteps({ workflow, params, prefix: '', earlier, deadline, journal, deferral, setting, signal })
  } finally {
    stopListening()
    ended.abort()
    await saving
  }
}

async function runSteps(scope: RunScope): Promise<RunOutcome> {
  const { workflow, journal, prefix, signal } = scope
  const recordOf = (name: string): StepRecord => journal.get(prefix + name)
  const statusOf = (name: string): StepStatus => recordOf(name).status
  const ends = new Map<string, Promise<void>>()
  for (const step of workflow.steps) {
    const turn = Promise.all(needsOf(step).map((name) => ends.get(name)))
    ends.set(
      step.name,
      turn.then(async () => {
        if (hasEnded(recordOf(step.name)) || signal.aborted || !needsOf(step).map(recordOf).every(hasEnded)) return
        if (isReached(step, statusOf)) await runStep(scope, step)
        else skip(journal, prefix + step.name)
      }),
    )
  }
  await Promise.all(ends.values())

  const records = workflow.steps
    .filter(({ name }) => !isRecovered(workflow, name, statusOf))
    .map(({ name }) => recordOf(name))
  if (records.some(({ status }) => status === 'cancelled')) return { status: 'cancelled', error: null }
  if (!records.every(hasEnded)) {
    if (!signal.aborted) return { status: 'waiting', waits: scope.deferral.waits }
    return { status: signal.reason instanceof HandOver ? 'interrupted' : 'cancelled', error: null }
  }
  const troubled = records.filter(({ status }) => hasFailed(status) || status === 'partial')
  const error = troubled.map(describe).join('\n') || null
  return {
    status: troubled.some(({ status }) => hasFailed(status)) ? 'failed' : error ? 'partial' : 'succeeded',
    error,
  }
}

function describe({ name, status, error }: StepRecord): string {
  // The error of a step with others inside it already names one of those.
  if (error?.startsWith(`Step ${name}/`)) return error
  return `Step ${name} ${status === 'partial' ? 'partly failed' : 'failed'}: ${error}`
}

function skip(journal: Journal, name: string): void {
  for (const step of [{ name }, ...stepsUnder(journal.steps, name)]) journal.change(step.name, { status: 'skipped' })
}

async function runStep(scope: RunScope, step: StepNode): Promise<void> {
  const { journal, deferral, signal } = scope
  const { clock, log } = scope.setting
  const name = scope.prefix + step.name
  const record = journal.get(name)
  const context = stepContext(scope, step, record.attempts, signal)
  let result: Result
  try {
    if (record.status === 'pending') {
      deferral.throwIfBegun(name)
      const { when } = step
      if (when && !(await deferral.busyWith(async () => when(context)))) return skip(journal, name)
      journal.change(name, { startedAt: clock.now() })
    } else if (isCutOff(record) && !spansTurns(step)) {
      deferral.throwIfBegun(name)
      if (!(await deferral.busyWith(() => isRepeatable(step, context, scope)))) throw new CutOffError(CUT_OFF)
      journal.append(name, `-- attempt ${record.attempts} was cut off, and the step is repeated\n`)
      journal.change(name, { startedAt: clock.now() })
    }
    result = await attemptWithRetries(scope, step)
  } catch (error) {
    if (signal.aborted && signal.reason instanceof HandOver) return
    if (error instanceof Deferred && !signal.aborted) return
    const status = error instanceof CutOffError ? 'interrupted' : 'failed'
    result = signal.aborted ? { status: 'cancelled' } : { status, error: messageOf(error) }
  }
  const endedAt = journal.get(name).endedAt ?? clock.now()
  journal.change(name, { output: null, error: null, waitsFor: null, ...result, endedAt })
  // Without this, a sensor beside it would begin the rest just before the steps that follow could start.
  await deferral.busyWith(() => journal.save())
  log.info({}, `Step ${name}: ${result.status}`)
}

/** Whether one attempt at it may begin in one process and end in another. */
function spansTurns({ action }: StepNode): boolean {
  return isSensor(action) || isNesting(action)
}

async function attemptWithRetries(scope: RunScope, step: StepNode): Promise<Result> {
  const { journal, deferral, signal } = scope
  const { clock, log, secrets } = scope.setting
  const name = scope.prefix + step.name
  for (;;) {
    const { attempts, progress } = journal.get(name)
    const { retryAt, failures = 0 } = progress
    if (retryAt !== undefined) {
      const wait = { step: name, until: Math.min(retryAt, scope.deadline) }
      await deferral.busyWith(() => deferral.sleep(retryAt - clock.now(), wait, signal))
    }
    const isNew = attempts === 0 || retryAt !== undefined || !spansTurns(step)
    if (isNew) {
      journal.advance(name, { attemptAt: clock.now(), retryAt: undefined })
      journal.change(name, { attempts: attempts + 1, counts: {}, waitsFor: null })
    }
    journal.change(name, { status: isSensor(step.action) ? 'waiting' : 'running', endedAt: null })
    try {
      const result = await attemptOnce(scope, step, isNew)
      return { ...result, output: storable(result.output, secrets) }
    } catch (error) {
      if (error instanceof Deferred) journal.change(name, { status: 'waiting' })
      if (signal.aborted || error instanceof Deferred || error instanceof CutOffError) throw error
      if (error instanceof Error && !(error instanceof TidemarkError)) journal.append(name, `${traceOf(error)}\n`)
      if (failures >= step.retries) throw error
      const wait = Math.min(step.backoff * 2 ** failures, Math.max(step.backoff, LONGEST_BACKOFF))
      const attempt = journal.get(name).attempts
      const news = `attempt ${attempt} failed, and the next is in ${formatDuration(wait)}`
      journal.append(name, `-- ${news}: ${messageOf(error)}\n`)
      journal.advance(name, { failures: failures + 1, retryAt: clock.now() + wait })
      journal.change(name, { status: 'waiting', waitsFor: `attempt ${attempt + 1}` })
      log.warn({}, `Step ${name}: ${news}`)
      await deferral.busyWith(() => journal.save())
    }
  }
}

/** The user's own frames, with the lines of their source: a raw stack has those of the compiled module. */
function traceOf(error: Error): string {
  const places = (error.stack ?? '').split('\n').flatMap((stack) => placeInUserCode({ stack }) ?? [])
  return places.length > 0 ? [String(error), ...places].join('\n    at ') : String(error.stack)
}

function attemptOnce(scope: RunScope, step: StepNode, isNew: boolean): Promise<Result> {
  const { action } = step
  if (isNesting(action)) return runNested(scope, step, action, isNew, runSteps)
  if (isSensor(action)) return sense(scope, step, action)
  return scope.deferral.busyWith(async () => {
    await scope.journal.save()
    scope.signal.throwIfAborted()
    return perform(scope, step, action)
  })
}
