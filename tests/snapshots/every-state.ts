/** Every operator that runs live, and every table step. With `--param most=true` the table `spent` has one more column. */
import { agg, param, topology } from 'tidemark'
import { everyOperator, sourcesOf, toResults } from '../support/scenarios/every-operator.js'

export default topology('every-state', (t) => {
  const sources = sourcesOf(t)
  const { orders, prices } = sources
  const most = t.param('most', param.boolean({ default: false }))
  const remembered = orders.groupBy('user').process('remembered', {
    onRecord({ item, ts }, ctx) {
      const seen = ctx.map<string, number>('seen')
      ctx.emit({ ts, before: seen.get(item) ?? null })
      seen.set(item, ts)
    },
  })
  toResults(t, { ...everyOperator(sources), remembered })

  const columns = {
    units: agg.sum('quantity'),
    items: agg.countDistinct('item'),
    ...(most && { most: agg.max('amount') }),
  }
  orders
    .groupBy('user')
    .aggregate('spent', columns as any)
    .to('spent')
  orders
    .toTable('latest', { key: 'user' })
    .leftJoin('with-price', prices, { on: 'item', as: 'price' })
    .groupBy('item')
    .aggregate('by-item', { users: agg.count(), least: agg.min('price.price') })
    .groupBy()
    .top('leaders', 3, { by: '-users' })
    .to('leaders')
})
