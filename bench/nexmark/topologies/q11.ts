import { agg, session, topology } from 'tidemark'
import { events } from '../events.js'

/** User sessions: the number of bids in each, until a pause of 10 s. */
export default topology('q11', (t) => {
  events(t, 'bidder')
    .bids.groupBy('bidder')
    .window(session('10s'))
    .aggregate('sessions', { bids: agg.count() })
    .map(({ bidder, bids, windowStart, windowEnd }) => ({ bidder, bids, since: windowStart, ended: windowEnd }))
    .to('results')
})
