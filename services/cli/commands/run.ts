import type { Command } from 'commander'
import { CancelledError, UsageError } from '../../engine/diagnostics/errors.js'
import type { HttpServer } from '../../http/service.js'
import { DEFAULT_MAX_BAD_IN_A_ROW, DEFAULT_STATE_DIR, type JobStart, MOST_TASKS } from '../../stream/settings.js'
import { countFlag, flag, type Pairs, pairsFlag, sizeFlag, switchFlag } from '../flags/flag.js'
import { addHttpFlags, type HttpFlags, httpOptions } from '../flags/http.js'
import { addJobFlags, type JobFlags, jobOptionsOf } from '../flags/job.js'
import { paramsOf } from '../flags/params.js'
import { parseTimeArgument } from '../flags/time.js'
import { addUpgradeFlags, type UpgradeFlags, upgradeOptionsOf } from '../flags/upgrade.js'
import { createLog, type LogFlags, logLevelFlag } from '../terminal/logging.js'

interface RunFlags extends JobFlags, UpgradeFlags, HttpFlags, LogFlags {
  readonly bounded?: boolean
  readonly threads: number
  readonly tasks?: number
  readonly fromState?: string
  readonly start?: Pairs
  readonly stateDir: string
  readonly memory?: number
  readonly standbys: number
  readonly maxBadInARow: number
}

const EXAMPLE = `
Examples:
  tidemark run candles --brokers localhost:9092
  tidemark run topologies/candles.ts --brokers kafka:9092 --in trades=ticks --app-id candles-eu --threads 2
  tidemark run totals --brokers localhost:9092 --from-state snap/`

export function define(command: Command): void {
  const badInARow = 'so many bad records in a row in a partition stop the job; 0 lets any number through'
  command
    .argument('<topology>', 'a name under topologies/, or the path of a module')
    .addOption(switchFlag('--bounded', 'read the sources to where they end now, close every window and exit'))
    .addOption(countFlag('--threads <count>', 'threads that run tasks', 1, 256).default(1))
    .addOption(
      countFlag(
        '--tasks <count>',
        "a new job's number of tasks (default: its widest source's partitions, up to 64)",
        1,
        MOST_TASKS,
      ),
    )
    .addOption(flag('--from-state <folder>', 'the snapshot that a new job begins from; a job that exists ignores it'))
    .addOption(
      pairsFlag(
        '--start <source=place>',
        'where such a job begins in a topic: earliest, latest or a Kafka timestamp (repeatable)',
      ),
    )
    .addOption(flag('--state-dir <folder>', 'where the local copy of the state is kept').default(DEFAULT_STATE_DIR))
    .addOption(sizeFlag('--memory <size>', "what state and buffers may take (default: half of the container's limit)"))
    .addOption(
      countFlag('--standbys <count>', "how many other workers keep a copy of each task's state", 0, 8).default(0),
    )
    .addOption(
      countFlag('--max-bad-in-a-row <count>', badInARow, 0, Number.MAX_SAFE_INTEGER).default(DEFAULT_MAX_BAD_IN_A_ROW),
    )
    .addOption(logLevelFlag())
  addJobFlags(addHttpFlags(addUpgradeFlags(command)))
    .addHelpText('after', EXAMPLE)
    .action(run)
}

function startOf(source: string, place: string): JobStart {
  try {
    return place === 'earliest' || place === 'latest' ? place : parseTimeArgument(place)
  } catch {
    throw new UsageError(`--start ${source} is earliest, latest or a time such as 2024-01-02T09:30:00Z.`)
  }
}

async function run(topology: string, flags: RunFlags): Promise<void> {
  const { bounded, threads, tasks, stateDir, memory, standbys, maxBadInARow } = flags
  const options = {
    ...jobOptionsOf(flags),
    params: paramsOf(flags),
    ...upgradeOptionsOf(flags),
    bounded,
    threads,
    tasks,
    fromState: flags.fromState,
    start: Object.fromEntries((flags.start ?? []).map(([source, place]) => [source, startOf(source, place)])),
    stateDir,
    memory,
    standbys,
    maxBadInARow,
  }
  const [log, { startJob }] = await Promise.all([createLog(flags), import('../../stream/run.js')])
  const http = httpOptions(flags, log)

  const stopping = new AbortController()
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    // Once only: a second signal ends the process at once, which loses nothing either.
    process.once(signal, () => {
      log.info({ signal }, 'Stopping, after a last checkpoint')
      stopping.abort(signal)
    })
  }
  const job = await startJob(topology, { ...options, log, signal: stopping.signal })
  const serving: Promise<HttpServer> = import('../../http/job/service.js').then(({ serveJob }) => serveJob(job, http))
  serving.catch(() => job.stop())
  const { finished, seconds, ...counts } = await job.done.finally(async () => (await serving).close())

  const { read, late, bad, written } = counts
  const summary = `This worker read ${read} records (${late} late, ${bad} bad) and wrote ${written} in ${seconds.toFixed(1)} s`
  log.info({ ...counts, seconds }, `${finished ? 'The run has finished' : 'Stopped'}. ${summary}`)
  if (!finished && (bounded || stopping.signal.reason === 'SIGINT'))
    throw new CancelledError('Stopped. The same command goes on from here.')
}
