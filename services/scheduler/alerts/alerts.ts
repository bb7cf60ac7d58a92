/** Sends the alerts that wait in the history. One is removed only once every channel has taken it, so it arrives at least once. */
import { messageOf } from '../../engine/diagnostics/errors.js'
import type { Log } from '../../engine/diagnostics/log.js'
import type { RunRecord } from '../../engine/reports/workflows.js'
import { withIsoTimes } from '../api/views.js'
import { nameOfRun } from '../dispatch/dispatcher.js'
import type { RunHistory } from '../history/database.js'
import { runOf, runRow } from '../history/records.js'
import type { AlertKind } from '../history/run-transitions.js'
import type { Mailer } from './mail.js'

export interface Alert {
  readonly kind: AlertKind
  readonly run: RunRecord
  /** Chat services read it as markup, so it holds no error and no parameter. */
  readonly text: string
}

export interface AlertChannel {
  /** Kept in the history, for each alert that it has taken. */
  readonly name: string
  /** Rejects in words that hold no secret. */
  send(alert: Alert, signal: AbortSignal): Promise<unknown>
}

const TIMEOUT = 10_000
const RETRY_AFTER = 30_000
const GIVE_UP_AFTER = 86_400_000

export async function sendAlerts(
  history: RunHistory,
  channels: readonly AlertChannel[],
  now: () => number,
  log: Log,
): Promise<void> {
  // One that is down is not waited for again in this round, and keeps no alert from the others.
  const working = new Set(channels)
  while (working.size > 0) {
    // Moving its time on keeps the other schedulers off it, and is the retry if this one fails or dies.
    const [row] = await history.locked(async (sql) => {
      await sql`delete from tidemark_alerts where raised_at < ${now() - GIVE_UP_AFTER}`
      return sql`
        update tidemark_alerts set send_at = ${now() + RETRY_AFTER} where (run, kind) in (
          select run, kind from tidemark_alerts where send_at <= ${now()} order by send_at, run limit 1
        ) returning run, kind, sent_by`
    })
    if (!row) return
    const alert = alertOf(row.kind as AlertKind, runOf(await runRow(history.sql, String(row.run))))
    const sent = (row.sent_by as string).split(' ')
    for (const channel of [...working].filter(({ name }) => !sent.includes(name))) {
      try {
        await channel.send(alert, AbortSignal.timeout(TIMEOUT))
        sent.push(channel.name)
      } catch (error) {
        working.delete(channel)
        log.warn(
          { refusal: messageOf(error) },
          `The ${channel.name} did not take "${alert.text}". It will be sent again`,
        )
      }
    }
    const [id, kind] = [Number(row.run), alert.kind]
    await history.locked((sql) =>
      channels.every(({ name }) => sent.includes(name))
        ? sql`delete from tidemark_alerts where run = ${id} and kind = ${kind}`
        : sql`update tidemark_alerts set sent_by = ${sent.join(' ')} where run = ${id} and kind = ${kind}`,
    )
  }
}

function alertOf(kind: AlertKind, run: RunRecord): Alert {
  const news = { overdue: 'overdue', interrupted: `interrupted ${run.interruptions} times` }[kind as string]
  return { kind, run, text: `${nameOfRun(run)}: ${news ?? run.status}` }
}

export function webhookChannel(url: string): AlertChannel {
  return {
    name: 'webhook',
    async send({ text, kind, run }, signal) {
      const response = await fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ text, alert: kind, run: withIsoTimes(run) }),
        redirect: 'manual',
        signal,
      }).catch((error) => {
        // Its own message may hold the URL, which is a secret.
        throw new Error(error.cause?.code ?? error.name)
      })
      await response.body?.cancel()
      if (!response.ok) throw new Error(`status ${response.status}`)
    },
  }
}

export function mailChannel(mailer: Mailer, to: readonly string[]): AlertChannel {
  return {
    name: 'mailer',
    send({ text, run }, signal) {
      const paragraphs = [
        `${text}. It was scheduled for ${new Date(run.scheduledAt).toISOString()}.`,
        run.error ?? [],
        `"tidemark workflow show ${run.id}" has its steps and logs.`,
      ]
      return mailer({ to, subject: text, text: `${paragraphs.flat().join('\n\n')}\n` }, signal)
    },
  }
}
