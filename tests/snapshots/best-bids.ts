/** A stream's `top`. Each lot's rows have a field of their own, so no two tasks store the same shapes. */
import { topology } from 'tidemark'

export default topology('best-bids', (t) => {
  t.source<{ ts: number; lot: number; price: number }>('bids', { time: 'ts' })
    .map((bid) => ({ ...bid, [`note${bid.lot}`]: `at ${bid.ts}` }))
    .groupBy('lot')
    .top('best', 3, { by: '-price' })
    .map((bid: any) => ({ lot: bid.lot, rank: bid.rank, price: bid.price, note: bid[`note${bid.lot}`] }))
    .to('best')
})
