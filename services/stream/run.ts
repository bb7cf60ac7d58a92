import type { Topology } from '../engine/builder/topology.js'
import { UsageError } from '../engine/diagnostics/errors.js'
import { type Log, silentLog } from '../engine/diagnostics/log.js'
import type { ParamTexts } from '../engine/plan/params.js'
import type { JobControl, WorkerReport } from '../engine/reports/job.js'
import { isPlainData } from '../kafka/config.js'
import { loadPlan, programOf } from '../program.js'
import { LiveJob } from './live-job.js'
import { type LiveOptions, liveSettingsOf } from './options.js'
import type { RunSummary } from './summary.js'

const PROGRESS_MS = 500

/**
 * What `run()` takes. Most options are the flag of the same name of `tidemark run`.
 *
 * @example
 * const options: RunOptions = { kafka: { brokers: ['localhost:9092'] }, appId: 'revenue', tasks: 4 }
 */
export interface RunOptions extends LiveOptions {
  readonly params?: ParamTexts
  /** A pino logger fits. By default nothing is logged. */
  readonly log?: Log
  /** Called twice a second with a report for each thread. */
  readonly onProgress?: (workers: readonly WorkerReport[]) => void
  /** Aborting it is the same as `stop`. */
  readonly signal?: AbortSignal
}

/**
 * This process's worker of a live job, as `run()` gives it.
 *
 * @example
 * const job: RunningJob = await run('revenue', { kafka: { brokers: ['localhost:9092'] } })
 * await job.done
 */
export interface RunningJob extends JobControl {
  /** Resolves when a bounded run has finished or the job was stopped, and rejects with what ended it otherwise. */
  readonly done: Promise<RunSummary>
  /**
   * Checkpoints, hands the tasks over and leaves the group. `done` resolves when that is over.
   *
   * @example
   * process.once('SIGTERM', () => job.stop())
   */
  stop(): void
}

export async function startJob(topology: string | Topology, options: RunOptions): Promise<RunningJob> {
  const { params, log = silentLog, onProgress, signal } = options
  if (typeof topology !== 'string' && (options.threads ?? 1) > 1) {
    throw new UsageError(
      'Threads load a topology by its name or path. Give that, and not the topology itself, or use one thread.',
    )
  }
  if (!isPlainData(options.kafka) && (options.threads ?? 1) > 1)
    throw new UsageError('Threads load a login by its path. Give sasl: { module: PATH }, or use one thread.')
  const program = await programOf(topology, params)
  const plan = await loadPlan(program)
  const job = new LiveJob(program, plan, liveSettingsOf(plan, options), log)
  const timer = onProgress && setInterval(() => onProgress(job.workers()), PROGRESS_MS)
  const stop = (): void => job.stop()
  const release = (): void => {
    clearInterval(timer)
    signal?.removeEventListener('abort', stop)
  }
  if (signal?.aborted) stop()
  signal?.addEventListener('abort', stop)
  job.done.then(release, release)
  return job
}
