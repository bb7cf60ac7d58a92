/** Steps that wait for something. Between two looks the run may rest, so all that a sensor knows is in the history. */
import { toLength, toPositiveMillis } from '../../engine/duration.js'
import { Decimal } from '../../engine/values/decimal.js'
import { given } from '../context.js'
import type { Probe } from '../rest.js'
import type { Result, Scope } from '../scope.js'
import type { Action, ActionOf, AnyParams, StepContext, StepNode } from '../types.js'
import { DEFAULT_STABLE_FOR, lookAtFiles, SECOND_LOOK } from './file.js'
import { deadlineOf, timeoutError, withTimeout } from './timeout.js'

const DEFAULT_EVERY = { waitForFile: '1s', waitForWorkflow: '1s', waitForSql: '30s', waitUntil: '30s' } as const

type Sensor = ActionOf<keyof typeof DEFAULT_EVERY>

type Look = { readonly output: unknown } | { readonly waitsFor: string; readonly probe?: Probe }

export function isSensor(action: Action): action is Sensor {
  return Object.hasOwn(DEFAULT_EVERY, action.kind)
}

export async function sense(scope: Scope, step: StepNode, action: Sensor): Promise<Result> {
  const { journal, rest, setting, signal } = scope
  const name = scope.prefix + step.name
  const every = toPositiveMillis(action.every ?? DEFAULT_EVERY[action.kind], 'every')
  const deadline = deadlineOf(scope, step)
  let probe = setting.waits.find((wait) => wait.step === name)?.probe
  for (;;) {
    // It looks before it asks the time, so that what came while no scheduler ran is not taken for a timeout.
    const seen = await rest.busyWith(() => withTimeout(scope, step, (run) => look(action, every, run, scope, probe)))
    if ('output' in seen) return { status: 'succeeded', output: seen.output }
    probe = seen.probe
    if (journal.get(name).waitsFor !== seen.waitsFor) {
      journal.change(name, { waitsFor: seen.waitsFor })
      journal.append(name, `Waiting for ${seen.waitsFor}\n`)
    }

    const now = setting.clock.now()
    const files = probe?.kind === 'files' && probe.sighting.stamp !== '' ? probe.sighting : undefined
    const settlesAt = files && files.readyAt > now ? files.readyAt : Number.POSITIVE_INFINITY
    // Files that last changed in time are given the time to show that they are whole.
    const isSettling = files !== undefined && files.readyAt > now && files.changedAt <= deadline
    const end = isSettling ? Math.max(deadline, settlesAt) : deadline
    if (now >= end) throw timeoutError(step, ` It waited for ${seen.waitsFor}.`)
    const until = Math.min(end, scope.deadline, probe ? Number.POSITIVE_INFINITY : now + every)
    const wait = { step: name, until: Number.isFinite(until) ? until : null, probe }
    const millis = Math.min(every, end - now, settlesAt - now)
    if (settlesAt - now <= SECOND_LOOK) await rest.busyWith(() => rest.sleep(millis, wait, signal))
    else await rest.idle(millis, wait, signal)
  }
}

async function look(
  action: Sensor,
  every: number,
  step: StepContext<AnyParams>,
  { setting }: Scope,
  before: Probe | undefined,
): Promise<Look> {
  switch (action.kind) {
    case 'waitForFile': {
      const stableFor = toLength(action.stableFor ?? DEFAULT_STABLE_FOR, 'stableFor')
      const watch = { path: given(action.path, step), marker: given(action.marker, step), stableFor }
      const last = before?.kind === 'files' ? before.sighting : undefined
      const { sighting, files, waitsFor } = lookAtFiles(watch, setting.clock.now(), last)
      if (waitsFor !== null) return { waitsFor, probe: { kind: 'files', every, watch, sighting } }
      const bytes = files.reduce((sum, { stats }) => sum + stats.size, 0)
      return { output: { path: watch.path, files: files.map(({ path }) => path), bytes } }
    }
    case 'waitForWorkflow': {
      const { workflow } = action
      const { from, until } = step.interval
      const interval = { from: from.getTime(), until: until.getTime() }
      if (await setting.store.hasSucceeded(workflow, interval)) return { output: null }
      const waitsFor = `${workflow} to succeed for ${from.toISOString()} to ${until.toISOString()}`
      return { waitsFor, probe: { kind: 'workflow', every, workflow, interval } }
    }
    case 'waitForSql': {
      const connection = given(action.connection, step)
      const values = given(action.values, step) ?? []
      // Leaving the loop ends the query after its first rows.
      for await (const { rows } of setting.databases.batches(connection, action.query, values, step.signal)) {
        const first = rows[0]?.[0]
        if (first instanceof Decimal ? Number(String(first)) !== 0 : first) return { output: null }
        break
      }
      return { waitsFor: `its query on ${connection} to give a true value` }
    }
    case 'waitUntil': {
      const output = await action.check(step)
      return output ? { output } : { waitsFor: 'its check to hold' }
    }
  }
}
