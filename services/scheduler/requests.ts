/** What a person can ask for, from a command or the console. Each is checked before it is queued. Call under the lock. */
import { UsageError } from '../engine/errors.js'
import type { ParamTexts } from '../engine/params.js'
import type { RunRecord } from '../engine/workflows.js'
import type { Entry } from './entry.js'
import type { Sql } from './history/database.js'
import { addRun, isActive, isSlotTaken } from './history/moves.js'
import { runOf, runRow } from './history/records.js'
import { resolveParams } from './params.js'

export interface Request {
  readonly entry: Entry
  readonly now: number
  readonly params: ParamTexts
  /** Leave it out to leave the run to a scheduler. */
  readonly owner?: string
}

const MOST_SLOTS = 10_000

export function requestRun(sql: Sql, { entry, now, params, owner }: Request, scheduledAt = now): Promise<RunRecord> {
  resolveParams(entry.workflow, { ...entry.params, ...params })
  return addRun(sql, now, entry, { cause: 'manual', scheduledAt, params, owner })
}

/** A new run with the old one's time and parameters. It keeps the steps that ended well, unless `whole` or all did. */
export async function requestRerun(sql: Sql, request: Request, id: string, whole: boolean): Promise<RunRecord> {
  const { entry, now, owner } = request
  const run = runOf(await runRow(sql, id))
  if (isActive(run)) throw new UsageError(`Run ${id} is still ${run.status}. Wait for it, or cancel it first.`)
  const [twin] = await sql`
    select id from tidemark_runs where status in ('queued', 'running') and cause = 'rerun' and origin = ${Number(id)}`
  if (twin) throw new UsageError(`Run ${id} is already being rerun, as run ${twin.id}.`)
  const params = { ...run.params, ...request.params }
  resolveParams(entry.workflow, { ...entry.params, ...params })
  const resume = !whole && run.status !== 'succeeded'
  const { scheduledAt, zone } = run
  return addRun(sql, now, entry, { cause: 'rerun', scheduledAt, zone, params, origin: id, resume, owner })
}

/** The schedule's past slots in [from, until). */
export function slotsBetween({ slots, workflow }: Entry, from: number, until: number, now: number): number[] {
  if (!slots) throw new UsageError(`Workflow ${workflow.name} has no schedule, so it has no slots to backfill.`)
  const times = slots.calendar.slots(from - 1, Math.min(until - 1, now), MOST_SLOTS + 1)
  if (times.length === 0) {
    throw new UsageError(
      `"${slots.calendar.cron}" has no past slot in that range. It includes --from, and not --until.`,
    )
  }
  if (times.length > MOST_SLOTS) throw new UsageError(`That range has over ${MOST_SLOTS} slots. Backfill it in parts.`)
  return times
}

/** A run for each slot, leaving out those that have succeeded or are under way unless `again`. */
export async function requestBackfill(
  sql: Sql,
  { entry, now, params, owner }: Request,
  slots: readonly number[],
  again: boolean,
): Promise<RunRecord[]> {
  resolveParams(entry.workflow, { ...entry.params, ...params })
  const runs: RunRecord[] = []
  for (const scheduledAt of slots) {
    if (!again && (await isSlotTaken(sql, entry.workflow.name, scheduledAt))) continue
    runs.push(await addRun(sql, now, entry, { cause: 'backfill', scheduledAt, params, owner }))
  }
  return runs
}
