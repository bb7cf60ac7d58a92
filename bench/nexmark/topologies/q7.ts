import { agg, topology, tumbling } from 'tidemark'
import { events } from '../events.js'

/** Highest bid: the bids at the highest price of each 10 s. */
export default topology('q7', (t) => {
  events(t, 'auction', 'bidder', 'price', 'extra')
    .bids.groupBy()
    .window(tumbling('10s'))
    .aggregate('highest', { best: agg.top(1, 'price', { withTies: true }) })
    .flatMap(({ best }) => best.map(({ auction, bidder, price, ts, extra }) => ({ auction, bidder, price, ts, extra })))
    .to('results')
})
