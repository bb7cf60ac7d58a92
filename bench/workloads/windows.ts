/** Long windows beside short ones. The input spans many hours, so that both give about as many results. */
import { START, trades } from '../../dev/market-data.js'
import { type Input, scaled, type Workload } from '../workload.js'
import { TRADE_COLUMNS } from './market.js'

const SYMBOLS = 10
const TRADE_EVERY_MS = 100
const HOP_MS = 1000
const LENGTHS_MS = { '10s': 10_000, '1h': 3_600_000 }

const input: Input = {
  name: 'slow-trades',
  count: scaled(600_000),
  *rows() {
    for (const trade of trades(input.count, SYMBOLS))
      yield { ...trade, ts: START + (trade.ts - START) * TRADE_EVERY_MS }
  },
  file: 'csv',
  columns: TRADE_COLUMNS,
}

/** A sliding window ends at each trade. A hopping one ends at each second, where a row with no price is put. */
function sqlOf(kind: string, aggregate: string, lengthMs: number): string {
  const seconds = `SELECT symbol, unnest(range(min(ts) // ${HOP_MS}, (max(ts) + ${lengthMs}) // ${HOP_MS})) * ${HOP_MS} + ${HOP_MS - 1}, NULL
                   FROM trades GROUP BY symbol`
  const rows = kind === 'sliding' ? 'trades' : `(SELECT symbol, ts, price FROM trades UNION ALL ${seconds})`
  const frame = `OVER (PARTITION BY symbol ORDER BY ts RANGE BETWEEN ${lengthMs - 1} PRECEDING AND CURRENT ROW)`
  return `SELECT symbol, ts + 1 windowEnd, best[1] high ${aggregate === 'top' ? ', best[2] AS second, best[3] third' : ''}
          FROM (SELECT *, max(price, 3) ${frame} best FROM ${rows})
          WHERE high IS NOT NULL ${kind === 'hopping' ? 'AND price IS NULL' : ''}`
}

export const WINDOWS: readonly Workload[] = ['hopping', 'sliding'].flatMap((kind) =>
  ['max', 'top'].flatMap((aggregate) =>
    Object.entries(LENGTHS_MS).map(([length, lengthMs]) => ({
      name: `${kind}-${aggregate}-${length}`,
      group: 'windows',
      topology: [
        'bench/topologies/windows.ts',
        ...Object.entries({ kind, aggregate, length }).flatMap(([name, value]) => ['--param', `${name}=${value}`]),
      ],
      inputs: { trades: input },
      sink: 'results',
      sql: sqlOf(kind, aggregate, lengthMs),
    })),
  ),
)
