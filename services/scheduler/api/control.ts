/** What the console and the API can ask of a scheduler. */
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../engine/plan/params.js'
import type { RunRecord, SchedulerControl } from '../../engine/reports/workflows.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import { lastRunsWithSteps, listRuns, tallyRuns } from '../history/lists.js'
import { readLog, runOf, runRow } from '../history/records.js'
import { askToCancel, setPaused } from '../history/run-transitions.js'
import type { Sql } from '../history/sql.js'
import type { Scheduler } from '../scheduler.js'
import { openSlots, requestBackfill, requestRerun, requestRun, slotsBetween, timeOf } from '../triggers/requests.js'
import { readRun, summarize } from './views.js'

const GRID_RUNS = 30

export function controlOf(scheduler: Scheduler): SchedulerControl {
  const { history, clock, catalogue } = scheduler.options
  async function change<T>(work: (sql: Sql, now: number) => Promise<T>): Promise<T> {
    const result = await history.locked((sql) => work(sql, clock.now()))
    scheduler.wake()
    return result
  }

  return {
    health: () => scheduler.health(),
    workflows: () => summarize(history.sql, clock.now(), catalogue.entries),
    grid: (workflow) => lastRunsWithSteps(history.sql, workflow, GRID_RUNS),
    runs: (filter) => listRuns(history.sql, filter),
    run: (id, logs) => readRun(history.sql, id, catalogue, logs),
    log: (id, step) => readLog(history.sql, id, step),
    tallies: () => tallyRuns(history.sql),
    cancel: (id) => change((sql, now) => askToCancel(sql, now, id)),
    setPaused: (workflow, paused) => change((sql) => setPaused(sql, catalogue.entry(workflow).name, paused)),

    async start(workflow, { params }) {
      const entry = catalogue.entry(workflow)
      return (await change(await requestRun(entry, unlocked(entry, params))))[0]
    },

    async rerun(id, { params, allSteps = false }) {
      const run = runOf(await runRow(history.sql, id))
      const entry = catalogue.entry(run.workflow)
      const given = params ? { ...lockedOf(entry, run), ...unlocked(entry, params) } : run.givenParams
      return (await change(await requestRerun(entry, id, given, allSteps)))[0]
    },

    async backfill(workflow, { from, until, params = {}, again = false, dryRun = false }) {
      const entry = catalogue.entry(workflow)
      const end = until === undefined ? Number.POSITIVE_INFINITY : timeOf('until', until, entry)
      const slots = slotsBetween(entry, timeOf('from', from, entry), end, clock.now())
      if (dryRun)
        return { slots: slots.length, queued: (again ? slots : await openSlots(history.sql, entry, slots)).length }
      const queued = await change(await requestBackfill(entry, unlocked(entry, params), slots, again))
      return { slots: slots.length, queued: queued.length }
    },
  }
}

function unlocked(entry: ServedWorkflow, params: ParamTexts): ParamTexts {
  const locked = entry.params.find(({ name, locked }) => locked && Object.hasOwn(params, name))
  if (!locked) return params
  throw new UsageError(`The parameter "${locked.name}" can be set only by a command or the settings file.`)
}

function lockedOf(entry: ServedWorkflow, { givenParams }: RunRecord): ParamTexts {
  const isLocked = (name: string): boolean => entry.params.some((param) => param.name === name && param.locked)
  return Object.fromEntries(Object.entries(givenParams).filter(([name]) => isLocked(name)))
}
