import { topology } from 'tidemark'
import { events } from '../events.js'

/** Selection: the bids on some auctions. */
export default topology('q2', (t) => {
  events(t, 'auction', 'price')
    .bids.filter(({ auction }) => auction % 123 === 0)
    .map(({ auction, price }) => ({ auction, price }))
    .to('results')
})
