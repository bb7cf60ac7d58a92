/**
 * Turns the time that has passed, and other workflows' successes, into runs. Each workflow has a cursor for either, which
 * moves in the transaction that adds the runs: that is why any number of schedulers start each slot once.
 */
import type { RunRecord } from '../engine/workflows.js'
import type { Entry, Slots } from './entry.js'
import type { Sql } from './history/database.js'
import { addRun, isSlotTaken, type NewRun, raiseAlert } from './history/moves.js'
import { runOf } from './history/records.js'

/** For each workflow in one tick, so that catching up on a long outage never holds the lock for long. */
const MOST_AT_ONCE = 200
/** How far a cursor may trail while nothing is due, which spares the disk. A changed schedule starts from the cursor. */
const IDLE_STRIDE = 5000

/** Under the lock. A workflow starts from when it is first seen, and stands still while it is paused. */
export async function addDueRuns(sql: Sql, now: number, entries: readonly Entry[]): Promise<RunRecord[]> {
  const rows = new Map((await sql`select * from tidemark_schedules`).map((row) => [row.workflow, row]))
  const lastEnd = Number((await sql`select last_end from tidemark_history`)[0].last_end)
  const added: RunRecord[] = []
  for (const entry of entries) {
    const row = rows.get(entry.workflow.name)
    if (Number(row?.paused) === 1) continue
    const [slots, slotsUntil] = await dueSlots(sql, now, entry, Number(row?.slots_until ?? now))
    const [successes, followsUntil] = await newSuccesses(sql, entry, Number(row?.follows_until ?? lastEnd), lastEnd)
    added.push(...(await addAll(sql, now, entry, [...slots, ...successes])))
    const unmoved = slots.length === 0 && followsUntil === Number(row?.follows_until)
    if (unmoved && slotsUntil - Number(row?.slots_until) < IDLE_STRIDE) continue
    await sql`
      insert into tidemark_schedules (workflow, slots_until, follows_until)
      values (${entry.workflow.name}, ${slotsUntil}, ${followsUntil})
      on conflict (workflow) do update set slots_until = excluded.slots_until, follows_until = excluded.follows_until`
  }
  return added
}

type Due = [runs: NewRun[], cursor: number]

async function dueSlots(sql: Sql, now: number, { slots, workflow }: Entry, cursor: number): Promise<Due> {
  const times = slots?.calendar.slots(cursor, now, MOST_AT_ONCE) ?? []
  const runs: NewRun[] = []
  for (const slot of times) {
    // A backfill got there first.
    if (await isSlotTaken(sql, workflow.name, slot)) continue
    runs.push({
      cause: 'schedule',
      scheduledAt: slot,
      status: isMissed(slots as Slots, slot, now) ? 'missed' : 'queued',
    })
  }
  // The cursor never goes back, even if the clock does.
  return [runs, times[MOST_AT_ONCE - 1] ?? Math.max(cursor, now)]
}

function isMissed({ missed, grace, calendar }: Slots, slot: number, now: number): boolean {
  if (missed === 'all' || now - slot <= grace) return false
  return missed === 'skip' || calendar.next(slot) <= now
}

async function newSuccesses(sql: Sql, { workflow }: Entry, cursor: number, lastEnd: number): Promise<Due> {
  const { after } = workflow.options
  if (after === undefined || cursor === lastEnd) return [[], lastEnd]
  const rows = await sql`
    select * from tidemark_runs where status = 'succeeded' and workflow = ${after} and end_order > ${cursor}
    order by end_order limit ${MOST_AT_ONCE}`
  const runs = rows
    .map(runOf)
    .map(({ id, scheduledAt, zone }): NewRun => ({ cause: 'after', origin: id, scheduledAt, zone }))
  return [runs, Number(rows[MOST_AT_ONCE - 1]?.end_order ?? lastEnd)]
}

async function addAll(sql: Sql, now: number, entry: Entry, due: readonly NewRun[]): Promise<RunRecord[]> {
  if (due.length === 0) return []
  const busy = entry.overlap === 'skip' && (await isBusy(sql, entry.workflow.name))
  const runs: RunRecord[] = []
  for (const run of due) {
    runs.push(await addRun(sql, now, entry, busy && run.status !== 'missed' ? { ...run, status: 'skipped' } : run))
  }
  const missed = runs.findLast(({ status }) => status === 'missed')
  if (missed) await raiseAlert(sql, now, missed.id, 'missed')
  return runs
}

async function isBusy(sql: Sql, workflow: string): Promise<boolean> {
  const rows = await sql`
    select id from tidemark_runs where status in ('queued', 'running') and workflow = ${workflow} limit 1`
  return rows.length > 0
}
