import { topology } from 'tidemark'
import { events } from '../events.js'

/** Last bid: each bidder's latest on each auction. */
export default topology('q18', (t) => {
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
    .toTable('last', { key: ['auction', 'bidder'] })
    .to('results')
})
