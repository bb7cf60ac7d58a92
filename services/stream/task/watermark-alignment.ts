const MARK_BYTES = 2 ** 20
/** Reading on past these would only fill buffers, as nothing is released until the slower partitions catch up. */
const AHEAD_IN_TASK_BYTES = 2 * MARK_BYTES
/** Wider, as what other tasks have read is known only after a second or two. */
const AHEAD_IN_JOB_BYTES = 128 * MARK_BYTES

/** How much a partition has read beyond the time that the slowest partition with unread records has reached. */
export class WatermarkAlignment {
  private readonly marks: { readonly progress: number; readonly bytes: number }[] = []
  private bytes = 0

  read(bytes: number, progress: number): void {
    this.bytes += bytes
    if (this.bytes - (this.marks.at(-1)?.bytes ?? -Infinity) >= MARK_BYTES)
      this.marks.push({ progress, bytes: this.bytes })
  }

  /** Takes the least progress among the partitions with unread records: of its own task, and of the whole job. */
  isFarAheadOf(inTask: number, inJob: number): boolean {
    while (this.marks.length > 0 && this.marks[0].progress <= Math.min(inTask, inJob)) this.marks.shift()
    return this.bytesBeyond(inTask) > AHEAD_IN_TASK_BYTES || this.bytesBeyond(inJob) > AHEAD_IN_JOB_BYTES
  }

  bytesBeyond(time: number): number {
    return this.bytes - (this.marks.find(({ progress }) => progress > time)?.bytes ?? this.bytes)
  }
}
