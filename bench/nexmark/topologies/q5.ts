import { agg, hopping, topology, tumbling } from 'tidemark'
import { events } from '../events.js'

/** Hot items: every 2 s, the auctions with the most bids in the last 10 s. */
export default topology('q5', (t) => {
  events(t, 'auction')
    .bids.groupBy('auction')
    .window(hopping('10s', '2s'))
    .aggregate('counts', { bids: agg.count() })
    .groupBy()
    .window(tumbling('2s'))
    .aggregate('hottest', { best: agg.top(1, 'bids', { withTies: true }) })
    .flatMap(({ best }) => best.map(({ windowStart, auction, bids }) => ({ since: windowStart, auction, bids })))
    .to('results')
})
