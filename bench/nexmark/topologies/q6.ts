import { agg, topology } from 'tidemark'
import { events } from '../events.js'

/** Average selling price by seller: the mean winning bid of their last ten auctions to close. */
export default topology('q6', (t) => {
  const { auctions, bids } = events(t, 'id', 'expires', 'seller', 'auction', 'price')

  // No auction lasts a second.
  bids
    .join('lots', auctions, { on: { auction: 'id' }, as: 'lot', within: ['-1s', '0s'] })
    .filter(({ ts, lot }) => ts <= lot.expires)
    .map(({ auction, price, lot }) => ({ auction, seller: lot.seller, expires: lot.expires, price }))
    .groupBy('auction', 'seller', 'expires')
    .aggregate('winning', { price: agg.max('price') })
    .groupBy('seller')
    .aggregate('latest', { sales: agg.top(10, 'expires') })
    .map(({ seller, sales }) => ({
      seller,
      price: Math.floor(sales.reduce((sum, { price }) => sum + price, 0) / sales.length),
    }))
    .to('results')
})
