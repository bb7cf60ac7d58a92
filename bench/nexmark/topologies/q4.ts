import { agg, topology } from 'tidemark'
import { events } from '../events.js'
import { validBids } from './shared.js'

/** Average price for a category: the mean of its winning bids. */
export default topology('q4', (t) => {
  const { auctions, bids } = events(t, 'id', 'expires', 'category', 'auction', 'price')

  validBids(bids, auctions)
    .map(({ auction, price, lot }) => ({ auction, category: lot.category, price }))
    .groupBy('auction', 'category')
    .aggregate('winning', { price: agg.max('price') })
    .groupBy('category')
    .aggregate('mean', { price: agg.avg('price') })
    .map(({ category, price }) => ({ category, price: Math.floor(price) }))
    .to('results')
})
