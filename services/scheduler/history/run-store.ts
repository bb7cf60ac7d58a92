/** The history as one turn of a run sees it. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { RunStore } from '../run/scope.js'
import type { Clock } from '../time/clock.js'
import type { RunHistory } from './database.js'
import { hasSucceeded } from './lists.js'
import { numberOrNull } from './records.js'
import { LEASE } from './run-transitions.js'
import type { Sql } from './sql.js'

/** A sensor's one row among the files that have started runs. No file's path ends in a slash. */
const deliveryKey = (step: string): string => `${step}/`

export function runStore(history: RunHistory, clock: Clock, id: string, turn: number): RunStore {
  const run = Number(id)
  // A run that was given up for dead may be going on elsewhere. Refusing its writes holds it still until it is stopped.
  const write = (work: (sql: Sql) => Promise<unknown>): Promise<void> =>
    history.locked(async (sql) => {
      const held = await sql`
        update tidemark_runs set lease_until = ${clock.now() + LEASE}
        where id = ${run} and status = 'running' and turn = ${turn} returning id`
      if (held.length === 0) throw new TidemarkError(`Run ${id} has been taken from this process.`)
      await work(sql)
    })

  return {
    saveSteps: (steps) =>
      write(async (sql) => {
        for (const step of steps) {
          await sql`delete from tidemark_steps where run = ${run} and name = ${step.name}`
          await sql`
            insert into tidemark_steps (run, name, position, kind, after_steps, error_steps, item, status, waits_for,
              attempts, started_at, ended_at, counts, output, log, error, kept_from, progress)
            values (${run}, ${step.name}, ${step.position}, ${step.kind}, ${JSON.stringify(step.after)},
              ${JSON.stringify(step.onError)}, ${step.item}, ${step.status}, ${step.waitsFor}, ${step.attempts},
              ${step.startedAt}, ${step.endedAt}, ${JSON.stringify(step.counts)}, ${JSON.stringify(step.output)},
              ${step.log}, ${step.error}, ${numberOrNull(step.keptFrom)}, ${JSON.stringify(step.progress)})`
        }
      }),
    saveFailedBlock: (block) =>
      write(
        (sql) => sql`
          insert into tidemark_failed_blocks (run, step, attempt, first_row, row_count, error)
          values (${run}, ${block.step}, ${block.attempt}, ${block.firstRow}, ${block.rows}, ${block.error})
          on conflict do nothing`,
      ),
    // An outage of the history holds a sensor up, and does not fail it.
    hasSucceeded: (workflow, interval) => hasSucceeded(history.sql, workflow, interval).catch(() => false),
    async takenDelivery(step, path) {
      const [row] = await history.sql`
        select stamp from tidemark_files
        where workflow = (select workflow from tidemark_runs where id = ${run}) and path = ${deliveryKey(step)}`
      const taken = row && JSON.parse(row.stamp as string)
      return taken?.path === path && taken.run !== run ? taken.delivery : null
    },
    noteDelivery: (step, path, delivery) =>
      write(
        (sql) => sql`
          insert into tidemark_files (workflow, path, stamp)
          values ((select workflow from tidemark_runs where id = ${run}), ${deliveryKey(step)}, ${JSON.stringify({ run, path, delivery })})
          on conflict (workflow, path) do update set stamp = excluded.stamp`,
      ),
  }
}
