/** Keeps a task's disk close to the end of its changelog while another worker owns the task, so that taking it over is quick. */

import { sleep } from '../../engine/concurrency/abort.js'
import { messageOf } from '../../engine/diagnostics/errors.js'
import { DamagedDiskError, taskFolder } from '../../store/disk.js'
import { LmdbDisk } from '../../store/lmdb-disk.js'
import { CheckpointStats } from './checkpoint-stats.js'
import type { ThreadContext } from './context.js'
import { Restore } from './restore.js'

const PAUSE_MS = 500
/** A round this short leaves about as little to read at a takeover. */
const WARM_ROUND_MS = 1000
/** A disk that has not been written for long is taken to have missed deletions. */
const REFRESH_MS = 600_000
/** Compaction can take entries from under a round, which the next one finds further on. */
const MOST_FAILURES = 3

export class StandbyTask {
  private readonly halt = new AbortController()
  private reached = { end: -1, at: 0 }
  private failures = 0

  constructor(
    private readonly index: number,
    private readonly context: ThreadContext,
    private readonly onWarm: () => void,
  ) {}

  /** Resolves once it has been stopped and has let go of its disk. No failure of a copy stops the job. */
  async run(): Promise<void> {
    const { index: task, context } = this
    const { signal } = this.halt
    while (!signal.aborted) {
      const startedAt = Date.now()
      try {
        this.failures = (await this.round()) ? 0 : this.failures + 1
        if (this.failures === 0 && Date.now() - startedAt <= WARM_ROUND_MS) this.onWarm()
      } catch (error) {
        if (signal.aborted) return
        this.failures = error instanceof DamagedDiskError ? MOST_FAILURES : this.failures + 1
        context.warnings.warn(`follow ${task}`, () => [
          { task },
          `The copy of task ${task} is not up to date. ${messageOf(error)}`,
        ])
      }
      if (this.failures >= MOST_FAILURES) {
        LmdbDisk.wipe(taskFolder(context.folder, task))
        this.failures = 0
        this.reached.end = -1
      }
      await sleep(startedAt + PAUSE_MS - Date.now(), [signal]).catch(() => {})
    }
  }

  stop(): void {
    this.halt.abort()
  }

  private async round(): Promise<boolean> {
    const { index, context } = this
    const { signal } = this.halt
    const { name: topic, id: topicId } = context.job.topics.changelog
    const [end] = await context.admin.listOffsets([{ topic, topicId, partition: index }], 'lastStable', signal)
    if (end === this.reached.end && Date.now() - this.reached.at < REFRESH_MS) return true
    const progress = { done: 0, total: 0, blockedBy: undefined }
    const isWhole = await new Restore({ index, stats: new CheckpointStats(), progress, context, signal }).follow(end)
    if (isWhole) this.reached = { end, at: Date.now() }
    return isWhole
  }
}
