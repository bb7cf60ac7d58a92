import { agg, topology } from 'tidemark'

/** One entry of long-lived state for each key. */
export default topology('totals', (t) => {
  t.source<{ key: string; value: number }>('events')
    .groupBy('key')
    .aggregate('total', { n: agg.count(), sum: agg.sum('value') })
    .to('totals')
})
