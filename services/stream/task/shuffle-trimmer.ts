import { Notifier } from '../../engine/concurrency/abort.js'
import type { Admin, OutputTopic } from '../../kafka/index.js'

const GAP_MS = 10_000

/**
 * Deletes the shuffle records that confirmed checkpoints have taken in, for all of a thread's tasks. One request is under way at
 * a time, as a stalled follower can hold it for long.
 */
export class ShuffleTrimmer {
  /** By task: the offset to trim below, and how far that has been done. */
  private readonly wanted = new Map<number, number>()
  private readonly done = new Map<number, number>()
  private readonly confirmed = new Notifier()
  private readonly hurried = new Notifier()
  private readonly trimmed = new Notifier()
  private isHurried = false

  constructor(
    private readonly admin: Admin,
    private readonly topic: OutputTopic,
  ) {}

  confirm(task: number, offset: number): void {
    this.wanted.set(task, offset)
    if (this.isDue(task)) this.confirmed.notify()
  }

  /** Trims now, and waits for that for a while. */
  async hurry(task: number, patienceMs: number, signal: AbortSignal): Promise<void> {
    this.isHurried = true
    this.hurried.notify()
    for (const end = Date.now() + patienceMs; this.isDue(task) && Date.now() < end; )
      await this.trimmed.wait(end - Date.now(), [signal])
  }

  /** Runs until the signal aborts. */
  async run(signal: AbortSignal): Promise<void> {
    const { name: topic, id: topicId } = this.topic
    for (;;) {
      while (![...this.wanted.keys()].some((task) => this.isDue(task))) await this.confirmed.wait(Infinity, [signal])
      this.isHurried = false
      const due = [...this.wanted].filter(([task]) => this.isDue(task))
      await this.admin.deleteRecords(
        due.map(([partition, offset]) => ({ topic, topicId, partition, offset })),
        signal,
      )
      for (const [task, offset] of due) this.done.set(task, offset)
      this.trimmed.notify()
      if (!this.isHurried) await this.hurried.wait(GAP_MS, [signal])
    }
  }

  private isDue(task: number): boolean {
    return (this.wanted.get(task) ?? 0) > (this.done.get(task) ?? 0)
  }
}
