/** Runs over files, start-up included. */
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { trades, WORKLOADS, writeCsv } from '../dev/market-data.js'
import type { BenchJob } from './jobs.js'
import { type Files, type Oracle, quoted, viewsOf } from './oracle.js'
import { Measured, type Usage } from './process.js'
import { type Rig, TIDEMARK } from './rig.js'

export async function runOverFiles(
  rig: Rig,
  engine: 'replay' | 'duckdb',
  job: BenchJob,
  oracle: Oracle,
  files: Files = rig.files(job.workload),
  flags: readonly string[] = [],
): Promise<Usage> {
  const output = join(rig.scratch, 'output.csv')
  const command =
    engine === 'duckdb'
      ? [process.execPath, 'bench/duckdb.mjs', `${viewsOf(job, files)} COPY (${job.sql}) TO ${quoted(output)} (HEADER)`]
      : [
          ...TIDEMARK,
          'replay',
          ...job.topology,
          ...job.sources.flatMap((name) => ['--in', `${name}=${files[name]}`]),
          '--out',
          `${job.sink}=${output}`,
          '--threads',
          '2',
          ...flags,
        ]
  const usage = await new Measured(command).finished()
  await oracle.check(output, engine === 'duckdb' ? 'epoch' : 'text', `The output of ${engine}`)
  return usage
}

/** The job's trades as DuckDB writes Parquet by default, so many times over, each copy after the one before. */
export async function writeParquet(rig: Rig, job: BenchJob, copies: number): Promise<Files> {
  const path = join(rig.scratch, `trades-${copies}.parquet`)
  const shifted = (copy: number): string =>
    `SELECT * REPLACE (epoch_ms(ts + ${copy * WORKLOADS[job.workload].trades}) AS ts) FROM trades`
  const rows = Array.from({ length: copies }, (_, copy) => shifted(copy)).join(' UNION ALL ')
  const sql = `${viewsOf(job, rig.files(job.workload))} COPY (${rows}) TO ${quoted(path)}`
  await new Measured([process.execPath, 'bench/duckdb.mjs', sql]).finished()
  return { trades: path }
}

/** Writes the input of `prices`, and gives a function that replays it once. */
export function pricesRun(rig: Rig, rows: number): () => Promise<Usage> {
  const expected = new Map<string, number[]>()
  function* input(): Generator<object> {
    for (const { symbol, ts, price, size } of trades(rows, 1000)) {
      const [open, , low, high] = expected.get(symbol) ?? [price, price, price, price]
      expected.set(symbol, [open, price, Math.min(low, price), Math.max(high, price)])
      yield { time: ts, stock: symbol, price, shares: size }
    }
  }
  const path = writeCsv(join(rig.scratch, `stocks-${rows}.csv`), input())
  const output = join(rig.scratch, 'prices.csv')
  return async () => {
    const usage = await new Measured([
      ...TIDEMARK,
      'replay',
      'prices',
      '--in',
      `trades=${path}`,
      '--out',
      `prices=${output}`,
    ]).finished()
    const lines = readFileSync(output, 'utf8').trim().split('\n').slice(1)
    if (String(lines.sort()) !== String([...expected].map(String).sort()))
      throw new Error('The output of prices is wrong.')
    return usage
  }
}
