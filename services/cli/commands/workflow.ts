import type { Command } from 'commander'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { RUN_STATUSES, type RunFilter, type RunRecord } from '../../engine/reports/workflows.js'
import { readRun, summarize, withIsoTimes } from '../../scheduler/api/views.js'
import { Catalogue } from '../../scheduler/catalogue/catalogue.js'
import type { ServedWorkflow } from '../../scheduler/catalogue/served-workflow.js'
import { listRuns } from '../../scheduler/history/lists.js'
import { runRow } from '../../scheduler/history/records.js'
import { askToCancel, setPaused } from '../../scheduler/history/run-transitions.js'
import type { Sql } from '../../scheduler/history/sql.js'
import { countFlag, flag, switchFlag } from '../flags/flag.js'
import { addParamFlags } from '../flags/params.js'
import { interruptible } from '../terminal/interrupt.js'
import { logLevelFlag } from '../terminal/logging.js'
import { print } from '../terminal/print.js'
import { runJson, runsText, runText, workflowJson, workflowsText } from '../workflows/print.js'
import { addHistoryFlags, type HistoryFlags, withHistory } from '../workflows/setup.js'
import { backfill, choose, moduleOf, namesModule, rerun, startRun } from '../workflows/start.js'

interface Flags extends HistoryFlags {
  readonly json?: boolean
  readonly group?: string
}

export function define(command: Command): void {
  command.addHelpText('after', '\nExample:\n  tidemark workflow run fetch-and-summarize')
  const add = (usage: string, summary: string, example: string): Command =>
    addHistoryFlags(command.command(usage).description(summary))
      .addOption(switchFlag('--json', 'print JSON'))
      .addHelpText('after', `\nExample:\n  tidemark workflow ${example}`)
  const addStarter = (usage: string, summary: string, example: string): Command =>
    addParamFlags(add(usage, summary, example))
      .addOption(switchFlag('--queue', 'leave it to a scheduler on the same history, and return at once'))
      .addOption(logLevelFlag())
  const group = flag('--group <name>', 'every workflow of this group')

  addStarter('run <workflow>', 'run a workflow now', 'run fetch-and-summarize --param prices=prices.csv')
    .addOption(flag('--at <time>', 'the scheduled time that its steps see (default: now)'))
    .addOption(flag('--file <path>', 'the file that its steps see as run.file'))
    .action(withSignal(startRun))
  add('list [workflows...]', 'list workflows and when each next runs', 'list --json')
    .addOption(group)
    .action((names: string[], flags: Flags) => interruptible(() => list(names, flags)))
  add('history [workflow]', 'list runs, newest first', 'history monthly-orders --status failed')
    .addOption(
      flag('--status <status>', "only runs with this status, or the last week's unmended failures").choices([
        ...RUN_STATUSES,
        'unmended',
      ]),
    )
    .addOption(countFlag('--limit <n>', 'how many', 1, 1_000_000).default(50))
    .action(history)
  add('show <id>', "show a run's steps, logs and errors", 'show 42').action(show)
  addStarter('rerun <id>', 'run it again from the step that failed', 'rerun 42')
    .addOption(switchFlag('--all-steps', 'also repeat the steps that succeeded'))
    .action(withSignal(rerun))
  add('cancel <ids...>', 'cancel runs, and stop their programs', 'cancel 42').action(cancel)
  addStarter(
    'backfill <workflow>',
    "run a schedule's past slots",
    'backfill monthly-orders --from 2024-01-01 --until 2024-04-01',
  )
    .addOption(
      flag('--from <time>', "the first time, in the schedule's zone unless it has an offset").makeOptionMandatory(),
    )
    .addOption(flag('--until <time>', 'the time before which to stop (default: now)'))
    .addOption(switchFlag('--again', 'also run the slots that have succeeded'))
    .action(withSignal(backfill))
  add('pause [workflows...]', 'stop starting their scheduled runs', 'pause --group order-management')
    .addOption(group)
    .action((names: string[], flags: Flags) => interruptible(() => pause(names, flags, true)))
  add('resume [workflows...]', 'start them again; "missed" decides about the slots between', 'resume monthly-orders')
    .addOption(group)
    .action((names: string[], flags: Flags) => interruptible(() => pause(names, flags, false)))
}

function withSignal<F>(action: (name: string, flags: F) => Promise<void>): (name: string, flags: F) => Promise<void> {
  return (name, flags) => interruptible((signal) => action(name, { ...flags, signal }))
}

async function entriesOf(names: readonly string[], flags: Flags): Promise<readonly ServedWorkflow[]> {
  const { settings, group } = flags
  const modules: string[] = []
  // Only by loading them can workflows be told from topologies, to offer for a name that is no module's.
  for (const name of names) modules.push(namesModule(name) ? name : (await choose(name, flags)).entry.module.path)
  const catalogue = new Catalogue({ modules, settingsFile: settings })
  await catalogue.refresh()
  // The sound workflows can still be listed and paused.
  for (const problem of catalogue.problems) console.error(`tidemark: ${problem}`)
  if (catalogue.problems.length > 0) process.exitCode = 2
  const entries = catalogue.entries.filter((entry) => group === undefined || entry.group === group)
  if (group !== undefined && entries.length === 0) throw new UsageError(`No workflow is in the group "${group}".`)
  return entries
}

async function list(names: readonly string[], flags: Flags): Promise<void> {
  const entries = await entriesOf(names, flags)
  const workflows = await withHistory(flags, ({ sql }) => summarize(sql, Date.now(), entries))
  print(flags, workflows.map(workflowJson), workflowsText(workflows))
}

/** Its module may be gone, or on another machine. */
async function isInHistory(sql: Sql, workflow: string): Promise<boolean> {
  if ((await listRuns(sql, { workflow, limit: 1 })).length > 0) return true
  return (await sql`select 1 from tidemark_schedules where workflow = ${workflow}`).length > 0
}

async function history(
  workflow: string | undefined,
  flags: Flags & { status?: RunFilter['status']; limit: number },
): Promise<void> {
  const runs = await withHistory(flags, async ({ sql }) => {
    const name =
      workflow === undefined || (await isInHistory(sql, workflow))
        ? workflow
        : (await choose(workflow, flags)).entry.name
    return listRuns(sql, { workflow: name, status: flags.status, limit: flags.limit })
  })
  print(flags, runs.map(withIsoTimes), runsText(runs))
}

async function show(id: string, flags: Flags): Promise<void> {
  const detail = await withHistory(flags, async ({ sql }) => {
    const row = await runRow(sql, id)
    const catalogue = new Catalogue({ modules: [moduleOf(row)], settingsFile: flags.settings })
    // Only the limits that a queued run waits for need the workflow.
    if (row.status === 'queued') await catalogue.refresh()
    return readRun(sql, id, catalogue)
  })
  print(flags, runJson(detail), runText(detail))
}

async function cancel(ids: readonly string[], flags: Flags): Promise<void> {
  const runs: RunRecord[] = []
  await withHistory(flags, (store) =>
    store.locked(async (sql) => {
      for (const id of ids) runs.push(await askToCancel(sql, Date.now(), id))
    }),
  )
  const lines = runs.map(({ id, status }) => `Run ${id} is ${status === 'cancelled' ? 'cancelled' : 'being stopped'}.`)
  print(flags, runs.map(withIsoTimes), lines.join('\n'))
}

async function pause(names: readonly string[], flags: Flags, paused: boolean): Promise<void> {
  if (names.length === 0 && flags.group === undefined) throw new UsageError('Name a workflow, or give --group.')
  const entries = await entriesOf(names, flags)
  const workflows = await withHistory(flags, (store) =>
    store.locked(async (sql) => {
      for (const { name } of entries) await setPaused(sql, name, paused)
      return summarize(sql, Date.now(), entries)
    }),
  )
  print(flags, workflows.map(workflowJson), workflowsText(workflows))
}
