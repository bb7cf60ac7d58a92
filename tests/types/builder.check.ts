/** Compiled, never run. Each `@ts-expect-error` is a mistake that must not compile. */
import {
  agg,
  csv,
  type Decimal,
  hopping,
  param,
  type Stream,
  schema,
  session,
  type Table,
  topology,
  tumbling,
} from 'tidemark'
import { testDriver } from 'tidemark/testing'
import { Candle, Flight, Payment, Quote, RecentPayments, Trade, VelocityAlert } from '../../schemas/index.js'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
type RowOf<S> = S extends Stream<infer R> ? R : S extends Table<infer R> ? R : never
/** `rows(stream).are<Row>(true)` compiles only if that is exactly their type. */
declare function rows<S>(stream: S): { are<R>(same: Same<RowOf<S>, R>): void }
declare function field<S, K extends keyof RowOf<S>>(stream: S, name: K): { is<V>(same: Same<RowOf<S>[K], V>): void }

const Customer = schema<{ id: bigint; name: string }>({ type: 'record', name: 'Customer', fields: [] })
const Order = schema<{ customerId: bigint; total: Decimal }>({ type: 'record', name: 'Order', fields: [] })
declare function score(row: Trade, signal: AbortSignal, key: string): Promise<number>

const job = topology('types', (t) => {
  const trades = t.source('trades', Trade, { time: 'ts', grace: '5s' })
  const quotes = t.source('quotes', Quote, { time: 'ts', grace: '5s' })
  const bySymbol = trades.groupBy('symbol')

  const visits = t.source<{ who: { id: bigint; home: { town: string } | null }; tags: string[] }>('visits')
  const byTown = visits.groupBy('who.home.town').aggregate('towns', { top: agg.max('who.id') })
  rows(byTown).are<{ 'who.home.town': string | null; top: bigint }>(true)
  // @ts-expect-error a path must lead to a field
  visits.groupBy('who.town')

  const candles = bySymbol.window(tumbling('1m')).aggregate('a', { open: agg.first('price'), n: agg.count() })
  rows(candles).are<{ symbol: string; windowStart: number; windowEnd: number; open: number; n: number }>(true)
  bySymbol.window(tumbling('1d', { zone: 'America/New_York' }))
  bySymbol.window(session('30m'))
  bySymbol.window(hopping('1h', '5m'))

  const within = ['-1s', '0s'] as const
  field(trades.join('j', quotes, { on: 'symbol', as: 'quote', within: ['-1s', '0s'] }), 'quote').is<Quote>(true)
  field(trades.leftJoin('j', quotes, { on: 'symbol', as: 'quote', within }), 'quote').is<Quote | null>(true)
  field(trades.outerJoin('j', quotes, { on: 'symbol', as: 'q', within }), 'price').is<number | null | undefined>(true)
  field(trades.join('j', quotes, { on: 'symbol', as: 'q', window: tumbling('1m') }), 'windowEnd').is<number>(true)
  rows(trades.antiJoin('j', quotes, { on: 'symbol', within })).are<Trade>(true)

  const orders = t.source('orders', Order)
  const customers = t.table('customers', Customer, { key: 'id' })
  const who = orders.leftJoin('who', customers, { on: { customerId: 'id' }, as: 'customer' })
  field(who, 'customer').is<{ id: bigint; name: string } | null>(true)
  const totals = orders.groupBy().aggregate('a', { total: agg.sum('total'), id: agg.max('customerId') })
  rows(totals).are<{ total: Decimal; id: bigint }>(true)

  const book = quotes.groupBy('symbol').aggregate('book', { bid: agg.last('bid', { where: (q) => q.bid > 0 }) })
  const priced = trades.leftJoin('priced', book, { on: 'symbol', as: 'book', maxAge: '1m', ties: 'exclude' })
  field(priced, 'book').is<{ symbol: string; bid: number | null } | null>(true)

  const lists = bySymbol.aggregate('a', {
    top: agg.top(3, 'price'),
    tied: agg.bottom(1, 'price', { withTies: true, where: (trade) => trade.size > 0 }),
    sizes: agg.collect('size'),
    own: agg.custom({ init: () => 0, add: (sum, trade) => sum + trade.size, result: String }),
  })
  rows(lists).are<{ symbol: string; top: Trade[]; tied: Trade[]; sizes: number[]; own: string }>(true)

  const shared = { n: agg.count(), total: agg.sum('size') }
  field(bySymbol.aggregate('a', shared), 'total').is<number | bigint | null>(true)

  const scored = trades.call('score', (row, { signal, idempotencyKey }) => score(row, signal, idempotencyKey), {
    as: 'score',
    concurrency: 32,
    timeout: '300ms',
  })
  field(scored, 'score').is<number>(true)
  rows(trades.pipe('big', (all) => all.map(({ size }) => ({ size })))).are<{ size: number }>(true)

  const cards = t.source('payments', Payment).groupBy('card')
  cards
    .process('velocity', { state: RecentPayments, output: VelocityAlert, ttl: '1h', onRecord() {}, onTimer() {} })
    .to('alerts', VelocityAlert, { key: 'card' })

  t.source('rows', { time: 'ts' }).groupBy('key').aggregate('n', { n: agg.count() }).to('counts')
  t.table('rates', { key: 'currency', time: 'ts' })
  t.source('flights', Flight, { time: (f) => f.dep_ts ?? f.year, format: csv({ nulls: ['NA'] }) })
  field(t.source('loose').convert({ n: 'long?' }), 'n').is<bigint | null>(true)

  // @ts-expect-error a misspelt time field
  t.source('x', Trade, { time: 'tz' })
  // @ts-expect-error a duration with no unit
  t.source('x', Trade, { grace: '5' })
  // @ts-expect-error a misspelt table key
  t.table('x', Customer, { key: 'ident' })
  // @ts-expect-error a misspelt group key
  trades.groupBy('symbl')
  // @ts-expect-error a misspelt aggregated field
  bySymbol.aggregate('a', { x: agg.max('prize') })
  // @ts-expect-error a sum of text
  bySymbol.aggregate('a', { x: agg.sum('symbol') })
  // @ts-expect-error a ranking by text
  bySymbol.aggregate('a', { x: agg.top(1, 'symbol') })
  // @ts-expect-error a field that the rows lack, in a condition
  bySymbol.aggregate('a', { x: agg.count({ where: (trade) => trade.bid > 0 }) })
  // @ts-expect-error a stateful step with no name
  bySymbol.aggregate({ n: agg.count() })
  // @ts-expect-error a field that the aggregate dropped
  candles.map((candle) => ({ price: candle.price }))
  // @ts-expect-error a sink whose fields are missing
  candles.to('candles', Candle)
  // @ts-expect-error a sink whose field has another type
  trades.map((trade) => ({ ...trade, price: String(trade.price) })).to('out', Trade)
  // @ts-expect-error a null into a field that cannot hold one
  priced.map((trade) => ({ ...trade, price: trade.book?.bid ?? null })).to('out', Trade)
  // @ts-expect-error a misspelt sink key
  trades.to('out', Trade, { key: 'symbl' })
  // @ts-expect-error a join key that one side lacks
  trades.join('j', quotes, { on: 'price', as: 'q', within })
  // @ts-expect-error a misspelt key of the other side
  orders.join('j', customers, { on: { customerId: 'ident' }, as: 'c' })
  // @ts-expect-error a join with nowhere to put the other side
  trades.join('j', quotes, { on: 'symbol', within })
  // @ts-expect-error a join in a window that is not fixed
  trades.join('j', quotes, { on: 'symbol', as: 'q', window: session('1m') })
  // @ts-expect-error the other side of a left join may be null
  who.map((order) => ({ name: order.customer.name }))
  // @ts-expect-error a merge of different rows
  trades.merge(quotes)
  // @ts-expect-error only `call` may be asynchronous
  trades.map(async (trade) => trade)
  // @ts-expect-error a promise is no answer to a filter
  trades.filter(async () => true)
  // @ts-expect-error a branch that was not named
  trades.branch({ big: ({ size }) => size > 100 }).small
  // @ts-expect-error a result that is not of the output's type
  cards.process('p', { output: VelocityAlert, onRecord: (payment, ctx) => ctx.emit(payment) })
  // @ts-expect-error the state may be undefined
  cards.process('p', { state: RecentPayments, onRecord: (_, ctx) => void ctx.state.times })
  // @ts-expect-error a parameter has its type
  t.param('n', param.integer()).toUpperCase()
})

const driver = await testDriver(job)
// @ts-expect-error a test's row that does not fit
await driver.input('trades', Trade).send({ symbol: 'IBM' })
driver.output('candles', Candle).rows()[0].volume satisfies bigint

topology('tables', (t) => {
  const customers = t.table('customers', Customer, { key: 'id' })
  const orders = t.table('orders', Order, { key: 'customerId' })
  const joined = orders.leftJoin('who', customers, { on: { customerId: 'id' }, as: 'who' })
  field(joined, 'who').is<{ id: bigint; name: string } | null>(true)
  const byName = joined.groupBy('who.name')
  field(byName.top('best', 3, { by: '-total' }), 'rank').is<number>(true)
  field(customers.changes(), 'before').is<{ id: bigint; name: string } | null>(true)
  byName.aggregate('a', {
    n: agg.custom({ init: () => 0, add: (n) => n + 1, remove: (n) => n - 1 }),
    most: agg.max('total'),
  })
  // @ts-expect-error it cannot take a row back
  byName.aggregate('a', { n: agg.custom({ init: () => 0, add: (n) => n + 1 }) })
  // @ts-expect-error a table's rows have no order
  byName.aggregate('a', { last: agg.last('total') })
  // @ts-expect-error a table has no windows
  byName.window(tumbling('1m'))
  // @ts-expect-error a table is joined to a table
  orders.join('j', customers.versions(), { on: { customerId: 'id' }, as: 'who' })
  // @ts-expect-error these rows have no key
  orders.flatMap((order) => [order]).groupBy()
})
