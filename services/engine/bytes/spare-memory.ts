/**
 * Large buffers that wait to be used again. Fresh memory costs a page fault for every 4 kB that is filled. It also tends to outlive the
 * young generation, and V8 runs a full collection for every few dozen megabytes of that.
 */

/** Under a backlog, a task may read for so long and then work as long on what it has read. A job that has caught up soon keeps none. */
const KEPT_MS = 4000

export class SpareMemory {
  /** Oldest first. */
  private readonly spares: ArrayBufferLike[] = []
  private bytes = 0
  /** So many of the oldest were there at the last sweep. */
  private stale = 0
  private timer: NodeJS.Timeout | undefined

  constructor(public mostBytes: number) {}

  /** The smallest spare of a size from `least` to `most`, or else new memory. Neither is cleared. */
  take(least: number, most = least): ArrayBufferLike {
    let best = -1
    for (let at = this.spares.length - 1, limit = most; at >= 0 && limit >= least; at--) {
      const { byteLength } = this.spares[at]
      if (byteLength < least || byteLength > limit) continue
      best = at
      limit = byteLength - 1
    }
    return best < 0 ? Buffer.allocUnsafeSlow(least).buffer : this.remove(best)
  }

  /** Nothing may use it afterwards. */
  give(memory: ArrayBufferLike): void {
    this.spares.push(memory)
    this.bytes += memory.byteLength
    while (this.bytes > this.mostBytes) this.remove(0)
    this.timer ??= setInterval(() => this.sweep(), KEPT_MS).unref()
  }

  private remove(at: number): ArrayBufferLike {
    const [memory] = this.spares.splice(at, 1)
    this.bytes -= memory.byteLength
    if (at < this.stale) this.stale--
    return memory
  }

  private sweep(): void {
    while (this.stale > 0) this.remove(0)
    this.stale = this.spares.length
    if (this.stale > 0) return
    clearInterval(this.timer)
    this.timer = undefined
  }
}

/** The thread's. A live worker gives it a share of its memory. */
export const spares = new SpareMemory(32 * 2 ** 20)
