import { readdirSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { gzipSync } from 'node:zlib'
import Database from 'libsql'
import { expect, test, vi } from 'vitest'
import { trades, writeCsv } from '../../dev/market-data.js'
import {
  agg,
  CancelledError,
  type ReplayProgress,
  replay,
  sqlQuery,
  sqlTable,
  topology,
  tumbling,
  UsageError,
} from '../../services/index.js'
import candles from '../../topologies/candles.js'
import { Folder, jsonLinesOf } from './support.js'

const totals = topology('totals', (t) => {
  t.source('rows', { time: 'ts' })
    .assert((row) => row.n !== '13', 'unlucky')
    .groupBy('k')
    .window(tumbling('1m'))
    .aggregate('sum', { n: agg.sum('n') })
    .to('totals')
})

test('it reports progress, pauses, resumes and gives a report', async () => {
  const folder = new Folder()
  const input = writeCsv(folder.at('in.csv'), trades(30_000, 5))
  const heard: ReplayProgress[] = []
  const running = replay(candles, {
    in: { trades: input },
    out: { candles: folder.at('out.csv') },
    onProgress: (progress) => void (heard.push(progress) === 1 && running.pause()),
  })
  while (heard.length === 0) await Promise.race([sleep(20), running])
  await sleep(300)
  expect(heard.filter(({ phase, read }) => phase !== 'reading' || read > 20_000)).toEqual([])
  running.resume()
  const report = await running
  expect([...new Set(heard.map(({ phase }) => phase))]).toEqual(['reading', 'computing', 'writing'])
  expect(heard.at(-1)).toMatchObject({ fraction: 1, read: 30_000, written: 5 })
  expect(report).toMatchObject({
    sources: [{ name: 'trades', read: 30_000, rejected: 0, earliest: 1704153600000, latest: 1704153629999 }],
    sinks: [{ name: 'candles', written: 5 }],
  })
  expect(report.steps.find(({ id }) => id === 'ohlcv')).toMatchObject({ recordsIn: 30_000, recordsOut: 5 })
})

test('cancelling aborts open calls, and writes nothing', async () => {
  const folder = new Folder({ 'in.jsonl': '{"n":1}' })
  const signals: AbortSignal[] = []
  const stuck = topology('stuck', (t) => {
    t.source('rows')
      .call('ask', (_, { signal }) => new Promise(() => signals.push(signal)), { as: 'answer', timeout: '1h' })
      .to('answers')
  })
  const running = replay(stuck, { in: { rows: folder.at('in.jsonl') }, out: { answers: folder.at('out.jsonl') } })
  while (signals.length === 0) await Promise.race([sleep(20), running])
  running.cancel()
  await expect(running).rejects.toThrow(CancelledError)
  expect(signals[0].aborted).toBe(true)
  expect(readdirSync(folder.path)).toEqual(['in.jsonl'])
})

const GOOD = 'k,ts,n\n"a\nb",2024-01-02T00:00:00Z,1\n'

test.each([
  ['in.csv', `${GOOD}a,soon,1\n`, 'line 4, column ts: "soon"', 'a,soon,1'],
  [
    'in.csv',
    `${GOOD}"x\ny",2024-01-02T00:00:00Z,13\r\n`,
    'line 4: assert#1 failed: unlucky',
    '"x\ny",2024-01-02T00:00:00Z,13',
  ],
  ['in.csv.gz', gzipSync(`${GOOD}a,,1`), 'line 4, column ts: is empty', 'a,,1'],
  ['in.jsonl', '{"k":"a","ts":1704153600000,"n":1}\n\n{"k": "a"}\n', 'line 3, field ts: is missing', '{"k": "a"}'],
  ['in.json', '[{"k":"a","ts":1704153600000,"n":1},\n{"k": "a"}]', 'line 2, field ts: is missing', '{"k": "a"}'],
])('a record of %s that reads but cannot run is bad', async (name, content, place, raw) => {
  const folder = new Folder({ [name]: content })
  const options = { in: { rows: folder.at(name) }, out: { totals: folder.at('out.jsonl') } }
  await expect(replay(totals, options)).rejects.toThrow(`${name}, ${place}`)
  const report = await replay(totals, { ...options, rejects: folder.at('bad.jsonl') })
  expect(report.sources).toMatchObject([{ read: 2, rejected: 1 }])
  expect(jsonLinesOf(folder.read('bad.jsonl'))).toMatchObject([
    { source: 'rows', file: folder.at(name), error: expect.stringContaining(place), raw },
  ])
  expect(jsonLinesOf(folder.read('out.jsonl'))).toMatchObject([{ windowStart: '2024-01-02T00:00:00.000Z', n: 1 }])
})

test('a value that an aggregate cannot take names its row, and can be set aside', async () => {
  const folder = new Folder({ 'in.csv': `${GOOD}a,2024-01-02T00:00:00Z,many\n` })
  const options = { in: { rows: folder.at('in.csv') }, out: { totals: '/dev/null' } }
  await replay(totals, { ...options, rejects: folder.at('bad.jsonl') })
  expect(jsonLinesOf(folder.read('bad.jsonl'))).toMatchObject([{ error: expect.stringMatching(/line 4.*"many"/) }])
  await expect(replay(totals, options)).rejects.toThrow('in.csv, line 4: Step "sum" failed for key "a"')
})

test('many files are read in the order of their numbers', async () => {
  const numbers = Array.from({ length: 100 }, (_, n) => n)
  const folder = new Folder(Object.fromEntries(numbers.map((n) => [`in/part-${n}.jsonl`, `{"n":${n}}`])))
  const gather = topology('gather', (t) =>
    t
      .source('rows')
      .groupBy()
      .aggregate('all', { all: agg.collect('n') })
      .to('all'),
  )
  await replay(gather, { in: { rows: folder.at('in') }, out: { all: folder.at('out.jsonl') } })
  expect(jsonLinesOf(folder.read('out.jsonl'))).toEqual([{ all: numbers }])
})

test('it refuses bindings that cannot work', async () => {
  const folder = new Folder({ 'in/a.csv': GOOD })
  const [rows, out] = [folder.at('in'), { totals: folder.at('out.csv') }]
  const cases = [
    [{ in: { row: rows }, out }, 'has no source "row". Its sources: rows.'],
    [{ in: { rows }, out: { ...out, more: '-' } }, 'has no sink "more". Its sinks: totals.'],
    [{ out }, 'The source "rows" is not bound. Add --in rows=FILE.'],
    [{ in: { rows } }, 'The sink "totals" is not bound. Add --out totals=FILE'],
    [{ in: { rows }, out: { totals: folder.at('in/new/out.csv') } }, 'is inside the input folder'],
    [{ in: { rows }, out, rejects: folder.at('out.csv') }, 'Two outputs would be written to'],
    [{ in: { rows: ['-', '-'] }, out }, 'Standard input can be read only once'],
    [{ in: { rows }, out, memory: 512 }, 'at least 32m'],
  ] as const
  for (const [options, message] of cases) {
    const error = await replay(totals, options).catch((error) => error)
    expect(error).toBeInstanceOf(UsageError)
    expect(error.message).toContain(message)
  }
  expect(readdirSync(folder.path, { recursive: true })).toEqual(['in', 'in/a.csv'])
})

test('a query and a table need no binding', async () => {
  const path = new Folder().at('shop.db')
  vi.stubEnv('TIDEMARK_CONNECTION_SHOP', `sqlite:${path}`)
  const database = new Database(path)
  database.exec(`CREATE TABLE sales (k TEXT, n INTEGER); CREATE TABLE sums (k TEXT, n INTEGER);
    INSERT INTO sales VALUES ('a', 1), ('b', 2), ('a', 3); INSERT INTO sums VALUES ('old', 0)`)
  const sums = topology('sums', (t) => {
    t.source('sales', { format: sqlQuery({ connection: 'shop', query: 'SELECT * FROM sales' }) })
      .groupBy('k')
      .aggregate('sum', { n: agg.sum('n') })
      .to('sums', { format: sqlTable({ connection: 'shop', table: 'sums' }) })
  })
  await expect(replay(sums)).rejects.toThrow('already holds data')
  await replay(sums, { ifExists: 'replace' })
  expect(database.prepare('SELECT * FROM sums').raw().all()).toEqual([
    ['a', 4],
    ['b', 2],
  ])
  database.close()
})
