import { setMaxListeners } from 'node:events'

/** A failure that time may mend. It never leaves this layer. */
export class Retry extends Error {
  constructor(
    message: string,
    /** The broker is the right one, and needs only a moment. */
    readonly sameBroker = false,
  ) {
    super(message)
  }
}

/** No answer came, so the request may or may not have been carried out. */
export class ConnectionFailure extends Retry {
  constructor(
    message: string,
    /** What to do if this happens at the first connection. */
    readonly advice: string,
  ) {
    super(message)
  }
}

/** Doubles from 2 ms, with jitter so that the tasks of a job do not all come back at once. */
export function pauseAfter(failures: number, reason: Retry): number {
  return Math.ceil(Math.min(2 ** failures, reason.sameBroker ? 20 : 500) * (0.75 + Math.random() / 4))
}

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

/** Something to wait for, again and again. A ring that nobody waits for is not remembered. */
export class Notifier {
  private readonly waiting = new Set<() => void>()

  notify(): void {
    for (const wake of this.waiting) wake()
  }

  /** Resolves at the next ring, or when the time is up. */
  async wait(timeoutMs: number, signals: Signals): Promise<void> {
    let wake = (): void => {}
    const rung = new Promise<void>((resolve) => {
      wake = resolve
    })
    const timer = Number.isFinite(timeoutMs) ? setTimeout(wake, Math.max(timeoutMs, 0)) : undefined
    this.waiting.add(wake)
    try {
      await unlessAborted(rung, signals)
    } finally {
      clearTimeout(timer)
      this.waiting.delete(wake)
    }
  }
}

export function sleep(ms: number, signals: Signals): Promise<void> {
  return new Notifier().wait(ms, signals)
}
