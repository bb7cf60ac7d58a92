/** A thread's memory, which its tasks share as they need it. */
import { Notifier } from '../../engine/concurrency/abort.js'
import type { Budget } from '../settings.js'

/** A task may take what the others leave, and always half of an even share. Together they stay within one and a half times the limit. */
export class MemoryPool {
  private readonly holders = new Map<number, () => number>()

  constructor(readonly limit: number) {}

  join(task: number, bytes: () => number): void {
    this.holders.set(task, bytes)
  }

  leave(task: number): void {
    this.holders.delete(task)
  }

  roomFor(task: number): number {
    let left = this.limit
    for (const [other, bytes] of this.holders) if (other !== task) left -= bytes()
    return Math.max(left, this.limit / (2 * this.holders.size))
  }
}

export class ThreadMemory {
  /** Results and state since the last checkpoint. */
  readonly pending: MemoryPool
  /** Confirmed state that waits for the disk. */
  readonly unwritten: MemoryPool
  private restores = 0
  private readonly restored = new Notifier()

  constructor(private readonly budget: Budget) {
    this.pending = new MemoryPool(budget.pendingBytes)
    this.unwritten = new MemoryPool(budget.cacheBytes / 2)
  }

  /** A long restore has buffers of its own, so only a few run at once. */
  async restoring<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    while (this.restores >= this.budget.restoresAtOnce) {
      await this.restored.wait(Infinity, [signal])
      signal.throwIfAborted()
    }
    this.restores++
    try {
      return await work()
    } finally {
      this.restores--
      this.restored.notify()
    }
  }
}
