import type { Sql } from './sql.js'

/** Under the lock. Forgets some runs that ended before `time`, and says whether there may be more. */
export async function prune(sql: Sql, time: number): Promise<boolean> {
  const [{ last }] = await sql`
    select max(id) as last from (select id from tidemark_runs where ended_at < ${time} order by id limit 1000) as old`
  if (last === null) return false
  for (const table of ['tidemark_steps', 'tidemark_failed_blocks', 'tidemark_alerts']) {
    const start = `delete from ${table} where run in (select id from tidemark_runs where ended_at < `
    await sql([start, ' and id <= ', ')'], time, Number(last))
  }
  await sql`delete from tidemark_runs where ended_at < ${time} and id <= ${Number(last)}`
  return true
}
