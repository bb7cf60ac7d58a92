/**
 * How a run gives up its process: when only sensors are left, or when its scheduler is stopping. From then on no step
 * starts, those that are working finish, and each that waits says when the run should have a process again.
 */
import { setMaxListeners } from 'node:events'
import type { Interval } from '../../engine/reports/workflows.js'
import { isS3Url } from '../../formats/s3/url.js'
import type { FileObservation, FileWatch } from '../steps/file.js'
import { type Clock, onAbort } from '../time/clock.js'

/** What a scheduler can look at for a sensor without running any of the workflow's code. */
export type Probe = { readonly every: number } & (
  | { readonly kind: 'files'; readonly watch: FileWatch; readonly sighting: FileObservation }
  | { readonly kind: 'workflow'; readonly workflow: string; readonly interval: Interval }
)

/** A bucket may be slow to answer, which must not hold the scheduler up, so the run looks for itself. */
export function isOwnLook(probe: Probe): boolean {
  return probe.kind === 'files' && [probe.watch.path, probe.watch.marker ?? ''].some(isS3Url)
}

/** The run goes on at `until`, which is 0 for a step that only needs a process, or when the probe is met. */
export interface Wait {
  readonly step: string
  readonly until: number | null
  readonly probe?: Probe
}

/** Unwinds a step that goes on in the run's next process. */
export class Deferred extends Error {}

/** How often a sleeping sensor asks whether the other steps have ended. */
const GLANCE = 100

export class Deferral {
  readonly waits: Wait[] = []
  readonly #begun = new AbortController()
  /** Steps that are working, or will be too soon for a new process to be worth it. */
  #busy = 0

  constructor(private readonly clock: Clock) {
    setMaxListeners(0, this.#begun.signal)
  }

  begin(): void {
    this.#begun.abort()
  }

  /** Before a step or an attempt starts. */
  throwIfBegun(step: string): void {
    if (this.#begun.signal.aborted) this.#leave({ step, until: 0 })
  }

  async busyWith<T>(work: () => Promise<T>): Promise<T> {
    this.#busy++
    try {
      return await work()
    } finally {
      this.#busy--
    }
  }

  /** Sleeps, unless the rest begins first. */
  async sleep(millis: number, wait: Wait, signal: AbortSignal): Promise<void> {
    const woken = new AbortController()
    const cleanUps = [signal, this.#begun.signal].map((cause) => onAbort(cause, () => woken.abort()))
    await this.clock.sleep(millis, woken.signal)
    for (const cleanUp of cleanUps) cleanUp()
    signal.throwIfAborted()
    if (this.#begun.signal.aborted) this.#leave(wait)
  }

  /** Sleeps while other steps work, and begins the rest once none does. */
  async idle(millis: number, wait: Wait, signal: AbortSignal): Promise<void> {
    const end = this.clock.now() + millis
    do {
      // It sleeps first, so that the steps whose time has come get to start.
      await this.sleep(Math.max(1, Math.min(GLANCE, end - this.clock.now())), wait, signal)
      if (this.#busy > 0) continue
      this.begin()
      this.#leave(wait)
    } while (this.clock.now() < end)
  }

  #leave(wait: Wait): never {
    this.waits.push(wait)
    throw new Deferred()
  }
}
