/** Every operator of the live scenario, and those that need bounded input. */
import { agg, count, topology } from 'tidemark'
import { everyOperator, sourcesOf, toResults } from './every-operator.js'

export default topology('whole-input', (t) => {
  const sources = sourcesOf(t)
  const { orders, clicks } = sources
  const byUser = orders.groupBy('user')
  const rare = (rows: typeof clicks) => rows.filter(({ ts }) => ts % 40 === 0)
  toResults(t, {
    ...everyOperator(sources),
    wholeJoin: orders
      .filter(({ ts }) => ts % 40 === 0)
      .outerJoin('whole-join', rare(clicks), { on: 'user', as: 'click' }),
    wholeGroups: byUser.mapGroups('whole-groups', (rows) => rows.slice(-1), { sortBy: 'amount' }),
    wholeCoGroups: byUser.coGroup('whole-co-groups', rare(clicks).groupBy('user'), (a, b, key) => [
      { ...key, sizes: [a.length, b.length] },
    ]),
    wholeReduce: byUser.reduce('whole-reduce', (best, order) =>
      (order.amount ?? 0) > (best.amount ?? 0) ? order : best,
    ),
    unfilled: byUser.window(count(7)).aggregate('unfilled', { n: agg.count() }),
    repeating: byUser.process('repeating', {
      onRecord: (_order, ctx) => ctx.setTimer('again', ctx.time + 600_000),
      onTimer(id, ctx) {
        ctx.emit({ ...ctx.key, at: ctx.time })
        ctx.setTimer(id, ctx.time + 600_000)
      },
    }),
  })
})
