import { agg, topology } from 'tidemark'
import { events } from '../events.js'

/** Top prices: the ten highest bids on each auction, by rank. */
export default topology('q19', (t) => {
  events(t, 'auction', 'bidder', 'price', 'channel', 'url', 'extra')
    .bids.groupBy('auction')
    .aggregate('highest', { best: agg.top(10, 'price') })
    .flatMap(({ best }) =>
      best.map(({ auction, bidder, price, channel, url, ts, extra }, at) => ({
        auction,
        bidder,
        price,
        channel,
        url,
        ts,
        extra,
        place: at + 1,
      })),
    )
    .to('results', { key: ['auction', 'place'] })
})
