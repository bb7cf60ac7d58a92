import { agg, topology } from 'tidemark'
import { events } from '../events.js'
import { dayOf, high, low, middle } from './shared.js'

/** Channel statistics: the same for each channel, with the minute of its last bid. */
export default topology('q16', (t) => {
  events(t, 'auction', 'bidder', 'price', 'channel')
    .bids.map(({ ts, channel, auction, bidder, price }) => ({
      channel,
      day: dayOf(ts),
      minute: ts - (ts % 60_000),
      auction,
      bidder,
      price,
    }))
    .groupBy('channel', 'day')
    .aggregate('statistics', {
      minute: agg.max('minute'),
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
