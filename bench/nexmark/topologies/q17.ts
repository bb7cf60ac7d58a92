import { agg, topology } from 'tidemark'
import { events } from '../events.js'
import { bidCounts, dayOf } from './statistics.js'

/** Auction statistics: each day's bids on an auction, and their prices. */
export default topology('q17', (t) => {
  events(t, 'auction', 'price')
    .bids.map(({ ts, auction, price }) => ({ auction, day: dayOf(ts), price }))
    .groupBy('auction', 'day')
    .aggregate('statistics', {
      ...bidCounts,
      minPrice: agg.min('price'),
      maxPrice: agg.max('price'),
      avgPrice: agg.avg('price'),
      sumPrice: agg.sum('price'),
    })
    .map((row) => ({ ...row, avgPrice: Math.floor(row.avgPrice) }))
    .to('results')
})
