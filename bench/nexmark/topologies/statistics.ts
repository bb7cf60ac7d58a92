/** What q15, q16 and q17 count: in all, and at three levels of price. */
import { agg } from 'tidemark'

type Bid = { auction: number; bidder: number; price: number }
type Priced = Pick<Bid, 'price'>

const low = { where: ({ price }: Priced) => price < 10_000 }
const middle = { where: ({ price }: Priced) => price >= 10_000 && price < 1_000_000 }
const high = { where: ({ price }: Priced) => price >= 1_000_000 }

export const bidCounts = {
  bids: agg.count<Priced>(),
  lowBids: agg.count(low),
  middleBids: agg.count(middle),
  highBids: agg.count(high),
}

export const distinctCounts = {
  bidders: agg.countDistinct<Bid>('bidder'),
  lowBidders: agg.countDistinct<Bid>('bidder', low),
  middleBidders: agg.countDistinct<Bid>('bidder', middle),
  highBidders: agg.countDistinct<Bid>('bidder', high),
  auctions: agg.countDistinct<Bid>('auction'),
  lowAuctions: agg.countDistinct<Bid>('auction', low),
  middleAuctions: agg.countDistinct<Bid>('auction', middle),
  highAuctions: agg.countDistinct<Bid>('auction', high),
}

export const dayOf = (ts: number): number => ts - (ts % 86_400_000)
