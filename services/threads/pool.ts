/**
 * The pool of threads on which a live worker runs its tasks, and a replay its work. It starts threads, carries messages to and from
 * them, tells of one that dies, and ends them. What goes to which thread is the caller's decision: a live task stays with its state,
 * and a replay's work goes to whichever thread is free.
 */
import { parentPort, Worker, type WorkerOptions } from 'node:worker_threads'

/** Tells an idle thread to exit. No other message is null. */
const EXIT = null

export interface PoolEvents<From> {
  onMessage(thread: number, message: From): void
  /** The thread has thrown, and is gone. `onExit` follows. */
  onError(thread: number, error: NodeJS.ErrnoException): void
  /** The thread has ended, and the pool did not ask it to. */
  onExit(thread: number, status: number): void
}

export interface PoolThread<To> {
  send(message: To): void
  close(isIdle: boolean): Promise<void>
}

export class ThreadPool<To> {
  /** A member may also run on the calling thread, if it is given here. */
  constructor(private readonly threads: readonly PoolThread<To>[]) {}

  /** Starts a thread for each of the options. The module at `entry` calls `receiveFromPool`. */
  static start<To, From>(entry: URL, options: readonly WorkerOptions[], events: PoolEvents<From>): ThreadPool<To> {
    return new ThreadPool(options.map((each, index) => startThread(new Worker(entry, each), index, events)))
  }

  send(thread: number, message: To): void {
    this.threads[thread].send(message)
  }

  broadcast(message: To): void {
    for (const thread of this.threads) thread.send(message)
  }

  /** An idle thread exits by itself, so that what the user's functions printed is not lost. Any other is terminated. */
  async close(isIdle: (thread: number) => boolean = () => false): Promise<void> {
    await Promise.all(this.threads.map((thread, index) => thread.close(isIdle(index))))
  }
}

function startThread<To, From>(worker: Worker, index: number, events: PoolEvents<From>): PoolThread<To> {
  const onExit = (status: number): void => events.onExit(index, status)
  const exited = new Promise((resolve) => worker.once('exit', resolve))
  worker.on('message', (message) => events.onMessage(index, message))
  worker.on('error', (error) => events.onError(index, error))
  worker.on('exit', onExit)
  return {
    send: (message) => worker.postMessage(message),
    async close(isIdle) {
      worker.off('exit', onExit)
      if (isIdle) worker.postMessage(EXIT)
      else void worker.terminate()
      await exited
    },
  }
}

/** On a pool's thread. */
export function receiveFromPool<To>(receive: (message: To) => void): void {
  parentPort?.on('message', (message) => (message === EXIT ? process.exit() : receive(message)))
}

/** On a pool's thread. */
export function sendToPool<From>(message: From): void {
  parentPort?.postMessage(message)
}
