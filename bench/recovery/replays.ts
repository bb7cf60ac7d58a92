// Replays whose state is far larger than their memory, each at two sizes. DuckDB writes the input and checks the output.
import { mkdtempSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api'
import { startTidemark } from '../../dev/workers.js'
import { quoted } from '../oracle.js'
import { peakAnonMegabytes, report, reportPeak } from './rig.js'

interface Replay {
  readonly topology: string
  /** The query of each source. */
  inputs(rows: number): Record<string, string>
  readonly sink: string
  /** Over tables named as the sources are, with the sink's columns. */
  readonly sql: string
}

/** Every number below `rows` once, in an order that `step` scatters. It must share no factor with `rows`. */
export const scattered = (rows: number, step: number): string =>
  `(SELECT range * ${step} % ${rows} n FROM range(${rows}))`

const totals: Replay = {
  topology: 'totals.ts',
  inputs: (keys) => ({
    events: `SELECT 'key-' || n % ${keys} "key", n % 97 "value" FROM ${scattered(keys * 1.2, 7_368_787)}`,
  }),
  sink: 'totals',
  sql: 'SELECT key, count(*) n, sum(value) "sum" FROM events GROUP BY key',
}

/** With the rest of its row, a note makes about 200 bytes. */
const NOTE = 'repeat(md5(n::VARCHAR), 5) || n note'

const payments: Replay = {
  topology: 'payments.ts',
  inputs: (rows) => ({
    orders: `SELECT 'account-' || n % 100003 account, 1700000000000 + n * 10 ts, ${NOTE} FROM ${scattered(rows, 7_368_787)}`,
    payments: `SELECT 'account-' || n % 100003 account, 1700000000000 + n * 10 + n % 70000 ts, ${NOTE} FROM ${scattered(rows, 5_800_079)}`,
  }),
  sink: 'paid',
  sql: `SELECT o.account, o.ts, p.ts paidAt, right(o.note, 12) || right(p.note, 12) notes
    FROM (SELECT account, ts, right(note, 12) note, ts // 60000 + unnest([0, 1]) bucket FROM orders) o
    JOIN (SELECT account, ts, right(note, 12) note FROM payments) p ON o.account = p.account AND o.bucket = p.ts // 60000
    WHERE p.ts BETWEEN o.ts AND o.ts + 60000`,
}

interface Figures {
  readonly seconds: number
  readonly peak: number
}

async function run(what: string, replay: Replay, rows: number, memory: string): Promise<Figures> {
  const folder = mkdtempSync(join(tmpdir(), 'tidemark-bench-'))
  const instance = await DuckDBInstance.create(':memory:', { temp_directory: folder })
  try {
    const db = await instance.connect()
    const flags = ['--memory', memory, '--out', `${replay.sink}=${join(folder, 'output.csv')}`]
    let bytes = 0
    for (const [name, query] of Object.entries(replay.inputs(rows))) {
      const path = join(folder, `${name}.csv`)
      await db.run(`COPY (${query}) TO ${quoted(path)} (HEADER); CREATE VIEW ${name} AS FROM ${quoted(path)}`)
      bytes += statSync(path).size
      flags.push('--in', `${name}=${path}`)
    }
    const startedAt = performance.now()
    const started = startTidemark(['replay', fileURLToPath(new URL(replay.topology, import.meta.url)), ...flags])
    const { peak, result: status } = await peakAnonMegabytes(started, started.exited)
    if (status !== 0) throw new Error(`The replay ended with ${status}:\n${started.stderr}`)
    const seconds = (performance.now() - startedAt) / 1000
    const wrong = await differences(db, replay.sql, join(folder, 'output.csv'))
    const more = `${Math.round(bytes / 2 ** 20)} MB under --memory ${memory}, ${seconds.toFixed(1)} s`
    report(`${what}, rows that differ from DuckDB's`, String(wrong), '0', wrong === 0, more)
    return { seconds, peak }
  } finally {
    instance.closeSync()
    rmSync(folder, { recursive: true, force: true })
  }
}

export async function differences(db: DuckDBConnection, sql: string, output: string): Promise<number> {
  await db.run(`CREATE TABLE expected AS ${sql}; CREATE TABLE actual AS FROM ${quoted(output)}`)
  const both = '(FROM expected EXCEPT ALL FROM actual) UNION ALL (FROM actual EXCEPT ALL FROM expected)'
  return Number((await db.runAndReadAll(`SELECT count(*) FROM (${both})`)).getRows()[0][0])
}

function reportGrowth(what: string, small: Figures, large: Figures): void {
  const factor = large.seconds / small.seconds
  report(`${what}, time for ten times the input`, `${factor.toFixed(1)} times`, '15 times', factor <= 15)
}

/** A million keys would not spill under 512m, so the two sizes are compared under less. */
export async function replayKeys(): Promise<void> {
  reportPeak('replay of 10M keys', (await run('10M keys', totals, 10_000_000, '512m')).peak)
  const small = await run('1M keys', totals, 1_000_000, '64m')
  reportGrowth('keys', small, await run('10M keys', totals, 10_000_000, '64m'))
}

export async function replayJoin(): Promise<void> {
  const small = await run('small join', payments, 1_400_000, '512m')
  const large = await run('large join', payments, 14_000_000, '512m')
  reportPeak('replay of the large join', large.peak)
  reportGrowth('join', small, large)
}
