/** Runs over files, start-up included. */
import { createReadStream, readFileSync, rmSync } from 'node:fs'
import { basename, join } from 'node:path'
import { trades, writeCsv } from '../dev/market-data.js'
import { cachedFile, type Files, filesOf } from './input-files.js'
import { checkFor, quoted, viewsOf } from './oracle.js'
import { Measured, type Usage } from './process.js'
import { type Rig, TIDEMARK } from './rig.js'
import type { Workload } from './workload.js'

const DUCKDB = [process.execPath, 'bench/duckdb.mjs']

export async function runOverFiles(
  rig: Rig,
  engine: 'replay' | 'duckdb',
  workload: Workload,
  options: { files?: Files; flags?: readonly string[] } = {},
): Promise<Usage> {
  const { files = await filesOf(workload), flags = [] } = options
  const check = await checkFor(workload, files)
  const output = join(rig.scratch, 'output.csv')
  const command =
    engine === 'duckdb'
      ? [...DUCKDB, `${viewsOf(workload, files)} COPY (${workload.sql}) TO ${quoted(output)} (HEADER)`]
      : [
          ...[...TIDEMARK, 'replay', ...workload.topology, '--threads', '2', ...flags],
          ...Object.entries(files).flatMap(([source, path]) => ['--in', `${source}=${path}`]),
          ...['--out', `${workload.sink}=${output}`],
        ]
  rmSync(output, { force: true })
  // Read first, so that every engine finds them in the page cache.
  for (const path of Object.values(files)) for await (const _ of createReadStream(path, { highWaterMark: 2 ** 20 }));
  const usage = await new Measured(command).finished()
  await check(output)
  return usage
}

/** The workload's trades as DuckDB writes Parquet by default, so many times over, each copy after the one before. */
export async function parquetOf(workload: Workload, copies: number): Promise<Files> {
  const files = await filesOf(workload)
  const shifted = (copy: number): string =>
    `SELECT * REPLACE (epoch_ms(ts + ${copy * workload.inputs.trades.count}) AS ts) FROM trades`
  const rows = Array.from({ length: copies }, (_, copy) => shifted(copy)).join(' UNION ALL ')
  const sql = `SET preserve_insertion_order = true; ${viewsOf(workload, files)} COPY (${rows}) TO`
  const write = (draft: string) => new Measured([...DUCKDB, `${sql} ${quoted(draft)}`]).finished()
  return { trades: await cachedFile(`${basename(files.trades, '.csv')}-${copies}.parquet`, write) }
}

/** Gives a function that replays `prices` once, with no flag, over input that it writes the first time. */
export function pricesRun(rig: Rig, rows: number): () => Promise<Usage> {
  const expected = new Map<string, number[]>()
  function* input(): Generator<object> {
    for (const { symbol, ts, price, size } of trades(rows, 1000)) {
      const [open, , low, high] = expected.get(symbol) ?? [price, price, price, price]
      expected.set(symbol, [open, price, Math.min(low, price), Math.max(high, price)])
      yield { time: ts, stock: symbol, price, shares: size }
    }
  }
  const output = join(rig.scratch, 'prices.csv')
  let path: string | undefined
  return async () => {
    path ??= writeCsv(join(rig.scratch, `stocks-${rows}.csv`), input())
    const command = [...TIDEMARK, 'replay', 'prices', '--in', `trades=${path}`, '--out', `prices=${output}`]
    const usage = await new Measured(command).finished()
    const lines = readFileSync(output, 'utf8').trim().split('\n').slice(1)
    if (String(lines.sort()) !== String([...expected].map(String).sort()))
      throw new Error('The output of prices is wrong.')
    return usage
  }
}
