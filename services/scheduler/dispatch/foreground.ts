/** Runs what a command asked for in the command's own process, under the same history and limits as a scheduler's runs. */
import type { RunRecord } from '../../engine/reports/workflows.js'
import { endRun } from '../history/run-transitions.js'
import type { Sql } from '../history/sql.js'
import { onAbort } from '../time/clock.js'
import { Dispatcher, type DispatcherOptions, nameOfRun } from './dispatcher.js'

/** `enqueue` adds runs for the owner that it is given. Resolves with their ids once all have ended. */
export async function runInForeground(
  options: Omit<DispatcherOptions, 'role'>,
  enqueue: (sql: Sql, owner: string) => Promise<readonly RunRecord[]>,
  signal: AbortSignal,
): Promise<string[]> {
  const { history, clock, log } = options
  const dispatcher = new Dispatcher({ ...options, role: 'command' })
  const runs = await history.locked((sql) => enqueue(sql, dispatcher.owner))
  const stopListening = onAbort(signal, () => dispatcher.stop())
  let announced: RunRecord | undefined
  await dispatcher.runUntil(() =>
    history.locked(async (sql) => {
      const queued =
        await sql`select id, status from tidemark_runs where status in ('queued', 'waiting') and owner = ${dispatcher.owner} order by id`
      if (signal.aborted) for (const { id } of queued) await endRun(sql, clock.now(), String(id), 'cancelled', null)
      if (signal.aborted || queued.length === 0) return true
      const next = runs.find(({ id }) => id === String(queued[0].id)) as RunRecord
      if (next !== announced && queued[0].status === 'queued')
        log.info({}, `${nameOfRun(next)} waits for its turn. "tidemark workflow history" shows what is running`)
      announced = next
      return false
    }),
  )
  stopListening()
  return runs.map(({ id }) => id)
}
