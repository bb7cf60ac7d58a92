import { agg, csv, topology } from 'tidemark'

/** Each stock's first, last, least and greatest price. With no time, first and last go by the order of the file. */
export default topology('prices', (t) => {
  t.source<{ stock: string; price: number }>('trades', { format: csv({ numbers: ['price'] }) })
    .groupBy('stock')
    .aggregate('range', {
      open: agg.first('price'),
      close: agg.last('price'),
      low: agg.min('price'),
      high: agg.max('price'),
    })
    .to('prices', { format: csv({ columns: ['stock', 'open', 'close', 'low', 'high'] }) })
})
