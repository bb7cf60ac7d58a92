import { topology } from 'tidemark'
import { events } from '../events.js'

/** Top prices: the ten highest bids on each auction, by rank. */
export default topology('q19', (t) => {
  events(t, 'auction', 'bidder', 'price', 'channel', 'url', 'extra')
    .bids.map(({ auction, bidder, price, channel, url, ts, extra }) => ({
      auction,
      bidder,
      price,
      channel,
      url,
      ts,
      extra,
    }))
    .groupBy('auction')
    .top('highest', 10, { by: '-price' })
    .to('results')
})
