/** The jobs that are measured, each with the same question in SQL, by which DuckDB checks its output. */
import { WORKLOADS } from '../dev/market-data.js'

export type WorkloadName = keyof typeof WORKLOADS

export interface BenchJob {
  readonly workload: WorkloadName
  /** What follows `tidemark run` or `tidemark replay`. */
  readonly topology: readonly string[]
  readonly sources: readonly ('trades' | 'quotes')[]
  readonly sink: string
  readonly schema: 'trade' | 'candle' | 'quoted-trade'
  /** Over the tables `trades` and `quotes`, with the columns of `schema` and times in epoch milliseconds. */
  readonly sql: string
}

const OHLCV =
  'arg_min(price, ts) "open", max(price) high, min(price) low, arg_max(price, ts) "close", sum(size)::BIGINT volume'
const QUOTED = 't.symbol, t.ts, t.price, t.size, q.ts quoteTs, q.bid, q.ask'
const PREPARED = '(SELECT symbol, ts, price * 2 price, size FROM trades WHERE size > 10)'

const candlesOf = (trades: string): string =>
  `SELECT symbol, ts // 60000 * 60000 windowStart, windowStart + 60000 windowEnd, ${OHLCV} FROM ${trades} GROUP BY symbol, windowStart`

/** An equality on a one-second bucket is far faster than DuckDB's range join. */
const joinOf = (trades: string): string =>
  `SELECT ${QUOTED} FROM (SELECT *, ts // 1000 - unnest([0, 1]) bucket FROM ${trades}) t
   JOIN quotes q ON t.symbol = q.symbol AND t.bucket = q.ts // 1000 WHERE q.ts BETWEEN t.ts - 1000 AND t.ts`

const candles = {
  topology: ['candles'],
  sources: ['trades'],
  sink: 'candles',
  schema: 'candle',
  sql: candlesOf('trades'),
} as const

export const MAIN_JOBS: Record<WorkloadName, BenchJob> = {
  narrow: { workload: 'narrow', ...candles },
  wide: { workload: 'wide', ...candles },
  join: {
    workload: 'join',
    topology: ['quoted-trades'],
    sources: ['trades', 'quotes'],
    sink: 'quoted-trades',
    schema: 'quoted-trade',
    sql: joinOf('trades'),
  },
}

export const shapeTopology = (shape: string): string[] => ['bench/topologies/shapes.ts', '--param', `shape=${shape}`]

/** A main job with a user's own filter and map before it. */
export function mapped(job: BenchJob): BenchJob {
  const joins = job.sources.length > 1
  return {
    ...job,
    topology: shapeTopology(joins ? 'mapped-join' : 'mapped-candles'),
    sink: 'results',
    sql: (joins ? joinOf : candlesOf)(PREPARED),
  }
}

const shape = (name: string, schema: BenchJob['schema'], sql: string): [string, BenchJob] => [
  name,
  {
    workload: 'join',
    topology: shapeTopology(name),
    sources: name === 'as-of' ? ['trades', 'quotes'] : ['trades'],
    sink: 'results',
    schema,
    sql,
  },
]

const BY_SYMBOL = 'OVER (PARTITION BY symbol ORDER BY ts)'

export const SHAPE_JOBS: Record<string, BenchJob> = Object.fromEntries([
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
])

export function inputCount({ workload, sources }: BenchJob): number {
  return sources.reduce((count, source) => count + WORKLOADS[workload][source], 0)
}
