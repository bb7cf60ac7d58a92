/** A runner on a thread of its own, as the calling thread sees it. */
import { Worker } from 'node:worker_threads'
import { CancelledError, messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { Program } from '../../program.js'
import type { ExecutorSettings, OnRead, WorkExecutor, WorkItem, WorkResult } from './work-items.js'

export interface ThreadSetup extends ExecutorSettings {
  readonly program: Program
  /** The modules of the drivers. */
  readonly sources: readonly string[]
  readonly sinks: readonly { readonly url: string; readonly setup: unknown }[]
  readonly control: SharedArrayBuffer
}

export type ThreadMessage =
  | { readonly kind: 'read'; readonly bytes: number; readonly records: number }
  | { readonly kind: 'done'; readonly made: WorkResult }
  /** An error loses its class on the way, so `type` is its place in ERROR_TYPES. */
  | { readonly kind: 'failed'; readonly type: number; readonly error: unknown }

export const ERROR_TYPES = [UsageError, CancelledError, TidemarkError]

export class RemoteExecutor implements WorkExecutor {
  private readonly worker: Worker
  private readonly exited: Promise<void>
  private waiting: { resolve(made: WorkResult): void; reject(error: unknown): void } | undefined

  /** `onDeath` hears of a thread that ends by itself, even between jobs, as its spill is gone with it. */
  constructor(setup: ThreadSetup, onRead: OnRead, onDeath: (error: unknown) => void) {
    // Flags that say how to run the main script, such as --input-type, do not hold for a thread's.
    this.worker = new Worker(new URL('thread-main.js', import.meta.url), { workerData: setup, execArgv: [] })
    this.worker.on('message', (message: ThreadMessage) => {
      if (message.kind === 'read') return onRead(message.bytes, message.records)
      const { waiting } = this
      this.waiting = undefined
      if (message.kind === 'done') return waiting?.resolve(message.made)
      const Type = ERROR_TYPES[message.type]
      waiting?.reject(Type ? new Type(messageOf(message.error)) : message.error)
    })
    const died = (reason: string): void => onDeath(new TidemarkError(`A thread of the replay stopped: ${reason}.`))
    this.worker.on('error', (error) => died(messageOf(error)))
    this.exited = new Promise((resolve) => {
      this.worker.on('exit', (code) => {
        died(`it exited with status ${code}`)
        resolve()
      })
    })
  }

  run(item: WorkItem): Promise<WorkResult> {
    return new Promise((resolve, reject) => {
      this.waiting = { resolve, reject }
      this.worker.postMessage(item)
    })
  }

  /** An idle thread exits by itself, so that what the user's functions printed is not lost. */
  async close(): Promise<void> {
    if (this.waiting) void this.worker.terminate()
    else this.worker.postMessage(null)
    await this.exited
  }
}
