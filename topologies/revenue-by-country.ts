import { agg, debezium, topology } from 'tidemark'
import { Customer, Order } from '../schemas/index.js'

/** A view over two tables that Debezium captures. It follows each update and delete, and never shows a sum that was not true. */
export default topology('revenue-by-country', (t) => {
  const orders = t.table('orders', Order, { key: 'id', format: debezium() })
  const customers = t.table('customers', Customer, { key: 'id', format: debezium() })

  const revenue = orders
    .leftJoin('who', customers, { on: { customer: 'id' }, as: 'who' })
    .map(({ status, cents, who }) => ({ status, cents, country: who?.country ?? null }))
    .groupBy('country', 'status')
    .aggregate('revenue', { cents: agg.sum('cents'), least: agg.min('cents') })

  revenue.to('revenue')
  revenue.groupBy('status').top('leaders', 3, { by: '-cents' }).to('leaders')
})
