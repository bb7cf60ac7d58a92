/** A worker as the main thread sees it. A topology or a login given as an object cannot cross threads, so its worker runs on this one. */
import { Worker as NodeWorker } from 'node:worker_threads'
import { TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { isPlainData } from '../../kafka/config.js'
import type { Program } from '../../program.js'
import { setHeapFloor } from '../../store/heap-floor.js'
import { budgetOf, type LiveSettings } from '../settings.js'
import type { ThreadContext } from '../task/context.js'
import type { Failure, FromThread, ToThread } from './messages.js'

export interface ThreadHandle {
  send(message: ToThread): void
  advancedAt(): number
  close(): Promise<void>
}

export interface ThreadEvents {
  onMessage(message: FromThread): void
  /** The thread is gone, and its tasks with it. */
  onDeath(error: Error): void
  readonly onStep?: ThreadContext['onStep']
}

export function errorOf({ kind, message, stack }: Failure): Error {
  if (kind === 'bug') return Object.assign(new Error(message), { stack })
  return kind === 'usage' ? new UsageError(message) : new TidemarkError(message)
}

export function startThread(
  program: Program,
  settings: LiveSettings,
  { onMessage, onDeath, onStep }: ThreadEvents,
): ThreadHandle {
  const pulse = new Float64Array(new SharedArrayBuffer(8)).fill(Date.now())
  const setup = { program, settings, pulse: pulse.buffer }
  const advancedAt = (): number => pulse[0]

  if ('topology' in program || !isPlainData(settings.kafka)) {
    const worker = import('./stream-thread.js').then(({ StreamThread }) => new StreamThread(setup, onMessage, onStep))
    const send = (message: ToThread): Promise<void> => worker.then((loaded) => loaded.receive(message)).catch(onDeath)
    return { send, advancedAt, close: () => send({ type: 'close' }) }
  }

  const { heapMegabytes, youngMegabytes } = budgetOf(settings)
  setHeapFloor(settings.memory / settings.threads)
  const thread = new NodeWorker(new URL('./thread-main.js', import.meta.url), {
    workerData: setup,
    resourceLimits: { maxOldGenerationSizeMb: heapMegabytes, maxYoungGenerationSizeMb: youngMegabytes },
  })
  thread.on('message', onMessage)
  thread.on('error', (error: NodeJS.ErrnoException) => {
    const advice = `A thread needs more than its ${heapMegabytes} MB. Raise --memory, or keep less in the topology's own functions and for each key.`
    onDeath(error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? new TidemarkError(advice) : error)
  })
  thread.on('exit', (code) =>
    onDeath(new TidemarkError(`A thread exited with status ${code}. A topology must not call process.exit.`)),
  )
  return {
    send: (message) => thread.postMessage(message),
    advancedAt,
    async close() {
      thread.removeAllListeners('exit')
      await thread.terminate()
    },
  }
}
