import { topology } from 'tidemark'
import { events } from '../events.js'

/** Expanded bids: those of category 10, each with its auction. Every bid is within a second of its auction's start. */
export default topology('q20', (t) => {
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
    'channel',
    'url',
    'extra',
  )
  const lots = auctions.filter(({ category }) => category === 10)

  bids
    .join('lots', lots, { on: { auction: 'id' }, as: 'lot', within: ['-1s', '1s'] })
    .map(({ auction, bidder, price, channel, url, ts, extra, lot }) => {
      const { itemName, description, initialBid, reserve, expires, seller, category } = lot
      return {
        auction,
        bidder,
        price,
        channel,
        url,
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
