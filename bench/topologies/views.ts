import { agg, json, schema, topology } from 'tidemark'

const Order = schema<{ id: string; customer: string | null; status: string; cents: number }>({
  type: 'record',
  name: 'Order',
  fields: [
    { name: 'id', type: 'string' },
    { name: 'customer', type: ['null', 'string'] },
    { name: 'status', type: 'string' },
    { name: 'cents', type: 'int' },
  ],
})

const Customer = schema<{ id: string; country: string }>({
  type: 'record',
  name: 'Customer',
  fields: [
    { name: 'id', type: 'string' },
    { name: 'country', type: 'string' },
  ],
})

/** The number and the sum of orders, by their customer's country and their status. */
export default topology('views', (t) => {
  const customers = t.table('customers', Customer, { key: 'id', format: json() })
  t.table('orders', Order, { key: 'id', format: json() })
    .join('who', customers, { on: { customer: 'id' }, as: 'who' })
    .map(({ status, cents, who }) => ({ country: who.country, status, cents }))
    .groupBy('country', 'status')
    .aggregate('sums', { n: agg.count(), cents: agg.sum('cents') })
    .to('sales')
})
