/** How far in event time each of a thread's tasks has come, in the partitions with unread records that its steps wait for. */

/** About one fetch, by which tasks that keep pace differ anyway. */
const AHEAD_IN_THREAD_BYTES = 4 * 2 ** 20

interface Source {
  readonly name: string
}

export interface PacedReader {
  readonly step: Source
  readonly lag: number
  readonly awaitedProgress: number
  bytesBeyond(time: number): number | undefined
}

export class ReadingPace {
  /** By task, and then by a source's name. */
  private readonly tasks = new Map<number, Map<string, number>>()

  note(task: number, readers: Iterable<PacedReader>): void {
    const progress = new Map<string, number>()
    for (const { step, awaitedProgress } of readers)
      progress.set(step.name, Math.min(awaitedProgress, progress.get(step.name) ?? Infinity))
    this.tasks.set(task, progress)
  }

  leave(task: number): void {
    this.tasks.delete(task)
  }

  slowestOfTask(task: number, sources: readonly Source[]): number {
    const progress = this.tasks.get(task)
    return sources.reduce((least, { name }) => Math.min(least, progress?.get(name) ?? Infinity), Infinity)
  }

  /** Takes a task's readers. True if all that they could read would wait for a slower task, first in memory and then on the disk. */
  isAhead(readers: Iterable<PacedReader>): boolean {
    let bytes = 0
    for (const reader of readers)
      if (reader.lag > 0) bytes += reader.bytesBeyond(this.slowestIn(reader.step)) ?? -Infinity
    return bytes > AHEAD_IN_THREAD_BYTES
  }

  private slowestIn({ name }: Source): number {
    let least = Infinity
    for (const progress of this.tasks.values()) least = Math.min(least, progress.get(name) ?? Infinity)
    return least
  }
}
