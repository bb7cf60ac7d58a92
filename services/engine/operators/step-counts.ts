/** A call that takes longer than this is worth the cost of timing each one. */
const QUICK_MS = 0.05
const QUICK_STRIDE = 1024

/** What one step has done in one task. */
export class StepCounts {
  recordsIn = 0
  recordsOut = 0
  /** Its results that were kept as dead letters. */
  deadLetters = 0
  busyMs = 0
  /** The record at which its function is next timed, and how many that one stands for. */
  private nextTimed = 0
  private stride = 1

  /** Applies the step's function, and times it. */
  timed<Given, Result>(work: (given: Given) => Result, given: Given): Result {
    const startedAt = performance.now()
    const result = work(given)
    const ms = performance.now() - startedAt
    // One slow sample may be a pause of the garbage collector, so it stands only for itself.
    this.busyMs += ms < QUICK_MS ? ms * this.stride : ms
    this.stride = ms < QUICK_MS ? Math.min(2 * this.stride, QUICK_STRIDE) : 1
    this.nextTimed = this.recordsIn + this.stride
    return result
  }

  /** Counts a record. Returns whether it should be `timed`. */
  take(): boolean {
    return ++this.recordsIn >= this.nextTimed
  }
}
