/**
 * A task for as long as this worker owns it.
 *
 *   restoring -> running -> finished
 *       ^           |
 *       +- recovering   (fenced, a commit of unknown outcome, a damaged disk)
 */
import { messageOf } from '../../engine/errors.js'
import type { TaskReport } from '../../engine/report.js'
import { FencedError, OffsetOutOfRangeError, OutcomeUnknownError, TransactionalProducer } from '../../kafka/index.js'
import { sleep } from '../../kafka/retry.js'
import { DamagedDiskError, taskFolder } from '../../store/disk.js'
import { LmdbDisk } from '../../store/lmdb-disk.js'
import { transactionalId } from '../job/topics.js'
import { CheckpointStats } from './committer.js'
import type { WorkerContext } from './context.js'
import { restore } from './restore.js'
import { Session } from './session.js'
import { NewerPlanError } from './shuffle.js'
import { switchOver } from './switch-over.js'

/** How long a last checkpoint, and then a commit in flight, may take before they are given up. Giving up loses nothing. */
const FINISH_MS = 15_000
const IN_FLIGHT_MS = 2000
const RECOVERY_PAUSE_MS = 50

export class TaskRunner {
  private phase: 'restoring' | 'running' | 'recovering' = 'restoring'
  private session: Session | undefined
  /** Of the session that it was stopped in, for the closing summary. */
  private lastReport: ReturnType<Session['report']> | undefined
  private readonly progress = { done: 0, total: 0 }
  private readonly stats = new CheckpointStats()
  private readonly finish = new AbortController()
  private readonly halt = new AbortController()
  /** The last failure that is forgiven only once. */
  private suspect = ''

  constructor(
    readonly index: number,
    private readonly context: WorkerContext,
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
        this.stats.failures++
        this.phase = 'recovering'
        context.log.warn({ task: index }, `Task ${index} goes back to its last checkpoint. ${messageOf(error)}`)
      }
    }
  }

  /** `checkpoint` commits what it has done first. Without, another worker may already own the task. */
  stop(checkpoint: boolean): void {
    this.finish.abort()
    if (checkpoint && this.session !== undefined) setTimeout(() => this.halt.abort(), FINISH_MS).unref()
    else this.halt.abort()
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
      const restored = await restore(index, context, this.progress, this.halt.signal)
      try {
        if ((restored.checkpoint?.generation ?? 0) > context.job.record.generation) throw new NewerPlanError()
        const checkpoint = await switchOver(index, restored, producer, context, this.halt.signal)
        const signals = { finish: this.finish.signal, halt: this.halt.signal, abandon: abandon.signal }
        this.session = new Session(index, { ...restored, checkpoint }, producer, this.stats, context, signals)
        this.phase = 'running'
        // Held by this frame, they would stay in memory for as long as the task runs.
        restored.unwritten = undefined
        await this.session.run()
      } finally {
        const timer = setTimeout(() => abandon.abort(), IN_FLIGHT_MS)
        await this.session?.close()
        clearTimeout(timer)
        this.lastReport = this.finish.signal.aborted ? this.session?.report() : undefined
        this.session = undefined
        await restored.disk.close()
      }
    } finally {
      abandon.abort()
      producer.close()
    }
  }

  /**
   * A damaged disk is mended by a restore. An offset out of range can be a stale owner's, whose successor has trimmed the
   * shuffle. Either is real if a fresh start from the changelog meets it again.
   */
  private forgives(error: unknown): boolean {
    if (!(error instanceof DamagedDiskError || error instanceof OffsetOutOfRangeError)) return false
    const what =
      error instanceof OffsetOutOfRangeError
        ? JSON.stringify([error.place, error.offset])
        : `disk ${this.stats.report().count}`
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

  report(): TaskReport {
    const state = { diskBytes: 0, cacheBytes: 0, cacheHits: 0, cacheMisses: 0 }
    return {
      task: this.index,
      phase: this.session?.finished ? 'finished' : this.phase,
      restore: { ...this.progress },
      checkpoints: this.stats.report(),
      ...(this.session?.report() ?? this.lastReport ?? { partitions: [], steps: [], counters: {}, state }),
    }
  }
}

function isRecoverable(error: unknown): boolean {
  return error instanceof FencedError || error instanceof OutcomeUnknownError
}
