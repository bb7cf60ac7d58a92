/** A replay's executors on threads of their own, as the calling thread sees them. */
import { messageOf, TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Program } from '../../program.js'
import { errorOfFailure, type ThreadFailure } from '../../threads/failure.js'
import { ThreadPool } from '../../threads/pool.js'
import type { ExecutorSettings, OnRead, WorkExecutors, WorkItem, WorkResult } from './work-items.js'

/** V8 would double the young generation as a long run goes on, which gains nothing where rows die at once. */
const STREAMING_LIMITS = { maxYoungGenerationSizeMb: 24 }

export interface ExecutorSetup extends ExecutorSettings {
  readonly program: Program
  /** The modules of the drivers. */
  readonly sources: readonly string[]
  readonly sinks: readonly { readonly url: string; readonly setup: unknown }[]
  readonly control: SharedArrayBuffer
}

export type FromExecutor =
  | { readonly kind: 'read'; readonly bytes: number; readonly records: number }
  | { readonly kind: 'done'; readonly made: WorkResult }
  | { readonly kind: 'failed'; readonly failure: ThreadFailure }

/** `onDeath` hears of a thread that ends by itself, even between items, as its spill is gone with it. */
export function remoteExecutors(setup: ExecutorSetup, onRead: OnRead, onDeath: (error: Error) => void): WorkExecutors {
  const died = (reason: string): void => onDeath(new TidemarkError(`A thread of the replay stopped: ${reason}.`))
  const { threads, streams } = setup.sizes
  const given = Array.from(
    { length: threads },
    (): { resolve(made: WorkResult): void; reject(error: Error): void }[] => [],
  )
  const resourceLimits = streams ? STREAMING_LIMITS : {}
  // Flags that say how to run the main script, such as --input-type, do not hold for a thread's.
  const options = Array.from({ length: threads }, () => ({ workerData: setup, execArgv: [], resourceLimits }))
  const pool = ThreadPool.start<WorkItem, FromExecutor>(new URL('thread-main.js', import.meta.url), options, {
    onMessage(thread, message) {
      if (message.kind === 'read') return onRead(message.bytes, message.records)
      const waiting = given[thread].shift()
      if (message.kind === 'done') waiting?.resolve(message.made)
      else waiting?.reject(errorOfFailure(message.failure))
    },
    onError: (_, error) => died(messageOf(error)),
    onExit: (_, status) => died(`it exited with status ${status}`),
  })
  return {
    count: options.length,
    run: (thread, item) =>
      new Promise((resolve, reject) => {
        given[thread].push({ resolve, reject })
        pool.send(thread, item)
      }),
    close: () => pool.close((thread) => given[thread].length === 0),
  }
}
