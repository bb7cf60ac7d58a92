import { agg, topology, tumbling } from 'tidemark'
import { events } from '../events.js'

/** New users: the people who opened an auction in the 10 s in which they joined. */
export default topology('q8', (t) => {
  const { people, auctions } = events(t, 'id', 'name', 'seller')
  const window = tumbling('10s')
  const sellers = auctions.groupBy('seller').window(window).aggregate('sellers', { auctions: agg.count() })

  people
    .join('new-sellers', sellers, { on: { id: 'seller' }, as: 'selling', window })
    .map(({ id, name, windowStart }) => ({ id, name, since: windowStart }))
    .to('results')
})
