/**
 * What a person can ask for, from a command or the console. Each request is checked first, which loads the workflow and
 * so is done without the history's lock. It then gives the function that queues its runs.
 */
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { ParamTexts } from '../../engine/plan/params.js'
import type { Interval, RunRecord } from '../../engine/reports/workflows.js'
import { parseTimestamp } from '../../formats/text/parse-time.js'
import { checkParams } from '../catalogue/inspect.js'
import type { ServedWorkflow } from '../catalogue/served-workflow.js'
import { readReruns, runOf, runRow } from '../history/records.js'
import { addRun, isActive, isSlotTaken } from '../history/run-transitions.js'
import type { Sql } from '../history/sql.js'

/** Call under the lock. With no `owner` the runs are left to a scheduler. */
export type Enqueue = (sql: Sql, now: number, owner?: string) => Promise<RunRecord[]>

const MOST_SLOTS = 10_000

export async function requestRun(
  entry: ServedWorkflow,
  params: ParamTexts,
  { at, file }: { readonly at?: number; readonly file?: string } = {},
): Promise<Enqueue> {
  await checkParams(entry, params)
  return async (sql, now, owner) => [
    await addRun(sql, now, entry, { cause: 'manual', scheduledAt: at ?? now, params, file, owner }),
  ]
}

/**
 * A new run with the old one's time, and `params` over today's settings. It keeps the steps that ended well, unless
 * `whole` or all did.
 */
export async function requestRerun(
  entry: ServedWorkflow,
  id: string,
  params: ParamTexts,
  whole: boolean,
): Promise<Enqueue> {
  await checkParams(entry, params)
  return async (sql, now, owner) => {
    const run = runOf(await runRow(sql, id))
    if (isActive(run)) throw new UsageError(`Run ${id} is still ${run.status}. Wait for it, or cancel it first.`)
    const reruns = await readReruns(sql, id)
    const twin = reruns.find(isActive)
    if (twin) throw new UsageError(`Run ${id} is already being rerun, as run ${twin.id}.`)
    const resume = !whole && run.status !== 'succeeded'
    const last = reruns.at(-1)
    if (resume && last) {
      throw new UsageError(
        `Run ${id} has been rerun, as run ${last.id} (${last.status}), and would repeat what that did. Rerun ${last.id} instead, or all steps.`,
      )
    }
    const { scheduledAt, zone, interval, file } = run
    const rerun = { scheduledAt, zone, interval, file, params, origin: id, resume, owner }
    return [await addRun(sql, now, entry, { ...rerun, cause: 'rerun' })]
  }
}

/** A date or a time, in the schedule's zone unless it has an offset. `what` names it for the error. */
export function timeOf(what: string, text: string, { slots }: ServedWorkflow): number {
  try {
    if (!/^\d{4}-/.test(text))
      throw new Error(`"${text}" is not a date. Write it as 2024-03-01 or 2024-03-01T05:00:00Z`)
    return parseTimestamp(text, 'millis', { zone: slots?.calendar.zone })
  } catch (error) {
    throw new UsageError(`${what}: ${messageOf(error)}.`)
  }
}

/** The intervals that end at the schedule's past slots in [from, until). */
export function slotsBetween({ slots, name }: ServedWorkflow, from: number, until: number, now: number): Interval[] {
  if (!slots) throw new UsageError(`Workflow ${name} has no schedule, so it has no slots to backfill.`)
  if (from >= until) throw new UsageError('"from" must be before "until", which the range does not include.')
  const { calendar } = slots
  const times = calendar.slots(from - 1, Math.min(until - 1, now), MOST_SLOTS + 1)
  if (times.length === 0) {
    throw new UsageError(`"${calendar.cron}" has no past slot in that range, which includes "from" and not "until".`)
  }
  if (times.length > MOST_SLOTS) throw new UsageError(`That range has over ${MOST_SLOTS} slots. Backfill it in parts.`)
  return times.map((slot, index) => ({ from: times[index - 1] ?? calendar.previous(slot), until: slot }))
}

/** Those that have not succeeded and are not under way. */
export async function openSlots(sql: Sql, { name }: ServedWorkflow, slots: readonly Interval[]): Promise<Interval[]> {
  const open: Interval[] = []
  for (const slot of slots) if (!(await isSlotTaken(sql, name, slot.until))) open.push(slot)
  return open
}

/** A run for each open slot, or with `again` for each slot. */
export async function requestBackfill(
  entry: ServedWorkflow,
  params: ParamTexts,
  slots: readonly Interval[],
  again: boolean,
): Promise<Enqueue> {
  await checkParams(entry, params)
  return async (sql, now, owner) => {
    const runs: RunRecord[] = []
    for (const interval of again ? slots : await openSlots(sql, entry, slots)) {
      runs.push(
        await addRun(sql, now, entry, { cause: 'backfill', scheduledAt: interval.until, interval, params, owner }),
      )
    }
    return runs
  }
}
