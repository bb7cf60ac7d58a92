import { agg, topology, tumbling } from 'tidemark'
import { Order, Revenue } from '../schemas/index.js'

export default topology('revenue', (t) => {
  // An order may come up to 10 seconds after later ones, and still count.
  t.source('orders', Order, { time: 'placedAt', grace: '10s' })
    .filter((order) => order.paid)
    .groupBy('shop')
    .window(tumbling('1m'))
    .aggregate('per-minute', { orders: agg.count(), cents: agg.sum('cents') })
    .to('revenue', Revenue)
})
