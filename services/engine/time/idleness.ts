/** How time passes a partition that has nothing to read. */
import type { Plan } from '../plan/plan.js'
import type { SourceStep } from '../plan/steps.js'

/** What a task knows of one partition of a source with a time, its own or another task's. */
export interface PartitionProgress {
  /** Minus infinity for a partition not yet heard from. */
  readonly progress: number
  readonly quiet: boolean
}

export interface JobProgress {
  /** The least progress among the partitions that are not quiet, or the greatest of all when every one is. */
  readonly target: number
  readonly allQuiet: boolean
  /** No task has a window, a record or a timer that waits for time. Moving it by the wall clock would then only cost checkpoints. */
  readonly hasNothingOpen?: boolean
}

/** The sources whose partitions may move this one's quiet partitions: itself, and those that it meets in a step that waits for time. */
export function sourcesMetBy(plan: Plan, source: SourceStep): SourceStep[] {
  const stages = plan.stages.filter(({ timeDependent, sources }) => timeDependent && sources.includes(source))
  return [...new Set([source, ...stages.flatMap(({ sources }) => sources)])]
}

export function jobProgress(partitions: Iterable<PartitionProgress>): JobProgress {
  let least = Infinity
  let greatest = -Infinity
  for (const { progress, quiet } of partitions) {
    if (!quiet) least = Math.min(least, progress)
    greatest = Math.max(greatest, progress)
  }
  return least === Infinity ? { target: greatest, allQuiet: true } : { target: least, allQuiet: false }
}

/** A partition in steady use is at its end between any two records. It counts as quiet only after this long. */
const SETTLE_MS = 1000
/** The wall clock moves time in steps, as each one may cost a checkpoint. */
const WALL_STEP_MS = 1000

export class IdleTimer {
  quiet = false
  private emptySince: number | undefined
  private allQuietSince: number | undefined
  /** How far the partition's time had come by then. */
  private reachedBefore = -Infinity
  private notes: { readonly at: number; readonly target: number }[] = []

  constructor(private readonly source: Pick<SourceStep, 'idle' | 'closeAfterQuiet'>) {}

  /** A record arrived, so what was noted while waiting for it no longer holds. */
  broken(): void {
    this.quiet = false
    this.emptySince = undefined
    this.allQuietSince = undefined
    if (this.notes.length > 0) this.notes = []
  }

  /**
   * A fetch sent at `sentAt` found the partition read to its end. Returns the progress that it may now be taken to have.
   * `own` is the progress that it has been taken to have so far. The time of sending counts, so that a fetch that stalled proves nothing about the time it took.
   */
  foundNothing(sentAt: number, now: number, job: JobProgress, own: number): number {
    const { idle, closeAfterQuiet } = this.source
    this.emptySince ??= now
    this.quiet = sentAt - this.emptySince >= Math.min(idle, SETTLE_MS)
    let reached = -Infinity
    while (this.notes.length > 0 && sentAt >= this.notes[0].at + idle) reached = this.notes.shift()?.target ?? reached
    if (job.target > (this.notes.at(-1)?.target ?? reached)) this.notes.push({ at: now, target: job.target })

    if (this.allQuietSince === undefined) this.reachedBefore = own
    this.allQuietSince = job.allQuiet ? (this.allQuietSince ?? now) : undefined
    const silent = sentAt - (this.allQuietSince ?? Infinity)
    if (typeof closeAfterQuiet !== 'number' || silent < closeAfterQuiet || job.hasNothingOpen) return reached
    // After a restart the silence is counted anew, so time goes on from where the wall clock had already moved it.
    const from = Math.max(job.target, this.reachedBefore - closeAfterQuiet)
    return Math.max(reached, from + silent - ((silent - closeAfterQuiet) % WALL_STEP_MS))
  }
}
