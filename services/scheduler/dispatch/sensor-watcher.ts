/** Watches for waiting runs, which have no process of their own, and tells which should have one again. */

import { hasSucceeded } from '../history/lists.js'
import type { Sql } from '../history/sql.js'
import { isOwnLook, type Probe, type Wait } from '../run/deferral.js'
import { lookAtFiles } from '../steps/file.js'

export interface Watched {
  readonly id: string
  readonly turn: number
  /** With what has been seen since the run's turn ended. */
  waits: Wait[]
  /** By step. */
  readonly lookedAt: Map<string, number>
}

export class SensorWatcher {
  #watched = new Map<string, Watched>()

  /** `owner` is the command whose runs to watch. A scheduler watches those of the workflows that it serves. */
  async due(sql: Sql, now: number, owner: string | null, workflows: readonly string[]): Promise<Watched[]> {
    const rows = await sql`
      select id, workflow, turn, waits from tidemark_runs where status = 'waiting' and coalesce(owner, '') = ${owner ?? ''}`
    const known = this.#watched
    this.#watched = new Map()
    const due: Watched[] = []
    for (const row of rows.filter(({ workflow }) => workflows.includes(workflow as string))) {
      const key = `${row.id} ${row.turn}`
      const [id, turn] = [String(row.id), Number(row.turn)]
      const run = known.get(key) ?? { id, turn, waits: JSON.parse(row.waits as string), lookedAt: new Map() }
      this.#watched.set(key, run)
      if (await isDue(sql, now, run)) due.push(run)
    }
    return due
  }
}

async function isDue(sql: Sql, now: number, { waits, lookedAt }: Watched): Promise<boolean> {
  for (const [index, wait] of waits.entries()) {
    const { step, until, probe } = wait
    if (until !== null && until <= now) return true
    if (!probe || isOwnLook(probe) || now - (lookedAt.get(step) ?? 0) < probe.every) continue
    lookedAt.set(step, now)
    const seen = await look(sql, now, probe)
    waits[index] = { ...wait, probe: seen.probe }
    if (seen.isNews) return true
  }
  return false
}

async function look(sql: Sql, now: number, probe: Probe): Promise<{ probe: Probe; isNews: boolean }> {
  if (probe.kind === 'workflow') return { probe, isNews: await hasSucceeded(sql, probe.workflow, probe.interval) }
  try {
    const { sighting, waitsFor } = await lookAtFiles(probe.watch, now, probe.sighting)
    // When the first file appears, the run is to say that it now waits for something else.
    const hasAppeared = probe.sighting.stamp === '' && sighting.stamp !== ''
    return { probe: { ...probe, sighting }, isNews: waitsFor === null || hasAppeared }
  } catch {
    // The sensor will meet the same error, and report it.
    return { probe, isNews: true }
  }
}
