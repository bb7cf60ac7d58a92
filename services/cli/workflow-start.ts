/** The commands that start runs: `run`, `rerun` and `backfill`. */
import { existsSync } from 'node:fs'
import { extname } from 'node:path'
import { CancelledError, messageOf, TidemarkError, UsageError } from '../engine/errors.js'
import type { RunDetail, RunRecord } from '../engine/workflows.js'
import { parseTimestamp } from '../formats/text/parse-time.js'
import { listModules } from '../loader.js'
import { Catalogue } from '../scheduler/catalogue.js'
import { systemClock } from '../scheduler/clock.js'
import { nameOf } from '../scheduler/dispatcher.js'
import type { Entry } from '../scheduler/entry.js'
import { runInForeground } from '../scheduler/foreground.js'
import type { History, Sql } from '../scheduler/history/database.js'
import { readRun, runRow } from '../scheduler/history/records.js'
import { type Request, requestBackfill, requestRerun, requestRun, slotsBetween } from '../scheduler/requests.js'
import { withIsoTimes } from '../scheduler/views.js'
import { createLog, type LogFlags } from './logging.js'
import { type ParamFlags, paramsOf } from './params.js'
import { plain, print } from './print.js'
import { runJson, runsText, stepsText } from './workflow-print.js'
import { type HistoryFlags, launcherOf, withHistory } from './workflow-setup.js'

interface StartFlags extends HistoryFlags, ParamFlags, LogFlags {
  readonly json?: boolean
  readonly queue?: boolean
  readonly signal: AbortSignal
}

export async function run(name: string, flags: StartFlags & { readonly at?: string }): Promise<void> {
  const chosen = await choose(name, flags)
  const at = flags.at === undefined ? undefined : timeOf('--at', flags.at, chosen.entry)
  await withHistory(flags, async (history) => {
    report(flags, await start(history, chosen, flags, async (sql, request) => [await requestRun(sql, request, at)]))
  })
}

export function rerun(id: string, flags: StartFlags & { readonly allSteps?: boolean }): Promise<void> {
  return withHistory(flags, async (history) => {
    const { module, workflow } = await runRow(history.sql, id)
    const chosen = await choose((existsSync(module as string) ? module : workflow) as string, flags)
    if (chosen.entry.workflow.name !== workflow) {
      throw new UsageError(`Run ${id} is of ${workflow}, and ${module} now holds ${chosen.entry.workflow.name}.`)
    }
    const whole = flags.allSteps ?? false
    report(
      flags,
      await start(history, chosen, flags, async (sql, request) => [await requestRerun(sql, request, id, whole)]),
    )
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
  await withHistory(flags, async (history) => {
    const runs = await start(history, chosen, flags, (sql, request) =>
      requestBackfill(sql, request, slots, flags.again ?? false),
    )
    print(
      flags,
      runs.map(({ steps, failedBlocks, ...run }) => withIsoTimes(run)),
      runsText(runs),
    )
    const left = slots.length - runs.length
    if (left > 0)
      console.error(
        `Left out ${left} of ${slots.length} slots, which succeeded or are under way. --again runs them too.`,
      )
    throwIfAnyFailed(runs)
  })
}

interface Chosen extends Pick<Catalogue, 'settings'> {
  readonly entry: Entry
}

/** By its module's name or path, or else by the name that it declares. */
async function choose(name: string, flags: HistoryFlags): Promise<Chosen> {
  const isModule = listModules().has(name) || /^\.m?[jt]s$/.test(extname(name))
  const catalogue = new Catalogue({ modules: isModule ? [name] : [], settingsFile: flags.settings })
  await catalogue.refresh()
  const entry = isModule ? catalogue.entries[0] : catalogue.entry(name)
  if (catalogue.problems.length > 0) throw new UsageError(catalogue.problems.join('\n'))
  return { entry, settings: catalogue.settings }
}

function timeOf(flag: string, text: string, { slots }: Entry): number {
  try {
    if (!/^\d{4}-/.test(text))
      throw new Error(`"${text}" is not a date. Write it as 2024-03-01 or 2024-03-01T05:00:00Z`)
    return parseTimestamp(text, 'millis', { zone: slots?.calendar.zone })
  } catch (error) {
    throw new UsageError(`${flag}: ${messageOf(error)}.`)
  }
}

async function start(
  history: History,
  { entry, settings }: Chosen,
  flags: StartFlags,
  ask: (sql: Sql, request: Request) => Promise<RunRecord[]>,
): Promise<RunDetail[]> {
  const params = paramsOf(flags)
  const enqueue = (sql: Sql, owner?: string): Promise<RunRecord[]> =>
    ask(sql, { entry, params, owner, now: Date.now() })
  let ids: string[]
  if (flags.queue) ids = (await history.locked(enqueue)).map(({ id }) => id)
  else {
    const log = await createLog(flags)
    const launch = launcherOf(flags, history, log)
    const served = { entries: [entry], settings }
    ids = await runInForeground({ served, history, launch, log, clock: systemClock }, enqueue, flags.signal)
  }
  const runs: RunDetail[] = []
  for (const id of ids) runs.push(await readRun(history.sql, id))
  return runs
}

function report(flags: StartFlags, [run]: readonly RunDetail[]): void {
  print(flags, runJson(run), stepsText(run))
  throwIfAnyFailed([run])
}

function throwIfAnyFailed(runs: readonly RunRecord[]): void {
  const cancelled = runs.find(({ status }) => status === 'cancelled')
  if (cancelled) throw new CancelledError(`${nameOf(cancelled)} was cancelled.`)
  const failed = runs.filter(({ error }) => error !== null)
  if (failed.length === 0) return
  const [first] = failed
  throw new TidemarkError(
    `${failed.length > 1 ? `${failed.length} runs did not succeed. ` : ''}${nameOf(first)}: ${first.status}. ${plain(first.error ?? '')}\n` +
      `"tidemark workflow show ${first.id}" has its logs, and "tidemark workflow rerun ${first.id}" resumes it.`,
  )
}
