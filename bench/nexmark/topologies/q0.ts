import { topology } from 'tidemark'
import { events } from '../events.js'

/** Pass-through: every bid. */
export default topology('q0', (t) => {
  events(t, 'auction', 'bidder', 'price', 'extra')
    .bids.map(({ auction, bidder, price, ts, extra }) => ({ auction, bidder, price, ts, extra }))
    .to('results')
})
