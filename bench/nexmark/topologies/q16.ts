import { agg, topology } from 'tidemark'
import { events } from '../events.js'
import { bidCounts, dayOf, distinctCounts } from './statistics.js'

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
      ...bidCounts,
      ...distinctCounts,
    })
    .to('results')
})
