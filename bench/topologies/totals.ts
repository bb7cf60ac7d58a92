import { readFileSync } from 'node:fs'
import { agg, schema, topology } from 'tidemark'
import { Trade } from '../../schemas/index.js'

const Total = schema<{ symbol: string; n: number; size: number }>(JSON.parse(readFileSync('dev/total.avsc', 'utf8')))

/** A running count and sum for each symbol. */
export default topology('totals', (t) => {
  t.source('trades', Trade)
    .groupBy('symbol')
    .aggregate('sums', { n: agg.count(), size: agg.sum('size') })
    .to('totals', Total)
})
