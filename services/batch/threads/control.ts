import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { unlessAborted } from '../../engine/concurrency/abort.js'
import { CancelledError } from '../../engine/diagnostics/errors.js'

const RUNNING = 0
const PAUSED = 1
const STOPPED = 2
const POLL_MS = 20

export function cancelled(): CancelledError {
  return new CancelledError('Cancelled. No output file or table was changed.')
}

/** Pauses and stops a replay. Its state is in shared memory, so that a busy thread sees it with no message. */
export class Control {
  private readonly state: Int32Array
  private readonly controller = new AbortController()

  constructor(readonly shared = new SharedArrayBuffer(4)) {
    this.state = new Int32Array(shared)
  }

  /** Only on the thread that stops it. */
  get signal(): AbortSignal {
    return this.controller.signal
  }

  pause(): void {
    Atomics.compareExchange(this.state, 0, RUNNING, PAUSED)
  }

  resume(): void {
    Atomics.compareExchange(this.state, 0, PAUSED, RUNNING)
  }

  stop(reason: unknown = cancelled()): void {
    Atomics.store(this.state, 0, STOPPED)
    this.controller.abort(reason)
  }

  /** Lets the event loop turn, waits out a pause, and throws if the replay was stopped. */
  async pass(): Promise<void> {
    await nextTurn()
    while (Atomics.load(this.state, 0) === PAUSED) await sleep(POLL_MS)
    if (Atomics.load(this.state, 0) === STOPPED) throw this.signal.reason ?? cancelled()
  }

  /** For work that may be waiting on a pipe or a server: it rejects as soon as the replay is stopped. */
  race<T>(work: Promise<T>): Promise<T> {
    return unlessAborted(work, [this.signal])
  }
}
