/**
 * How the tasks of a thread share it: in slices, between which the event loop turns.
 *
 * A commit needs several turns. If a user's function makes each slice take seconds, the transaction times out, its work is
 * done again, and that never ends. So for a while after a slow slice, commits get the thread to themselves.
 */

import { setImmediate as nextTurn } from 'node:timers/promises'
import { Notifier } from '../../engine/concurrency/abort.js'
import { WorkSlice } from '../../engine/task/work-slice.js'

/** The longest that one task keeps the thread from the others. */
const SLICE_MS = 20
/** Each exchange of a commit waits for a slice of every task, so slices are shorter while one is in flight. */
const COMMITTING_SLICE_MS = 5
const SLICE_STRIDE = 16
/** After a slice that ran this long, the clock is read more often. */
const OVERRUN_MS = 60
const SLOW_SLICE_MS = 1000
const SLOW_FOR_MS = 300_000
/** A commit that takes longer waits for Kafka, and not for the thread. */
const GIVE_WAY_MS = 5000
/** The longest that a task stands back for the others, so that it still reads its shuffle and commits. */
const STAND_BACK_MS = 100
/** A busy task takes a slice in one of so many turns of the event loop. */
const TURNS_BETWEEN_SLICES = 2

export class SliceScheduler {
  private slowUntil = 0
  private overrunUntil = 0
  private taken = 0
  /** Those in flight, with the time until which each has the right of way. */
  private readonly commits = new Map<Promise<void>, number>()
  private readonly landed = new Notifier()

  /** `commit` never rejects. */
  noteCommit(commit: Promise<void>): void {
    this.commits.set(commit, performance.now() + GIVE_WAY_MS)
    void commit.then(() => {
      this.commits.delete(commit)
      this.landed.notify()
    })
  }

  /** The result is wrapped, as it may be a promise that the caller awaits in its own way. */
  async take<T>(
    isFull: () => boolean,
    work: (slice: WorkSlice) => T,
    signal: AbortSignal,
  ): Promise<{ readonly result: T }> {
    const isSlow = performance.now() < this.slowUntil
    while (isSlow && this.giveWayFor() > 0) await this.landed.wait(this.giveWayFor(), [signal])
    const startedAt = performance.now()
    this.taken++
    const endsAt = startedAt + (this.commits.size > 0 ? COMMITTING_SLICE_MS : SLICE_MS)
    const isOver = (): boolean => isFull() || performance.now() >= endsAt
    const result = work(new WorkSlice(isOver, isSlow || startedAt < this.overrunUntil ? 2 : SLICE_STRIDE))
    const now = performance.now()
    if (now - startedAt > OVERRUN_MS) this.overrunUntil = now + OVERRUN_MS
    if (now - startedAt > SLOW_SLICE_MS) this.slowUntil = now + SLOW_FOR_MS
    return { result }
  }

  /** Leaves the thread to the other tasks while this one should, but only for as long as they use it. */
  async standBack(should: () => boolean): Promise<void> {
    const until = performance.now() + STAND_BACK_MS
    for (let unused = 0; unused < TURNS_BETWEEN_SLICES && should() && performance.now() < until; ) {
      const { taken } = this
      await nextTurn()
      unused = this.taken === taken ? unused + 1 : 0
    }
  }

  private giveWayFor(): number {
    return Math.max(0, ...this.commits.values()) - performance.now()
  }
}
