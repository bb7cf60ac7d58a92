import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { agg, Decimal, type Table, type TopologyBuilder, topology, tumbling } from 'tidemark'
import { type TestOptions, testDriver } from 'tidemark/testing'
import { describe, expect, it } from 'vitest'
import { Random } from '../../dev/random.js'
import { runTidemark } from '../../dev/workers.js'
import { planOf } from '../../services/engine/builder/topology.js'
import { compareRanks, sortableRank } from '../../services/engine/values/ranks.js'
import revenueByCountry from '../../topologies/revenue-by-country.js'
import { scratch } from '../stream/support.js'
import { lines, resultOf } from '../values/support.js'

const drive = (define: (t: TopologyBuilder) => void, options?: TestOptions) =>
  testDriver(topology('test', define), { partitions: 3, ...options })
const tableOf = (t: TopologyBuilder, name = 'in'): Table<any> => t.table<any>(name, { key: 'id' })
const published = (job: Awaited<ReturnType<typeof drive>>, sink = 'out') =>
  job
    .output(sink)
    .messages()
    .map(({ key, value }) => [key, value])

it('revenue-by-country follows a customer who moves, an order that ships and one that is deleted', async () => {
  const job = await testDriver(revenueByCountry, { partitions: 4 })
  const rows = (sink: string) => Object.fromEntries(job.output(sink).table())
  await job.input('orders').send([
    { id: 1, customer: 7, status: 'open', cents: 500 },
    { id: 2, customer: 7, status: 'open', cents: 200 },
    { id: 3, customer: 8, status: 'open', cents: 900 },
  ])
  expect(rows('revenue')).toEqual({ '[null,"open"]': { country: null, status: 'open', cents: 1600, least: 200 } })
  await job.input('customers').send([
    { id: 7, country: 'NZ' },
    { id: 8, country: 'FR' },
  ])
  await job.input('customers').send({ id: 7, country: 'AU' })
  await job.input('orders').send({ id: 2, customer: 7, status: 'shipped', cents: 200 })
  await job.input('orders').delete({ id: 3 })
  const [open, shipped] = [
    { country: 'AU', status: 'open', cents: 500, least: 500 },
    { country: 'AU', status: 'shipped', cents: 200, least: 200 },
  ]
  expect(rows('revenue')).toEqual({ '["AU","open"]': open, '["AU","shipped"]': shipped })
  expect(rows('leaders')).toEqual({ '["open",1]': { ...open, rank: 1 }, '["shipped",1]': { ...shipped, rank: 1 } })
})

describe('what is published', () => {
  it('has no tombstone for a row that only moves to another match', async () => {
    const job = await drive((t) =>
      tableOf(t)
        .join('who', tableOf(t, 'people'), { on: { who: 'id' }, as: 'person' })
        .map(({ person }) => ({ name: person.name }))
        .to('out'),
    )
    const names = [...'abcdef']
    await job.input('people').send(names.map((name) => ({ id: name, name })))
    for (const who of names) await job.input('in').send({ id: 1, who })
    await job.input('people').delete({ id: 'f' })
    expect(published(job)).toEqual([...names.map((name) => ['1', { name }]), ['1', null]])
  })

  it('has nothing for a change that alters nothing, also of a running total', async () => {
    const job = await drive((t) => {
      tableOf(t)
        .groupBy()
        .aggregate('a', { most: agg.max('n'), rows: agg.count() })
        .map(({ most }) => ({ most }))
        .to('out')
      t.source<any>('events')
        .groupBy()
        .aggregate('b', { most: agg.max('n') })
        .to('running')
    })
    for (const [id, n] of [5, 3, 4, 6].entries())
      for (const name of ['in', 'events']) await job.input(name).send({ id, n })
    for (const sink of ['out', 'running']) expect(job.output(sink).rows()).toEqual([{ most: 5 }, { most: 6 }])
  })

  it('is never half of a window, when windows are summed', async () => {
    const job = await drive(
      (t) =>
        t
          .source<any>('in', { time: 'ts', grace: 0 })
          .flatMap(({ from, to }) => [
            { account: from, cents: -1 },
            { account: to, cents: 1 },
          ])
          .groupBy('account')
          .window(tumbling(10))
          .aggregate('moves', { cents: agg.sum('cents') })
          .groupBy()
          .aggregate('total', { cents: agg.sum('cents'), n: agg.count() })
          .to('out'),
      { partitions: 1, tasks: 4 },
    )
    for (let ts = 0; ts < 100; ts += 5) await job.input('in').send({ ts, from: `a${ts}`, to: `b${ts}` })
    expect(job.output('out').rows()).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9].map((n) => ({ cents: 0, n: 4 * n })))
  })

  it('has the rows of flatMap and merge under the key of the row that they came from', async () => {
    const job = await drive((t) => {
      const sums = tableOf(t).groupBy('g').aggregate('a', { n: agg.count() })
      const { one, rest } = sums.branch({ one: ({ n }) => n === 1 })
      one.merge(rest.flatMap((row) => (row.n > 2 ? [] : [row, row]))).to('out')
    })
    for (const id of [1, 2, 3]) await job.input('in').send({ id, g: 'x' })
    expect(published(job).map(([key, row]: any) => [key, row?.n])).toEqual([1, 2, 2, undefined].map((n) => ['x', n]))
  })
})

describe('taking rows back', () => {
  it('leaves the value and the type that the other rows alone would give', async () => {
    const values = [
      0.1,
      0.2,
      1e300,
      -1e300,
      2 ** 53,
      3,
      5n,
      2n ** 70n,
      Decimal.from('1.50'),
      Decimal.from('0.125'),
      Infinity,
      -Infinity,
      Number.NaN,
      null,
    ]
    const columns = { sum: agg.sum<any>('v'), avg: agg.avg<any>('v'), min: agg.min<any>('v'), max: agg.max<any>('v') }
    const random = new Random(1)
    const job = await drive((t) => {
      tableOf(t).groupBy().aggregate('a', columns).to('out')
      t.source<any>('fresh').groupBy('turn').aggregate('b', columns).to('expected')
    })
    const held = new Map<number, unknown>([[9, 1]])
    await job.input('in').send({ id: 9, v: 1 })
    for (let turn = 0; turn < 150; turn++) {
      const [id, v] = [random.int(0, 2), random.pick(values)]
      held.set(id, v)
      await job.input('in').send({ id, v })
      await job.input('fresh').send([...held.values()].map((each) => ({ turn, v: each })))
      expect({ ...job.output('out').rows().at(-1), turn }, `${[...held.values()]}`).toEqual(
        job.output('expected').rows().at(-1),
      )
    }
  })

  it('ranks numbers by all their digits, and text either way', () => {
    const ranks = [
      null,
      -(2n ** 62n) - 1n,
      -(2 ** 62),
      Decimal.from('-0.100000000000000000001'),
      -0.1,
      0,
      2 ** 53,
      2n ** 53n + 1n,
      Decimal.from(`${2n ** 53n + 1n}.000000000000000000000000001`),
      Infinity,
      '',
      'a',
      'a\0',
      'ab',
      '\x7f',
      'é',
      '😀',
    ]
    expect(ranks.toReversed().sort(compareRanks)).toEqual(ranks)
    const sorted = (sign: number) => ranks.toSorted((a, b) => (sortableRank(a, sign) < sortableRank(b, sign) ? -1 : 1))
    expect([sorted(1), sorted(-1).reverse()]).toEqual([ranks, ranks])
  })

  it('a row that a table step cannot take is a bad record, and its key keeps the row before', async () => {
    const job = await drive((t) =>
      tableOf(t)
        .groupBy()
        .aggregate('a', { n: agg.sum('n') })
        .to('out'),
    )
    await job.input('in').send([
      { id: 1, n: 4 },
      { id: 1, n: 'four' },
    ])
    expect(job.input('in').bad()).toMatchObject([{ reason: expect.stringMatching(/n.*not a number/) }])
    expect(job.output('out').rows()).toEqual([{ n: 4 }])
  })

  it('a result that is set aside counts as absent, and is set aside and counted once', async () => {
    const job = await testDriver(
      topology(
        'test',
        (t) => {
          const calls = t.counter('calls')
          const checked = tableOf(t)
            .groupBy('g')
            .aggregate('a', { n: agg.count() })
            .assert(({ n }) => calls.add() ?? n !== 2, 'two')
          checked.to('out')
          checked
            .groupBy()
            .aggregate('b', { n: agg.sum('n') })
            .to('total')
        },
        { onError: 'dead-letter' },
      ),
    )
    for (const id of [1, 2, 3]) await job.input('in').send({ id, g: 'x' })
    for (const sink of ['out', 'total'])
      expect(published(job, sink).map(([, row]: any) => row?.n)).toEqual([1, undefined, 3])
    expect([job.failed().length, job.counters().calls]).toEqual([1, 3])
  })

  it('fails, and is not silently wrong, if a function gives another group for the same row', async () => {
    let calls = 0
    const job = await drive((t) =>
      tableOf(t)
        .groupBy('g')
        .aggregate('a', { n: agg.count() })
        .map(() => ({ at: calls++ }))
        .groupBy('at')
        .aggregate('b', { n: agg.count() })
        .to('out'),
    )
    await job.input('in').send({ id: 1, g: 'x' })
    await expect(job.input('in').send({ id: 2, g: 'x' })).rejects.toThrow(/"b".*never had.*same row each time/)
  })
})

describe('back to a stream', () => {
  const changes = [
    { before: null, after: { id: 1, n: 1 } },
    { before: { id: 1, n: 1 }, after: { id: 1, n: 2 } },
  ]
  it('a table with no time gives the change of each record, live and replayed', async () => {
    const define = (t: TopologyBuilder) => tableOf(t).changes().to('out')
    const job = await drive(define)
    const rows = [1, 2, 2].map((n) => ({ id: 1, n }))
    await job.input('in').send(rows)
    await job.input('in').delete({ id: 1 })
    expect(job.output('out').rows()).toEqual([...changes, { before: rows[1], after: null }])
    expect(await resultOf(define, { 'in.jsonl': lines(...rows) })).toEqual(changes)
  })

  it('grouping counts each row once, and with versions() each version', async () => {
    const input = {
      'in.jsonl': lines({ id: 1, ts: 1, s: 'open' }, { id: 2, ts: 2, s: 'open' }, { id: 1, ts: 3, s: 'shipped' }),
    }
    const counted = (step: (table: any) => any) =>
      resultOf(
        (t) =>
          step(t.table('in', { key: 'id', time: 'ts' }))
            .groupBy('s')
            .aggregate('n', { n: agg.count() })
            .to('out'),
        input,
      )
    expect((await counted((table) => table)).map(({ n }) => n)).toEqual([1, 1])
    expect((await counted((table) => table.versions())).map(({ n }) => n)).toEqual([2, 1])
  })
})

it.each<[string, (table: any, t: any) => any, RegExp]>([
  ['a window', (table) => table.groupBy().window(tumbling(1)), /window takes a stream.*\.versions\(\)/],
  ['process', (table) => table.groupBy().process('p', {}), /Step "p" takes a stream/],
  ['a call', (table) => table.call('c'), /Step "c" takes a stream/],
  ['a group after flatMap', (table) => table.flatMap(() => []).groupBy(), /groupBy takes a stream/],
  [
    'a join with a stream',
    (table, t) => table.join('j', t.source('s'), { on: 'id', as: 'x' }),
    /Step "j".*takes a stream/,
  ],
  ['agg.last', (table) => table.groupBy().aggregate('a', { x: agg.last('n') }), /"x" is agg.last.*take back/],
  [
    'agg.custom with no remove',
    (table) => table.groupBy().aggregate('a', { x: agg.custom({ init: () => 0, add: () => 0 }) }),
    /Give it a `remove`/,
  ],
])('%s is refused on a table', (_, step, message) => {
  expect(() => planOf(topology('test', (t) => step(tableOf(t), t).to('out')))).toThrow(message)
})

describe('what would be a wrong table', () => {
  it('is refused when a replay joins numbers with text', async () => {
    const joined = (t: TopologyBuilder) =>
      tableOf(t).leftJoin('who', tableOf(t, 'people'), { on: 'id', as: 'who' }).to('out')
    await expect(
      resultOf(joined, { 'in.jsonl': lines({ id: 1 }), 'people.jsonl': lines({ id: '1' }) }),
    ).rejects.toThrow(/never equals the other side's id/)
  })

  it('is refused when top would write over a field', async () => {
    const ranked = (t: TopologyBuilder) => tableOf(t).groupBy().top('best', 1, { by: 'id' }).to('out')
    await expect(resultOf(ranked, { 'in.jsonl': lines({ id: 1, rank: 'major' }) })).rejects.toThrow(
      /rank: is the field that top adds/,
    )
  })

  it('is noticed when a constant or a function that a step names has been edited', async () => {
    const fingerprintOf = async (rate: number, fee: number, other: number) => {
      const path = join(scratch(), 'job.ts')
      writeFileSync(
        path,
        `import { agg, topology } from 'tidemark'
        const RATES = {
          usual: ${rate},
        }
        function priced(cents: number) { return cents * RATES.usual }
        export default topology('job', (t) => {
          const fee = ${fee}
          const other = ${other}
          const orders = t.table<any>('orders', { key: 'id' })
          orders.filter((row) => row.id > other).to('copies')
          orders.map((row) => ({ other: row.other, cents: priced(row.cents) + fee })).groupBy().aggregate('sum', { cents: agg.sum('cents') }).to('out')
        })`,
      )
      const state = scratch()
      await runTidemark([
        'replay',
        path,
        '--in',
        'orders=/dev/null',
        '--in-format',
        'jsonl',
        '--out',
        'out=/dev/null',
        '--out',
        'copies=/dev/null',
        '--save-state',
        state,
      ])
      return JSON.parse(readFileSync(join(state, 'manifest.json'), 'utf8')).stages['sum#rows'].functions
    }
    const [usual, ...edited] = await Promise.all([
      fingerprintOf(1, 1, 1),
      fingerprintOf(2, 1, 1),
      fingerprintOf(1, 2, 1),
      fingerprintOf(1, 1, 2),
    ])
    expect(edited.map((each) => each === usual)).toEqual([false, false, true])
  })
})
