/** The workloads over trades and quotes. The inputs of the windows and the join keep the fastest engine busy for 10 s. */
import { quotes, START, trades } from '../../dev/market-data.js'
import { Random } from '../../dev/random.js'
import { CLOSING_MARK } from '../topics.js'
import { type Input, scaled, type Workload } from '../workload.js'

const GENERATORS = { trades, quotes }

export const TRADE_COLUMNS = { symbol: 'VARCHAR', ts: 'BIGINT', price: 'DOUBLE', size: 'INTEGER' }
const QUOTE_COLUMNS = { symbol: 'VARCHAR', ts: 'BIGINT', bid: 'DOUBLE', ask: 'DOUBLE' }

function market(name: keyof typeof GENERATORS, rows: number, symbols: number): Input {
  const count = scaled(rows)
  return {
    name,
    count,
    rows: () => GENERATORS[name](count, symbols),
    file: 'csv',
    key: 'symbol',
    ...(name === 'trades' ? { avro: 'trade', columns: TRADE_COLUMNS } : { avro: 'quote', columns: QUOTE_COLUMNS }),
    closing: { symbol: CLOSING_MARK + name, ts: START + count + 86_400_000, price: 1, size: 100, bid: 1, ask: 1 },
  }
}

/** Each symbol trades twice, at random places. */
function twiceEach(symbols: number): Input {
  return {
    ...market('trades', 0, symbols),
    count: 2 * symbols,
    closing: undefined,
    *rows() {
      const random = new Random(1)
      const left = new Int32Array(2 * symbols).map((_, place) => place >> 1)
      let count = left.length
      for (const trade of trades(count, symbols)) {
        const place = random.int(0, --count)
        yield { ...trade, symbol: `S${left[place]}` }
        left[place] = left[count]
      }
    },
  }
}

const OHLCV =
  'arg_min(price, ts) "open", max(price) high, min(price) low, arg_max(price, ts) "close", sum(size)::BIGINT volume'
const QUOTED = 't.symbol, t.ts, t.price, t.size, q.ts quoteTs, q.bid, q.ask'
const PREPARED = '(SELECT symbol, ts, price * 2 price, size FROM trades WHERE size > 10)'
const BY_SYMBOL = 'OVER (PARTITION BY symbol ORDER BY ts)'

const candlesOf = (trades: string): string =>
  `SELECT symbol, ts // 60000 * 60000 windowStart, windowStart + 60000 windowEnd, ${OHLCV} FROM ${trades} GROUP BY symbol, windowStart`

/** An equality on a one-second bucket is far faster than DuckDB's range join. */
const joinOf = (trades: string): string =>
  `SELECT ${QUOTED} FROM (SELECT *, ts // 1000 bucket FROM ${trades}) t
   JOIN (SELECT *, ts // 1000 + unnest([0, 1]) bucket FROM quotes) q
   ON t.symbol = q.symbol AND t.bucket = q.bucket AND q.ts BETWEEN t.ts - 1000 AND t.ts`

const candles = (name: string, input: Input): Workload => ({
  name,
  topology: ['candles'],
  inputs: { trades: input },
  sink: 'candles',
  avro: 'candle',
  sql: candlesOf('trades'),
  peers: { flink: { job: 'candles' }, 'kafka-streams': { job: 'candles' } },
})

export const narrow = candles('narrow', market('trades', 130_000_000, 1000))

/** For the replays from Parquet, of which one reads it ten times over. */
export const shortNarrow = candles('narrow', market('trades', 14_000_000, 1000))

export const wide = candles('wide', market('trades', 18_000_000, 100_000))

export const join: Workload = {
  name: 'join',
  topology: ['quoted-trades'],
  inputs: { trades: market('trades', 7_200_000, 1000), quotes: market('quotes', 7_200_000, 1000) },
  sink: 'quoted-trades',
  avro: 'quoted-trade',
  sql: joinOf('trades'),
  peers: { flink: { job: 'join' }, 'kafka-streams': { job: 'join' } },
}

export const totals: Workload = {
  name: 'totals',
  topology: ['bench/topologies/totals.ts'],
  inputs: { trades: twiceEach(scaled(4_500_000)) },
  sink: 'totals',
  avro: 'total',
  isTable: true,
  sql: 'SELECT symbol, count(*) n, sum(size)::BIGINT size FROM trades GROUP BY symbol',
  peers: {
    flink: { job: 'totals' },
    'flink-rocksdb': { job: 'totals' },
    'kafka-streams': {
      job: 'totals',
      settings: {
        'dsl.store.suppliers.class': 'org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$RocksDBDslStoreSuppliers',
        // Few symbols change twice within a commit, so a larger cache only slows it down.
        'statestore.cache.max.bytes': 10 * 2 ** 20,
      },
    },
  },
}

export const shapeTopology = (shape: string): string[] => ['bench/topologies/shapes.ts', '--param', `shape=${shape}`]

/** Candles or the join, with a user's own filter and map first. */
export function mapped(workload: Workload): Workload {
  const joins = 'quotes' in workload.inputs
  return {
    ...workload,
    topology: shapeTopology(joins ? 'mapped-join' : 'mapped-candles'),
    sink: 'results',
    sql: (joins ? joinOf : candlesOf)(PREPARED),
  }
}

/** With no keys, so that the input crosses the shuffle topic. */
export function unkeyed(workload: Workload): Workload {
  const inputs = Object.entries(workload.inputs).map(([source, input]) => [source, { ...input, key: undefined }])
  return { ...workload, inputs: Object.fromEntries(inputs) }
}

const shape = (name: string, avro: Workload['avro'], sql: string): Workload => ({
  name,
  group: 'shapes',
  topology: shapeTopology(name),
  inputs: {
    trades: market('trades', 2_000_000, 1000),
    ...(name === 'as-of' && { quotes: market('quotes', 2_000_000, 1000) }),
  },
  sink: 'results',
  avro,
  sql,
})

export const SHAPES: readonly Workload[] = [
  shape(
    'hopping-top',
    'trade',
    `SELECT symbol, ts, price, size FROM (SELECT *, ts // 60000 - unnest(range(5)) start FROM trades)
     QUALIFY row_number() OVER (PARTITION BY symbol, start ORDER BY price DESC, ts) <= 3`,
  ),
  shape(
    'sessions',
    'candle',
    `SELECT symbol, min(ts) windowStart, max(ts) + 2000 windowEnd, ${OHLCV}
     FROM (SELECT *, count(*) FILTER (gap > 2000) ${BY_SYMBOL} number FROM (SELECT *, ts - lag(ts) ${BY_SYMBOL} gap FROM trades))
     GROUP BY symbol, number`,
  ),
  shape(
    'as-of',
    'quoted-trade',
    `SELECT ${QUOTED} FROM trades t ASOF JOIN quotes q ON t.symbol = q.symbol AND t.ts >= q.ts`,
  ),
  shape('process', 'trade', `SELECT symbol, ts, price, size FROM trades QUALIFY price > lag(price) ${BY_SYMBOL}`),
]
