// A topology in which a lost or doubled record shows: in its copies, in its shuffle and in both kinds of state.
import { agg, topology, tumbling } from '../../services/index.js'

export const ledger = (onRow = () => {}) =>
  topology('ledger', (t) => {
    const events = t.source<{ id: number; key: string; ts: number }>('events', { time: 'ts', grace: '0s', idle: '1s' })
    events
      .map(({ id }) => {
        onRow()
        return { id }
      })
      .to('copies')
    events.groupBy('key').aggregate('total', { n: agg.count() }).to('totals')
    events.groupBy('key').window(tumbling('1m')).aggregate('minute', { n: agg.count() }).to('minutes')
  })

export const LEDGER_SINKS = { copies: 1, totals: 1, minutes: 1 }

const KEYS = ['a', 'b', 'c', 'd', 'e']

/** Ten events, two for each key, all in the first minute. */
export const batch = (number: number) =>
  Array.from({ length: 10 }, (_, index) => ({ id: number * 10 + index, key: KEYS[index % 5], ts: number * 10 + index }))

export const closing = { id: -1, key: 'closing', ts: 60_000 }

type Rows = (sink: keyof typeof LEDGER_SINKS) => Promise<any[]>

export async function resultsOf(rows: Rows) {
  const [copies, totals, minutes] = await Promise.all([rows('copies'), rows('totals'), rows('minutes')])
  return {
    copies: copies.flatMap(({ id }) => (id < 0 ? [] : id)).sort((a, b) => a - b),
    totals: KEYS.map((key) => totals.findLast((row) => row.key === key)?.n),
    minutes: minutes.map(({ key, n }) => `${key} ${n}`).sort(),
  }
}

export const expectedOf = (batches: number, closed = true) => ({
  copies: Array.from({ length: batches * 10 }, (_, id) => id),
  totals: KEYS.map(() => batches * 2),
  minutes: closed ? KEYS.map((key) => `${key} ${batches * 2}`) : [],
})
