import { agg, Decimal } from 'tidemark'
import { expect, test } from 'vitest'
import { Random } from '../../dev/random.js'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { drive } from '../engine/support.js'
import { lines } from '../values/support.js'
import { duckRows } from './support.js'

test("thousands of ties are DuckDB's, in the same bytes on any threads and memory", async () => {
  const random = new Random(1)
  const rows = random.list(40_000, (id) => ({ id, ts: random.int(0, 9999), v: random.int(0, 5), pad: 'x'.repeat(60) }))
  const folder = new Folder({
    'in.jsonl': rows.map((row) => lines(row)).join(''),
    'job.ts': `import { agg, hopping, topology } from 'tidemark'
      export default topology('job', (t) => t.source('in', { time: 'ts' }).groupBy().window(hopping('10s', '5s'))
        .aggregate('a', { best: agg.top(3, 'v', { withTies: true }) })
        .flatMap(({ windowStart, best }) => best.map(({ id }) => ({ since: windowStart, id }))).to('out'))`,
  })
  const run = (flags: string) => folder.output(`replay job.ts --in in=in.jsonl --out out=- ${flags}`)
  const text = await run('--threads 1')
  expect(await run('--threads 3 --memory 32m')).toBe(text)
  const sql = `SELECT since, id FROM (SELECT *, (ts // 5000 - unnest([0, 1])) * 5000 since FROM t)
               QUALIFY rank() OVER (PARTITION BY since ORDER BY v DESC) <= 3 ORDER BY since, v DESC, ts, id`
  expect(jsonLinesOf(text)).toEqual(await duckRows(sql, rows))
})

test.each(['source', 'table'])('one number in several forms ties, in a %s', async (kind) => {
  const values = [2, Decimal.from('3.00'), 3, 4n, 3n, null, 2.5]
  const { job, out } = await drive(
    (t) =>
      t[kind]('in', kind === 'table' ? { key: 'id' } : {})
        .map(({ id }) => ({ id, v: values[id] }))
        .groupBy()
        .aggregate('a', { two: agg.top(2, 'v'), tied: agg.top(2, 'v', { withTies: true }) })
        .map(({ two, tied }) => ({ two: two.map(({ id }) => id), tied: tied.map(({ id }) => id) }))
        .to('out'),
    { bounded: true },
  )
  await job.input('in').send(values.map((_, id) => ({ id })))
  await job.end()
  expect(out.rows()).toEqual([{ two: [3, 1], tied: [3, 1, 2, 4] }])
})
