import { agg, hopping, sliding, tumbling } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { replayed, rowsLike, timestamp } from './support.js'

const SAFE = Number.MAX_SAFE_INTEGER
const TIMED = { time: 'ts' }
const json = (...numbers: unknown[]) => ({
  'in.jsonl': numbers.map((n, id) => `{"id":${id},"ts":1700000000000,"n":${n}}\n`).join(''),
})
const untyped = (t) => t.source('in', TIMED)
const typed = (n) => (t) => t.source('in', rowsLike({ id: 'int', ts: timestamp('millis'), n }), TIMED)
const numberLong = typed({ type: 'long', tsType: 'number' })
const columns = { s: agg.sum('n') }
const running = (rows) => rows.groupBy().aggregate('sum', columns)

const AGGREGATES: [string, (rows: any) => any][] = [
  ['a running sum', running],
  ['a sum beside a list', (rows) => rows.groupBy().aggregate('sum', { ...columns, ids: agg.collect('id') })],
  ['a tumbling sum', (rows) => rows.groupBy().window(tumbling('1m')).aggregate('sum', columns)],
  ['a hopping sum', (rows) => rows.groupBy().window(hopping('2m', '1m')).aggregate('sum', columns)],
  ['a sliding sum', (rows) => rows.groupBy().window(sliding('1m')).aggregate('sum', columns)],
  ["a table's sum", (rows) => running(rows.toTable('all', { key: 'id' }))],
]

const INPUTS: [string, (t: any) => any, Record<string, string>, string][] = [
  ['whole numbers with no schema is exact', untyped, json(SAFE, 2), 'bigint 9007199254740993'],
  ['negative ones is exact', untyped, json(-SAFE, -SAFE, -1), 'bigint -18014398509481983'],
  [
    'cells is exact',
    untyped,
    { 'in.csv': `id,ts,n\n1,2024-03-04,${SAFE}\n2,2024-03-04,2\n` },
    'bigint 9007199254740993',
  ],
  ['longs that are held as numbers is exact', numberLong, json(SAFE, 2), 'bigint 9007199254740993'],
  ['whole numbers that comes back within 2^53 is a number', untyped, json(SAFE, 2, -5), 'number 9007199254740988'],
  ['fractions is a double', untyped, json(SAFE, 2, 0.5), 'number 9007199254740994'],
  ['numbers with large exponents is a double', untyped, json('1e30', 1), 'number 1e+30'],
  ['declared doubles is a double', typed('double'), json(SAFE, 2), 'number 9007199254740992'],
  [
    "a function's numbers is a double",
    (t) => untyped(t).map(({ id, n }) => ({ id, n: n * 1 })),
    json(SAFE, 2),
    'number 9007199254740992',
  ],
]

describe.each(AGGREGATES)('%s', (_, aggregate) => {
  test.each(INPUTS)('of %s', async (_, rowsOf, files, expected) => {
    const shown = ({ s }) => ({ s: `${typeof s} ${s}` })
    const { text } = await replayed((t) => aggregate(rowsOf(t)).map(shown).to('out'), files)
    expect([...new Set(text.trim().split('\n'))]).toEqual([`{"s":"${expected}"}`])
  })
})

describe.each([
  ['no schema', untyped],
  ['a long', numberLong],
  ['a converted integer', (t) => untyped(t).convert({ n: 'integer' })],
])('a sum beyond 2^53 from %s', (_, rowsOf) => {
  test.each(['csv', 'jsonl', 'avro', 'parquet'])('keeps its digits in %s', async (kind) => {
    const schemas = kind === 'avro' ? [rowsLike({ s: 'long' })] : []
    const summing = (t) => running(rowsOf(t)).to('out', ...schemas)
    const { path } = await replayed(summing, json(SAFE, 2), { into: `sum.${kind}` })
    const { text } = await replayed((t) => t.source('in').to('out'), {}, { in: { in: path }, into: 'sum.csv' })
    expect(text).toBe('s\n9007199254740993\n')
  })
})
