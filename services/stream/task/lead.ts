/** Reading on past this would only fill buffers, as nothing is released until the others catch up. */
const FAR_AHEAD_BYTES = 128 * 2 ** 20
const MARK_BYTES = 2 ** 20

/** How much a partition has read beyond the time that the slowest partition with unread records has reached. */
export class Lead {
  private readonly marks: { readonly progress: number; readonly bytes: number }[] = []
  private bytes = 0

  read(bytes: number, progress: number): void {
    this.bytes += bytes
    if (this.bytes - (this.marks.at(-1)?.bytes ?? -Infinity) >= MARK_BYTES)
      this.marks.push({ progress, bytes: this.bytes })
  }

  isFarAheadOf(leastUnread: number): boolean {
    while (this.marks.length > 0 && this.marks[0].progress <= leastUnread) this.marks.shift()
    return this.marks.length > 0 && this.bytes - this.marks[0].bytes > FAR_AHEAD_BYTES
  }
}
