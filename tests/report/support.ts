import { DuckDBInstance } from '@duckdb/node-api'
import { fileWith, lines } from '../values/support.js'

const duck = (
  await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
).connect()

/** DuckDB's answer over a table `t`, of rows or of a file. Longs come as numbers. */
export async function duckRows(query: string, input: string | readonly object[]): Promise<any[]> {
  const path = typeof input === 'string' ? input : fileWith('t.jsonl', input.map((row) => lines(row)).join(''))
  const rows = (await (await duck).runAndReadAll(`WITH t AS (FROM '${path}') ${query}`)).getRowObjectsJS()
  return rows.map((row) =>
    Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, typeof value === 'bigint' ? Number(value) : value]),
    ),
  )
}
