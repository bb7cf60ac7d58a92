/** DuckDB's answer to a job, and the row-for-row comparison of an output with it. */
import { DuckDBInstance } from '@duckdb/node-api'
import type { BenchJob } from './jobs.js'

export type Files = Readonly<Record<string, string | undefined>>

const COLUMNS = {
  trades: "{symbol: 'VARCHAR', ts: 'BIGINT', price: 'DOUBLE', size: 'INTEGER'}",
  quotes: "{symbol: 'VARCHAR', ts: 'BIGINT', bid: 'DOUBLE', ask: 'DOUBLE'}",
}
const TIME_COLUMN = /^(ts|quoteTs|windowStart|windowEnd)$/

export const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`

export function viewsOf({ sources }: BenchJob, files: Files): string {
  return sources
    .map((name) =>
      files[name]!.endsWith('.parquet')
        ? `CREATE VIEW ${name} AS SELECT * REPLACE (epoch_ms(ts) AS ts) FROM ${quoted(files[name]!)};`
        : `CREATE VIEW ${name} AS FROM read_csv(${quoted(files[name]!)}, header = true, columns = ${COLUMNS[name]});`,
    )
    .join('\n')
}

export interface Oracle {
  readonly count: number
  /** Throws unless a CSV file with a header has exactly the expected rows. */
  check(path: string, times: 'epoch' | 'text', what: string): Promise<void>
  close(): void
}

export async function oracleFor(job: BenchJob, files: Files): Promise<Oracle> {
  const instance = await DuckDBInstance.create()
  const db = await instance.connect()
  await db.run(`${viewsOf(job, files)} CREATE TABLE expected AS ${job.sql}`)
  const countOf = async (rows: string): Promise<number> =>
    Number((await db.runAndReadAll(`SELECT count(*) FROM (${rows})`)).getRows()[0][0])
  const columns = (await db.runAndReadAll('DESCRIBE expected')).getRows() as string[][]
  return {
    count: await countOf('FROM expected'),
    async check(path, times, what) {
      const values = columns.map(([name, type]) =>
        times === 'text' && TIME_COLUMN.test(name) ? `epoch_ms("${name}"::TIMESTAMP)` : `"${name}"::${type}`,
      )
      await db.run(
        `CREATE OR REPLACE TABLE actual AS SELECT ${values} FROM read_csv(${quoted(path)}, header = true, all_varchar = true)`,
      )
      const missing = await countOf('FROM expected EXCEPT ALL FROM actual')
      const extra = (await countOf('FROM actual')) - (this.count - missing)
      if (missing + extra > 0)
        throw new Error(`${what} differs from DuckDB: ${missing} rows missing and ${extra} extra.`)
    },
    close() {
      db.closeSync()
      instance.closeSync()
    },
  }
}
