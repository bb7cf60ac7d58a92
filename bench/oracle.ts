/**
 * DuckDB's answer to a workload, and the comparison of an output with it. Of the answer only a count and a sum of its rows'
 * 64-bit hashes are kept, so that a check is one pass over the output.
 */
import { readFileSync, writeFileSync } from 'node:fs'
import { type DuckDBConnection, DuckDBInstance, version } from '@duckdb/node-api'
import { cachedFile, type Files, shortHash } from './input-files.js'
import type { Workload } from './workload.js'

type Columns = readonly (readonly [name: string, type: string])[]

export const quoted = (text: string): string => `'${text.replaceAll("'", "''")}'`

const struct = (columns: Columns): string => `{${columns.map(([name, type]) => `${quoted(name)}: ${quoted(type)}`)}}`

const jsonLines = (path: string, columns: Columns): string =>
  `read_json(${quoted(path)}, format = 'newline_delimited', columns = ${struct(columns)})`

function readerOf(path: string, columns: Columns): string {
  if (path.endsWith('.parquet')) return `SELECT * REPLACE (epoch_ms(ts) AS ts) FROM ${quoted(path)}`
  if (path.endsWith('.jsonl')) return `FROM ${jsonLines(path, columns)}`
  return `FROM read_csv(${quoted(path)}, header = true, auto_detect = false, columns = ${struct(columns)})`
}

export const viewsOf = ({ inputs }: Workload, files: Files): string =>
  Object.entries(inputs)
    .map(([source, { columns }]) => `CREATE VIEW ${source} AS ${readerOf(files[source], Object.entries(columns))};`)
    .join('\n')

/** An output's rows, in the types of the answer. */
function rowsIn(path: string, columns: Columns): string {
  const values = columns.map(([name, type]) => {
    const exact = `"${name}"::${type}`
    return `${type === 'BIGINT' ? `if(contains("${name}", ':'), epoch_ms("${name}"::TIMESTAMP), ${exact})` : exact} AS "${name}"`
  })
  const asText: Columns = columns.map(([name]) => [name, 'VARCHAR'])
  const texts = path.endsWith('.jsonl')
    ? jsonLines(path, asText)
    : `read_csv(${quoted(path)}, header = true, all_varchar = true, delim = ',', quote = '"', escape = '"')`
  return `SELECT ${values} FROM ${texts}`
}

async function withDuckDb<T>(work: (db: DuckDBConnection) => Promise<T>): Promise<T> {
  const instance = await DuckDBInstance.create(':memory:', { preserve_insertion_order: 'false' })
  const db = await instance.connect()
  try {
    return await work(db)
  } finally {
    db.closeSync()
    instance.closeSync()
  }
}

const ask = async (db: DuckDBConnection, sql: string) => (await db.runAndReadAll(sql)).getRowsJson()

/** The outer hash mixes the columns' hashes, so that two rows that swap a value do not give the same sum. */
const digestOf = async (db: DuckDBConnection, rows: string): Promise<string[]> =>
  (await ask(db, `SELECT count(*), sum(hash(hash(*COLUMNS(*)))) FROM (${rows})`))[0].map(String)

export class WrongOutputError extends Error {}

/** Throws unless a file of CSV with a header, or of JSON Lines, has exactly the expected rows, in any order. */
export type Check = (path: string) => Promise<void>

export async function checkFor(workload: Workload, files: Files): Promise<Check> {
  const views = `${viewsOf(workload, files)} CREATE VIEW expected AS ${workload.sql}`
  const answer = await cachedFile(`answer-${shortHash([version(), views])}.json`, (draft) =>
    withDuckDb(async (db) => {
      await db.run(views)
      const columns = await ask(db, 'SELECT column_name, column_type FROM (DESCRIBE expected)')
      const digest = await digestOf(db, 'FROM expected')
      if (digest[0] === '0')
        throw new Error(`${workload.name} has no results at this SCALE, so nothing could be checked.`)
      writeFileSync(draft, JSON.stringify({ columns, digest }))
    }),
  )
  const { columns, digest }: { columns: Columns; digest: string[] } = JSON.parse(readFileSync(answer, 'utf8'))
  return (path) =>
    withDuckDb(async (db) => {
      const actual = rowsIn(path, columns)
      const found = await digestOf(db, actual)
      if (String(found) === String(digest)) return
      await db.run(`${views}; CREATE TABLE wanted AS FROM expected; CREATE TABLE actual AS ${actual}`)
      const some = async (a: string, b: string) =>
        JSON.stringify(await ask(db, `FROM (FROM ${a} EXCEPT ALL FROM ${b}) ORDER BY ALL LIMIT 3`))
      throw new WrongOutputError(
        `The output has ${found[0]} rows of (${columns.map(([name]) => name).join(', ')}), and DuckDB's answer has ${digest[0]}.
Among those missing: ${await some('wanted', 'actual')}\nAmong those extra: ${await some('actual', 'wanted')}`,
      )
    })
}
