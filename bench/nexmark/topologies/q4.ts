import { agg, topology } from 'tidemark'
import { events } from '../events.js'

/** Average price for a category: the mean of its winning bids. */
export default topology('q4', (t) => {
  const { auctions, bids } = events(t, 'id', 'expires', 'category', 'auction', 'price')

  // No auction lasts a second.
  bids
    .join('lots', auctions, { on: { auction: 'id' }, as: 'lot', within: ['-1s', '0s'] })
    .filter(({ ts, lot }) => ts <= lot.expires)
    .map(({ auction, price, lot }) => ({ auction, category: lot.category, price }))
    .groupBy('auction', 'category')
    .aggregate('winning', { price: agg.max('price') })
    .groupBy('category')
    .aggregate('mean', { price: agg.avg('price') })
    .map(({ category, price }) => ({ category, price: Math.floor(price) }))
    .to('results')
})
