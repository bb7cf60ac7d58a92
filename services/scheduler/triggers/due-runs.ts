/**
 * Turns the time that has passed, and other workflows' successes, into runs. Each workflow has a cursor for either, which
 * moves in the transaction that adds the runs: that is why any number of schedulers start each slot once.
 */
import type { Row } from '../../engine/records/schema.js'
import type { RunRecord } from '../../engine/reports/workflows.js'
import type { ServedWorkflow, Slots } from '../catalogue/served-workflow.js'
import { numberOrNull, runOf } from '../history/records.js'
import { addRun, isSlotTaken, type NewRun, raiseAlert } from '../history/run-transitions.js'
import type { Sql } from '../history/sql.js'

/** For each workflow in one tick, so that catching up on a long outage never holds the lock for long. */
const MOST_AT_ONCE = 200
/** How far a cursor may trail while nothing is due, which spares the disk. */
const IDLE_STRIDE = 5000
/** Two schedulers that differ on a schedule take turns to move its cursor, and must lose no slot between them. */
const JUST_MOVED = 2000

interface Cursors {
  readonly slotsUntil: number
  readonly followsUntil: number
  /** The schedule that `slotsUntil` belongs to. */
  readonly calendar: string
  /** Where the next run's interval begins, if a slot has come since the schedule began. */
  readonly lastSlot: number | null
}

/** Under the lock. A workflow starts from when it is first seen, and stands still while it is paused. */
export async function addDueRuns(sql: Sql, now: number, entries: readonly ServedWorkflow[]): Promise<RunRecord[]> {
  const rows = new Map((await sql`select * from tidemark_schedules`).map((row) => [row.workflow, row]))
  const lastEnd = Number((await sql`select last_end from tidemark_history`)[0].last_end)
  const added: RunRecord[] = []
  for (const entry of entries) {
    const row = rows.get(entry.name) ?? {}
    const isPaused = Number(row.paused) === 1
    if (isPaused && row.slots_until === null) continue
    let cursors = cursorsOf(row, entry, now, lastEnd)
    if (!isPaused) {
      const [slots, slotsUntil, lastSlot] = await dueSlots(sql, now, entry, cursors)
      const [successes, followsUntil] = await newSuccesses(sql, entry, cursors.followsUntil, lastEnd)
      added.push(...(await addAll(sql, now, entry, [...slots, ...successes])))
      cursors = { ...cursors, slotsUntil, followsUntil, lastSlot }
    }
    const { slotsUntil, followsUntil, calendar, lastSlot } = cursors
    const unmoved = calendar === row.calendar && followsUntil === Number(row.follows_until)
    if (unmoved && lastSlot === numberOrNull(row.last_slot) && slotsUntil - Number(row.slots_until) < IDLE_STRIDE)
      continue
    await sql`
      insert into tidemark_schedules (workflow, slots_until, follows_until, calendar, last_slot)
      values (${entry.name}, ${slotsUntil}, ${followsUntil}, ${calendar}, ${lastSlot})
      on conflict (workflow) do update set slots_until = excluded.slots_until, follows_until = excluded.follows_until,
        calendar = excluded.calendar, last_slot = excluded.last_slot`
  }
  return added
}

/** A changed schedule starts from the change, also when that was made during a pause or with no scheduler running. */
function cursorsOf(row: Row, { slots }: ServedWorkflow, now: number, lastEnd: number): Cursors {
  const calendar = slots ? `${slots.calendar.cron} ${slots.calendar.zone}` : ''
  const slotsUntil = Number(row.slots_until ?? now)
  const lastSlot = numberOrNull(row.last_slot ?? null)
  const cursors = { calendar, slotsUntil, lastSlot, followsUntil: Number(row.follows_until ?? lastEnd) }
  if ((row.calendar ?? calendar) === calendar) return cursors
  const isPaused = Number(row.paused) === 1
  return {
    ...cursors,
    slotsUntil: isPaused || now - slotsUntil > JUST_MOVED ? Math.max(slotsUntil, now) : slotsUntil,
    lastSlot: isPaused || !slots ? null : lastSlot,
  }
}

type Due = [runs: NewRun[], cursor: number]

async function dueSlots(
  sql: Sql,
  now: number,
  { slots, name }: ServedWorkflow,
  { slotsUntil, lastSlot }: Cursors,
): Promise<[...Due, lastSlot: number | null]> {
  const times = slots?.calendar.slots(slotsUntil, now, MOST_AT_ONCE) ?? []
  const runs: NewRun[] = []
  for (const [index, slot] of times.entries()) {
    // A backfill got there first.
    if (await isSlotTaken(sql, name, slot)) continue
    // Across a change of the schedule too, an interval begins where the last one ended.
    const from = times[index - 1] ?? lastSlot
    runs.push({
      cause: 'schedule',
      scheduledAt: slot,
      interval: from === null ? null : { from, until: slot },
      status: isMissed(slots as Slots, slot, now) ? 'missed' : 'queued',
    })
  }
  // The cursor never goes back, even if the clock does.
  return [runs, times[MOST_AT_ONCE - 1] ?? Math.max(slotsUntil, now), times.at(-1) ?? lastSlot]
}

function isMissed({ missed, grace, calendar }: Slots, slot: number, now: number): boolean {
  if (missed === 'all' || now - slot <= grace) return false
  return missed === 'skip' || calendar.next(slot) <= now
}

async function newSuccesses(sql: Sql, { after }: ServedWorkflow, cursor: number, lastEnd: number): Promise<Due> {
  if (after === null || cursor === lastEnd) return [[], lastEnd]
  const rows = await sql`
    select * from tidemark_runs where status = 'succeeded' and workflow = ${after} and end_order > ${cursor}
    order by end_order limit ${MOST_AT_ONCE}`
  const runs = rows.map(runOf).map(({ id, scheduledAt, zone, interval, file }): NewRun => {
    return { cause: 'after', origin: id, scheduledAt, zone, interval, file }
  })
  return [runs, Number(rows[MOST_AT_ONCE - 1]?.end_order ?? lastEnd)]
}

async function addAll(sql: Sql, now: number, entry: ServedWorkflow, due: readonly NewRun[]): Promise<RunRecord[]> {
  if (due.length === 0) return []
  const busy = entry.overlap === 'skip' && (await isBusy(sql, entry.name))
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
    select id from tidemark_runs where status in ('queued', 'running', 'waiting') and workflow = ${workflow} limit 1`
  return rows.length > 0
}
