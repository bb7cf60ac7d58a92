/** When a task's next checkpoint is due: by the clock, by memory, and by how much Kafka takes in good time. */
import type { ThreadContext } from './context.js'

/** A transaction costs the broker about 4 ms of CPU and us 2, so they are spaced more widely the more tasks a thread has. */
const LEAST_INTERVAL_MS = 80
const INTERVAL_FOR_EACH_TASK_MS = 20
/** Under a backlog nobody waits for the next result, and larger checkpoints combine more. */
const BACKLOG_INTERVAL_MS = 1000
const LEAST_GAP_MS = 10
/** So far behind, a task reads for so long before it ends a round of its tables. */
const DEEP_BACKLOG = 20_000
const LONG_ROUND_MS = 4000

/** Kafka tells of a quota only after the bytes are sent, so a thread's first checkpoints are small, and double from there. */
const FIRST_BYTES = 2 ** 20
const LEAST_BYTES = 8 * 2 ** 10
/** What a checkpoint should take under a quota, and what it may take with none. A transaction times out at 20 s. */
const THROTTLED_MS = 2000
const SLOW_MS = 8000

/** What waits for the next checkpoint, in bytes. */
export interface PendingBytes {
  /** Results and state. */
  held(): number
  /** Rows before the shuffle, which have a bound on memory of their own. */
  buffered(): number
}

export class CheckpointTrigger {
  private startedAt = 0
  private committedAt = 0
  /** The first checkpoint with input in it comes at once whatever the backlog, to show that the job runs. */
  private count = 0
  private transactionBytes: number
  private roundMs = 0
  private roundBytes = 0
  /** For results and state. The other tasks stand still while this one works, so it is asked for once a slice. */
  room: number

  constructor(
    private readonly task: number,
    private readonly pending: PendingBytes,
    failuresInARow: number,
    private readonly context: Pick<ThreadContext, 'taskCount' | 'memory'>,
  ) {
    this.room = context.memory.pending.roomFor(task)
    this.transactionBytes = Math.max(LEAST_BYTES, FIRST_BYTES / context.taskCount / 2 ** failuresInARow)
  }

  get pendingBytes(): number {
    return this.pending.held() + this.pending.buffered()
  }

  get isFull(): boolean {
    const held = this.pending.held()
    return held >= this.room || held + this.pending.buffered() >= this.transactionBytes
  }

  /** It is full only by what Kafka has taken so far, which the commit in flight may raise. */
  get awaitsLargerSize(): boolean {
    return this.pending.held() < this.room && this.pendingBytes >= this.transactionBytes
  }

  /** How much of its state a checkpoint may rewrite. The outbox and the disk each take a copy of that. */
  get mergeBytes(): number {
    return Math.min(this.room / 3, this.transactionBytes)
  }

  beforeSlice(): void {
    this.room = this.context.memory.pending.roomFor(this.task)
  }

  /** To be asked before `started`. `hasRead` says whether the time since the last checkpoint went on input. */
  prolongsRound(backlog: number, hasRead: boolean): boolean {
    if (hasRead && this.count > 0) this.roundMs += performance.now() - this.startedAt
    if (hasRead) this.roundBytes += this.pendingBytes
    // The blocks of a larger round would have to wait on the disk.
    const fits = this.roundBytes < this.context.memory.unwritten.limit / this.context.taskCount
    if (backlog >= DEEP_BACKLOG && this.roundMs < LONG_ROUND_MS && fits) return true
    this.roundMs = 0
    this.roundBytes = 0
    return false
  }

  started(): void {
    const stagger = this.count++ === 1 ? (this.task * INTERVAL_FOR_EACH_TASK_MS * 3) % LEAST_INTERVAL_MS : 0
    this.startedAt = performance.now() - stagger
  }

  committed(bytes: number, tookMs: number, wasThrottled: boolean): void {
    this.committedAt = performance.now()
    this.transactionBytes =
      wasThrottled || tookMs > SLOW_MS
        ? Math.max(LEAST_BYTES, bytes * Math.min(2, THROTTLED_MS / tookMs))
        : Math.max(this.transactionBytes, 2 * bytes)
  }

  dueIn(hasBacklog: boolean): number {
    const usual = Math.max(LEAST_INTERVAL_MS, INTERVAL_FOR_EACH_TASK_MS * this.context.taskCount)
    const interval = this.count < 2 ? 0 : hasBacklog ? Math.max(usual, BACKLOG_INTERVAL_MS) : usual
    return Math.max(this.startedAt + interval, this.committedAt + LEAST_GAP_MS) - performance.now()
  }
}
