/** `make bench`. The variables WORKLOAD and ENGINE each narrow it to the names that they list, and RUNS sets the runs. */
import { mkdirSync, writeFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { UsageError } from '../services/engine/errors.js'
import { pricesRun, runOverFiles } from './files.js'
import { type BenchJob, MAIN_JOBS, mapped, SHAPE_JOBS } from './jobs.js'
import { runLatency } from './latency.js'
import { type LiveEngine, type LiveFigures, runLive } from './live.js'
import { type Oracle, oracleFor } from './oracle.js'
import type { Usage } from './process.js'
import { type BarGroup, chartOf, medianOf, megabytes, printTable, rate, seconds } from './report.js'
import { Rig } from './rig.js'

const LIVE_ENGINES = ['tidemark', 'flink', 'kafka-streams', 'stock-consumer'] as const
const CHART = '.cache/throughput.svg'

function chosen(variable: string, all: readonly string[]): (name: string) => boolean {
  const names = process.env[variable]?.split(/[\s,]+/).filter(Boolean) ?? []
  const unknown = names.find((name) => !all.includes(name))
  if (unknown) throw new UsageError(`${variable} has no "${unknown}". Choose from ${all.join(', ')}.`)
  return (name) => names.length === 0 || names.includes(name)
}

const hasWorkload = chosen('WORKLOAD', [...Object.keys(MAIN_JOBS), ...Object.keys(SHAPE_JOBS), 'latency', 'prices'])
const hasEngine = chosen('ENGINE', [...LIVE_ENGINES, 'unkeyed', 'mapped', 'replay', 'duckdb'])
const runs = Number(process.env.RUNS || 3)
const rig = new Rig()

const costs = (usage: Usage): string[] => [
  seconds(usage.seconds),
  seconds(usage.cpuSeconds),
  megabytes(usage.megabytes),
]
const ratio = (a: number | undefined, b: number): string => (a === undefined ? '' : (a / b).toFixed(2))

async function withOracle<T>(job: BenchJob, work: (oracle: Oracle) => Promise<T>): Promise<T> {
  const oracle = await oracleFor(job, rig.files(job.workload))
  return work(oracle).finally(() => oracle.close())
}

function live(what: string, engine: LiveEngine, job: BenchJob, keyed = true): Promise<LiveFigures> {
  return withOracle(job, (oracle) => medianOf(runs, what, () => runLive(rig, engine, job, keyed, oracle)))
}

async function besidePeers(name: string, job: BenchJob): Promise<BarGroup> {
  const results = new Map<string, LiveFigures>()
  // The stock consumer does the same for any job, so it is measured on one.
  for (const engine of LIVE_ENGINES.filter(
    (each) => hasEngine(each) && (each !== 'stock-consumer' || name === 'narrow'),
  )) {
    results.set(engine, await live(`${name}, ${engine}`, engine, job))
  }
  const bars = [...results].map(([label, figures]) => ({ label, rate: figures.rate }))
  if (hasEngine('unkeyed'))
    results.set('tidemark, input not keyed', await live(`${name}, unkeyed`, 'tidemark', job, false))
  if (hasEngine('mapped'))
    results.set('tidemark, after a filter and a map', await live(`${name}, mapped`, 'tidemark', mapped(job)))
  const ours = results.get('tidemark')?.rate
  printTable(
    `${name}, live`,
    ['engine', 'steady rate', "Tidemark's over it", 'whole run', 'CPU', 'peak memory', 'first commit'],
    [...results].map(([engine, run]) => [
      engine,
      rate(run.rate),
      ratio(ours, run.rate),
      ...costs(run),
      seconds(run.firstCommitSeconds),
    ]),
  )
  return { title: name, bars }
}

async function overFiles(name: string, job: BenchJob): Promise<void> {
  const results = new Map<string, Usage>()
  for (const engine of (['replay', 'duckdb'] as const).filter(hasEngine)) {
    results.set(
      engine,
      await withOracle(job, (oracle) =>
        medianOf(runs, `${name}, ${engine}`, () => runOverFiles(rig, engine, job, oracle)),
      ),
    )
  }
  const rows = [...results].map(([engine, run]) => [
    engine,
    ratio(results.get('replay')?.seconds, run.seconds),
    ...costs(run),
  ])
  printTable(`${name}, CSV to CSV`, ['engine', "the replay's time over it", 'whole run', 'CPU', 'peak memory'], rows)
}

async function tidemarkAlone(): Promise<void> {
  const shapes: string[][] = []
  for (const [name, job] of Object.entries(SHAPE_JOBS).filter(([each]) => hasWorkload(each))) {
    const run = await live(name, 'tidemark', job)
    shapes.push([name, rate(run.rate), ...costs(run)])
  }
  printTable('Other shapes, live', ['shape', 'steady rate', 'whole run', 'CPU', 'peak memory'], shapes)

  const latencies: string[][] = []
  for (const shape of hasWorkload('latency') ? (['stateless', 'shuffled'] as const) : []) {
    const { p50, p99, scrapeMs } = await medianOf(runs, `latency, ${shape}`, () => runLatency(rig, shape))
    latencies.push([shape, `${p50} ms`, `${p99} ms`, `${scrapeMs.toFixed(1)} ms`])
  }
  printTable(
    'Latency at 10,000 records a second',
    ['topology', 'p50', 'p99', 'CPU for one scrape of /metrics'],
    latencies,
  )
}

async function prices(): Promise<void> {
  const rows: string[][] = []
  for (const count of [1_000_000, 10_000_000]) {
    const run = await medianOf(Number(process.env.RUNS || 5), `prices, ${count} rows`, pricesRun(rig, count))
    rows.push([count.toLocaleString('en-US'), ...costs(run)])
  }
  printTable('prices, CSV to CSV', ['rows', 'whole run', 'CPU', 'peak memory'], rows)
}

try {
  console.log(
    `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}. Medians of ${runs}.`,
  )
  const groups: BarGroup[] = []
  for (const [name, job] of Object.entries(MAIN_JOBS).filter(([each]) => hasWorkload(each))) {
    groups.push(await besidePeers(name, job))
    await overFiles(name, job)
  }
  if (hasEngine('tidemark')) await tidemarkAlone()
  if (hasEngine('replay') && hasWorkload('prices')) await prices()
  if (groups.some(({ bars }) => bars.length > 1)) {
    mkdirSync('.cache', { recursive: true })
    writeFileSync(CHART, chartOf(groups))
    console.log(`\nThe chart is in ${CHART}.`)
  }
} finally {
  await rig.close()
}
