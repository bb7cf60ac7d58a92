import { agg, topology } from 'tidemark'
import { events } from '../events.js'
import { dayOf, high, low, middle } from './shared.js'

/** Auction statistics: each day's bids on an auction, and their prices. */
export default topology('q17', (t) => {
  events(t, 'auction', 'price')
    .bids.map(({ ts, auction, price }) => ({ auction, day: dayOf(ts), price }))
    .groupBy('auction', 'day')
    .aggregate('statistics', {
      bids: agg.count(),
      lowBids: agg.count(low),
      middleBids: agg.count(middle),
      highBids: agg.count(high),
      minPrice: agg.min('price'),
      maxPrice: agg.max('price'),
      avgPrice: agg.avg('price'),
      sumPrice: agg.sum('price'),
    })
    .map((row) => ({ ...row, avgPrice: Math.floor(row.avgPrice) }))
    .to('results')
})
