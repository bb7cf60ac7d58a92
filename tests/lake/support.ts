import { execFileSync, spawnSync } from 'node:child_process'
import { DuckDBInstance } from '@duckdb/node-api'
import { type ReplayOptions, replay, topology } from 'tidemark'
import { describeWith } from '../support/programs.js'

const instance = DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })

/** The rows of the last statement, as JSON has them. */
export async function duck(sql: string): Promise<any[]> {
  const db = await (await instance).connect()
  try {
    return (await db.runAndReadAll(`SET TimeZone = 'UTC'; ${sql}`)).getRowObjectsJson()
  } finally {
    db.closeSync()
  }
}

/** The rows that only one of two queries gives. */
export const differences = (a: string, b: string) =>
  duck(`(FROM (${a}) EXCEPT ALL FROM (${b})) UNION ALL (FROM (${b}) EXCEPT ALL FROM (${a})) LIMIT 5`)

export const typesOf = async (from: string) =>
  Object.fromEntries((await duck(`DESCRIBE FROM ${from}`)).map((row) => [row.column_name, row.column_type]))

/** What the script prints. */
export const python = (script: string, ...args: string[]) =>
  execFileSync('python3', ['-c', script, ...args], { encoding: 'utf8' }).trim()

/** A suite that needs a package of Python's. */
export function describeWithPython(module: string, name: string, suite: () => void): void {
  const isThere = spawnSync('python3', ['-c', `import ${module}`]).status === 0
  describeWith([isThere ? 'python3' : `Python's ${module}`], name, suite)
}

/** Replays from the source `in` to the sink `out`. By default it is a copy with no schema. */
export const run = (
  from: string | string[],
  to: string,
  define: (t: any) => void = (t) => t.source('in').to('out'),
  options: ReplayOptions = {},
) => replay(topology('case', define), { in: { in: from }, out: { out: to }, ...options })
