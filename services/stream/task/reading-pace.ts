/** How far in event time each of a thread's tasks has come, in the partitions with unread records that its steps wait for. */

/** By a source's name. */
export type ProgressBySource = ReadonlyMap<string, number>

export class ReadingPace {
  private readonly tasks = new Map<number, ProgressBySource>()

  note(task: number, progress: ProgressBySource): void {
    this.tasks.set(task, progress)
  }

  leave(task: number): void {
    this.tasks.delete(task)
  }

  slowestIn(source: string): number {
    let least = Infinity
    for (const progress of this.tasks.values()) least = Math.min(least, progress.get(source) ?? Infinity)
    return least
  }
}
