/**
 * In a job of many tasks, watermarks and the ends of rounds go through one task, the hub. If each task told every other, the
 * messages, and the partitions in each transaction, would grow with the square of their number.
 *
 * Blocks still go straight to their owner, and must arrive before the progress that covers them. They do: the hub reads a task's
 * progress only once that task has committed, blocks included, so whatever the hub then writes lies after them in the owner's log.
 */
import type { Exchange } from './exchange.js'
import type { ProgressMessage, ShufflePort, TaskOptions } from './ports.js'
import { type Rounds, SOURCES } from './rounds.js'

/** Up to here, the wait for the hub's checkpoint costs more than it saves. */
const MOST_DIRECT_TASKS = 8
const HUB = 0

/** Undefined if tasks tell each other directly. */
export function progressHubOf(options: TaskOptions): ProgressHub | undefined {
  return options.index >= 0 && options.taskCount > MOST_DIRECT_TASKS
    ? new ProgressHub(options.index, options.shuffle)
    : undefined
}

/** One task's part. All but the hub itself use only `port`. */
export class ProgressHub {
  /** What the task's own stages send by. */
  readonly port: ShufflePort
  /** What has been passed on. It is not stored, as passing it on again does no harm. */
  private readonly told = new Map<string, number>()

  constructor(
    private readonly index: number,
    private readonly shuffle: ShufflePort,
  ) {
    this.port = {
      send: (task, stage, block) => shuffle.send(task, stage, block),
      tell: (task, message) => shuffle.tell(task, message),
      broadcast: (message) => (index === HUB ? this.forward(message) : shuffle.tell(HUB, message)),
    }
  }

  /** A watermark that belongs to a round cannot be summed up with others, so it goes on as it is. */
  forward(message: ProgressMessage): void {
    if (this.index === HUB && 'at' in message) this.shuffle.broadcast(message)
  }

  /** Tells every task how far the slowest has come, where that has moved. */
  sumUp(exchanges: Iterable<Exchange>, rounds: Rounds): void {
    if (this.index !== HUB) return
    for (const exchange of exchanges)
      for (const message of exchange.inRounds ? [] : exchange.leastWatermarks())
        if (this.hasMoved(`${message.input} ${message.stage}`, message.watermark, -Infinity))
          this.shuffle.broadcast(message)
    const byOrigin = rounds.awaitedByTask().filter(([origin]) => {
      const begun = origin === SOURCES ? rounds.furthest(origin) : 0
      return this.hasMoved(`rounds ${origin}`, rounds.complete([origin]) + begun, 0)
    })
    if (byOrigin.length > 0) this.shuffle.broadcast({ byOrigin })
  }

  private hasMoved(what: string, to: number, start: number): boolean {
    if (to <= (this.told.get(what) ?? start)) return false
    this.told.set(what, to)
    return true
  }
}
