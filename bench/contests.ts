/** All that `make bench` can measure. */
import { parquetOf, pricesRun, runOverFiles } from './files.js'
import { runLatency } from './latency.js'
import { runLightLoad } from './light-load.js'
import { runLive } from './live.js'
import { NEXMARK } from './nexmark/workloads.js'
import type { Figures } from './results.js'
import type { Rig } from './rig.js'
import { type Peer, scaled, type Workload } from './workload.js'
import { join, mapped, narrow, SHAPES, shortNarrow, totals, unkeyed, wide } from './workloads/market.js'
import { views } from './workloads/views.js'
import { WINDOWS } from './workloads/windows.js'

export interface Contender {
  /** WORKLOAD chooses by either of these two, and ENGINE by the third. */
  readonly group: string
  readonly workload: string
  readonly engine: string
  /** Tells several runs of one engine on one workload apart. */
  readonly variant?: string
  /** It runs only if ENGINE names it. */
  readonly isOptional?: boolean
  run(): Promise<Figures>
}

/** Contenders whose figures are compared. They take turns, so that a machine that slows down slows them all. */
export type Contest = readonly Contender[]

export function allContests(rig: Rig): Contest[] {
  const entry = ({ group = 'main', name }: Workload, engine: string, run: Contender['run']): Contender => ({
    group,
    workload: name,
    engine,
    run,
  })
  const live = (workload: Workload): Contender[] =>
    ['tidemark' as const, ...(Object.keys(workload.peers ?? {}) as Peer[])].map((engine) =>
      entry(workload, engine, () => runLive(rig, engine, workload)),
    )
  const overFiles = (workload: Workload): Contender[] =>
    (['replay', 'duckdb'] as const).map((engine) => entry(workload, engine, () => runOverFiles(rig, engine, workload)))
  const variations = (workload: Workload): Contender[] =>
    Object.entries({ unkeyed, mapped }).map(([name, vary]) =>
      entry(workload, name, () => runLive(rig, 'tidemark', vary(workload))),
    )
  const chieflyLive = (workload: Workload): Contest => [
    ...live(workload),
    ...overFiles(workload).map((contender) => ({ ...contender, isOptional: true })),
  ]
  const ownGroup = (group: string, engine: string, runs: Record<string, Contender['run']>): Contender[] =>
    Object.entries(runs).map(([variant, run]) => ({ group, workload: group, engine, variant, run }))
  const fromParquet =
    (engine: 'replay' | 'duckdb', copies: number, ...flags: string[]) =>
    async () =>
      runOverFiles(rig, engine, shortNarrow, { files: await parquetOf(shortNarrow, copies), flags })

  // The stock consumer does the same for any job, so it is measured on one.
  const stockConsumer = entry(narrow, 'stock-consumer', () => runLive(rig, 'stock-consumer', narrow))
  return [
    [...live(narrow), stockConsumer, ...variations(narrow), ...overFiles(narrow)],
    ...[wide, join].map((workload) => [...live(workload), ...variations(workload), ...overFiles(workload)]),
    ...[totals, views].map((workload) => [...live(workload), ...overFiles(workload)]),
    ...NEXMARK.map(chieflyLive),
    ownGroup('light-load', 'tidemark', {
      '4 tasks': () => runLightLoad(rig, 4),
      '64 tasks': () => runLightLoad(rig, 64),
    }),
    WINDOWS.map((workload) => entry(workload, 'replay', () => runOverFiles(rig, 'replay', workload))),
    ownGroup('latency', 'tidemark', {
      stateless: () => runLatency(rig, 'stateless'),
      shuffled: () => runLatency(rig, 'shuffled'),
    }),
    ...SHAPES.map(chieflyLive),
    [
      ...ownGroup('parquet', 'replay', {
        CSV: () => runOverFiles(rig, 'replay', shortNarrow),
        Parquet: fromParquet('replay', 1),
        'Parquet, --memory 64m': fromParquet('replay', 1, '--memory', '64m'),
        'Parquet ten times over': fromParquet('replay', 10),
        'Parquet ten times over, --memory 64m': fromParquet('replay', 10, '--memory', '64m'),
      }),
      ...ownGroup('parquet', 'duckdb', { Parquet: fromParquet('duckdb', 1) }),
    ],
    ownGroup(
      'prices',
      'replay',
      Object.fromEntries(
        [1_000_000, 10_000_000]
          .map(scaled)
          .map((rows) => [`${rows.toLocaleString('en-US')} rows`, pricesRun(rig, rows)]),
      ),
    ),
  ]
}
