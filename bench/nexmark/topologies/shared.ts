/** What several queries have in common. */
import type { Stream } from 'tidemark'
import type { Auction, Bid } from '../events.js'

type Placed = Pick<Bid, 'ts' | 'auction'>
type Opened = Pick<Auction, 'ts' | 'id' | 'expires'>

/** The bids that came while their auction was open, each with that auction as its `lot`. No auction lasts a second. */
export function validBids<B extends Placed, A extends Opened>(bids: Stream<B>, auctions: Stream<A>) {
  return (bids as Stream<Placed>)
    .join('lots', auctions as Stream<Opened>, { on: { auction: 'id' }, as: 'lot', within: ['-1s', '0s'] })
    .filter(({ ts, lot }) => ts <= lot.expires) as unknown as Stream<B & { lot: A }>
}

export const dayOf = (ts: number): number => ts - (ts % 86_400_000)

type Priced = Pick<Bid, 'price'>

export const low = { where: ({ price }: Priced) => price < 10_000 }
export const middle = { where: ({ price }: Priced) => price >= 10_000 && price < 1_000_000 }
export const high = { where: ({ price }: Priced) => price >= 1_000_000 }
