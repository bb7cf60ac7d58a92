import { loopGuard } from '../../batch/threads/loop-guard.js'
import { watchForStalls } from './stall-watch.js'

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const
const LINGER_MS = 200

/** Runs a command's work with a signal that Ctrl-C aborts, so that it can clean up. A second Ctrl-C ends it at once. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController()
  const interrupt = (): void => (controller.signal.aborted ? process.exit(130) : controller.abort())
  for (const name of SIGNALS) process.on(name, interrupt)
  loopGuard.start = (leftovers) => watchForStalls(leftovers, interrupt)
  try {
    return await work(controller.signal)
  } finally {
    loopGuard.start = undefined
    for (const name of SIGNALS) process.off(name, interrupt)
    // A pipe that is still open, or a connection that the user's module left, must not keep the command waiting.
    setTimeout(() => process.exit(), LINGER_MS).unref()
  }
}

/** Lets a signal end the process at once meanwhile. No handler could run while a user's function is in an endless loop on this thread. */
export async function endedBySignals<T>(work: () => Promise<T>): Promise<T> {
  const handlers = SIGNALS.flatMap((name) => process.listeners(name).map((handler) => [name, handler] as const))
  for (const [name, handler] of handlers) process.off(name, handler)
  try {
    return await work()
  } finally {
    for (const [name, handler] of handlers) process.on(name, handler)
  }
}
