/** Small cases of the ways in which stream processors give wrong answers. */
import { agg, Decimal, hopping, schema, tumbling } from 'tidemark'
import { describe, expect, it } from 'vitest'
import { drive, timed } from './support.js'

const HOUR = 3_600_000
const counting =
  (window: unknown, options: object = {}) =>
  (t: any) =>
    t
      .source('in', { ...timed, ...options })
      .groupBy('k')
      .window(window)
      .aggregate('n', { n: agg.count() })
      .to('out')
const joining =
  (other: (t: any) => unknown, options: object = {}) =>
  (t: any) =>
    t
      .source('left', timed)
      .leftJoin('j', other(t), { on: 'k', as: 'right', ...options })
      .to('out')
const at = (...times: number[]) => times.map((ts) => ({ k: 'k', ts }))

describe('order', () => {
  it('a left row is not unmatched while its match can still come', async () => {
    const { job, out } = await drive(joining((t) => t.source('right', timed), { within: ['-3s', '3s'] }))
    await job.input('left').send(at(0, 100_000))
    await job.input('right').send(at(2000))
    await job.advanceTo(50_000)
    expect(out.rows()).toEqual([{ k: 'k', ts: 0, right: { k: 'k', ts: 2000 } }])
  })

  it.each([
    ['left', 'right'],
    ['right', 'left'],
  ])('a table row is matched when %s is read first', async (...order) => {
    const { job, out } = await drive(joining((t) => t.table('right', { ...timed, key: 'k' })))
    for (const side of order) await job.input(side).send(at(side === 'left' ? 100 : 1))
    await job.advanceTo(101)
    expect(out.rows()).toEqual([{ k: 'k', ts: 100, right: { k: 'k', ts: 1 } }])
  })

  it('a long list of rows is still known to be matched after a crash', async () => {
    const { job, out } = await drive(joining((t) => t.source('right', timed), { within: [0, '1s'] }))
    await job.input('left').send(at(...Array(200).keys()))
    await job.advanceTo(300)
    await job.input('right').send(at(500))
    await job.advanceTo(600)
    await job.crash()
    await job.advanceTo(5000)
    expect(out.rows().map(({ right }) => right?.ts)).toEqual(Array(200).fill(500))
  })

  it('a row that has met nothing is kept while its match can still come', async () => {
    const { job, out } = await drive((t) =>
      t
        .source('left', timed)
        .join('j', t.source('right', timed), { on: 'k', as: 'right', within: ['-1s', '1s'] })
        .to('out'),
    )
    await job.input('left').send(at(0))
    await job.advanceTo(50_000)
    await job.input('left').send(at(60_000))
    await job.advanceTo(61_000)
    await job.input('right').send(at(61_000))
    await job.advanceTo(70_000)
    expect(out.rows()).toEqual([{ k: 'k', ts: 60_000, right: { k: 'k', ts: 61_000 } }])
  })

  it('a stored row is found by a bound that moves 1 ms at a time, in memory and after a crash', async () => {
    for (const crashes of [false, true]) {
      const { job, out } = await drive(joining((t) => t.source('right', timed), { within: [-5, -2] }))
      await job.input('right').send(at(10, 1000))
      for (let ts = 9; ts <= 18; ts++) {
        await job.input('left').send(at(ts))
        if (crashes) await job.crash()
      }
      await job.advanceTo(1000)
      expect(out.rows().flatMap(({ ts, right }) => (right ? [ts] : []))).toEqual([12, 13, 14, 15])
    }
  })

  it.each([2 ** 31 * 10 + 3, 1_700_000_000_007, -1, -2_000_000_000_005])(
    'every 10 ms hop given to %d holds it',
    async (ts) => {
      const { job, out } = await drive(counting(hopping(30, 10)))
      await job.input('in').send(at(ts, ts + 100))
      const first = Math.floor(ts / 10) * 10 - 20
      expect(out.rows().map((row) => [row.windowStart, row.windowEnd])).toEqual(
        [0, 10, 20].map((by) => [first + by, first + by + 30]),
      )
    },
  )
})

describe('time', () => {
  it('a record dated a day ahead makes nothing late', async () => {
    const { job, out } = await drive(counting(tumbling('10s')))
    const input = job.input('in')
    await input.send(at(0, 24 * HOUR), { timestamp: 1 })
    await input.send(at(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10_000))
    expect([out.rows().map(({ n }) => n), input.late()]).toEqual([[11], []])
  })

  it('a partition far behind another has no late records', async () => {
    const { job, out } = await drive(counting(tumbling('10s')), { partitions: 2 })
    await job.input('in').send(at(1, HOUR), { partition: 0 })
    await job.input('in').send(at(2, HOUR), { partition: 1 })
    expect(out.rows()).toMatchObject([{ n: 2 }])
  })

  it('history that is loaded after a long wait is not late', async () => {
    const { job, out } = await drive(counting(tumbling('10s'), { closeAfterQuiet: '1m' }), { partitions: 2 })
    await job.wait('1h')
    await job.input('in').send(at(1, HOUR), { partition: 0 })
    await job.wait('29s')
    await job.input('in').send(at(2, HOUR), { partition: 1 })
    expect([out.rows(), job.input('in').late()]).toMatchObject([[{ n: 2 }], []])
  })

  it('a quiet partition holds time back for its idle time, and no longer', async () => {
    const { job, out } = await drive(counting(tumbling('10s'), { idle: '20s' }), { partitions: 2, tasks: 3 })
    await job.input('in').send(at(1, 10_000), { partition: 0 })
    await job.wait('20s')
    expect(out.rows()).toEqual([])
    await job.wait('3s')
    expect(out.rows()).toMatchObject([{ n: 1 }])
    await job.input('in').send(at(2), { partition: 1 })
    expect(job.input('in').late()).toHaveLength(1)
  })

  it.each([
    ['1m', 1],
    [false, 0],
  ])('a window followed by silence, with closeAfterQuiet %s', async (closeAfterQuiet, results) => {
    const { job, out } = await drive(counting(tumbling('10s'), { closeAfterQuiet }))
    await job.input('in').send(at(1))
    await job.wait('1m')
    expect(out.rows()).toEqual([])
    await job.wait('3s')
    expect(out.rows()).toHaveLength(results)
  })

  it.each([
    ['2024-01-15', '-05:00', 24],
    ['2024-03-10', '-04:00', 23],
    ['2024-11-03', '-05:00', 25],
  ])('the evening of %s in New York is in one day', async (date, offset, hours) => {
    const { job, out } = await drive(counting(tumbling('1d', { zone: 'America/New_York' })), { bounded: true })
    await job.input('in').send(['18:00', '22:00'].map((time) => ({ k: 'k', ts: `${date}T${time}:00${offset}` })))
    await job.end()
    expect(out.rows().map((row) => [row.n, (row.windowEnd - row.windowStart) / HOUR])).toEqual([[2, hours]])
  })

  it.each([
    ['1w', 'Europe/Berlin', '2024-03-31T21:59:00Z', '2024-03-24T23:00:00Z', '2024-03-31T22:00:00Z'],
    ['1mo', 'Asia/Kolkata', '2024-02-29T18:29:00Z', '2024-01-31T18:30:00Z', '2024-02-29T18:30:00Z'],
    ['3mo', undefined, '1969-11-05T00:00:00Z', '1969-10-01T00:00:00Z', '1970-01-01T00:00:00Z'],
    ['1d', 'America/Sao_Paulo', '2018-11-04T12:00:00Z', '2018-11-04T03:00:00Z', '2018-11-05T02:00:00Z'],
  ])('a window of %s in %s', async (size, zone, ts, start, end) => {
    const { job, out } = await drive(counting(tumbling(size as never, { zone })), { bounded: true })
    await job.input('in').send({ k: 'k', ts })
    await job.end()
    expect(out.rows()).toMatchObject([{ windowStart: Date.parse(start), windowEnd: Date.parse(end) }])
  })

  it('reference data needs no time, and its timestamps do not prolong bounded input', async () => {
    const tick = (_: unknown, ctx: any) => ctx.emit({ at: ctx.time }) ?? ctx.setTimer('again', ctx.time + 10)
    const { job, out } = await drive(
      (t) => {
        const joined = t.source('in', timed).join('j', t.table('names', { key: 'k' }), { on: 'k', as: 'name' })
        joined.groupBy('k').process('p', { onRecord: tick, onTimer: tick }).to('out')
      },
      { bounded: true },
    )
    await job.input('names').send({ k: 'k' }, { timestamp: 1000 })
    await job.input('in').send([...at(0), { k: 'unknown', ts: 25 }])
    await job.end()
    expect(out.rows()).toEqual([{ at: 0 }, { at: 10 }, { at: 20 }])
  })
})

describe('nulls', () => {
  it('a tombstone deletes a row of a table, and is skipped on a stream', async () => {
    const { job, out } = await drive(joining((t) => t.table('right', { key: 'k' })))
    await job.input('right').send({ k: 'k' })
    await job.input('left').send([...at(1), null])
    await job.input('right').delete({ k: 'k' })
    await job.input('left').send(at(2))
    expect([out.rows().map(({ right }) => right), job.input('left').nulls()]).toEqual([[{ k: 'k' }, null], 1])
  })

  it('null keys match nothing', async () => {
    const { job, out } = await drive(joining((t) => t.source('right', timed), { within: [0, 0] }))
    for (const side of ['left', 'right']) await job.input(side).send({ k: null, ts: 1 })
    await job.advanceTo(2)
    expect(out.rows()).toEqual([{ k: null, ts: 1, right: null }])
  })

  it('null keys are one group, aggregates skip null values, and a null time is bad', async () => {
    const columns = {
      rows: agg.count(),
      values: agg.count('v'),
      mean: agg.avg('v'),
      first: agg.first('v'),
      none: agg.sum('w'),
    }
    const { job, out } = await drive((t) => t.source('in', timed).groupBy('k').aggregate('a', columns).to('out'))
    await job.input('in').send([
      { k: null, ts: 1, v: null },
      { ts: 2, v: 4 },
      { k: null, ts: null, v: 9 },
    ])
    expect(out.rows()).toEqual([{ k: null, rows: 2, values: 1, mean: 4, first: 4, none: null }])
    expect(job.input('in').bad()).toMatchObject([
      { offset: 2, reason: 'ts: is null, and a record of this source needs a time' },
    ])
  })
})

describe('values', () => {
  const summing = (t: any) =>
    t
      .source('in')
      .groupBy('k')
      .aggregate('a', { sum: agg.sum('v'), most: agg.max('v') })
      .to('out')

  it('longs and decimals are exact as keys and sums, through a shuffle and a crash', async () => {
    const { job, out } = await drive(summing, { partitions: 3 })
    const [big, small] = [9007199254740993n, -4503599627370497n]
    await job.input('in').send([
      { k: big, v: big },
      { k: big - 1n, v: small },
      { k: small, v: Decimal.from('5.84') },
    ])
    await job.crash()
    await job
      .input('in')
      .send([{ k: big, v: small }, ...['-0.01', '1.28'].map((v) => ({ k: small, v: Decimal.from(v) }))])
    expect(Object.fromEntries(out.table())).toEqual({
      [`${big}`]: { k: big, sum: 4503599627370496n, most: big },
      [`${big - 1n}`]: { k: big - 1n, sum: small, most: small },
      [`${small}`]: { k: small, sum: Decimal.from('7.11'), most: Decimal.from('5.84') },
    })
  })

  it('text is summed and compared as the number that it spells, or is set aside', async () => {
    const { job, out } = await drive(summing)
    await job.input('in').send(['9', '10', ''].map((v) => ({ k: 'a', v })))
    expect(out.rows()).toEqual([{ k: 'a', sum: 19, most: 10 }])
    await job.input('in').send({ k: 'a', v: 'ten' })
    expect(job.input('in').bad()).toMatchObject([
      { reason: expect.stringMatching(/v: "ten" is not a number.*step "a"/) },
    ])
  })

  it('an int and a long of one value join', async () => {
    const { job, out } = await drive(
      joining((t) => t.table('right', { key: 'k' })),
      { partitions: 4 },
    )
    await job.input('right').send({ k: 7n })
    await job.input('left').send({ k: 7, ts: 1 })
    expect(out.rows()).toEqual([{ k: 7, ts: 1, right: { k: 7n } }])
  })

  it('groups are sorted by exact value', async () => {
    const values = [-9007199254740993n, -9007199254740992n, -1n, 9999999999999999n, 10000000000000000n]
    const sorting = (t: any) =>
      t
        .source('in')
        .groupBy()
        .mapGroups('g', (rows: any) => rows, { sortBy: 'v' })
        .to('out')
    const { job, out } = await drive(sorting, { bounded: true })
    await job.input('in').send(values.toReversed().map((v) => ({ v })))
    await job.end()
    expect(out.rows().map(({ v }) => v)).toEqual(values)
  })

  it('a state is the same after a crash, also where it lacks a field with a default', async () => {
    const state = schema({
      type: 'record',
      name: 'S',
      fields: [
        { name: 'n', type: 'int' },
        { name: 'added', type: 'int', default: 7 },
      ],
    })
    const onRecord = (_: unknown, ctx: any) => {
      ctx.state ??= { n: 1 }
      ctx.emit(ctx.state)
    }
    const { job, out } = await drive((t) =>
      t.source('in', timed).groupBy('k').process('p', { state, onRecord }).to('out'),
    )
    await job.input('in').send(at(1, 2))
    await job.crash()
    await job.advanceTo(3)
    expect(out.rows()).toEqual([{ n: 1 }, { n: 1 }])
  })

  it('fields named like those of every object are plain fields', async () => {
    const { job, out } = await drive((t) =>
      t.source('in').groupBy('constructor', '__proto__').aggregate('a', { 'a"\n}': agg.collect() }).to('out'),
    )
    const row = JSON.parse('{"__proto__":"p"}')
    await job.input('in').send(row)
    expect(JSON.stringify(out.rows())).toBe('[{"constructor":null,"__proto__":"p","a\\"\\n}":[{"__proto__":"p"}]}]')
  })
})
