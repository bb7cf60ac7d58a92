import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { LAST, START, scenarioRows } from '../support/scenarios/rows.js'

export const EVERY_STATE = 'tests/snapshots/every-state.ts'
export const STREAMS = ['orders', 'clicks', 'prices'] as const
export const SINKS = ['results', 'totals', 'early', 'spent', 'leaders'] as const
export const minute = (count: number) => START + count * 60_000

export const rowsIn = (path: string) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line))

export function writeRows(path: string, rows: readonly object[]) {
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''))
  return path
}

/** Two hours of rows for `every-state.ts`, and files of any stretch of them. */
export function scenario(folder: string, size: number) {
  const input = scenarioRows(1, size)
  const between = (name: (typeof STREAMS)[number], from: number, until: number) =>
    (input[name] as { ts: number }[]).filter(({ ts }) => ts >= minute(from) && ts < minute(until))
  const files = (from: number, until: number) => {
    const at = (name: string) => join(folder, `${name}-${from}-${until}.jsonl`)
    const streams = STREAMS.map((name) => [name, writeRows(at(name), between(name, from, until))])
    const out = Object.fromEntries(SINKS.map((sink) => [sink, at(sink)]))
    return {
      in: { ...Object.fromEntries(streams), users: writeRows(at('users'), input.users) } as Record<string, string>,
      out,
    }
  }
  return { input, between, files }
}

/** A text file has a window's bounds in ISO 8601, and a topic has them as numbers. */
const inMillis = (name: string, value: unknown) =>
  /^window/.test(name) && typeof value === 'string' ? Date.parse(value) : value

/** In all sinks but `results`, a row replaces the one of its key. */
export function comparable(rows: any[]): string[] {
  const latest = new Map(
    rows.map((row, at) => [row.step ? `#${at}` : (row.id ?? row.rank ?? row.user), JSON.stringify(row, inMillis)]),
  )
  return [...latest.values()].filter((line) => !line.includes(`:"${LAST}"`)).sort()
}
