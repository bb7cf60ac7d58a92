/** Markdown tables and the chart, from a file of results. */
import { writeFileSync } from 'node:fs'
import { chartOf } from './chart.js'
import { readSummaries, type Summary } from './results.js'

const PEERS = { flink: 'Flink on the heap', 'flink-rocksdb': 'Flink on RocksDB', 'kafka-streams': 'Kafka Streams' }
const STEADY_SECONDS = 10

type Cells = readonly string[]

/** A figure that was not measured is NaN, and shows as an empty cell. */
const shown =
  (format: (value: number) => string) =>
  (value: number): string =>
    Number.isNaN(value) ? '' : format(value)
const whole = (value: number): string => Math.round(value).toLocaleString('en-US')
const rate = shown((perSecond) => `${whole(perSecond / 1000)}k/s`)
const seconds = shown((value) => `${value.toFixed(value < 10 ? 2 : 1)} s`)
const milliseconds = shown((value) => `${Number(value.toPrecision(3))} ms`)
const megabytes = shown((value) => `${whole(value)} MB`)
const ratio = shown((value) => value.toFixed(2))
const share = shown((cores) => `${(100 * cores).toFixed(1)}%`)

const figure = (summary: Summary | undefined, name: string): number => summary?.figures?.[name] ?? Number.NaN
const distinct = <T>(values: readonly T[]): T[] => [...new Set(values)]
const nameOf = ({ workload, engine, variant }: Summary): string =>
  [workload, engine, variant].filter(Boolean).join(', ')
const geometricMean = (values: readonly number[]): number =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length)

const COSTS = ['whole run', 'CPU', 'peak memory']
const costs = (run: Summary): Cells => [
  seconds(figure(run, 'seconds')),
  seconds(figure(run, 'cpuSeconds')),
  megabytes(figure(run, 'megabytes')),
]

/** Leaves out the columns that no row fills. */
function printTable(title: string, header: Cells, rows: readonly Cells[]): void {
  if (rows.length === 0) return
  const lines = [header, header.map(() => '---'), ...rows]
    .map((cells) => header.flatMap((_, column) => (rows.some((row) => row[column]) ? (cells[column] ?? '') : [])))
    .map((cells) => `| ${cells.join(' | ')} |`)
  console.log(`\n### ${title}\n\n${lines.join('\n')}`)
}

class Report {
  constructor(private readonly all: readonly Summary[]) {}

  private inGroup(...groups: string[]): Summary[] {
    return this.all.filter(({ group }) => groups.includes(group))
  }

  private workloadsOf(group: string): string[] {
    return distinct(this.inGroup(group).map(({ workload }) => workload))
  }

  private figure(workload: string, engine: string, name: string): number {
    const summary = this.all.find((each) => each.workload === workload && each.engine === engine)
    return figure(summary, name)
  }

  private lead(workload: string, engine: string): number {
    return this.figure(workload, 'tidemark', 'rate') / this.figure(workload, engine, 'rate')
  }

  private replayRatio(workload: string): number {
    return this.figure(workload, 'replay', 'seconds') / this.figure(workload, 'duckdb', 'seconds')
  }

  /** Tidemark's rate over each peer's, for each workload, and last for Nexmark's queries together. */
  leads(): { workload: string; leads: number[] }[] {
    const leadsOf = (workload: string) => Object.keys(PEERS).map((peer) => this.lead(workload, peer))
    const queries = this.workloadsOf('nexmark')
    const rows = [...this.workloadsOf('main'), ...queries].map((workload) => ({ workload, leads: leadsOf(workload) }))
    // A query that lacks a figure leaves the mean empty, and is not left out of it.
    const means = Object.keys(PEERS).map((peer) => geometricMean(queries.map((query) => this.lead(query, peer))))
    return queries.length < 2 ? rows : [...rows, { workload: `geometric mean of ${queries.length}`, leads: means }]
  }

  printRatios(): void {
    printTable(
      'Beside the peers',
      [
        ...['workload', "Tidemark's rate", ...Object.values(PEERS).map((peer) => `over ${peer}`)],
        ...['peak memory', "replay time over DuckDB's"],
      ],
      this.leads().map(({ workload, leads }) => [
        workload,
        rate(this.figure(workload, 'tidemark', 'rate')),
        ...leads.map(ratio),
        megabytes(this.figure(workload, 'tidemark', 'megabytes')),
        ratio(this.replayRatio(workload)),
      ]),
    )
  }

  printRuns(): void {
    const runs = this.inGroup('main', 'nexmark', 'shapes').filter(({ figures }) => figures)
    printTable(
      'Live, exactly once',
      ['workload', 'engine', 'rate', "Tidemark's over it", 'steady part', ...COSTS, 'first commit'],
      runs
        .filter(({ figures }) => 'rate' in figures!)
        .map((run) => [
          run.workload,
          run.engine,
          rate(figure(run, 'rate')),
          run.engine === 'tidemark' ? '' : ratio(this.lead(run.workload, run.engine)),
          seconds(figure(run, 'steadySeconds')),
          ...costs(run),
          seconds(figure(run, 'firstCommitSeconds')),
        ]),
    )
    printTable(
      'Over files',
      ['workload', 'engine', 'input', ...COSTS],
      [...runs.filter(({ figures }) => !('rate' in figures!)), ...this.inGroup('parquet', 'prices')].map((run) => [
        run.workload,
        run.engine,
        run.variant ?? '',
        ...costs(run),
      ]),
    )
  }

  printLightLoad(): void {
    const runs = this.inGroup('light-load')
    const over = (name: string): string => ratio(figure(runs[1], name) / figure(runs[0], name))
    printTable(
      'At 200 records a second',
      ['job', "the worker's share of a core", "the broker's", 'written a second', 'bytes written for each one read'],
      [
        ...runs.map((run) => [
          run.variant!,
          share(figure(run, 'workerCores')),
          share(figure(run, 'brokerCores')),
          shown((bytes) => `${whole(bytes / 1000)} kB`)(figure(run, 'bytesWrittenPerSecond')),
          ratio(figure(run, 'bytesWrittenPerByteRead')),
        ]),
        ...(runs.length === 2
          ? [
              [
                `${runs[1].variant} over ${runs[0].variant}`,
                ...['workerCores', 'brokerCores', 'bytesWrittenPerSecond'].map(over),
              ],
            ]
          : []),
      ],
    )
  }

  printWindows(): void {
    printTable(
      'Replays of long and short windows',
      ['window and aggregate', '10 s', 'an hour', 'an hour over 10 s'],
      distinct(this.workloadsOf('windows').map((name) => name.replace(/-\w+$/, ''))).map((name) => {
        const [short, long] = ['10s', '1h'].map((length) => this.figure(`${name}-${length}`, 'replay', 'seconds'))
        return [name, seconds(short), seconds(long), ratio(long / short)]
      }),
    )
  }

  printLatency(): void {
    printTable(
      'Latency at 10,000 records a second',
      ['topology', 'p50', 'p99', 'CPU for one scrape of /metrics'],
      this.inGroup('latency').map((run) => [
        run.variant!,
        ...['p50', 'p99', 'scrapeMs'].map((name) => milliseconds(figure(run, name))),
      ]),
    )
  }

  /** What a reader must know before trusting the figures. */
  caveats(): string[] {
    const { all } = this
    const isMixed = (workload: string) =>
      distinct(all.filter((run) => run.workload === workload).map(({ benchmark }) => benchmark)).length > 1
    const peers = all.filter(({ engine }) => engine in PEERS)
    const lists = {
      Failed: all.filter(({ error }) => error !== undefined).map(nameOf),
      [`Steady for less than ${STEADY_SECONDS} s, so raise SCALE`]: peers
        .filter((run) => figure(run, 'steadySeconds') < STEADY_SECONDS)
        .map(nameOf),
      // The JVM's start can flatter Tidemark, above all in a short run.
      'Timed over the whole run, start-up included': peers
        .filter((run) => figure(run, 'steadySeconds') === figure(run, 'seconds'))
        .map(nameOf),
      'Not measured side by side': distinct(all.map(({ workload }) => workload)).filter(isMixed),
    }
    return Object.entries(lists).flatMap(([what, names]) => (names.length > 0 ? `${what}: ${names.join('; ')}.` : []))
  }
}

export function printReport(path: string): void {
  const all = readSummaries(path)
  const report = new Report(all)
  const each = (field: 'machine' | 'runs' | 'scale'): string => distinct(all.map((run) => run[field])).join(' or ')
  console.log(`\n${each('machine')}. Medians of ${each('runs')}, at scale ${each('scale')}.`)
  report.printRatios()
  report.printLightLoad()
  report.printWindows()
  report.printLatency()
  report.printRuns()
  for (const caveat of report.caveats()) console.log(`\n${caveat}`)

  const peers = Object.values(PEERS)
  const rows = report.leads().flatMap(({ workload, leads }) => {
    const measured = peers.flatMap((peer, index) => (Number.isNaN(leads[index]) ? [] : [[peer, leads[index]]]))
    return measured.length > 0 ? { workload, ratios: Object.fromEntries(measured) } : []
  })
  if (rows.length === 0) return
  const chart = `${path.replace(/\.jsonl$/, '')}.svg`
  writeFileSync(chart, chartOf(rows, peers))
  console.log(`\nThe chart is in ${chart}.`)
}
