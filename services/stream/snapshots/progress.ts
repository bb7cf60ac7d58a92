import { setImmediate as nextTurn } from 'node:timers/promises'
import type { YieldPoint } from '../../snapshot/export-import.js'
import { createArena, Spill } from '../../store/spill.js'

/**
 * How far a snapshot, a rescale or a rebuild has come, as its `onProgress` is told.
 *
 * @example
 * const onProgress = ({ phase, fraction }: StateProgress) => console.log(phase, fraction)
 */
export interface StateProgress {
  readonly phase: 'reading' | 'settling' | 'computing' | 'saving' | 'dividing' | 'loading'
  /** How much of this phase is done, from 0 to 1, or null if that is not known. */
  readonly fraction: number | null
  readonly seconds: number
}

const TELL_EVERY_MS = 100

/** Follows work on a job's state, and gives the event loop and the signal their turns in it. */
export class StateMeter {
  private readonly startedAt = performance.now()
  private toldAt = 0

  constructor(
    private readonly signal: AbortSignal,
    private readonly listener?: (progress: StateProgress) => void,
  ) {}

  get seconds(): number {
    return (performance.now() - this.startedAt) / 1000
  }

  tell(phase: StateProgress['phase'], fraction: number | null): void {
    this.toldAt = performance.now()
    this.listener?.({ phase, fraction, seconds: this.seconds })
  }

  /** What it gives is told how much of `total` has been done since it was last called. */
  begin(phase: StateProgress['phase'], total: number | null): YieldPoint {
    let done = 0
    this.tell(phase, total === null ? null : 0)
    return async (amount) => {
      done += amount
      if (performance.now() - this.toldAt < TELL_EVERY_MS) return
      this.tell(phase, total === null ? null : Math.min(1, done / total))
      await nextTurn()
      this.signal.throwIfAborted()
    }
  }
}

/** What all work on a job's state is given. */
export interface StateWorkspace {
  /** Holds the state meanwhile. */
  readonly spill: Spill
  /** In bytes. */
  readonly memory: number
  readonly meter: StateMeter
}

export async function inWorkspace<T>(
  memory: number,
  meter: StateMeter,
  work: (workspace: StateWorkspace) => Promise<T>,
): Promise<T> {
  const spill = new Spill(createArena(0))
  return work({ spill, memory, meter }).finally(() => spill.close())
}
