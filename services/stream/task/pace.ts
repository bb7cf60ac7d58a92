import type { WorkerContext } from './context.js'

/** A transaction costs the broker about 4 ms of CPU and us 2, so they are spaced more widely the more tasks a thread has. */
const LEAST_INTERVAL_MS = 100
const INTERVAL_FOR_EACH_TASK_MS = 10
/** Under a backlog nobody waits for the next result, and larger checkpoints combine more. */
const BACKLOG_INTERVAL_MS = 1000
const LEAST_GAP_MS = 10

/** When a task's next checkpoint is due. */
export class Pace {
  private startedAt = 0
  private committedAt = 0
  /** The first checkpoint with input in it comes at once whatever the backlog, to show that the job runs. */
  private count = 0

  constructor(
    private readonly task: number,
    private readonly context: Pick<WorkerContext, 'taskCount'>,
  ) {}

  started(): void {
    const stagger = this.count++ === 1 ? (this.task * INTERVAL_FOR_EACH_TASK_MS * 3) % LEAST_INTERVAL_MS : 0
    this.startedAt = performance.now() - stagger
  }

  committed(): void {
    this.committedAt = performance.now()
  }

  dueIn(hasBacklog: boolean): number {
    const usual = Math.max(LEAST_INTERVAL_MS, INTERVAL_FOR_EACH_TASK_MS * this.context.taskCount)
    const interval = this.count < 2 ? 0 : hasBacklog ? Math.max(usual, BACKLOG_INTERVAL_MS) : usual
    return Math.max(this.startedAt + interval, this.committedAt + LEAST_GAP_MS) - performance.now()
  }
}
