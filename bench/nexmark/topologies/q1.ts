import { topology } from 'tidemark'
import { events } from '../events.js'

/** Currency conversion: every bid, in euros. */
export default topology('q1', (t) => {
  events(t, 'auction', 'bidder', 'price', 'extra')
    .bids.map(({ auction, bidder, price, ts, extra }) => ({ auction, bidder, price: (price * 908) / 1000, ts, extra }))
    .to('results')
})
