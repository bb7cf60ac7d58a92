/** Each input as a file, which is written once and kept under .cache. */
import { createHash } from 'node:crypto'
import { closeSync, existsSync, mkdirSync, openSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { writeCsv } from '../dev/market-data.js'
import type { Input, Row, Workload } from './workload.js'

export const CACHE = '.cache/bench'
const ROWS_IN_ID = 1000

/** Paths by the names of sources. */
export type Files = Readonly<Record<string, string>>

export const shortHash = (value: unknown): string =>
  createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 10)

/** It holds a hash of the first rows, so that what an earlier generator left is not taken for this input. */
export function idOf(input: Input, shown: (row: Row) => unknown = (row) => row): string {
  const first: unknown[] = []
  for (const row of input.rows()) if (first.push(shown(row)) === ROWS_IN_ID) break
  return `${input.name}-${input.count}-${shortHash(first)}`
}

/** The path of a file in the cache, which appears whole or not at all. */
export async function cachedFile(name: string, write: (draft: string) => unknown): Promise<string> {
  const path = join(CACHE, name)
  if (existsSync(path)) return path
  mkdirSync(CACHE, { recursive: true })
  const draft = join(CACHE, `draft-${process.pid}-${name}`)
  await write(draft)
  renameSync(draft, path)
  return path
}

export async function filesOf({ inputs }: Workload): Promise<Files> {
  const files: Record<string, string> = {}
  for (const [source, input] of Object.entries(inputs)) {
    const write = input.file === 'csv' ? writeCsv : writeJsonLines
    files[source] = await cachedFile(`${idOf(input)}.${input.file}`, (draft) => write(draft, input.rows()))
  }
  return files
}

export function writeJsonLines(path: string, rows: Iterable<Row>): void {
  const file = openSync(path, 'w')
  let text = ''
  for (const row of rows) {
    text += `${JSON.stringify(row)}\n`
    if (text.length < 65_536) continue
    writeFileSync(file, text)
    text = ''
  }
  writeFileSync(file, text)
  closeSync(file)
}
