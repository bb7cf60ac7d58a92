/** Steps that wait for something. Between two looks the run may rest, so all that a sensor knows is in the history. */
import { toLength, toPositiveMillis } from '../../engine/time/duration.js'
import { Decimal } from '../../engine/values/decimal.js'
import type { Action, ActionOf, AnyParams, StepContext, StepNode } from '../builder/types.js'
import { isOwnLook, type Probe } from '../run/deferral.js'
import type { Result, RunScope, RunSetting } from '../run/scope.js'
import { given } from '../run/step-context.js'
import { DEFAULT_STABLE_FOR, type Delivery, EVERY_IN_BUCKET, lookAtFiles, SECOND_LOOK } from './file.js'
import { deadlineOf, timeoutError, withTimeout } from './timeout.js'

const DEFAULT_EVERY = { waitForFile: '1s', waitForWorkflow: '1s', waitForSql: '30s', waitUntil: '30s' } as const

type Sensor = ActionOf<keyof typeof DEFAULT_EVERY>

type Look = { readonly output: unknown } | { readonly waitsFor: string; readonly probe?: Probe }

export function isSensor(action: Action): action is Sensor {
  return Object.hasOwn(DEFAULT_EVERY, action.kind)
}

export async function sense(scope: RunScope, step: StepNode, action: Sensor): Promise<Result> {
  const { journal, deferral, setting, signal } = scope
  const name = scope.prefix + step.name
  const every = toPositiveMillis(action.every ?? DEFAULT_EVERY[action.kind], 'every')
  const deadline = deadlineOf(scope, step)
  let probe = setting.waits.find((wait) => wait.step === name)?.probe
  for (;;) {
    // It looks before it asks the time, so that what came while no scheduler ran is not taken for a timeout.
    const seen = await deferral.busyWith(() =>
      withTimeout(scope, step, (run) => look(action, name, every, run, scope, probe)),
    )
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
    const looksItself = !probe || isOwnLook(probe)
    const pause = probe && looksItself && action.every === undefined ? EVERY_IN_BUCKET : every
    const millis = Math.min(pause, end - now, settlesAt - now)
    const until = Math.min(end, scope.deadline, looksItself ? now + millis : Number.POSITIVE_INFINITY)
    const wait = { step: name, until: Number.isFinite(until) ? until : null, probe }
    if (settlesAt - now <= SECOND_LOOK) await deferral.busyWith(() => deferral.sleep(millis, wait, signal))
    else await deferral.idle(millis, wait, signal)
  }
}

async function look(
  action: Sensor,
  name: string,
  every: number,
  step: StepContext<AnyParams>,
  { setting }: RunScope,
  before: Probe | undefined,
): Promise<Look> {
  switch (action.kind) {
    case 'waitForFile': {
      const stableFor = toLength(action.stableFor ?? DEFAULT_STABLE_FOR, 'stableFor')
      const path = given(action.path, step)
      // A run that someone asked for is meant for the files that are there.
      const wantsNew = setting.run.cause === 'schedule' && !action.acceptOld
      const known = before?.kind === 'files' && before.watch.path === path ? before.watch : undefined
      const after = !wantsNew ? undefined : known ? known.after : await lastDelivery(setting, name, path, action)
      const watch = { path, marker: given(action.marker, step), stableFor, after }
      const last = before?.kind === 'files' ? before.sighting : undefined
      const { sighting, files, waitsFor, delivery } = await lookAtFiles(watch, setting.clock.now(), last)
      if (waitsFor !== null) return { waitsFor, probe: { kind: 'files', every, watch, sighting } }
      if (wantsNew && delivery) await setting.store.noteDelivery(name, path, delivery)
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

/** What an earlier run took at this path. Before any has, a path that is the same for every run must be no older than the interval. */
async function lastDelivery(
  { store, run }: RunSetting,
  step: string,
  path: string,
  action: ActionOf<'waitForFile'>,
): Promise<Delivery | undefined> {
  const taken = await store.takenDelivery(step, path)
  if (taken) return taken
  return typeof action.path === 'string' && run.interval ? { stamp: '', changedAt: run.interval.from - 1 } : undefined
}
