import { agg, topology } from 'tidemark'

/** A lifetime total for each customer. */
export default topology('spending', (t) => {
  t.source<{ ts: number; customer: string; cents: number }>('orders', { time: 'ts' })
    .groupBy('customer')
    .aggregate('spent', { cents: agg.sum('cents') })
    .to('totals')
})
