/**
 * A task from its restore to its end or its first failure. Nothing of an attempt outlives a failure: the next one trusts the
 * changelog alone.
 *
 *   emitting <-> reading -> finished
 */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { unlessAborted } from '../../engine/concurrency/abort.js'
import { missingFields, warnOfMissingFields } from '../../engine/plan/missing-fields.js'
import type { TaskReport } from '../../engine/reports/job.js'
import { Task } from '../../engine/task/task.js'
import type { WorkSlice } from '../../engine/task/work-slice.js'
import { refreshedQueryOf } from '../../formats/sql/refreshed.js'
import { Outbox, type TransactionalProducer } from '../../kafka/index.js'
import { CachedStore } from '../../store/cached-store.js'
import { RunningDigest } from '../../store/digest.js'
import { WriteBehind } from '../../store/write-behind.js'
import { isPositionError, sourceOfTopic } from '../job/position-errors.js'
import { optionsOfJob } from '../job/task-options.js'
import { missedBefore } from '../job/upgrade-checkpoint.js'
import { BorrowedBlocks, firstNeededOffset } from './borrowed-blocks.js'
import type { Changelog } from './changelog.js'
import { Checkpointer } from './checkpoint.js'
import { type Checkpoint, SHUFFLE_START } from './checkpoint-record.js'
import type { CheckpointStats } from './checkpoint-stats.js'
import { CheckpointTrigger } from './checkpoint-trigger.js'
import type { ThreadContext } from './context.js'
import { keepFailedRow } from './failed-rows.js'
import { TaskInputs } from './inputs.js'
import { QueriedTable } from './queried-table.js'
import type { Restored } from './restore.js'
import { RoutedTopics } from './routed-topics.js'
import { Shuffle } from './shuffle.js'
import { topicSink } from './sinks.js'

const MOST_OPEN_CALLS = 1024
const HOUSEKEEPING_MS = 500
const LAST_TRIM_MS = 2000

/**
 * - `emitting`: results are due, so checkpoints follow one another with no reading between.
 * - `reading`: it takes input until a checkpoint is due.
 * - `finished`: its part of a bounded run is committed, and can be read.
 */
export type AttemptState = 'emitting' | 'reading' | 'finished'

export interface AttemptParts {
  readonly index: number
  readonly producer: TransactionalProducer
  readonly changelog: Changelog
  readonly stats: CheckpointStats
  readonly context: ThreadContext
  /** Asks for a last checkpoint, and then an end. */
  readonly finish: AbortSignal
  /** Ends the attempt with no further checkpoint. */
  readonly halt: AbortSignal
  /** Ends a commit that is in flight. */
  readonly abandon: AbortSignal
  /** Told when what it has committed may have changed. */
  onProgress(): void
}

export class TaskAttempt {
  /** A restored task may have results that it had not emitted yet. */
  state: AttemptState = 'emitting'
  /** The latest that Kafka has confirmed. */
  confirmed: Checkpoint | undefined
  readonly inputs: TaskInputs
  private readonly restored: Restored
  private readonly store: CachedStore
  /** To a reader, the committed state. */
  readonly disk: WriteBehind
  private readonly task: Task
  private readonly queried: readonly QueriedTable[]
  private readonly checkpointer: Checkpointer
  private readonly trigger: CheckpointTrigger
  private readonly failure = new AbortController()
  private readonly signal: AbortSignal
  private inFlight: Promise<void> = Promise.resolve()
  private keptHouseAt = 0

  constructor(
    { unwritten, ...restored }: Restored,
    private readonly parts: AttemptParts,
  ) {
    const { index, context } = parts
    const { plan, job, settings, values } = context
    const { checkpoint } = restored
    const outbox = new Outbox()
    const routes = new RoutedTopics(context)
    const borrowed = new BorrowedBlocks(checkpoint, job.topics.changelog)
    const shuffle = new Shuffle(index, checkpoint?.shuffle ?? SHUFFLE_START, outbox, job, borrowed)
    this.restored = restored
    this.confirmed = checkpoint
    this.signal = AbortSignal.any([parts.halt, this.failure.signal])
    const { memory } = context
    this.disk = new WriteBehind(
      restored.disk,
      (bytes) => bytes >= memory.unwritten.roomFor(index),
      (error) => this.failure.abort(error),
    )
    memory.unwritten.join(index, () => this.disk.byteCount)
    if (unwritten !== undefined) void this.disk.add(unwritten.changes, unwritten.mark)
    this.store = new CachedStore(context.cache, this.disk, new RunningDigest(checkpoint?.digest))
    this.task = new Task(
      {
        ...{ plan, index, shuffle, values },
        mode: job.record.mode,
        taskCount: job.record.taskCount,
        job: settings.appId,
        store: this.store,
        sink: (step, origin) => topicSink(step, origin, { task: index, outbox, routes, context }),
        deadLetter: (failed) => keepFailedRow(failed, index, outbox, context),
        ...optionsOfJob(job.record, (source) => context.discovery.of(source).source),
        bufferBytes: memory.pending.limit / context.taskCount / Math.max(2, plan.stages.length),
        missedBy: ({ id, sources }) => missedBefore(checkpoint, job.record.stages[id].since, sources),
      },
      checkpoint?.snapshot,
    )
    const wake = (): void => this.inputs.feed.wake()
    this.queried = (index === 0 ? this.task.sources : []).flatMap((input) => {
      const format = refreshedQueryOf(input.step)
      return format ? new QueriedTable({ input, format, store: this.store, outbox, context, wake }) : []
    })
    this.inputs = new TaskInputs(index, this.task, shuffle, checkpoint, outbox, context)
    const { task, inputs, store, disk } = this
    const pending = {
      held: () => outbox.byteCount + routes.byteCount + store.pinnedBytes,
      buffered: () => task.bufferedBytes,
    }
    memory.pending.join(index, pending.held)
    this.trigger = new CheckpointTrigger(index, pending, parts.stats.failuresInARow, context)
    this.checkpointer = new Checkpointer(
      {
        ...{ ...parts, task, inputs, store, borrowed, outbox, routes, disk, trigger: this.trigger, halt: this.signal },
        inSlice: (work) => this.inSlice(work),
        onConfirmed: (confirmed) => this.noteConfirmed(confirmed),
      },
      checkpoint,
    )
  }

  get waitsForTime(): boolean {
    return this.task.waitsForTime
  }

  async run(): Promise<void> {
    const { finish, context } = this.parts
    const wake = (): void => this.inputs.feed.wake()
    finish.addEventListener('abort', wake)
    try {
      await this.inputs.discover(this.signal)
      for (const table of this.queried) table.run(this.signal).catch((error) => this.failure.abort(error))
      while (!finish.aborted) await this.turn()
    } catch (error) {
      if (!isPositionError(error) || sourceOfTopic(context.job, error.place.topic) === undefined) throw error
      // The job then stands exactly at the trouble, which is where `tidemark skip` looks for it.
      await this.lastCheckpoint()
      throw error
    } finally {
      finish.removeEventListener('abort', wake)
    }
    await this.lastCheckpoint()
  }

  /** A commit in flight may finish, so that it leaves no open transaction to block readers. */
  async close(): Promise<void> {
    const { index, context } = this.parts
    this.failure.abort()
    this.task.stop()
    this.inputs.feed.close()
    context.pace.leave(index)
    await this.inFlight
    await this.disk.flush()
    this.store.close()
    for (const pool of [context.memory.pending, context.memory.unwritten]) pool.leave(index)
  }

  private async turn(): Promise<void> {
    const { inputs, trigger } = this
    if (this.state !== 'emitting') await this.read()
    if (trigger.awaitsLargerSize) await this.landed()
    if (this.state === 'emitting' || trigger.isFull || (inputs.hasNews && trigger.dueIn(inputs.hasBacklog) <= 0))
      await this.checkpoint()
    if (Date.now() - this.keptHouseAt < HOUSEKEEPING_MS) return
    this.keptHouseAt = Date.now()
    warnOfMissingFields(this.parts.context.plan, this.parts.context.log)
    this.disk.writeDue()
    this.parts.onProgress()
  }

  private async read(): Promise<void> {
    const { inputs, signal } = this
    inputs.notePace()
    await this.parts.context.slicer.standBack(() => inputs.isAhead)
    const wait = inputs.hasNews ? Math.min(this.trigger.dueIn(inputs.hasBacklog), HOUSEKEEPING_MS) : HOUSEKEEPING_MS
    if (inputs.isInMidFetch) await nextTurn()
    else await inputs.feed.ready(Math.max(0, wait), signal)
    signal.throwIfAborted()
    if (inputs.mayHaveGrown) await inputs.discover(signal)
    const { result: learning } = await this.inSlice((slice) => {
      const reading = inputs.read(slice)
      for (const table of this.queried) table.write(slice, inputs.recordsOf(table.source))
      return reading
    })
    if (learning) await unlessAborted(learning, [signal])
    if (this.task.openCalls >= MOST_OPEN_CALLS) await unlessAborted(this.task.settle(), [signal])
  }

  private inSlice<T>(work: (slice: WorkSlice) => T): Promise<{ readonly result: T }> {
    const { context } = this.parts
    const isFull = (): boolean => this.trigger.isFull || this.task.openCalls >= MOST_OPEN_CALLS
    context.advanced()
    this.trigger.beforeSlice()
    return context.slicer.take(isFull, work, this.signal)
  }

  /** Returns when reading may go on. The rest of the checkpoint runs beside the loop, and its failure ends the loop. */
  private async checkpoint(): Promise<void> {
    const { context } = this.parts
    const previous = this.inFlight
    const resumed = new Promise<boolean>((resume) => {
      const whole = this.checkpointer.checkpoint(previous, resume).catch((error) => this.failure.abort(error))
      this.inFlight = whole.then(() => previous)
    })
    const hasWork = await unlessAborted(resumed, [this.signal])
    context.slicer.noteCommit(this.inFlight)
    if (this.state === 'finished') return
    this.state = hasWork ? 'emitting' : 'reading'
    if (context.job.record.mode === 'bounded' && this.task.finished) await this.finish()
  }

  private async lastCheckpoint(): Promise<void> {
    await this.checkpoint()
    await this.landed()
  }

  /** A commit outlasts any outage of Kafka, and a task that is told to stop must not. */
  private async landed(): Promise<void> {
    await unlessAborted(this.inFlight, [this.signal])
    this.signal.throwIfAborted()
  }

  private noteConfirmed(checkpoint: Checkpoint): void {
    const { index, context, onProgress } = this.parts
    this.confirmed = checkpoint
    this.inputs.noteCommitted(checkpoint.positions)
    context.trimmer.confirm(index, firstNeededOffset(checkpoint))
    onProgress()
  }

  private async finish(): Promise<void> {
    const { index, context, onProgress } = this.parts
    await this.landed()
    await Promise.all([this.checkpointer.untilVisible(), context.trimmer.hurry(index, LAST_TRIM_MS, this.signal)])
    this.state = 'finished'
    onProgress()
  }

  report(): Pick<TaskReport, 'partitions' | 'steps' | 'counters' | 'missingFields' | 'state'> {
    const { hits, misses, pinnedBytes } = this.store
    const { cache, taskCount } = this.parts.context
    return {
      ...this.task.report(),
      missingFields: missingFields(this.parts.context.plan).map(({ step, field }) => ({ step, field })),
      partitions: [...this.inputs.readers.values()].map((reader) => reader.report()),
      state: {
        collections: this.task.collections(),
        diskBytes: this.restored.disk.byteLength,
        // The cache is the thread's, so each task reports an equal share.
        cacheBytes: pinnedBytes + Math.round(cache.calculatedSize / taskCount),
        cacheHits: hits,
        cacheMisses: misses,
      },
    }
  }
}
