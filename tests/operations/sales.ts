// One topology, and by its parameters the edits that a team might make to it.
import { agg, param, topology, tumbling } from 'tidemark'

export interface Sale {
  shop: string
  ts: number
  cents: number
}

export default topology('sales', (t) => {
  const size = t.param('size', param.duration({ default: '10s' }))
  const parts = t.param('parts', param.string({ default: 'sums' })).split(',')
  const strict = t.param('strict', param.boolean({ default: false }))

  const sales = t.source<Sale>('sales', { time: 'ts', grace: '0s' }).map((sale) => {
    if (strict && sale.cents < 0) throw new Error('a refund')
    return sale
  })
  const cents = { cents: agg.sum<Sale, 'cents'>('cents'), first: agg.first<Sale, 'cents'>('cents') }
  const byShop = sales.groupBy('shop')
  if (parts.includes('sums')) byShop.window(tumbling(size)).aggregate('sum', cents).to('sums')
  if (parts.includes('counts')) byShop.window(tumbling('20s')).aggregate('count', { n: agg.count() }).to('counts')
  if (parts.includes('totals')) byShop.aggregate('total', cents).to('totals')
  if (parts.includes('copies')) sales.to('copies')
})
