/** `replay()` for a user's program. It loads the rest only when it is called. */
import type { Topology } from '../engine/builder/topology.js'
import { UsageError } from '../engine/diagnostics/errors.js'
import type { TimeRange } from '../engine/plan/missed-input.js'
import type { Plan } from '../engine/plan/plan.js'
import type { ReplayReport } from '../engine/reports/job.js'
import type { Bindings } from './connectors/bindings.js'
import { DEFAULT_MAX_REJECTED } from './max-rejected.js'
import type { ReplayProgress } from './progress.js'
import type { StateOptions } from './state/snapshots.js'
import { Control } from './threads/control.js'

/**
 * What `replay()` takes: what each source reads and each sink writes, and how to run.
 *
 * @example
 * const options: ReplayOptions = { in: { orders: 'data/*.csv' }, out: { revenue: 'revenue.parquet' }, rejects: 'bad.jsonl' }
 */
export interface ReplayOptions extends Bindings, StateOptions {
  readonly params?: Readonly<Record<string, string | number | boolean>>
  /** By default, by the input's size and the cores. A topology given as an object runs on the calling thread. */
  readonly threads?: number
  /** In bytes. Past it, state and sorts go to temporary files. */
  readonly memory?: number
  readonly onProgress?: (progress: ReplayProgress) => void
  /** With `rejects`, the share of a source's records that may be bad, from 0 to 1. Past it the replay fails. The default is 0.5. */
  readonly maxRejected?: number
  /** Is given the first ten rows of each sink, as JSON. The replay then runs on one thread. */
  readonly onFirstRow?: (sink: string, row: string, topic: string | undefined) => void
  /** Cancels the replay. */
  readonly signal?: AbortSignal
}

/**
 * A running replay. Await it for its report.
 *
 * @example
 * const running: Replay = replay('revenue', { in: { orders: 'orders.csv' }, out: { revenue: 'revenue.csv' } })
 * const report = await running
 */
export interface Replay extends Promise<ReplayReport> {
  /**
   * Holds the replay where it is.
   *
   * @example
   * running.pause()
   */
  pause(): void
  /**
   * Goes on after `pause`.
   *
   * @example
   * running.resume()
   */
  resume(): void
  /**
   * Stops the replay. It rejects with a CancelledError, and leaves its outputs as they were.
   *
   * @example
   * process.once('SIGINT', () => running.cancel())
   */
  cancel(): void
}

/**
 * Replays a topology over files or topics. Give the topology itself, a name under `topologies/`, or the path of a
 * module.
 *
 * @example
 * await replay('revenue', { in: { orders: 'orders.csv' }, out: { revenue: 'revenue.csv' } })
 */
export function replay(topology: Topology | string, options: ReplayOptions = {}): Replay {
  const control = new Control()
  const cancel = (): void => control.stop()
  const { signal } = options
  if (signal?.aborted) cancel()
  signal?.addEventListener('abort', cancel)
  const report = start(topology, options, control).finally(() => signal?.removeEventListener('abort', cancel))
  return Object.assign(report, { pause: () => control.pause(), resume: () => control.resume(), cancel })
}

async function start(topology: Topology | string, options: ReplayOptions, control: Control): Promise<ReplayReport> {
  const { threads, memory, onProgress, params = {}, maxRejected = DEFAULT_MAX_REJECTED } = options
  if (!(maxRejected >= 0 && maxRejected <= 1))
    throw new UsageError(`The share of records that may be rejected is from 0 to 1, not ${maxRejected}.`)
  const [{ programOf, loadPlan }, { checkPlan }, { bindPorts }, { runReplay }, { LEAST_MEMORY }] = await Promise.all([
    import('../program.js'),
    import('../engine/plan/checks.js'),
    import('./connectors/bindings.js'),
    import('./replay.js'),
    import('../store/memory.js'),
  ])
  if (threads !== undefined && !(Number.isInteger(threads) && threads >= 1 && threads <= 256)) {
    throw new UsageError(`A replay takes from 1 to 256 threads, not ${threads}.`)
  }
  if (memory !== undefined && !(memory >= LEAST_MEMORY && Number.isFinite(memory))) {
    throw new UsageError(
      `A replay needs a memory setting of at least 32m (${LEAST_MEMORY} bytes), not ${memory} bytes.`,
    )
  }
  const texts = Object.fromEntries(Object.entries(params).map(([name, value]) => [name, String(value)]))
  const program = await programOf(topology, texts)
  const plan = await loadPlan(program)
  checkPlan(plan, 'bounded')
  const slice = rangeOf(plan, options)
  if (slice && options.saveState === undefined) refuseTimelessSinks(plan, options)
  const moduleFiles = 'module' in program ? program.module.files : []
  const carries = options.fromState !== undefined || options.saveState !== undefined
  if (options.saveState !== undefined && options.sample !== undefined)
    throw new UsageError('A sample is no state to go on from. Leave out --save-state.')
  const snapshots = carries
    ? await (await import('./state/snapshots.js')).ReplaySnapshots.open(plan, options, slice)
    : undefined
  const ports = await bindPorts(plan, { ...options, ...snapshots?.range }, control.signal, moduleFiles, (source) =>
    snapshots?.cutOf(source),
  )
  const { onFirstRow } = options
  const report = await runReplay(
    program,
    plan,
    onFirstRow ? (await import('./connectors/preview.js')).withPreview(plan, ports, onFirstRow) : ports,
    {
      threads,
      memory,
      control,
      onProgress,
      slice: snapshots ? snapshots.slice : slice,
      carry: await snapshots?.carry(ports.sources),
      maxRejected,
      needsFields: true,
    },
  )
  return snapshots?.saved ? { ...report, snapshot: snapshots.saved } : report
}

function rangeOf({ sources }: Plan, { from, until }: TimeRange): TimeRange | undefined {
  if (from === undefined && until === undefined) return undefined
  if (![from, until].every((time) => time === undefined || Number.isSafeInteger(time)))
    throw new UsageError('A replay goes from and until times in whole milliseconds.')
  if ((from ?? -Infinity) >= (until ?? Infinity)) throw new UsageError('--from must be earlier than --until.')
  const hasTime = sources.some(({ time }) => time !== undefined)
  const timeless = sources.find(({ time, tableKey }) => time === undefined && (tableKey === undefined || !hasTime))
  if (timeless) throw new UsageError(`--from and --until go by event time, and source "${timeless.name}" has none.`)
  return { from, until }
}

/** A table with no time may serve the records of a slice, and has no slice of its own. */
function refuseTimelessSinks({ steps, sinks }: Plan, { out = {} }: Bindings): void {
  const timed = new Set<string>()
  for (const step of steps)
    if (step.kind === 'source' ? step.time : step.inputs.some((input) => timed.has(input))) timed.add(step.id)
  const sink = sinks.find(({ id, name }) => !timed.has(id) && out[name] !== '/dev/null')
  if (sink === undefined) return
  throw new UsageError(
    `--from and --until go by event time, and the sink "${sink.name}" has only rows of tables with none. Give those a time, or add --out ${sink.name}=/dev/null.`,
  )
}
