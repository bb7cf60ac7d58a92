/** The bundled view, and on the same tables an outer join and an anti join with a decimal and a large column. */
import { createHash } from 'node:crypto'
import { debezium, topology } from 'tidemark'
import revenueByCountry from '../../../topologies/revenue-by-country.js'

export default topology('captured-shop', (t) => {
  const tables = new Map(
    ['orders', 'customers'].map((name) => [name, t.table<any>(name, { key: 'id', format: debezium() })]),
  )
  revenueByCountry.define({ ...t, table: ((name: string) => tables.get(name)) as any })
  const [orders, customers] = tables.values()
  orders
    .outerJoin('pairs', customers, { on: { customer: 'id' }, as: 'who' })
    .map(({ id, price, who }) => ({
      ...{
        id: id ?? null,
        who: who?.id ?? null,
        price: price ? String(price) : null,
        notes: who?.notes.length ?? null,
      },
      hash: who && createHash('md5').update(who.notes).digest('hex'),
    }))
    .to('pairs')
  customers
    .antiJoin('idle', orders, { on: { id: 'customer' } })
    .map(({ id }) => ({ id }))
    .to('idle')
})
