/** Topologies are loaded without a check of their types, so the builder refuses what the compiler would. */
import { agg, count, hopping, session, tumbling } from 'tidemark'
import { expect, it } from 'vitest'
import { Candle, Trade } from '../../schemas/index.js'
import { drive, timed } from './support.js'

const untyped = agg as any
const n = { n: agg.count() }
const trades = (t: any) => t.source('trades', Trade, timed)
const bySymbol = (t: any) => trades(t).groupBy('symbol')
const joined = (t: any, other: unknown, options: object, kind = 'join') =>
  trades(t)
    [kind]('j', other, { on: 'symbol', as: 'other', ...options })
    .to('out')
const table = (t: any) => t.table('table', { key: 'symbol', ...timed })

it.each<[string, (t: any) => unknown]>([
  ['names the field "symbl", and its rows have only symbol, ts, price, size', (t) => trades(t).groupBy('symbl')],
  ['names the field "prize"', (t) => bySymbol(t).aggregate('a', { x: untyped.sum('prize') })],
  ['names the field "prize"', (t) => bySymbol(t).aggregate('a', { x: untyped.top(3, 'prize') })],
  ['names the field "windowStart"', (t) => trades(t).to('out', Candle)],
  ['has no option "tiem". Did you mean "time"? It takes time, grace', (t) => t.source('in', { tiem: 'ts' })],
  ['The source "in" has no option "key"', (t) => t.source('in', { key: 'id' })],
  ['has no option "withn"', (t) => joined(t, t.source('other', timed), { withn: [0, 1] })],
  ['has no option "timeZone"', () => tumbling('1d', { timeZone: 'UTC' } as never)],
  ['tumbling takes its options as an object', () => tumbling('1d', 'UTC' as never)],
  ['has no option "step"', () => count(3, { step: 1 } as never)],
  ['agg.count takes its options as an object', () => untyped.count(() => true)],
  ['has no option "filter"', () => untyped.sum('size', { filter: () => true })],
  ['has no option "combine"', () => untyped.custom({ init() {}, add() {}, combine() {} })],
  ['has no option "ttl"', (t) => bySymbol(t).dedupe('d', { ttl: '1h' })],
  ['has no option "onTimeout"', (t) => bySymbol(t).process('p', { onRecord() {}, onTimeout() {} })],
  ['has no option "keys"', (t) => trades(t).to('out', Trade, { keys: 'symbol' })],
  ['has no option "retry"', (t) => trades(t).call('c', () => 1, { as: 'x', retry: 3 })],
  ["`ties` is 'include' or 'exclude'", (t) => joined(t, table(t), { ties: false })],
  ['maxAge cannot be negative', (t) => joined(t, table(t), { maxAge: '-1m' })],
  ['a table is joined on its key', (t) => joined(t, table(t), { on: 'size' })],
  ['Use join, leftJoin or antiJoin', (t) => joined(t, table(t), {}, 'outerJoin')],
  ['needs the whole of its input', (t) => joined(t, t.source('other', timed), {})],
  ['closeAfterQuiet', (t) => joined(t, t.source('other', { time: 'ts', grace: 0 }), { within: [0, 1] }, 'leftJoin')],
  ['Name its time field', (t) => t.source('in').groupBy('k').window(session('1m')).aggregate('a', n).to('out')],
  ['would leave records in no window', () => hopping('1m', '1h')],
  ['is not a duration', () => session('5 minutes' as never)],
  ['Unknown time zone', () => tumbling('1d', { zone: 'Mars/Olympus' })],
  ['takes a name first', (t) => bySymbol(t).aggregate(n)],
  ['Two steps are named "a"', (t) => bySymbol(t).aggregate('a', n).groupBy().aggregate('a', n)],
  ['go nowhere', (t) => bySymbol(t).aggregate('a', n)],
  ['early results need', (t) => bySymbol(t).window(session('1m'), { early: true }).aggregate('a', n).to('out')],
])('refuses with: %s', async (message, define) => {
  await expect(drive(define)).rejects.toMatchObject({ name: 'UsageError', message: expect.stringContaining(message) })
})

it.each<[string, object]>([
  ['it set a timer, and has no onTimer', { onRecord: (_: unknown, ctx: any) => ctx.setTimer('t', 5) }],
  ['Only `call` may be asynchronous', { async onRecord() {} }],
  [
    'an instance of URL, which cannot be stored',
    { onRecord: (_: unknown, ctx: any) => Object.assign(ctx, { state: new URL('a:b') }) },
  ],
])('fails a run with: %s', async (message, logic) => {
  const { job } = await drive((t) => t.source('in', timed).groupBy('k').process('p', logic).to('out'))
  await expect(
    job.input('in').send([
      { k: 'a', ts: 1 },
      { k: 'a', ts: 2 },
    ]),
  ).rejects.toThrow(new RegExp(`"p" failed for key "a".*${message}`))
})
