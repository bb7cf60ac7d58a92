import { topology } from 'tidemark'
import { Quote, QuotedTrade, Trade } from '../schemas/index.js'

/** Each trade with each quote of its symbol from 1 s before it up to its own time, both ends included. */
export default topology('quoted-trades', (t) => {
  const trades = t.source('trades', Trade, { time: 'ts', grace: '5s' })
  const quotes = t.source('quotes', Quote, { time: 'ts', grace: '5s' })

  trades
    .join('recent-quotes', quotes, { on: 'symbol', as: 'quote', within: ['-1s', '0s'] })
    .map(({ symbol, ts, price, size, quote }) => ({
      symbol,
      ts,
      price,
      size,
      quoteTs: quote.ts,
      bid: quote.bid,
      ask: quote.ask,
    }))
    .to('quoted-trades', QuotedTrade)
})
