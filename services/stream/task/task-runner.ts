/**
 * A task for as long as this worker owns it.
 *
 *   restoring -> running -> finished
 *       ^           |
 *       +- recovering   (fenced, a commit of unknown outcome, a damaged disk)
 */

import { sleep } from '../../engine/concurrency/abort.js'
import { messageOf } from '../../engine/diagnostics/errors.js'
import type { TaskCondition, TaskReport } from '../../engine/reports/job.js'
import {
  FencedError,
  LogTruncatedError,
  OffsetOutOfRangeError,
  OutcomeUnknownError,
  TopicMissingError,
  TopicReplacedError,
  TransactionalProducer,
} from '../../kafka/index.js'
import { describeOpenTransaction } from '../../kafka/open-transaction.js'
import { DamagedDiskError, type Disk, taskFolder } from '../../store/disk.js'
import { LmdbDisk } from '../../store/lmdb-disk.js'
import { unknownStatus } from '../group/partition-status.js'
import { transactionalId } from '../job/internal-topics.js'
import { sourceOfTopic } from '../job/position-errors.js'
import { Changelog } from './changelog.js'
import { CheckpointStats } from './checkpoint-stats.js'
import { commitUpgrade } from './commit-upgrade.js'
import type { ThreadContext } from './context.js'
import { Restore, type RestoreProgress } from './restore.js'
import { StartAgainError } from './routed-topics.js'
import { NewerPlanError } from './shuffle.js'
import { StepLoad } from './step-load.js'
import { TaskAttempt } from './task-attempt.js'

/** How long a last checkpoint, and then a commit in flight, may take before they are given up. Giving up loses nothing. */
const FINISH_MS = 15_000
const IN_FLIGHT_MS = 2000
const RECOVERY_PAUSE_MS = 50
/** A quota bars a task only now and then, and it counts as throttled between. */
const THROTTLED_FOR_MS = 5000

export class TaskRunner {
  private phase: 'restoring' | 'running' | 'recovering' = 'restoring'
  private attempt: TaskAttempt | undefined
  /** Of the attempt that it was stopped in, for the closing summary. */
  private lastReport: ReturnType<TaskAttempt['report']> | undefined
  private readonly progress: RestoreProgress = { done: 0, total: 0, blockedBy: undefined }
  private readonly load = new StepLoad()
  private published = ''
  private readonly stats = new CheckpointStats()
  private readonly finish = new AbortController()
  private readonly halt = new AbortController()
  /** The last failure that is forgiven only once. */
  private suspect = ''

  constructor(
    readonly index: number,
    private readonly context: ThreadContext,
  ) {}

  /** Resolves once it has been stopped and has let go of its disk. Rejects with what must stop the job. */
  async run(): Promise<void> {
    const { context, index } = this
    const { signal } = this.halt
    while (!signal.aborted) {
      try {
        if (this.phase === 'recovering') {
          await sleep(RECOVERY_PAUSE_MS, [signal])
          // Fencing with no proof of ownership would shut out the new owner.
          await context.confirm(index, signal)
        }
        return await this.takeOver()
      } catch (error) {
        if (signal.aborted || (this.finish.signal.aborted && isRecoverable(error))) return
        if (error instanceof NewerPlanError) return this.standBy()
        if (!isRecoverable(error) && !this.forgives(error)) throw error
        this.stats.addFailure()
        this.phase = 'recovering'
        context.log.warn({ task: index }, `Task ${index} goes back to its last checkpoint. ${messageOf(error)}`)
      }
    }
  }

  /** `checkpoint` commits what it has done first. Without, another worker may already own the task. */
  stop(checkpoint: boolean): void {
    this.finish.abort()
    if (checkpoint && this.attempt !== undefined) setTimeout(() => this.halt.abort(), FINISH_MS).unref()
    else this.halt.abort()
  }

  /** Undefined unless it is running. */
  get committed(): Disk | undefined {
    return this.attempt?.disk
  }

  /** The job's view has changed. */
  wake(): void {
    this.attempt?.inputs.noteView()
  }

  private async takeOver(): Promise<void> {
    const { context, index } = this
    const { onStep } = context
    const abandon = new AbortController()
    const producer = new TransactionalProducer(context.cluster, {
      transactionalId: transactionalId(context.settings.appId, index),
      onStep: onStep && ((step) => onStep(step, index)),
    })
    this.phase = 'restoring'
    try {
      await producer.fence(this.halt.signal)
      const { stats, progress } = this
      const changelog = new Changelog(context.job.topics.changelog, index, producer)
      const parts = { index, changelog, stats, progress, context, signal: this.halt.signal }
      const restored = await new Restore(parts).run(changelog)
      try {
        if ((restored.checkpoint?.generation ?? 0) > context.job.record.generation) throw new NewerPlanError()
        const checkpoint = await commitUpgrade(restored, producer, parts)
        const signals = { finish: this.finish.signal, halt: this.halt.signal, abandon: abandon.signal }
        this.attempt = new TaskAttempt(
          { ...restored, checkpoint },
          { index, producer, changelog, stats, context, ...signals, onProgress: () => this.publish() },
        )
        this.phase = 'running'
        // Held by this frame, they would stay in memory for as long as the task runs.
        restored.unwritten = undefined
        await this.attempt.run()
      } finally {
        const timer = setTimeout(() => abandon.abort(), IN_FLIGHT_MS)
        await this.attempt?.close()
        clearTimeout(timer)
        this.lastReport = this.finish.signal.aborted ? this.attempt?.report() : undefined
        this.attempt = undefined
        await restored.disk.close()
      }
    } finally {
      this.progress.blockedBy = undefined
      abandon.abort()
      producer.close()
    }
  }

  /**
   * A damaged disk is mended by a restore. An offset out of range can be a stale owner's, whose successor has trimmed the
   * shuffle. A log that was cut short may have lost no more than a claim. Each is real if a fresh start from the changelog meets it again.
   */
  private forgives(error: unknown): boolean {
    if (error instanceof TopicMissingError || error instanceof TopicReplacedError)
      return sourceOfTopic(this.context.job, error.topic) !== undefined && this.context.discovery.mayGo(error.topic)
    const isOfLog = error instanceof OffsetOutOfRangeError || error instanceof LogTruncatedError
    if (!(isOfLog || error instanceof DamagedDiskError)) return false
    const what = isOfLog ? JSON.stringify([error.place, error.offset]) : `disk ${this.stats.report().count}`
    if (what === this.suspect) return false
    this.suspect = what
    if (error instanceof DamagedDiskError) LmdbDisk.wipe(taskFolder(this.context.folder, this.index))
    return true
  }

  /** It stays ready, so that a rolling upgrade goes on and replaces it. */
  private async standBy(): Promise<void> {
    this.phase = 'running'
    this.context.log.warn(
      { task: this.index },
      `Task ${this.index} has met a newer plan than this worker's, and waits for a worker that has it`,
    )
    await sleep(Infinity, [this.halt.signal]).catch(() => {})
  }

  /** Tells the other workers how the task stands, if that has changed. */
  private publish(): void {
    const { attempt, context, index } = this
    const confirmed = attempt?.confirmed
    if (attempt === undefined) return
    const task = { checkpoint: confirmed?.number ?? 0, written: confirmed?.written ?? 0, ...this.condition() }
    const statuses = [
      ...[...attempt.inputs.readers.values()].map((reader) => reader.partitionStatus()),
      {
        ...unknownStatus(context.job.topics.shuffle.name, index),
        ...{ offset: confirmed?.shuffle.offset ?? 0, finished: attempt.state === 'finished', task },
        waitsForTime: attempt.waitsForTime,
      },
    ]
    const text = JSON.stringify(statuses)
    if (text !== this.published) context.publish(statuses)
    this.published = text
  }

  private condition(): TaskCondition {
    const { attempt, context } = this
    const open = this.progress.blockedBy ?? attempt?.inputs.feed.blockedBy
    return {
      paused: context.paused,
      throttled: Date.now() - context.cluster.throttledUntil < THROTTLED_FOR_MS,
      blocked: open ? describeOpenTransaction(open) : null,
      slowStep: this.load.slowest,
    }
  }

  report(): TaskReport {
    const { attempt } = this
    const { done, total } = this.progress
    const state = { collections: [], diskBytes: 0, cacheBytes: 0, cacheHits: 0, cacheMisses: 0 }
    const running = attempt?.report() ?? this.lastReport ?? { partitions: [], steps: [], counters: {}, state }
    this.load.note(running.steps)
    return {
      task: this.index,
      phase: attempt?.state === 'finished' ? 'finished' : this.phase,
      restore: { done, total },
      checkpoints: this.stats.report(),
      ...this.condition(),
      ...running,
    }
  }
}

function isRecoverable(error: unknown): boolean {
  return [FencedError, OutcomeUnknownError, StartAgainError].some((kind) => error instanceof kind)
}
