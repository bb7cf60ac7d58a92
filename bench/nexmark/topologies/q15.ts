import { agg, topology } from 'tidemark'
import { events } from '../events.js'
import { dayOf, high, low, middle } from './shared.js'

/** Bidding statistics: each day's bids, bidders and auctions, in all and at three levels of price. */
export default topology('q15', (t) => {
  events(t, 'auction', 'bidder', 'price')
    .bids.map(({ ts, auction, bidder, price }) => ({ day: dayOf(ts), auction, bidder, price }))
    .groupBy('day')
    .aggregate('statistics', {
      bids: agg.count(),
      lowBids: agg.count(low),
      middleBids: agg.count(middle),
      highBids: agg.count(high),
      bidders: agg.countDistinct('bidder'),
      lowBidders: agg.countDistinct('bidder', low),
      middleBidders: agg.countDistinct('bidder', middle),
      highBidders: agg.countDistinct('bidder', high),
      auctions: agg.countDistinct('auction'),
      lowAuctions: agg.countDistinct('auction', low),
      middleAuctions: agg.countDistinct('auction', middle),
      highAuctions: agg.countDistinct('auction', high),
    })
    .to('results')
})
