/**
 * Replays queries over generated events, and compares each one's rows with DuckDB's.
 *
 *     node dev/run-script.mjs bench/nexmark/replay.ts EVENTS [QUERY...]
 */
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import { replay } from 'tidemark'
import { writeJsonLines } from '../input-files.js'
import { quoted } from '../oracle.js'
import { generate } from './generator.js'
import { QUERIES, sqlOf } from './queries.js'

const [count, ...names] = process.argv.slice(2)
const folder = mkdtempSync(join(tmpdir(), 'tidemark-nexmark-'))
try {
  const events = join(folder, 'events.jsonl')
  writeJsonLines(events, generate(Number(count)))
  const db = await (await DuckDBInstance.create()).connect()
  await db.run(`CREATE TABLE events AS FROM read_json(${quoted(events)})`)
  const countOf = async (rows: string) =>
    Number((await db.runAndReadAll(`SELECT count(*) FROM (${rows})`)).getRows()[0][0])
  for (const name of names.length > 0 ? names : Object.keys(QUERIES)) {
    const results = join(folder, `${name}.jsonl`)
    await replay(`bench/nexmark/topologies/${name}.ts`, { in: { events }, out: { results } })
    await db.run(`CREATE OR REPLACE TABLE expected AS ${sqlOf(QUERIES[name])};
                  CREATE OR REPLACE TABLE actual AS FROM expected LIMIT 0; COPY actual FROM ${quoted(results)}`)
    const [rows, missing, extra] = [
      await countOf('FROM expected'),
      await countOf('FROM expected EXCEPT ALL FROM actual'),
      await countOf('FROM actual EXCEPT ALL FROM expected'),
    ]
    console.log(`${name}: ${rows} rows, ${missing} missing and ${extra} extra`)
    if (missing + extra > 0) process.exitCode = 1
  }
} finally {
  rmSync(folder, { recursive: true })
}
