/**
 * Waits that a signal can end. They reject with the signal's own reason and leave no listener behind, since a job's
 * signal outlives millions of them.
 */

import { setMaxListeners } from 'node:events'

export type Signals = readonly (AbortSignal | undefined)[]

/** Settles as `work` does, or rejects with the reason of the first signal to abort. Leaves no listener behind. */
export function unlessAborted<T>(work: Promise<T>, signals: Signals): Promise<T> {
  const given = signals.filter((signal) => signal !== undefined)
  if (given.length === 0) return work
  return new Promise((resolve, reject) => {
    const stopListening = (): void => {
      for (const signal of given) signal.removeEventListener('abort', check)
    }
    const check = (): void => {
      const aborted = given.find((signal) => signal.aborted)
      if (!aborted) return
      stopListening()
      reject(aborted.reason)
    }
    setMaxListeners(0, ...given)
    for (const signal of given) signal.addEventListener('abort', check)
    work.then(resolve, reject).then(stopListening, stopListening)
    check()
  })
}

/** Something to wait for, again and again. A notice that nobody waits for is not remembered. */
export class Notifier {
  private readonly waiting = new Set<() => void>()

  notify(): void {
    for (const wake of this.waiting) wake()
  }

  /** Resolves at the next `notify`, or when the time is up. */
  async wait(timeoutMs: number, signals: Signals): Promise<void> {
    let wake = (): void => {}
    const notified = new Promise<void>((resolve) => {
      wake = resolve
    })
    const timer = Number.isFinite(timeoutMs) ? setTimeout(wake, Math.max(timeoutMs, 0)) : undefined
    this.waiting.add(wake)
    try {
      await unlessAborted(notified, signals)
    } finally {
      clearTimeout(timer)
      this.waiting.delete(wake)
    }
  }
}

export function sleep(ms: number, signals: Signals): Promise<void> {
  return new Notifier().wait(ms, signals)
}
