/** The file of results: a line of JSON for each run, added as soon as it ends. Reports are made from this alone. */
import { appendFileSync, mkdirSync, readFileSync } from 'node:fs'
import { dirname } from 'node:path'

export type Figures = Readonly<Record<string, number>>

export interface Result {
  /** When the benchmark that this run belongs to began. */
  readonly benchmark: string
  readonly machine: string
  readonly scale: number
  readonly group: string
  readonly workload: string
  readonly engine: string
  readonly variant?: string
  /** One of these two. */
  readonly figures?: Figures
  readonly error?: string
}

/** One contender's runs: the median of each figure by itself, or the error if any run failed. */
export interface Summary extends Result {
  readonly runs: number
}

export function appendResult(path: string, result: Result): void {
  mkdirSync(dirname(path), { recursive: true })
  appendFileSync(path, `${JSON.stringify(result)}\n`)
}

function median(values: number[]): number {
  values.sort((a, b) => a - b)
  return (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2
}

/** If several benchmarks in the file measured a contender, the last of them counts. */
export function readSummaries(path: string): Summary[] {
  const byContender = new Map<string, Result[]>()
  for (const line of readFileSync(path, 'utf8').split('\n').filter(Boolean)) {
    const result: Result = JSON.parse(line)
    const id = JSON.stringify([result.workload, result.engine, result.variant])
    const earlier = byContender.get(id)?.filter(({ benchmark }) => benchmark === result.benchmark) ?? []
    byContender.set(id, [...earlier, result])
  }
  return [...byContender.values()].map((results) => {
    const runs = results.length
    const failed = results.find(({ error }) => error !== undefined)
    if (failed) return { ...failed, runs }
    const medians = Object.keys(results[0].figures!).map((name) => [
      name,
      median(results.map(({ figures }) => figures![name])),
    ])
    return { ...results[0], runs, figures: Object.fromEntries(medians) }
  })
}
