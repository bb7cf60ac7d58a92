import { agg, Decimal, hopping, session, sliding, tumbling } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { Random } from '../../dev/random.js'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { drive, timed } from '../engine/support.js'
import { lines, resultOf, rowsLike, timestamp } from '../values/support.js'
import { duckRows } from './support.js'

const TAKEN_BACK = {
  p0: agg.percentile('v', 0),
  p90: agg.percentile('v', 0.9),
  p100: agg.percentile('v', 1),
  median: agg.median('n'),
  odd: agg.median('v', { where: (row: any) => row.n % 2 === 1 }),
  stddev: agg.stddev('v'),
  variance: agg.variance('n'),
  about90: agg.approxPercentile('v', 0.9),
  least: agg.min('name'),
  greatest: agg.max('name'),
  latest: agg.max('at'),
}
const COLUMNS = { ...TAKEN_BACK, aboutDistinct: agg.approxCountDistinct('v') }
const SQL = `quantile_cont(v, 0) p0, quantile_cont(v, 0.9) p90, quantile_cont(v, 1) p100, median(n) median,
  median(v) FILTER (n % 2 = 1) odd, stddev_samp(v) stddev, var_samp(n) variance, quantile_cont(v, 0.9) about90,
  min(name) AS least, max(name) AS greatest, epoch_ms(max("at"::varchar::timestamptz)) latest, count(DISTINCT v) aboutDistinct`
const ERRORS = { about90: 1 / 128, aboutDistinct: 0.025 }

function rowsFor(count: number, keys: number, seed: number) {
  const random = new Random(seed)
  return Array.from({ length: count }, (_, at) => ({
    id: at,
    ts: at * 10 + (at % 50 === 0 ? 5 : 0),
    k: `k${random.int(0, keys - 1)}`,
    v: random.int(0, 9) === 0 ? null : Math.exp(random.int(0, 1e6) / 1e5),
    n: random.int(0, 200),
    name: ['ann', 'Bob', '10', '9', 'é', ''][random.int(0, 5)] + random.int(0, 99),
    at: `2024-03-04T${random.int(10, 20)}:00:${random.int(10, 59)}${['Z', '.5Z', '+02:00'][random.int(0, 2)]}`,
  }))
}

function expectLike(found: any[], expected: any[], by: string[], columns: object = COLUMNS) {
  const idOf = (row) => by.map((name) => row[name]).join()
  expect(found.map(idOf).sort()).toEqual(expected.map(idOf).sort())
  const wanted = new Map(expected.map((row) => [idOf(row), row]))
  for (const row of found) {
    for (const name of Object.keys(columns)) {
      const [is, should] = [name === 'latest' ? Date.parse(row[name]) : row[name], wanted.get(idOf(row))[name]]
      const error = (ERRORS[name] ?? 1e-12) * Math.abs(should)
      if (!(typeof should === 'number' && typeof is === 'number' && Math.abs(is - should) <= error))
        expect(is, `${name} of ${idOf(row)}`).toBe(should)
    }
  }
}

const named = (t, kind = 'source', more = {}) =>
  t[kind]('in', { ...timed, grace: '1h', ...more }).convert({ name: 'string' })

async function send(job, rows: object[], batch: number) {
  for (let at = 0; at < rows.length; at += batch) {
    await job.input('in').send(rows.slice(at, at + batch))
    if (at % (5 * batch) === batch) await job.crash()
    await job.checkpoint()
  }
}

describe.each([
  ['live', false],
  ['bounded', true],
])('%s, with crashes', (_, bounded) => {
  const options = { partitions: 3, bounded, checkpoints: 'manual' } as const
  const finish = async (job) => {
    await (bounded ? job.end() : job.advanceTo(1e9))
    await job.checkpoint()
  }

  test.each<[string, any, string, number, number]>([
    ['tumbling windows', tumbling('1s'), 'SELECT *, ts // 1000 * 1000 + 1000 windowEnd FROM t', 1000, 20],
    [
      'hopping windows of many values',
      hopping('400s', '200s'),
      'SELECT *, ts // 200000 * 200000 + unnest([200000, 400000]) windowEnd FROM t',
      30_000,
      1,
    ],
    ['sessions', session('1h'), 'SELECT *, max(ts) OVER (PARTITION BY k) + 3600000 windowEnd FROM t', 1000, 4],
    [
      'sliding windows',
      sliding('300ms'),
      'SELECT t.*, e.ts + 1 windowEnd FROM t JOIN t e ON e.k = t.k AND t.ts BETWEEN e.ts - 299 AND e.ts',
      300,
      2,
    ],
  ])("%s give DuckDB's answer", async (_, window, windowed, count, keys) => {
    const rows = rowsFor(count, keys, 1)
    const { job, out } = await drive(
      (t) => named(t).groupBy('k').window(window).aggregate('a', COLUMNS).to('out'),
      options,
    )
    await send(job, rows, count / 40)
    const open = bounded || count < 30_000 ? undefined : await job.state('a', 'k0')
    await finish(job)
    expectLike(out.rows(), await duckRows(`SELECT k, windowEnd, ${SQL} FROM (${windowed}) GROUP BY ALL`, rows), [
      'k',
      'windowEnd',
    ])
    if (open) expect(open).toEqual(out.rows())
  })

  test("running totals give DuckDB's answer", async () => {
    const rows = rowsFor(4000, 3, 2)
    const { job, out } = await drive((t) => named(t).groupBy('k').aggregate('a', COLUMNS).to('out'), options)
    await send(job, rows, 100)
    await finish(job)
    expectLike([...out.table().values()], await duckRows(`SELECT k, ${SQL} FROM t GROUP BY k`, rows), ['k'])
  })

  test("a table with updates and deletes gives DuckDB's answer", async () => {
    const random = new Random(3)
    const define = (t) =>
      t.table('in', { key: 'id' }).convert({ name: 'string' }).groupBy('k').aggregate('a', TAKEN_BACK).to('out')
    const { job, out } = await drive(define, options)
    const held = new Map<number, object>()
    const check = async () =>
      expectLike(
        [...out.table().values()],
        await duckRows(`SELECT k, ${SQL} FROM t GROUP BY k`, [...held.values()]),
        ['k'],
        TAKEN_BACK,
      )
    for (const [at, given] of rowsFor(1500, 6, 4).entries()) {
      const row = { ...given, id: random.int(0, 150) }
      // Towards the end most rows go, and some groups with them.
      if (random.int(0, 9) < (at > 1000 ? 9 : 3)) {
        held.delete(row.id)
        await job.input('in').delete({ id: row.id })
      } else {
        held.set(row.id, row)
        await job.input('in').send(row)
      }
      if (at % 170 === 0) await job.crash()
      if (at % 25 === 0) await job.checkpoint()
      if (at % 100 === 0 && at > 0 && !bounded) await check()
    }
    await (bounded ? job.end() : undefined)
    await job.checkpoint()
    await check()
  })
})

test("early results end as DuckDB's", async () => {
  const rows = rowsFor(600, 2, 5)
  const { job, out } = await drive((t) =>
    named(t).groupBy('k').window(tumbling('1h'), { early: true }).aggregate('a', COLUMNS).to('out'),
  )
  await send(job, rows, 50)
  expectLike([...out.table().values()], await duckRows(`SELECT k, ${SQL} FROM t GROUP BY k`, rows), ['k'])
})

test("a replay gives DuckDB's answer, in the same bytes on any threads and memory", async () => {
  const rows = rowsFor(120_000, 2, 6)
  const folder = new Folder({
    'in.jsonl': rows.map((row) => lines(row)).join(''),
    'job.ts': `import { agg, topology } from 'tidemark'
      export default topology('job', (t) => t.source('in').groupBy('k').aggregate('a', {
        p90: agg.percentile('v', 0.9), stddev: agg.stddev('v'), about90: agg.approxPercentile('v', 0.9),
        aboutDistinct: agg.approxCountDistinct('v'), latest: agg.max('at'),
      }).to('out'))`,
  })
  const run = (flags: string) => folder.output(`replay job.ts --in in=in.jsonl --out out=- ${flags}`)
  const text = await run('--threads 1')
  expect(await run('--threads 3 --memory 32m')).toBe(text)
  const { k, ...columns } = jsonLinesOf(text)[0]
  expectLike(jsonLinesOf(text), await duckRows(`SELECT k, ${SQL} FROM t GROUP BY k`, rows), ['k'], columns)
})

const over = async (column, ...values: unknown[]) => {
  const { job, out } = await drive(
    (t) =>
      t
        .source('in')
        .map(({ at }) => ({ v: values[at] }))
        .groupBy()
        .aggregate('a', { x: column })
        .to('out'),
    { bounded: true, partitions: 2 },
  )
  await job.input('in').send(values.map((_, at) => ({ at })))
  await job.end()
  return job.input('in').bad()[0]?.reason ?? out.rows()[0].x
}

test.each<[string, unknown, unknown[], unknown]>([
  ['values that are close together', agg.variance('v'), [1e15 + 1, 1e15 + 2, 1e15 + 3], 1],
  ['longs past a double', agg.variance('v'), [2n ** 62n, 2n ** 62n + 2n], 2],
  ['decimals', agg.variance('v'), ['0.1', '0.2', '0.3'].map(Decimal.from), 0.01],
  ['equal values', agg.stddev('v'), [0.1, 0.1, 0.1], 0],
  ['a variance too large for a double', agg.stddev('v'), [-(2 ** 700), 0, 2 ** 700], 2 ** 700],
  ['a variance too small for one', agg.stddev('v'), [-(2 ** -700), 0, 2 ** -700], 2 ** -700],
  ['one value', agg.stddev('v'), [1, null, ''], null],
  ['infinity', agg.variance('v'), [1, Infinity], Number.NaN],
  ['no value', agg.median('v'), [null], null],
  ['cells', agg.median('v'), ['10', '9', ' 100', '', 1n], 9.5],
  ['values far apart', agg.median('v'), [-1.5e308, 1.5e308], 0],
  ['small whole numbers', agg.approxPercentile('v', 0.5), [-3, 0, 127, 128], 63.5],
  ['one id in four types', agg.approxCountDistinct('v'), [1, 1n, '1', Decimal.from('1.00'), '01', null], 2],
  ['the same, counted exactly', agg.countDistinct('v'), [1, 1n, '1', Decimal.from('1.00'), '01', null], 2],
  ['times of day', agg.min('v'), ['10:00', '9:30:15'], '9:30:15'],
  [
    'nanoseconds',
    agg.max('v'),
    ['2024-01-01T00:00:00.000000002Z', '2024-01-01T01:00:00.000000001+01'],
    '2024-01-01T00:00:00.000000002Z',
  ],
  [
    'text among numbers',
    agg.max('v'),
    [1, 'N/A'],
    expect.stringMatching(/v: .*is not a number or an ISO 8601 time.*convert/),
  ],
  ['text', agg.median('v'), [1, 'N/A'], expect.stringMatching(/is not a number/)],
])('%s (%#)', async (_, column, values, expected) => {
  expect(await over(column, ...values)).toEqual(expected)
})

test('the error of a distinct count is as stated', () => {
  const { accumulator } = agg.approxCountDistinct('v')
  for (const size of [1000, 3000, 40_000]) {
    const errors = Array.from({ length: 30 }, (_, run) => {
      let sketch = accumulator.init()
      for (let n = 0; n < size; n++)
        sketch = accumulator.add(sketch, run % 2 ? run * 1e6 + n : `user-${run}-${n}`, undefined as never)
      return (accumulator.result(sketch) as number) / size - 1
    })
    expect(Math.hypot(...errors) / Math.sqrt(errors.length)).toBeLessThanOrEqual(size <= 1024 ? 0 : 0.01)
  }
})

test('min and max keep the type that a schema gives', async () => {
  const Like = rowsLike({ code: 'string', at: timestamp('micros') })
  const define = (t) =>
    t
      .source('in', Like)
      .groupBy()
      .aggregate('a', { code: agg.max('code'), at: agg.min('at') })
      .to('out')
  const input = { 'in.csv': 'code,at\n9,2024-01-02T00:00:00Z\n010,2024-01-01T00:00:00.000001Z\n' }
  expect(await resultOf(define, input)).toEqual([{ code: '9', at: '2024-01-01T00:00:00.000001Z' }])
})

test('what cannot work is refused by name', async () => {
  expect(() => agg.percentile('v', 95)).toThrow(/a fraction from 0 to 1, such as 0.95, not 95/)
  const define = (t) => t.table('in', { key: 'id' }).groupBy().aggregate('a', COLUMNS).to('out')
  await expect(drive(define)).rejects.toThrow(/"aboutDistinct" is agg.approxCountDistinct, which cannot take back/)
})
