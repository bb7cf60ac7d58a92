/**
 * A task from its restore to its end or its first failure: read, let time advance, commit. Nothing of a session outlives a
 * failure. The next one trusts the changelog alone.
 */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { missingFields, warnOfMissingFields } from '../../engine/plan/sightings.js'
import type { TaskReport } from '../../engine/report.js'
import type { Slice } from '../../engine/slice.js'
import { Task } from '../../engine/task/task.js'
import { Outbox, type TransactionalProducer } from '../../kafka/index.js'
import { unlessAborted } from '../../kafka/retry.js'
import { CachedStore } from '../../store/cached-store.js'
import { WriteBehind } from '../../store/write-behind.js'
import { type Standing, unheardOf } from '../group/standing.js'
import { missedBefore } from '../job/switch.js'
import { budgetOf } from '../settings.js'
import type { Checkpoint } from './checkpoint-record.js'
import { type CheckpointStats, Committer } from './committer.js'
import type { WorkerContext } from './context.js'
import { Inputs } from './inputs.js'
import { Pace } from './pace.js'
import type { Restored } from './restore.js'
import { shuffleWriter } from './shuffle.js'
import { topicSink } from './sinks.js'

/** The longest that a checkpoint waits for results that are still being emitted. */
const FIRING_MS = 1000
const MOST_OPEN_CALLS = 1024
const HOUSEKEEPING_MS = 500

export interface SessionSignals {
  /** Asks for a last checkpoint, and then an end. */
  readonly finish: AbortSignal
  /** Ends the session with no further checkpoint. */
  readonly halt: AbortSignal
  /** Ends a commit that is in flight. */
  readonly abandon: AbortSignal
}

export class Session {
  /** Its part of a bounded run is committed, and can be read. */
  finished = false
  private readonly outbox = new Outbox()
  private readonly restored: Restored
  private readonly store: CachedStore
  private readonly disk: WriteBehind
  private readonly task: Task
  private readonly inputs: Inputs
  private readonly committer: Committer
  private readonly pace: Pace
  private readonly failure = new AbortController()
  private readonly signal: AbortSignal
  private inFlight: Promise<void> = Promise.resolve()
  /** As of the last checkpoint that was started, and the last that was confirmed. */
  private shuffleOffset: { taken: number; committed: number }
  private positionsTaken: string
  /** A first look is always needed: a restored task may have results that it had not emitted yet. */
  private hasWork = true
  private published = ''
  private keptHouseAt = 0

  constructor(
    private readonly index: number,
    { unwritten, ...restored }: Restored,
    producer: TransactionalProducer,
    stats: CheckpointStats,
    private readonly context: WorkerContext,
    private readonly signals: SessionSignals,
  ) {
    const { plan, job, settings, values } = context
    const { outbox } = this
    const { checkpoint } = restored
    this.restored = restored
    this.signal = AbortSignal.any([signals.halt, this.failure.signal])
    this.store = new CachedStore(context.cache, restored.disk)
    this.disk = new WriteBehind(
      restored.disk,
      // What waits for the disk is in the cache too.
      budgetOf(settings).cacheBytes / context.taskCount,
      (changes) => this.store.written(changes),
      (error) => this.failure.abort(error),
    )
    if (unwritten !== undefined) {
      this.store.hold(unwritten.changes)
      void this.disk.add(unwritten.changes, unwritten.mark)
    }
    this.task = new Task(
      {
        plan,
        mode: job.record.mode,
        index,
        taskCount: job.record.taskCount,
        job: settings.appId,
        store: this.store,
        shuffle: shuffleWriter(index, outbox, job),
        sink: (step, origin) => topicSink(step, origin, index, outbox, context),
        values,
        bufferBytes: this.limit / Math.max(2, plan.stages.length),
        range: job.record.from === undefined ? undefined : { from: job.record.from },
        missedBy: ({ id, sources }) => missedBefore(checkpoint, job.record.stages[id].since, sources),
      },
      checkpoint?.snapshot,
    )
    this.inputs = new Inputs(index, this.task, checkpoint, outbox, context)
    this.shuffleOffset = { taken: this.inputs.shuffleOffset, committed: this.inputs.shuffleOffset }
    this.positionsTaken = checkpoint ? JSON.stringify(checkpoint.positions) : ''
    this.pace = new Pace(index, context)
    this.committer = new Committer({
      task: index,
      producer,
      outbox,
      disk: this.disk,
      stats,
      context,
      signal: signals.abandon,
    })
  }

  private get limit(): number {
    return budgetOf(this.context.settings).pendingBytes / this.context.taskCount
  }

  async run(): Promise<void> {
    const { inputs, pace, signal } = this
    const wake = (): void => inputs.feed.wake()
    this.signals.finish.addEventListener('abort', wake)
    try {
      await inputs.discover(signal)
      while (!this.signals.finish.aborted) {
        if (!this.hasWork) await this.read()
        if (this.hasWork || this.isFull(this.limit) || (this.hasNews && pace.dueIn(inputs.hasBacklog) <= 0))
          await this.checkpoint()
        if (Date.now() - this.keptHouseAt >= HOUSEKEEPING_MS) this.keepHouse()
      }
      await this.checkpoint()
      await this.landed()
    } finally {
      this.signals.finish.removeEventListener('abort', wake)
    }
  }

  /** A commit in flight may finish, so that it leaves no open transaction to block readers. */
  async close(): Promise<void> {
    this.task.stop()
    this.inputs.feed.close()
    await this.inFlight
    await this.disk.flush()
    this.store.close()
  }

  /** A commit outlasts any outage of Kafka, and a task that is told to stop must not. */
  private async landed(): Promise<void> {
    await unlessAborted(this.inFlight, [this.signal])
    this.signal.throwIfAborted()
  }

  private get hasNews(): boolean {
    const { inputs } = this
    return inputs.shuffleOffset !== this.shuffleOffset.taken || inputs.hasRead || inputs.timeHasMoved
  }

  private isFull(limit: number): boolean {
    return this.outbox.byteCount + this.store.pinnedBytes >= limit
  }

  private inSlice<T>(work: (slice: Slice) => T): Promise<{ readonly result: T }> {
    const { limit, context } = this
    const isFull = (): boolean => this.isFull(limit) || this.task.openCalls >= MOST_OPEN_CALLS
    context.advanced()
    return context.turns.take(isFull, work, this.signal)
  }

  private async read(): Promise<void> {
    const { inputs, signal } = this
    const wait = this.hasNews ? Math.min(this.pace.dueIn(inputs.hasBacklog), HOUSEKEEPING_MS) : HOUSEKEEPING_MS
    if (inputs.isInMidFetch) await nextTurn()
    else await inputs.feed.ready(Math.max(0, wait), signal)
    signal.throwIfAborted()
    if (inputs.mayHaveGrown) await inputs.discover(signal)
    const { result: learning } = await this.inSlice((slice) => inputs.read(slice))
    if (learning) await unlessAborted(learning, [signal])
    if (this.task.openCalls >= MOST_OPEN_CALLS) await unlessAborted(this.task.settle(), [signal])
  }

  private async checkpoint(): Promise<void> {
    const { task, inputs, signal, context } = this
    this.pace.started()
    if (context.job.record.mode === 'live' && inputs.timeHasMoved) await inputs.discover(signal)
    for (const end = performance.now() + FIRING_MS; ; await nextTurn()) {
      await unlessAborted(task.settle(), [signal])
      const { result: finished } = await this.inSlice((slice) => task.advance(slice))
      if (finished || this.isFull(this.limit) || performance.now() >= end) break
    }
    this.hasWork = !(await unlessAborted(task.drain(), [signal]))
    inputs.notePassedOn()
    await this.landed()
    await context.onStep?.('snapshot', this.index)
    signal.throwIfAborted()

    const snapshot = task.save()
    const changes = this.store.flush()
    const positions = inputs.takePositions()
    const { shuffleOffset } = inputs
    const retryOffset = inputs.retries.offset
    const retried = retryOffset !== inputs.retries.taken
    inputs.retries.taken = retryOffset
    const moved =
      retried || JSON.stringify(positions) !== this.positionsTaken || shuffleOffset !== this.shuffleOffset.taken
    if (moved || changes.length > 0 || this.outbox.recordCount > 0) {
      this.positionsTaken = JSON.stringify(positions)
      this.shuffleOffset.taken = shuffleOffset
      const checkpoint: Checkpoint = {
        ...{ generation: context.job.record.generation, positions, shuffleOffset, retryOffset, snapshot },
        ...{ hasWork: this.hasWork, switches: this.restored.checkpoint?.switches ?? [], dropping: [] },
      }
      const committed = this.committer.commit(checkpoint, changes, () => {
        inputs.noteCommitted(positions)
        this.shuffleOffset.committed = shuffleOffset
        this.pace.committed()
        this.publish()
      })
      this.inFlight = this.watched(committed)
      context.turns.noteCommit(this.inFlight)
    }
    if (context.job.record.mode === 'bounded' && task.finished && !this.finished) await this.finish()
  }

  private async finish(): Promise<void> {
    await this.landed()
    await unlessAborted(Promise.all([this.committer.untilVisible(), this.committer.trimShuffle(true)]), [this.signal])
    this.finished = true
    this.publish()
  }

  /** Work beside the loop never rejects: its failure ends the loop instead. */
  private watched(work: Promise<void>): Promise<void> {
    return work.catch((error) => this.failure.abort(error))
  }

  private keepHouse(): void {
    warnOfMissingFields(this.context.plan, this.context.log)
    this.keptHouseAt = Date.now()
    this.disk.writeDue()
    void this.watched(this.committer.trimShuffle(false))
    void this.watched(this.inputs.measurePaused(this.signal))
    this.publish()
  }

  private publish(): void {
    const shuffle = unheardOf(this.context.job.topics.shuffle.name, this.index)
    const standings: Standing[] = [
      ...[...this.inputs.readers.values()].map((reader) => reader.standing()),
      { ...shuffle, offset: this.shuffleOffset.committed, finished: this.finished },
    ]
    const text = JSON.stringify(standings)
    if (text !== this.published) this.context.publish(standings)
    this.published = text
  }

  report(): Pick<TaskReport, 'partitions' | 'steps' | 'counters' | 'missingFields' | 'state'> {
    const { hits, misses, pinnedBytes } = this.store
    const { cache, taskCount } = this.context
    return {
      ...this.task.report(),
      missingFields: missingFields(this.context.plan).map(({ step, field }) => ({ step, field })),
      partitions: [...this.inputs.readers.values()].map((reader) => reader.report()),
      state: {
        diskBytes: this.restored.disk.byteLength,
        // The cache is the thread's, so each task reports an equal share.
        cacheBytes: pinnedBytes + Math.round(cache.calculatedSize / taskCount),
        cacheHits: hits,
        cacheMisses: misses,
      },
    }
  }
}
