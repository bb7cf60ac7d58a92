import { agg, topology } from 'tidemark'
import { events } from '../events.js'

/** Winning bids: each auction with its highest bid, of which the earliest wins. */
export default topology('q9', (t) => {
  const { auctions, bids } = events(
    t,
    'id',
    'itemName',
    'description',
    'initialBid',
    'reserve',
    'expires',
    'seller',
    'category',
    'auction',
    'bidder',
    'price',
    'extra',
  )

  // No auction lasts a second.
  bids
    .join('lots', auctions, { on: { auction: 'id' }, as: 'lot', within: ['-1s', '0s'] })
    .filter(({ ts, lot }) => ts <= lot.expires)
    .groupBy('auction')
    .aggregate('winning', { best: agg.top(1, 'price') })
    .map(({ best: [{ auction, bidder, price, ts, extra, lot }] }) => {
      const { itemName, description, initialBid, reserve, expires, seller, category } = lot
      return {
        auction,
        bidder,
        price,
        ts,
        extra,
        itemName,
        description,
        initialBid,
        reserve,
        opened: lot.ts,
        expires,
        seller,
        category,
        auctionExtra: lot.extra,
      }
    })
    .to('results')
})
