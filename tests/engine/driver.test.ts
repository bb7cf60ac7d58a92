import { agg, param, schema, tumbling } from 'tidemark'
import { testDriver } from 'tidemark/testing'
import { expect, it } from 'vitest'
import { Candle, Quote, Trade } from '../../schemas/index.js'
import candles from '../../topologies/candles.js'
import { drive, timed } from './support.js'

const trade = (ts: number, price: number, symbol = 'IBM') => ({ symbol, ts, price, size: 10 })

it('closes a window only when every partition has passed it', async () => {
  const job = await testDriver(candles, { partitions: 3 })
  const [trades, out] = [job.input('trades', Trade), job.output('candles', Candle)]
  await trades.send([trade(3, 7), trade(1, 5), trade(2, 9)])
  await trades.send([trade(65_000, 1), trade(65_000, 1)])
  expect(out.rows()).toEqual([])
  expect(job.state('ohlcv', 'IBM')).toMatchObject([{ windowStart: 0, volume: 30 }, { windowStart: 60_000 }])
  await trades.send(trade(65_000, 1))
  const value = { symbol: 'IBM', windowStart: 0, windowEnd: 60_000, open: 5, high: 9, low: 5, close: 7, volume: 30n }
  expect(out.messages()).toEqual([{ key: 'IBM', time: 59_999, value }])
  expect([out.take(), out.take()]).toEqual([[value], []])
  await job.advanceTo('1970-01-01T00:02:05Z')
  expect(out.take()).toMatchObject([{ windowStart: 60_000 }])
  expect(job.state('ohlcv', 'IBM')).toEqual([])
})

it('shows nothing before a checkpoint, and works again on what a crash lost', async () => {
  const { job, out } = await drive(
    (t) => {
      const seen = t.counter('seen')
      const counted = (row: any) => (seen.add() ?? true) && row
      t.source('in').map(counted).groupBy('k').aggregate('n', { n: agg.count() }).to('out')
    },
    { checkpoints: 'manual', partitions: 2 },
  )
  await job.input('in').send([{ k: 'a' }, { k: 'b' }])
  await job.checkpoint()
  await job.input('in').send([{ k: 'a' }, { k: 'a' }, { k: 'b' }])
  await job.crash()
  expect(out.rows()).toHaveLength(2)
  await job.checkpoint()
  expect(Object.fromEntries(out.table())).toEqual({ a: { k: 'a', n: 3 }, b: { k: 'b', n: 2 } })
  expect(job.counters()).toEqual({ seen: 8 })
})

it('keeps late and bad records with their places', async () => {
  const job = await testDriver(candles)
  const trades = job.input('trades', Trade)
  await trades.send([trade(70_000, 1), trade(100, 2), { ...trade(1, 1), price: 'x' as never }, null, 5 as never])
  expect(trades.late()).toEqual([{ row: trade(100, 2), partition: 0, offset: 1, graceNeeded: 10_001 }])
  expect(trades.bad()).toMatchObject([{ offset: 2, reason: expect.stringContaining('price') }, { offset: 4 }])
  expect(trades.nulls()).toBe(1)
})

it('gives a tombstone for a row that leaves a table', async () => {
  const { job, out } = await drive(
    (t) => {
      const limit = t.param('limit', param.integer())
      t.source('in')
        .groupBy('k')
        .aggregate('n', { n: agg.count() })
        .filter(({ n }: any) => n < limit)
        .to('out')
    },
    { params: { limit: 2 } },
  )
  await job.input('in').send({ k: 'a' })
  await job.input('in').send({ k: 'a' })
  expect(out.messages().map(({ key, value }) => [key, value])).toEqual([
    ['a', { k: 'a', n: 1 }],
    ['a', null],
  ])
  expect(out.table().size).toBe(0)
})

it('holds bounded results until the end', async () => {
  const job = await testDriver(candles, { bounded: true, partitions: 2, tasks: 3 })
  await job.input('trades').send([trade(900_000, 1), trade(900_000, 1), trade(5, 2)])
  expect(job.output('candles').rows()).toEqual([])
  await job.end()
  expect(job.output('candles').rows()).toMatchObject([{ windowStart: 0 }, { windowStart: 900_000 }])
  await expect(job.input('trades').send(trade(1, 1))).rejects.toThrow('The input has ended')
})

it('sets aside a row that does not fit its sink, and goes on', async () => {
  const Small = schema({ type: 'record', name: 'Small', fields: [{ name: 'n', type: 'int' }] })
  const { job, out } = await drive((t) => t.source('in').to('out', Small))
  await job.input('in').send([{ n: 1.5 }, { n: 2 }])
  expect(job.input('in').bad()).toMatchObject([
    { offset: 0, reason: expect.stringMatching(/n: "1.5" does not fit.*sink:out/) },
  ])
  expect(out.rows()).toEqual([{ n: 2 }])
})

it('names what a test has got wrong', async () => {
  const job = await testDriver(candles)
  expect(() => job.input('trade')).toThrow('There is no source "trade". The topology has trades.')
  expect(() => job.input('trades', Quote)).toThrow('has Trade, not Quote')
  expect(() => job.state('ohlc', 'IBM')).toThrow('no stateful step "ohlc"')
  await expect(job.input('trades').send(trade(1, 1), { partition: 1 })).rejects.toThrow('no partition 1')
  await expect(job.input('trades').delete({})).rejects.toThrow('not a table')
  await expect(job.end()).rejects.toThrow('A live run has no end')
  await expect(testDriver(candles, { partitions: { trade: 2 } })).rejects.toThrow('no source "trade"')
  const graceless = (t: any) =>
    t.source('in', { time: 'ts' }).groupBy().window(tumbling('1s')).aggregate('n', {}).to('out')
  await expect(drive(graceless)).rejects.toThrow('states no grace')
})

it('retries a call under one idempotency key, also across a crash', async () => {
  const attempts: [string, number][] = []
  const ask = (_row: unknown, { idempotencyKey, attempt }: any) => {
    attempts.push([idempotencyKey, attempt])
    return attempt < 2 ? Promise.reject(new Error('busy')) : 'yes'
  }
  const define = (t: any) => t.source('in', timed).call('ask', ask, { as: 'answer', backoff: 0 }).to('out')
  const { job, out } = await drive(define, { checkpoints: 'manual' })
  await job.input('in').send([{ ts: 1 }, { ts: 1 }])
  await job.crash()
  await job.checkpoint()
  expect(out.rows()).toEqual([
    { ts: 1, answer: 'yes' },
    { ts: 1, answer: 'yes' },
  ])
  expect([attempts.length, new Set(attempts.map(([key]) => key)).size]).toEqual([8, 2])
})

it('gives a call that never answers its fallback, and fails without one', async () => {
  const options = { as: 'answer', timeout: 1, retries: 1, backoff: 0 }
  const calling = (more: object) => (t: any) =>
    t
      .source('in')
      .call('ask', () => new Promise(() => {}), { ...options, ...more })
      .to('out')
  const { job, out } = await drive(calling({ fallback: (error: Error) => error.message }))
  await job.input('in').send({})
  expect(out.rows()).toEqual([{ answer: 'no answer in 1ms' }])
  await expect((await drive(calling({}))).job.input('in').send({})).rejects.toThrow(/"ask".*attempt 2 of 2/)
})

it('has no more calls open than the concurrency, and keeps the order of rows', async () => {
  let [open, most] = [0, 0]
  const ask = async ({ n }: any) => {
    most = Math.max(most, ++open)
    for (let turn = n; turn < 20; turn++) await null
    open--
  }
  const { job, out } = await drive((t) => t.source('in').call('ask', ask, { as: 'a', concurrency: 4 }).to('out'), {
    tasks: 2,
  })
  await job.input('in').send(Array.from({ length: 20 }, (_, n) => ({ n })))
  expect([most, out.rows().map(({ n }) => n)]).toEqual([4, [...Array(20).keys()]])
})

it('gives one candle for a key whose window was sent on in parts, as happens with thousands of keys', async () => {
  const job = await testDriver(candles, { partitions: 1 })
  const [trades, out] = [job.input('trades', Trade), job.output('candles', Candle)]
  const symbols = Array.from({ length: 5000 }, (_, number) => `S${number}`).sort()
  const round = (ts: number, price: number) => symbols.map((symbol) => trade(ts, price, symbol))
  await trades.send([...round(59_000, 2), ...round(61_000, 9), ...round(58_000, 1), trade(200_000, 0)])
  const candle = { windowStart: 0, windowEnd: 60_000, open: 1, high: 2, low: 1, close: 2, volume: 20n }
  const first = out.rows().filter(({ windowStart }) => windowStart === 0)
  expect(first.sort((a, b) => (a.symbol < b.symbol ? -1 : 1))).toEqual(symbols.map((symbol) => ({ symbol, ...candle })))
  expect(out.rows()).toHaveLength(10_000)
})
