import { topology } from 'tidemark'
import { events } from '../events.js'
import { bidCounts, dayOf, distinctCounts } from './statistics.js'

/** Bidding statistics: each day's bids, bidders and auctions, in all and at three levels of price. */
export default topology('q15', (t) => {
  events(t, 'auction', 'bidder', 'price')
    .bids.map(({ ts, auction, bidder, price }) => ({ day: dayOf(ts), auction, bidder, price }))
    .groupBy('day')
    .aggregate('statistics', { ...bidCounts, ...distinctCounts })
    .to('results')
})
