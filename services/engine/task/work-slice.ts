/** A bound on one synchronous stretch of work, so that a large window cannot hold up a checkpoint or fill memory. */
export class WorkSlice {
  private countdown: number
  private over = false

  /** `isOver` is asked after every `stride` units of work, as it may read a clock. */
  constructor(
    private readonly isOver: () => boolean,
    private readonly stride = 64,
  ) {
    this.countdown = stride
  }

  /** A slice that allows no work. */
  static none(): WorkSlice {
    const slice = new WorkSlice(() => true)
    slice.end()
    return slice
  }

  /** Call before each unit of work. */
  allows(): boolean {
    if (this.over) return false
    if (--this.countdown === 0) {
      this.countdown = this.stride
      this.over = this.isOver()
    }
    return true
  }

  end(): void {
    this.over = true
  }
}
