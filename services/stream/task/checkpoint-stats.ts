import { CHECKPOINT_SECONDS, type CheckpointReport } from '../../engine/reports/job.js'

/** What a worker remembers of a task's checkpoints, also through a failure. */
export class CheckpointStats {
  /** The number of the latest that anyone is known to have seen. A changelog that has lost its tail looks sound, but for this. */
  witnessed = 0
  failuresInARow = 0
  private failures = 0
  private count = 0
  private bytes = 0
  private seconds = 0
  private lastAt: number | null = null
  private readonly durations = new Array<number>(CHECKPOINT_SECONDS.length + 1).fill(0)

  witness(number: number): void {
    this.witnessed = Math.max(this.witnessed, number)
  }

  add(number: number, bytes: number, seconds: number): void {
    this.witness(number)
    this.failuresInARow = 0
    this.count++
    this.bytes += bytes
    this.seconds += seconds
    this.lastAt = Date.now()
    this.durations[CHECKPOINT_SECONDS.filter((bound) => bound < seconds).length]++
  }

  addFailure(): void {
    this.failures++
    this.failuresInARow++
  }

  report(): CheckpointReport {
    const { count, failures, bytes, lastAt, seconds } = this
    return { count, failures, bytes, lastAt, seconds, durations: [...this.durations] }
  }
}
