import { type WorkflowOptions, workflow } from 'tidemark'
import { onTestFinished } from 'vitest'
import { silentLog } from '../../services/engine/diagnostics/log.js'
import type { RunRecord } from '../../services/engine/reports/workflows.js'
import { outlineOfWorkflow } from '../../services/scheduler/builder/outline.js'
import { servedWorkflowOf } from '../../services/scheduler/catalogue/served-workflow.js'
import type { SchedulerSettings } from '../../services/scheduler/catalogue/settings.js'
import { Dispatcher } from '../../services/scheduler/dispatch/dispatcher.js'
import { openHistory } from '../../services/scheduler/history/database.js'
import { listRuns } from '../../services/scheduler/history/lists.js'
import { setPaused } from '../../services/scheduler/history/run-transitions.js'
import type { RunOutcome } from '../../services/scheduler/run/scope.js'
import { requestBackfill, requestRun, slotsBetween } from '../../services/scheduler/triggers/requests.js'
import { folderWith, ManualClock } from './support.js'

export const MINUTE = 60_000
export const iso = (time: number) => new Date(time).toISOString().slice(0, 16)
export const everyMinute = (more = {}) => ({ schedule: { cron: '* * * * *', ...more } })

/** Schedulers on a real history and a manual clock. A run ends at once, or with `hold` when the test says. */
export async function world(
  start: string,
  flows: Record<string, WorkflowOptions<object>>,
  settings: SchedulerSettings = {},
  hold = false,
) {
  const clock = new ManualClock(Date.parse(start))
  const history = await openHistory(folderWith(), undefined)
  onTestFinished(() => history.close())
  const entriesOf = (current: SchedulerSettings) =>
    Object.entries(flows).map(([name, options]) =>
      servedWorkflowOf(
        outlineOfWorkflow(workflow(name, options, (w) => w.call('a', { run() {} }))),
        { path: name, url: '', files: [] },
        current,
      ),
    )
  const served = { entries: entriesOf(settings), settings }
  const started: (RunRecord & { signal: AbortSignal; end(outcome?: RunOutcome['status'] | RunOutcome): void })[] = []
  const launch = ({ run }: { run: RunRecord }, _: unknown, { signal }: { signal: AbortSignal }) =>
    new Promise<RunOutcome>((resolve) => {
      const end = (outcome: any = 'succeeded') => resolve(outcome.status ? outcome : { status: outcome, error: null })
      started.push({ ...run, signal, end })
      if (!hold) end()
    })
  const another = () => new Dispatcher({ role: 'scheduler', served, history, launch, clock, log: silentLog })
  const dispatcher = another()
  async function pass(millis: number, by = dispatcher) {
    clock.time += millis
    for (let before = -1; before < started.length; await by.tick()) {
      before = started.length
      await new Promise(setImmediate)
    }
  }
  await pass(0)
  const runs = async () => (await listRuns(history.sql, { limit: 10_000 })).reverse()
  return {
    clock,
    history,
    served,
    started,
    another,
    pass,
    runs,
    configure: (current: SchedulerSettings) =>
      Object.assign(served, { entries: entriesOf(current), settings: current }),
    statuses: async () => (await runs()).map(({ status }) => status),
    alerts: async () =>
      (await history.sql`select run, kind from tidemark_alerts`).map(({ run, kind }) => `${run} ${kind}`),
    async ask(index = 0) {
      const enqueue = await requestRun(served.entries[index], {})
      await history.locked((sql) => enqueue(sql, clock.time))
    },
    async backfill(from: string, until: string, index = 0) {
      const entry = served.entries[index]
      const slots = slotsBetween(entry, Date.parse(from), Date.parse(until), clock.time)
      const enqueue = await requestBackfill(entry, {}, slots, false)
      return history.locked((sql) => enqueue(sql, clock.time))
    },
    pause: (name: string, paused: boolean) => history.locked((sql) => setPaused(sql, name, paused)),
  }
}
