import { readFileSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { Random } from '../../dev/random.js'
import { connectTo } from '../../services/formats/sql/connection.js'
import { SMTP_PASSWORD, startSmtp } from './smtp.js'
import { eventually, folderWith, moduleOf, startScheduler, tidemark } from './support.js'

const HOUR = 3_600_000
/** March 2024 in New York, whose tenth day has 23 hours. */
const [FROM, UNTIL] = [Date.parse('2024-03-01T05:00Z'), Date.parse('2024-04-01T04:00Z')]
const SLOW_DAY = '2024-03-11'

const TOPOLOGY = `import { agg, sqlTable, topology, tumbling } from 'tidemark'
  export default topology('hourly', (t) => {
    const totals = t.source('orders', { time: 'ts' }).groupBy('shop').window(tumbling('1h')).aggregate('totals', { cents: agg.sum('cents') })
    totals.to('report')
    totals.to('table', { format: sqlTable({ connection: 'books', table: 'totals', ifExists: 'append' }) })
  })`

const NIGHTLY = moduleOf(
  'nightly',
  `{ schedule: { cron: '0 0 * * *', zone: 'America/New_York' }, overlap: 'allow' }`,
  `const input = w.waitForFile('input', { path: (run) => 'in/' + run.date + '.csv', stableFor: '1s', every: 100 })
   const load = w.replay('load', { after: input, topology: 'hourly', slice: (run) => run.interval,
     in: (run) => ({ orders: run.output(input).path }), out: (run) => ({ report: run.date + '.csv' }) })
   w.mail('report', { after: load, to: 'books@example.com', subject: (run) => run.date, attachments: (run) => [run.date + '.csv'] })`,
)

test('the nights of a month add up to one replay of it, in the database and in the mail', async () => {
  const random = new Random(3)
  const orders = random
    .list(3000, () => ({ ts: random.int(FROM, UNTIL - 1), shop: random.pick(['a', 'b']), cents: random.int(1, 9999) }))
    .sort((a, b) => a.ts - b.ts)
  const lines = (some: typeof orders) =>
    some.map(({ ts, shop, cents }) => `${new Date(ts).toISOString()},${shop},${cents}\n`)
  // Each night's file reaches into the days on either side, which only the slice keeps out.
  const files = Object.fromEntries(
    Array.from({ length: 31 }, (_, day) => {
      const end = FROM + (day + 1) * 24 * HOUR
      const rows = lines(orders.filter(({ ts }) => ts > end - 30 * HOUR && ts < end + 6 * HOUR))
      return [`in/${new Date(end).toISOString().slice(0, 10)}.csv`, ['ts,shop,cents\n', ...rows]]
    }),
  )
  const { [`in/${SLOW_DAY}.csv`]: slow, ...whole } = files
  const cwd = folderWith({
    ...Object.fromEntries(Object.entries(whole).map(([name, rows]) => [name, rows.join('')])),
    'month.csv': ['ts,shop,cents\n', ...lines(orders)].join(''),
    'topologies/hourly.ts': TOPOLOGY,
    'topologies/nightly.ts': NIGHTLY,
    'topologies/broken.ts': moduleOf('broken', '{}', `w.call('a', { run() { throw new Error('no ledger') } })`),
    'settings.json': '{ "maxRuns": 6 }',
  })
  const books = await connectTo(`sqlite:${cwd}/books.db`, 'the books', { create: true })
  await books.execute('create table totals (shop text, windowStart text, windowEnd text, cents integer)')
  const { received, env } = await startSmtp()
  const variables = { ...env, TIDEMARK_CONNECTION_BOOKS: 'sqlite:books.db', TIDEMARK_ALERT_TO: 'ops@example.com' }
  const scheduler = await startScheduler(cwd, ['--settings', 'settings.json'], variables)
  const { api } = scheduler
  await api('workflows/nightly/pause', {})
  expect(await api('workflows/nightly/backfill', { from: '2024-03-02', until: '2024-04-02' })).toEqual({
    slots: 31,
    queued: 31,
  })
  await api('workflows/broken/runs', { params: {} })
  await eventually(async () => expect((await api('runs/10')).waitsFor).toBe(`in/${SLOW_DAY}.csv`))
  const writer = await open(join(cwd, `in/${SLOW_DAY}.csv`), 'w')
  for (; slow.length > 0; await setTimeout(150)) await writer.write(slow.splice(0, 5).join(''))
  await writer.close()
  await eventually(async () => expect(await api('runs?workflow=nightly&status=succeeded')).toHaveLength(31), 100_000)

  const replay = ['replay', 'hourly', '--in', 'orders=month.csv', '--out', 'report=all.csv', '--out', 'table=/dev/null']
  expect((await tidemark(cwd, replay)).status).toBe(0)
  const rowsOf = (text: string) => text.trim().split(/\r?\n/).slice(1)
  const month = rowsOf(readFileSync(join(cwd, 'all.csv'), 'utf8')).sort()
  const reports = received.filter(({ recipients }) => recipients[0] === 'books@example.com')
  const mailed = reports.flatMap(({ attachments }) =>
    rowsOf(Buffer.from(attachments[0].content as ArrayBuffer).toString()),
  )
  expect([reports.length, mailed.sort()]).toEqual([31, month])

  const expected = new Map<string, number>()
  for (const { ts, shop, cents } of orders) {
    const key = `${shop} ${ts - (ts % HOUR)}`
    expected.set(key, (expected.get(key) ?? 0) + cents)
  }
  const loaded = await books.query<any>('select * from totals')
  await books.close()
  expect(loaded.map((row) => [`${row.shop} ${Date.parse(row.windowStart)}`, row.cents]).sort()).toEqual(
    [...expected].sort(),
  )
  expect(month).toHaveLength(expected.size)
  await eventually(() => expect(received.map(({ subject }) => subject)).toContain('Run 32 of broken: failed'))
  expect(scheduler.stderr).not.toContain(SMTP_PASSWORD)
})
