/** Gives an attempt a signal of its own, which its timeout and the run's signal abort. */
import { setMaxListeners } from 'node:events'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { formatDuration } from '../../engine/time/duration.js'
import type { AnyParams, StepContext, StepNode } from '../builder/types.js'
import { KILL_GRACE } from '../processes/process-tree.js'
import type { RunScope } from '../run/scope.js'
import { stepContext } from '../run/step-context.js'
import { later, onAbort } from '../time/clock.js'

/** How long an attempt that was told to stop is waited for. A program is dead by then; a function may not be. */
export const STOP_GRACE = KILL_GRACE + 1000

export function timeoutError({ timeout }: StepNode, more = ''): TidemarkError {
  return new TidemarkError(`It took longer than its timeout of ${formatDuration(timeout as number)}.${more}`)
}

/** When the present attempt times out. */
export function deadlineOf({ journal, prefix }: RunScope, { name, timeout }: StepNode): number {
  return (journal.get(prefix + name).progress.attemptAt as number) + (timeout ?? Number.POSITIVE_INFINITY)
}

export async function withSignal<T>(
  scope: RunScope,
  step: StepNode,
  millis: number | undefined,
  work: (context: StepContext<AnyParams>) => Promise<T>,
): Promise<T> {
  const stop = new AbortController()
  setMaxListeners(0, stop.signal)
  const cleanUps = [onAbort(scope.signal, () => stop.abort(scope.signal.reason))]
  if (millis !== undefined) cleanUps.push(later(scope.setting.clock, millis, () => stop.abort(timeoutError(step))))
  try {
    const { attempts } = scope.journal.get(scope.prefix + step.name)
    const result = await work(stepContext(scope, step, attempts, stop.signal))
    stop.signal.throwIfAborted()
    return result
  } catch (error) {
    throw stop.signal.aborted ? stop.signal.reason : error
  } finally {
    for (const cleanUp of cleanUps) cleanUp()
  }
}

/** For work that may ignore its signal, or never yield. */
export async function withTimeout<T>(
  scope: RunScope,
  step: StepNode,
  work: (context: StepContext<AnyParams>) => Promise<T>,
): Promise<T> {
  const { clock, guard } = scope.setting
  const cleanUps: (() => void)[] = []
  // A program is ended by its own timer, and must not lose its run to a function that holds that timer up.
  if (step.timeout !== undefined && step.action.kind !== 'program') {
    const { message } = timeoutError(step, ' Its code never yielded, so the whole run was stopped.')
    cleanUps.push(guard(step.timeout + STOP_GRACE + 1000, `Step ${scope.prefix}${step.name} failed: ${message}`))
  }
  try {
    return await withSignal(scope, step, step.timeout, (context) => {
      const abandoned = new Promise<never>((_, reject) => {
        onAbort(context.signal, () => cleanUps.push(later(clock, STOP_GRACE, reject)))
      })
      return Promise.race([work(context), abandoned])
    })
  } finally {
    for (const cleanUp of cleanUps) cleanUp()
  }
}
