/** The commands that start runs: `startRun`, `rerun` and `backfill`. */
import { existsSync } from 'node:fs'
import { extname } from 'node:path'
import { CancelledError, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import type { RunRecord } from '../../engine/reports/workflows.js'
import { listModules } from '../../loader.js'
import { readRun, withIsoTimes } from '../../scheduler/api/views.js'
import { Catalogue } from '../../scheduler/catalogue/catalogue.js'
import type { ServedWorkflow } from '../../scheduler/catalogue/served-workflow.js'
import { readSettings } from '../../scheduler/catalogue/settings.js'
import { nameOfRun } from '../../scheduler/dispatch/dispatcher.js'
import { runInForeground } from '../../scheduler/dispatch/foreground.js'
import type { Served } from '../../scheduler/dispatch/limits.js'
import type { RunHistory } from '../../scheduler/history/database.js'
import { runOf, runRow } from '../../scheduler/history/records.js'
import type { Sql } from '../../scheduler/history/sql.js'
import { systemClock } from '../../scheduler/time/clock.js'
import {
  type Enqueue,
  requestBackfill,
  requestRerun,
  requestRun,
  slotsBetween,
  timeOf,
} from '../../scheduler/triggers/requests.js'
import { type ParamFlags, paramsOf } from '../flags/params.js'
import { createLog, type LogFlags } from '../terminal/logging.js'
import { plain, print } from '../terminal/print.js'
import { runJson, runsText, stepsText } from './print.js'
import { type HistoryFlags, launcherOf, withHistory } from './setup.js'

interface StartFlags extends HistoryFlags, ParamFlags, LogFlags {
  readonly json?: boolean
  readonly queue?: boolean
  readonly signal: AbortSignal
}

export async function startRun(
  name: string,
  flags: StartFlags & { readonly at?: string; readonly file?: string },
): Promise<void> {
  const chosen = await choose(name, flags)
  const at = flags.at === undefined ? undefined : timeOf('--at', flags.at, chosen.entry)
  const enqueue = await requestRun(chosen.entry, paramsOf(flags), { at, file: flags.file })
  await withHistory(flags, async (history) => runOne(history, chosen, flags, enqueue))
}

export function rerun(id: string, flags: StartFlags & { readonly allSteps?: boolean }): Promise<void> {
  return withHistory(flags, async (history) => {
    const row = await runRow(history.sql, id)
    const chosen = await choose(moduleOf(row), flags)
    const { entry } = chosen
    if (entry.name !== row.workflow) {
      throw new UsageError(`Run ${id} is of ${row.workflow}, and ${row.module} now holds ${entry.name}.`)
    }
    const params = { ...runOf(row).givenParams, ...paramsOf(flags) }
    await runOne(history, chosen, flags, await requestRerun(entry, id, params, flags.allSteps ?? false))
  })
}

export async function backfill(
  name: string,
  flags: StartFlags & { readonly from: string; readonly until?: string; readonly again?: boolean },
): Promise<void> {
  const chosen = await choose(name, flags)
  const { entry } = chosen
  const until = flags.until === undefined ? Number.POSITIVE_INFINITY : timeOf('--until', flags.until, entry)
  const slots = slotsBetween(entry, timeOf('--from', flags.from, entry), until, Date.now())
  const enqueue = await requestBackfill(entry, paramsOf(flags), slots, flags.again ?? false)
  await withHistory(flags, async (history) => {
    const runs = await start(history, chosen, flags, enqueue)
    print(flags, runs.map(withIsoTimes), runsText(runs))
    const left = slots.length - runs.length
    if (left > 0)
      console.error(
        `Left out ${left} of ${slots.length} slots, which succeeded or are under way. --again runs them too.`,
      )
    throwIfAnyFailed(runs)
  })
}

/** The file that a run came from, or if that has gone the name of its workflow. */
export function moduleOf({ module, workflow }: Row): string {
  return (existsSync(module as string) ? module : workflow) as string
}

interface Chosen extends Served {
  readonly entry: ServedWorkflow
}

export const namesModule = (name: string): boolean => listModules().has(name) || /^\.m?[jt]s$/.test(extname(name))

/** By its module's name or path, or else by the name that it declares. */
export async function choose(name: string, flags: HistoryFlags): Promise<Chosen> {
  const settings = readSettings(flags.settings)
  const isModule = namesModule(name)
  const catalogue = new Catalogue({ modules: isModule ? [name] : [], settingsFile: flags.settings })
  await catalogue.refresh()
  if (isModule && catalogue.problems.length > 0) throw new UsageError(catalogue.problems.join('\n'))
  const entry = isModule ? catalogue.entries[0] : catalogue.entry(name)
  return { entry, entries: [entry], settings }
}

async function start(history: RunHistory, chosen: Chosen, flags: StartFlags, request: Enqueue): Promise<RunRecord[]> {
  const enqueue = (sql: Sql, owner?: string): Promise<RunRecord[]> => request(sql, Date.now(), owner)
  let ids: string[]
  if (flags.queue) ids = (await history.locked(enqueue)).map(({ id }) => id)
  else {
    const log = await createLog(flags)
    const launch = launcherOf(flags, history, log)
    ids = await runInForeground({ served: chosen, history, launch, log, clock: systemClock }, enqueue, flags.signal)
  }
  const runs: RunRecord[] = []
  for (const id of ids) runs.push(runOf(await runRow(history.sql, id)))
  return runs
}

async function runOne(history: RunHistory, chosen: Chosen, flags: StartFlags, enqueue: Enqueue): Promise<void> {
  const [{ id }] = await start(history, chosen, flags, enqueue)
  const run = await readRun(history.sql, id, chosen)
  print(flags, runJson(run), stepsText(run))
  throwIfAnyFailed([run])
}

function throwIfAnyFailed(runs: readonly RunRecord[]): void {
  const cancelled = runs.find(({ status }) => status === 'cancelled')
  if (cancelled) throw new CancelledError(`${nameOfRun(cancelled)} was cancelled.`)
  const failed = runs.filter(({ error }) => error !== null)
  if (failed.length === 0) return
  const [first] = failed
  throw new TidemarkError(
    `${failed.length > 1 ? `${failed.length} runs did not succeed. ` : ''}${nameOfRun(first)}: ${first.status}. ${plain(first.error ?? '')}\n` +
      `"tidemark workflow show ${first.id}" has its logs, and "tidemark workflow rerun ${first.id}" resumes it.`,
  )
}
