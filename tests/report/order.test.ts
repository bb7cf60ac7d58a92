import { agg, tumbling } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { Random } from '../../dev/random.js'
import { Folder, jsonLinesOf } from '../batch/support.js'
import { drive, timed } from '../engine/support.js'
import { lines, resultOf } from '../values/support.js'
import { duckRows } from './support.js'

function orders(count: number) {
  const random = new Random(7)
  return Array.from({ length: count }, (_, id) => ({
    id,
    ts: id * 100,
    user: `${['a', 'ab', 'B', 'é'][random.int(0, 3)]}${random.int(0, 9)}`,
    cents: random.int(0, 19) === 0 ? null : random.int(-500, 500),
  }))
}
const ORDERS = orders(400)
const FILE = { 'in.jsonl': lines(...ORDERS) }
const totals = (rows) => rows.groupBy('user').aggregate('totals', { total: agg.sum('cents') })
const TOTALS = 'SELECT "user", sum(cents)::int total FROM t GROUP BY 1'

const CASES: [string, (rows: any) => any, string][] = [
  ['a stream', (rows) => rows.orderBy('-user', 'cents'), 'FROM t ORDER BY "user" DESC, cents NULLS FIRST, id'],
  ['its first rows', (rows) => rows.orderBy('-cents').limit(7), 'FROM t ORDER BY cents DESC, id LIMIT 7'],
  ['no rows', (rows) => rows.orderBy('id').limit(0), 'FROM t LIMIT 0'],
  ['an aggregate', (rows) => totals(rows).orderBy('-total', 'user').limit(5), `${TOTALS} ORDER BY 2 DESC, 1 LIMIT 5`],
  ['a limit alone', (rows) => rows.limit(30), 'FROM t ORDER BY id LIMIT 30'],
  ['a limit before the order', (rows) => rows.limit(30).orderBy('-id'), 'FROM t WHERE id < 30 ORDER BY id DESC'],
  [
    'steps between them',
    (rows) =>
      rows
        .orderBy('-id')
        .filter(({ id }) => id % 2 === 0)
        .flatMap(({ id }) => [{ id }, { id: -id }])
        .limit(9),
    'SELECT unnest([id, -id]) id FROM (FROM t WHERE id % 2 = 0 ORDER BY id DESC) LIMIT 9',
  ],
  [
    'windows after a limit',
    (rows) =>
      rows
        .limit(25)
        .groupBy()
        .window(tumbling('1s'))
        .aggregate('w', { n: agg.count() })
        .map(({ n }) => ({ n })),
    'SELECT unnest([10, 10, 5]) n',
  ],
]

describe.each(CASES)('the order of %s', (_, steps, query) => {
  const define = (t) => steps(t.source('in', timed)).to('out')

  test("is DuckDB's in a replay", async () => {
    expect(await resultOf(define, FILE)).toEqual(await duckRows(query, ORDERS))
  })

  test('is the same in a bounded run with crashes', async () => {
    const { job, out } = await drive(define, { bounded: true, partitions: 3, checkpoints: 'manual' })
    for (const [at, row] of ORDERS.entries()) {
      await job.input('in').send(row)
      if (at % 70 === 0) await job.crash()
      if (at % 30 === 0) await job.checkpoint()
    }
    await job.end()
    await job.checkpoint()
    expect(out.rows()).toEqual(await duckRows(query, ORDERS))
  })
})

test('a sort beyond memory is the same on any threads', async () => {
  const folder = new Folder({
    'in.jsonl': orders(150_000)
      .map((row) => lines({ ...row, note: 'x'.repeat(200) }))
      .join(''),
    'job.ts': `import { topology } from 'tidemark'
      export default topology('job', (t) => {
        const sorted = t.source('in').orderBy('user', '-cents')
        sorted.map(({ id }) => ({ id })).to('all')
        sorted.limit(3).map(({ id }) => ({ id })).to('first')
      })`,
  })
  const expected = await duckRows('SELECT id FROM t ORDER BY "user", cents DESC, id', folder.at('in.jsonl'))
  for (const threads of [1, 3]) {
    const first = await folder.output(
      `replay job.ts --in in=in.jsonl --out all=all.jsonl --out first=- --memory 32m --threads ${threads}`,
    )
    expect(folder.read('all.jsonl') === expected.map((row) => lines(row)).join('')).toBe(true)
    expect(jsonLinesOf(first)).toEqual(expected.slice(0, 3))
  }
})

test('cells sort as the numbers and times that they spell, and a table by its last rows', async () => {
  const input = {
    'in.csv':
      'id,n,at\na,997,2024-01-01T10:00:00.5Z\nb,5,2024-01-01T10:00:00Z\nc,,2024-01-01T11:00:00+02:00\nb,4983,2024-01-01T10:00:00Z\n',
  }
  const ids = async (by: string) =>
    (await resultOf((t) => t.table('in', { key: 'id' }).orderBy(by).to('out'), input)).map(({ id }) => id).join('')
  expect([await ids('-n'), await ids('at')]).toEqual(['bac', 'cba'])
})

test.each<[RegExp, (rows: any) => any, boolean?]>([
  [/"orderBy:1" needs the whole of its input.*top\(/, (rows) => rows.orderBy('id').limit(1), false],
  [/"limit:1" needs the whole of its input/, (rows) => rows.limit(1), false],
  [
    /"share" needs the whole of its input/,
    (rows) => rows.join('share', totals(rows), { on: 'user', as: 't', final: true }),
    false,
  ],
  [
    /"w" goes by event time, which rows lose in "orderBy:1"/,
    (rows) => rows.orderBy('id').groupBy().window(tumbling('1s')).aggregate('w', {}),
  ],
  [/names the field "cents", and its rows have only user, total/, (rows) => totals(rows).orderBy('-cents')],
  [/limit takes a count of 0 or more, not 1.5/, (rows) => rows.limit(1.5)],
  [/`final` is for joining a table/, (rows) => rows.join('j', rows, { on: 'user', as: 't', final: true })],
])('%s', async (message, steps, bounded = true) => {
  await expect(drive((t) => steps(t.source('in', timed)).to('out'), { bounded })).rejects.toThrow(message)
})

describe('results joined back to their input', () => {
  const share = (joined) =>
    joined.map(({ id, user, cents, total, all }) => ({
      id: id ?? user,
      part: cents ?? total ?? null,
      whole: all.total,
    }))
  const sum = { total: agg.sum('cents') }
  const byWindow = { window: tumbling('10s'), as: 'all' }

  test.each<[string, boolean, (rows: any) => any, string]>([
    [
      "each user's total",
      false,
      (rows) => rows.join('j', totals(rows), { on: 'user', as: 'all', final: true }),
      'SELECT id, cents part, sum(cents) OVER (PARTITION BY "user") whole FROM t',
    ],
    [
      'the total of all',
      false,
      (rows) => rows.join('j', rows.groupBy().aggregate('all', sum), { on: [], as: 'all', final: true }),
      'SELECT id, cents part, sum(cents) OVER () whole FROM t',
    ],
    [
      "a window's total",
      true,
      (rows) => rows.join('j', rows.groupBy().window(byWindow.window).aggregate('all', sum), { on: [], ...byWindow }),
      'SELECT id, cents part, sum(cents) OVER (PARTITION BY ts // 10000) whole FROM t',
    ],
    [
      'the total of totals',
      true,
      (rows) => {
        const each = totals(rows)
        return each.join('j', each.groupBy().aggregate('all', { total: agg.sum('total') }), { on: [], as: 'all' })
      },
      `SELECT "user" id, total part, sum(total) OVER () whole FROM (${TOTALS})`,
    ],
  ])("%s is DuckDB's", async (name, isLive, steps, query) => {
    const define = (t) => share(steps(t.source('in', timed))).to('out')
    const sorted = (rows: any[]) => rows.toSorted((a, b) => (a.id < b.id ? -1 : 1))
    const expected = sorted(await duckRows(query, ORDERS))
    expect(sorted(await resultOf(define, FILE))).toEqual(expected)
    const { job, out } = await drive(define, { partitions: 3, bounded: !isLive })
    await job.input('in').send(ORDERS)
    await (isLive ? job.advanceTo(1e6) : job.end())
    expect(sorted(name.endsWith('totals') ? [...out.table().values()] : out.rows())).toEqual(expected)
  })
})

test.each<[string, (table: any) => any, number[]]>([
  ['flatMap', (table) => table.flatMap((row) => [row, { v: -row.v }]).filter(({ v }) => v !== -3), [3, 1, -1]],
  ['merge', (table) => table.merge(table.map(({ v }) => ({ v: v * 10 }))), [30, 10, 3, 1]],
  ['versions and flatMap', (table) => table.versions().flatMap((row) => [row]), [5, 3, 1]],
])("orderBy after %s sorts a table's last rows, unless its versions are asked for", async (_, steps, expected) => {
  const input = { 'in.jsonl': lines({ id: 1, v: 5 }, { id: 2, v: 3 }, { id: 1, v: 1 }) }
  const rows = await resultOf(
    (t) =>
      steps(t.table('in', { key: 'id' }))
        .orderBy('-v')
        .to('out'),
    input,
  )
  expect(rows.map(({ v }) => v)).toEqual(expected)
})
