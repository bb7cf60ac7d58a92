/**
 * Every operator that runs live. Each row of `results` names its step. `totals` and `early` are told of changes, so only the
 * last row of each `id` counts.
 */
import {
  agg,
  count,
  hopping,
  param,
  type Stream,
  schema,
  session,
  sliding,
  type Table,
  type TopologyBuilder,
  topology,
  tumbling,
} from 'tidemark'
import type { Click, Order, Price, User } from './rows.js'

const Purchase = schema<{ user: string; quantity: number }>({
  type: 'record',
  name: 'Purchase',
  fields: [
    { name: 'user', type: 'string' },
    { name: 'quantity', type: 'int' },
  ],
})

export function sourcesOf(t: TopologyBuilder) {
  const timed = { time: 'ts', grace: '30s', closeAfterQuiet: false } as const
  return {
    orders: t.source<Order>('orders', timed).convert({ quantity: 'integer' }),
    clicks: t.source<Click>('clicks', timed),
    prices: t.table<Price>('prices', { key: 'item', ...timed }),
    users: t.table<User>('users', { key: 'id' }),
  }
}

/** With `--param die-after=N` the process is killed outright as it makes its Nth result, however busy the machine is. */
export function toResults(t: TopologyBuilder, steps: Record<string, Stream<any> | Table<any>>): void {
  let left = t.param('die-after', param.integer({ default: 0 }))
  const [first, ...others] = Object.entries(steps).map(([step, rows]) => rows.map((row) => ({ step, ...row })))
  first
    .merge(...others)
    .filter(() => --left !== 0 || process.kill(process.pid, 'SIGKILL'))
    .to('results')
}

export function everyOperator({
  orders,
  clicks,
  prices,
  users,
}: ReturnType<typeof sourcesOf>): Record<string, Stream<any> | Table<any>> {
  const byUser = orders.groupBy('user')
  const some = { n: agg.count(), total: agg.sum('amount'), last: agg.last('item') }
  const near = { on: 'user', as: 'click', within: ['-20s', '10s'] } as const
  const { large, rest } = orders
    .assert(({ quantity }) => quantity > 0, 'no quantity')
    .branch({ large: ({ quantity }) => quantity > 2 })
  const running = clicks.groupBy('user').aggregate('running', { seen: agg.count() })

  const totals = byUser.aggregate('totals', some).map((row) => ({ id: row.user, ...row }))
  totals.to('totals')
  byUser
    .window(tumbling('30m'), { early: true })
    .aggregate('early', some)
    .map((row) => ({ id: `${row.user} ${row.windowStart}`, ...row }))
    .to('early')

  return {
    diamond: large
      .flatMap((order) => [order, { ...order, item: 'gift' }])
      .merge(rest.filter(({ amount }) => amount !== null))
      .pipe('all', (all) =>
        all
          .groupBy('user')
          .window(tumbling('20m'))
          .aggregate('items', { items: agg.collect('item') }),
      ),
    aggregates: byUser.window(hopping('25m', '10m')).aggregate('aggregates', {
      ...some,
      mean: agg.avg('amount'),
      least: agg.min('amount'),
      most: agg.max('amount', { where: ({ quantity }) => quantity > 1 }),
      first: agg.first('amount'),
      top: agg.top(2, 'amount'),
      bottom: agg.bottom(1, 'amount'),
      items: agg.countDistinct('item'),
      units: agg.custom({ init: () => 0, add: (sum, { quantity }) => sum + quantity, merge: (a, b) => a + b }),
    }),
    days: byUser.window(tumbling('1d', { zone: 'America/New_York' })).aggregate('days', some),
    sessions: byUser
      .window(session('2m'))
      .aggregate('sessions', some)
      .groupBy('user')
      .window(tumbling('1h'))
      .aggregate('sessions-an-hour', { sessions: agg.count(), sizes: agg.collect('n') }),
    sliding: byUser.window(sliding('3m')).aggregate('sliding', some),
    // Only bounded input closes the windows that are not full.
    counted: byUser
      .window(count(4, { every: 2 }))
      .aggregate('counted', some)
      .filter(({ n }) => n === 4),
    reduced: byUser
      .window(tumbling('15m'))
      .reduce('reduced', (state, { item }) => ({ path: state.path + item }), { path: '' }),
    groups: byUser.window(tumbling('15m')).mapGroups('groups', (rows) => rows.slice(0, 2), { sortBy: '-amount' }),
    coGroups: byUser
      .window(tumbling('15m'))
      .coGroup('co-groups', clicks.groupBy('user'), (bought, seen, group) => [
        { ...group, bought: bought.length, pages: seen.map(({ page }) => page) },
      ]),
    inner: orders.join('inner', clicks, near),
    left: orders.leftJoin('left', clicks, near).groupBy('user').dedupe('deduped', { within: '1m' }),
    right: orders.rightJoin('right', clicks, near),
    outer: orders.outerJoin('outer', clicks, near),
    anti: orders.antiJoin('anti', clicks, near),
    windowed: orders.outerJoin('windowed', clicks, { on: 'user', as: 'click', window: tumbling('30s') }),
    tables: orders
      .leftJoin('priced', prices, { on: 'item', as: 'price', maxAge: '5m' })
      .leftJoin('named', users, { on: { user: 'id' }, as: 'who' })
      .join('versions', running, { on: 'user', as: 'clicks', ties: 'exclude' }),
    called: orders
      .reshape(Purchase)
      .call('called', async ({ quantity }) => quantity * 7, { as: 'score' })
      .groupBy('user', 'score')
      .dedupe('first-score'),
    processed: byUser.process<{ n: number }>('processed', {
      ttl: '4m',
      onRecord(_order, ctx) {
        ctx.state = { n: (ctx.state?.n ?? 0) + 1 }
        ctx.setTimer('quiet', ctx.time + 90_000)
      },
      onTimer: (id, ctx) => ctx.emit({ ...ctx.key, id, at: ctx.time, n: ctx.state?.n }),
    }),
  }
}

export default topology('every-operator', (t) => toResults(t, everyOperator(sourcesOf(t))))
