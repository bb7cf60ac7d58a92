import { agg, hopping, param, sliding, topology } from 'tidemark'
import { Trade } from '../../schemas/index.js'

/** The highest price of each symbol, or its three highest, in a window that hops each second or that slides. */
export default topology('windows', (t) => {
  const length = t.param('length', param.choice(['10s', '1h'] as const))
  const hops = t.param('kind', param.choice(['hopping', 'sliding'])) === 'hopping'
  const windowed = t
    .source('trades', Trade, { time: 'ts', grace: '5s' })
    .groupBy('symbol')
    .window(hops ? hopping(length, '1s') : sliding(length))

  if (t.param('aggregate', param.choice(['max', 'top'])) === 'max') {
    windowed.aggregate('highest', { high: agg.max('price') }).to('results')
  } else {
    windowed
      .aggregate('highest', { top: agg.top(3, 'price') })
      .map(({ symbol, windowEnd, top }) => ({
        symbol,
        windowEnd,
        high: top[0].price,
        second: top[1]?.price ?? null,
        third: top[2]?.price ?? null,
      }))
      .to('results')
  }
})
