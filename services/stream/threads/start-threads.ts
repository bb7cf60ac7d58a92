/** Starts a worker's threads. A topology or a login that is given as an object cannot cross threads, so its tasks run on this one. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { isPlainData } from '../../kafka/config.js'
import type { Program } from '../../program.js'
import { setHeapFloor } from '../../store/heap-floor.js'
import { type PoolThread, ThreadPool } from '../../threads/pool.js'
import { budgetOf, type LiveSettings } from '../settings.js'
import type { ThreadContext } from '../task/context.js'
import type { FromThread, StreamThreadSetup, ToThread } from './messages.js'

export interface ThreadEvents {
  onMessage(thread: number, message: FromThread): void
  /** The thread is gone, and its tasks with it. */
  onDeath(thread: number, error: Error): void
  readonly onStep?: ThreadContext['onStep']
}

export interface StreamThreads {
  readonly pool: ThreadPool<ToThread>
  /** When a thread's work last advanced. */
  advancedAt(thread: number): number
}

export function startThreads(program: Program, settings: LiveSettings, events: ThreadEvents): StreamThreads {
  const pulses = Array.from({ length: settings.threads }, () =>
    new Float64Array(new SharedArrayBuffer(8)).fill(Date.now()),
  )
  const setups = pulses.map(({ buffer }) => ({ program, settings, pulse: buffer }))
  const pool =
    'topology' in program || !isPlainData(settings.kafka)
      ? new ThreadPool(setups.map((setup, index) => onThisThread(setup, index, events)))
      : onOwnThreads(setups, settings, events)
  return { pool, advancedAt: (thread) => pulses[thread][0] }
}

function onThisThread(setup: StreamThreadSetup, index: number, events: ThreadEvents): PoolThread<ToThread> {
  const loading = import('./stream-thread.js').then(
    ({ StreamThread }) => new StreamThread(setup, (message) => events.onMessage(index, message), events.onStep),
  )
  const send = (message: ToThread): Promise<void> =>
    loading.then((thread) => thread.receive(message)).catch((error) => events.onDeath(index, error))
  return { send, close: () => send({ type: 'close' }) }
}

function onOwnThreads(
  setups: readonly StreamThreadSetup[],
  settings: LiveSettings,
  { onMessage, onDeath }: ThreadEvents,
): ThreadPool<ToThread> {
  const { heapMegabytes, youngMegabytes } = budgetOf(settings)
  const resourceLimits = { maxOldGenerationSizeMb: heapMegabytes, maxYoungGenerationSizeMb: youngMegabytes }
  const advice = `A thread needs more than its ${heapMegabytes} MB. Raise --memory, or keep less in the topology's own functions and for each key.`
  setHeapFloor(settings.memory / settings.threads)
  const options = setups.map((workerData) => ({ workerData, resourceLimits }))
  return ThreadPool.start(new URL('thread-main.js', import.meta.url), options, {
    onMessage,
    onError: (thread, error) =>
      onDeath(thread, error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? new TidemarkError(advice) : error),
    onExit: (thread, status) =>
      onDeath(
        thread,
        new TidemarkError(`A thread exited with status ${status}. A topology must not call process.exit.`),
      ),
  })
}
