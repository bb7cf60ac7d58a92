/** Jobs of other shapes than the bundled two, as users would write them. `--param shape=NAME` picks one. */
import { agg, hopping, param, type Stream, session, type TopologyBuilder, topology, tumbling } from 'tidemark'
import { Candle, Quote, QuotedTrade, Trade } from '../../schemas/index.js'

const TIME = { time: 'ts', grace: '5s' } as const

const ohlcv = (trades: Stream<Trade>, window: ReturnType<typeof session>): void =>
  trades
    .groupBy('symbol')
    .window(window)
    .aggregate('ohlcv', {
      open: agg.first('price'),
      high: agg.max('price'),
      low: agg.min('price'),
      close: agg.last('price'),
      volume: agg.sum('size'),
    })
    .to('results', Candle)

const quoted = (joined: Stream<Trade & { quote: Quote }>): void =>
  joined
    .map(({ symbol, ts, price, size, quote }) => ({
      symbol,
      ts,
      price,
      size,
      quoteTs: quote.ts,
      bid: quote.bid,
      ask: quote.ask,
    }))
    .to('results', QuotedTrade)

const prepared = (trades: Stream<Trade>): Stream<Trade> =>
  trades.filter((trade) => trade.size > 10).map((trade) => ({ ...trade, price: trade.price * 2 }))

const SHAPES: Record<string, (trades: Stream<Trade>, t: TopologyBuilder) => void> = {
  'mapped-candles': (trades) => ohlcv(prepared(trades), tumbling('1m')),

  'mapped-join': (trades, t) =>
    quoted(
      prepared(trades).join('quoted', t.source('quotes', Quote, TIME), {
        on: 'symbol',
        as: 'quote',
        within: ['-1s', '0s'],
      }),
    ),

  'hopping-top': (trades) =>
    trades
      .groupBy('symbol')
      .window(hopping('5m', '1m'))
      .aggregate('dearest', { top: agg.top(3, 'price') })
      .flatMap(({ top }) => top)
      .to('results', Trade),

  sessions: (trades) => ohlcv(trades, session('2s')),

  'as-of': (trades, t) =>
    quoted(trades.join('quoted', t.table('quotes', Quote, { key: 'symbol', ...TIME }), { on: 'symbol', as: 'quote' })),

  process: (trades) =>
    trades
      .groupBy('symbol')
      .process<number, Trade>('upticks', {
        onRecord(trade, context) {
          if (trade.price > (context.state ?? Infinity)) context.emit(trade)
          context.state = trade.price
        },
      })
      .to('results', Trade),

  stateless: (trades) => trades.to('results', Trade),

  /** Each record goes to the task of its symbol, and gives one result there. */
  shuffled: (trades, t) =>
    trades
      .leftJoin('known', t.table('quotes', Quote, { key: 'symbol' }), { on: 'symbol', as: 'quote' })
      .to('results', Trade),
}

export default topology('shapes', (t) => {
  SHAPES[t.param('shape', param.choice(Object.keys(SHAPES)))](t.source('trades', Trade, TIME), t)
})
