/** Posts the alerts that wait in the history. One is removed only once it has been accepted, so it arrives at least once. */
import type { Log } from '../engine/log.js'
import { nameOf } from './dispatcher.js'
import type { History } from './history/database.js'
import type { AlertKind } from './history/moves.js'
import { runOf, runRow } from './history/records.js'
import { withIsoTimes } from './views.js'

const TIMEOUT = 10_000
const RETRY_AFTER = 30_000
const GIVE_UP_AFTER = 86_400_000

export async function sendAlerts(history: History, url: string, now: () => number, log: Log): Promise<void> {
  for (;;) {
    // Moving its time on keeps the other schedulers off it, and is the retry if this one fails or dies.
    const [alert] = await history.locked(async (sql) => {
      await sql`delete from tidemark_alerts where raised_at < ${now() - GIVE_UP_AFTER}`
      return sql`
        update tidemark_alerts set send_at = ${now() + RETRY_AFTER} where (run, kind) in (
          select run, kind from tidemark_alerts where send_at <= ${now()} order by send_at, run limit 1
        ) returning run, kind`
    })
    if (!alert) return
    const kind = alert.kind as AlertKind
    const run = runOf(await runRow(history.sql, String(alert.run)))
    // Chat services read `text` as markup, so it holds no error and no parameter.
    const text = `${nameOf(run)}: ${kind === 'overdue' ? kind : run.status}`
    const refusal = await post(url, { text, alert: kind, run: withIsoTimes(run) })
    if (refusal) return log.warn({ refusal }, `The webhook did not take "${text}". It will be sent again`)
    await history.locked((sql) => sql`delete from tidemark_alerts where run = ${Number(run.id)} and kind = ${kind}`)
  }
}

/** Why it was not accepted, in words that never hold the URL, which is a secret. */
async function post(url: string, body: object): Promise<string | undefined> {
  try {
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT),
    })
    await response.body?.cancel()
    return response.ok ? undefined : `status ${response.status}`
  } catch (error) {
    return (error as { cause?: NodeJS.ErrnoException }).cause?.code ?? (error as Error).name
  }
}
