/**
 * `make bench`. The variables WORKLOAD and ENGINE each narrow it to the names that they list. RUNS sets the number of runs,
 * and SLOW_RUNS another for Kafka Streams and the stock consumer.
 */
import { mkdirSync, writeFileSync } from 'node:fs'
import { cpus, totalmem } from 'node:os'
import { UsageError } from '../services/engine/diagnostics/errors.js'
import { pricesRun, runOverFiles, writeParquet } from './files.js'
import { type BenchJob, MAIN_JOBS, mapped, SHAPE_JOBS } from './jobs.js'
import { runLatency } from './latency.js'
import { type LiveEngine, type LiveFigures, runLive } from './live.js'
import { type Oracle, oracleFor } from './oracle.js'
import type { Usage } from './process.js'
import { type BarGroup, type Contender, chartOf, mediansOf, megabytes, printTable, rate, seconds } from './report.js'
import { Rig } from './rig.js'

const LIVE_ENGINES = ['tidemark', 'flink', 'kafka-streams', 'stock-consumer'] as const
const CHART = '.cache/throughput.svg'

function chosen(variable: string, all: readonly string[]): (name: string) => boolean {
  const names = process.env[variable]?.split(/[\s,]+/).filter(Boolean) ?? []
  const unknown = names.find((name) => !all.includes(name))
  if (unknown) throw new UsageError(`${variable} has no "${unknown}". Choose from ${all.join(', ')}.`)
  return (name) => names.length === 0 || names.includes(name)
}

const hasWorkload = chosen('WORKLOAD', [
  ...Object.keys(MAIN_JOBS),
  ...Object.keys(SHAPE_JOBS),
  'latency',
  'prices',
  'parquet',
])
const hasEngine = chosen('ENGINE', [...LIVE_ENGINES, 'unkeyed', 'mapped', 'replay', 'duckdb'])
const runs = Number(process.env.RUNS || 3)
const slowRuns = Number(process.env.SLOW_RUNS || runs)
const rig = new Rig()

const costs = (usage: Usage): string[] => [
  seconds(usage.seconds),
  seconds(usage.cpuSeconds),
  megabytes(usage.megabytes),
]
const ratio = (a: number | undefined, b: number): string => (a === undefined ? '' : (a / b).toFixed(2))

const oracles = new Map<string, Promise<Oracle>>()

function oracleOf(job: BenchJob): Promise<Oracle> {
  const id = `${job.workload} ${job.sql}`
  if (!oracles.has(id)) oracles.set(id, oracleFor(job, rig.files(job.workload)))
  return oracles.get(id)!
}

function live(name: string, engine: LiveEngine, job: BenchJob, keyed = true): Contender<LiveFigures> {
  const isSlow = engine === 'kafka-streams' || engine === 'stock-consumer'
  return {
    name,
    runs: isSlow ? slowRuns : runs,
    run: async () => runLive(rig, engine, job, keyed, await oracleOf(job)),
  }
}

async function besidePeers(name: string, job: BenchJob): Promise<BarGroup> {
  // The stock consumer does the same for any job, so it is measured on one.
  const engines = LIVE_ENGINES.filter((each) => hasEngine(each) && (each !== 'stock-consumer' || name === 'narrow'))
  const results = await mediansOf(name, [
    ...(hasEngine('unkeyed') ? [live('tidemark, input not keyed', 'tidemark', job, false)] : []),
    ...(hasEngine('mapped') ? [live('tidemark, after a filter and a map', 'tidemark', mapped(job))] : []),
    ...engines.map((engine) => live(engine, engine, job)),
  ])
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
  return { title: name, bars: engines.map((label) => ({ label, rate: results.get(label)!.rate })) }
}

async function overFiles(name: string, job: BenchJob): Promise<void> {
  const engines = (['replay', 'duckdb'] as const).filter(hasEngine)
  const results = await mediansOf(
    name,
    engines.map((engine) => ({
      name: engine,
      runs,
      run: async () => runOverFiles(rig, engine, job, await oracleOf(job)),
    })),
  )
  const rows = [...results].map(([engine, run]) => [
    engine,
    ratio(results.get('replay')?.seconds, run.seconds),
    ...costs(run),
  ])
  printTable(`${name}, CSV to CSV`, ['engine', "the replay's time over it", 'whole run', 'CPU', 'peak memory'], rows)
}

async function fromParquet(): Promise<void> {
  const job = MAIN_JOBS.narrow
  const [once, tenfold] = [await writeParquet(rig, job, 1), await writeParquet(rig, job, 10)]
  oracles.set('tenfold', oracleFor(job, tenfold))
  const [small, large] = [await oracleOf(job), await oracles.get('tenfold')!]
  const capped = ['--memory', '64m']
  const contenders = {
    'replay, CSV': () => runOverFiles(rig, 'replay', job, small),
    'replay, Parquet': () => runOverFiles(rig, 'replay', job, small, once),
    'duckdb, Parquet': () => runOverFiles(rig, 'duckdb', job, small, once),
    'replay, Parquet ten times over': () => runOverFiles(rig, 'replay', job, large, tenfold),
    'replay, Parquet, --memory 64m': () => runOverFiles(rig, 'replay', job, small, once, capped),
    'replay, Parquet ten times over, --memory 64m': () => runOverFiles(rig, 'replay', job, large, tenfold, capped),
  }
  const results = await mediansOf(
    'parquet',
    Object.entries(contenders).flatMap(([name, run]) => (hasEngine(name.split(',')[0]) ? { name, runs, run } : [])),
  )
  const ours = results.get('replay, Parquet')?.seconds
  printTable(
    'narrow, Parquet to CSV',
    ['run', "the Parquet replay's time over it", 'whole run', 'CPU', 'peak memory'],
    [...results].map(([name, run]) => [name, ratio(ours, run.seconds), ...costs(run)]),
  )
}

async function tidemarkAlone(): Promise<void> {
  const jobs = Object.entries(SHAPE_JOBS).filter(([name]) => hasWorkload(name))
  const shapes = await mediansOf(
    'shapes',
    jobs.map(([name, job]) => live(name, 'tidemark', job)),
  )
  printTable(
    'Other shapes, live',
    ['shape', 'steady rate', 'whole run', 'CPU', 'peak memory'],
    [...shapes].map(([name, run]) => [name, rate(run.rate), ...costs(run)]),
  )

  const topologies = hasWorkload('latency') ? (['stateless', 'shuffled'] as const) : []
  const latencies = await mediansOf(
    'latency',
    topologies.map((name) => ({ name, runs, run: () => runLatency(rig, name) })),
  )
  printTable(
    'Latency at 10,000 records a second',
    ['topology', 'p50', 'p99', 'CPU for one scrape of /metrics'],
    [...latencies].map(([name, { p50, p99, scrapeMs }]) => [
      name,
      `${p50} ms`,
      `${p99} ms`,
      `${scrapeMs.toFixed(1)} ms`,
    ]),
  )
}

async function prices(): Promise<void> {
  const sizes = [1_000_000, 10_000_000].map((rows) => ({
    name: rows.toLocaleString('en-US'),
    runs: 2 * runs - 1,
    run: pricesRun(rig, rows),
  }))
  const rows = [...(await mediansOf('prices', sizes))].map(([name, run]) => [name, ...costs(run)])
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
  if (hasWorkload('parquet') && (hasEngine('replay') || hasEngine('duckdb'))) await fromParquet()
  if (hasEngine('tidemark')) await tidemarkAlone()
  if (hasEngine('replay') && hasWorkload('prices')) await prices()
  if (groups.some(({ bars }) => bars.length > 1)) {
    mkdirSync('.cache', { recursive: true })
    writeFileSync(CHART, chartOf(groups))
    console.log(`\nThe chart is in ${CHART}.`)
  }
} finally {
  for (const oracle of await Promise.allSettled(oracles.values()))
    if (oracle.status === 'fulfilled') oracle.value.close()
  await rig.close()
}
