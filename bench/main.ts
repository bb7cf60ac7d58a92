/**
 * `make bench`, which reads these variables.
 *
 * - WORKLOAD and ENGINE narrow it to the names that they list. A wrong name shows the choices.
 * - RUNS is the number of runs, and SLOW_RUNS another for Kafka Streams and the stock consumer.
 * - SCALE multiplies the size of every input.
 * - RESULTS is the file that each result is added to, and that the report is made from. By default it is a new one.
 * - BROKERS names a running broker, such as that of `make bench-kafka`, and BROKER_PID its process.
 * - NODE_FLAGS go to Tidemark's process, as in NODE_FLAGS="--cpu-prof --cpu-prof-dir=.cache/profiles".
 */
import { cpus, totalmem } from 'node:os'
import { UsageError } from '../services/engine/diagnostics/errors.js'
import { allContests, type Contender } from './contests.js'
import { CACHE } from './input-files.js'
import { printReport } from './report.js'
import { appendResult, type Result } from './results.js'
import { Rig } from './rig.js'
import { SCALE } from './workload.js'

const SLOW_ENGINES = ['kafka-streams', 'stock-consumer']

const benchmark = new Date().toISOString()
const machine = `${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}`
const path = process.env.RESULTS || `${CACHE}/results-${benchmark.slice(0, 19).replaceAll(':', '')}.jsonl`

function listedIn(variable: string, choices: readonly string[]): string[] {
  const names = process.env[variable]?.split(/[\s,]+/).filter(Boolean) ?? []
  const unknown = names.find((name) => !choices.includes(name))
  if (unknown) throw new UsageError(`${variable} has no "${unknown}". Choose from ${[...new Set(choices)].join(', ')}.`)
  return names
}

function countIn(variable: string, otherwise: number): number {
  const count = Number(process.env[variable] || otherwise)
  if (!Number.isInteger(count) || count < 1) throw new UsageError(`${variable} must be a whole number above 0.`)
  return count
}

/** A failure is noted and fails the benchmark, but the other contenders still run. */
async function measure({ group, workload, engine, variant, run }: Contender, round: string): Promise<boolean> {
  const { figures, error }: Pick<Result, 'figures' | 'error'> = await run().then(
    (figures) => ({ figures }),
    (error) => ({ error: String(error.message) }),
  )
  appendResult(path, { benchmark, machine, scale: SCALE, group, workload, engine, variant, figures, error })
  const shown = Object.entries(figures ?? {}).map(([name, value]) => `${name} ${Number(value.toPrecision(3))}`)
  console.error(`${[workload, engine, variant, round].filter(Boolean).join(', ')}: ${error ?? shown.join(', ')}`)
  return error === undefined
}

const rig = new Rig()
try {
  if (!(SCALE > 0)) throw new UsageError('SCALE must be a number above 0, such as 0.1.')
  const runs = countIn('RUNS', 3)
  const slowRuns = countIn('SLOW_RUNS', runs)
  const all = allContests(rig)
  const workloads = listedIn(
    'WORKLOAD',
    all.flat().flatMap(({ group, workload }) => [group, workload]),
  )
  const engines = listedIn(
    'ENGINE',
    all.flat().map(({ engine }) => engine),
  )
  const isChosen = ({ group, workload, engine, isOptional }: Contender): boolean =>
    (workloads.length === 0 || workloads.includes(group) || workloads.includes(workload)) &&
    (engines.length === 0 ? !isOptional : engines.includes(engine))
  if (!all.flat().some(isChosen))
    throw new UsageError('No engine that ENGINE names runs a workload that WORKLOAD names.')

  console.error(`Each result is added to ${path}.`)
  const failed = new Set<Contender>()
  for (const contest of all) {
    for (let round = 1; round <= Math.max(runs, slowRuns); round++) {
      for (const contender of contest.filter(isChosen)) {
        const rounds = SLOW_ENGINES.includes(contender.engine) ? slowRuns : runs
        if (round > rounds || failed.has(contender)) continue
        if (!(await measure(contender, `run ${round} of ${rounds}`))) failed.add(contender)
      }
    }
  }
  printReport(path)
  if (failed.size > 0) process.exitCode = 1
} finally {
  await rig.close()
}
