/**
 * A task's checkpoints. Each is one transaction, which holds its results, its shuffle messages, its changed state and its positions.
 * Up to step 6 a crash leaves nothing, and the work is done again; after it, the changelog has everything.
 */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { sleep, unlessAborted } from '../../engine/concurrency/abort.js'
import type { Task } from '../../engine/task/task.js'
import type { WorkSlice } from '../../engine/task/work-slice.js'
import type { Outbox, TransactionalProducer, Written } from '../../kafka/index.js'
import type { CachedStore } from '../../store/cached-store.js'
import type { DiskChange } from '../../store/disk.js'
import type { WriteBehind } from '../../store/write-behind.js'
import type { BorrowedBlocks } from './borrowed-blocks.js'
import type { Changelog } from './changelog.js'
import type { Checkpoint } from './checkpoint-record.js'
import type { CheckpointStats } from './checkpoint-stats.js'
import type { CheckpointTrigger } from './checkpoint-trigger.js'
import type { ThreadContext } from './context.js'
import type { TaskInputs } from './inputs.js'
import type { RoutedTopics } from './routed-topics.js'

/** The longest that a checkpoint waits for results that are still being emitted. */
const FIRING_MS = 1000
const VISIBLE_POLL_MS = 10

export interface CheckpointParts {
  readonly index: number
  readonly task: Task
  readonly inputs: TaskInputs
  readonly store: CachedStore
  readonly borrowed: BorrowedBlocks
  readonly outbox: Outbox
  readonly routes: RoutedTopics
  readonly changelog: Changelog
  readonly producer: TransactionalProducer
  readonly disk: WriteBehind
  readonly trigger: CheckpointTrigger
  readonly stats: CheckpointStats
  readonly context: ThreadContext
  /** Ends a checkpoint up to step 4. */
  readonly halt: AbortSignal
  /** Ends one after that, with its outcome unknown. */
  readonly abandon: AbortSignal
  inSlice<T>(work: (slice: WorkSlice) => T): Promise<{ readonly result: T }>
  onConfirmed(checkpoint: Checkpoint): void
}

interface Taken {
  readonly checkpoint: Checkpoint
  /** For the disk, and for the changelog. */
  readonly changes: DiskChange[]
  readonly logged: readonly DiskChange[]
}

export class Checkpointer {
  /** The latest that was taken. */
  private last: Checkpoint | undefined
  private readonly writtenBefore: number
  /** The latest offset written to each partition. */
  private readonly written = new Map<string, Written>()

  constructor(
    private readonly parts: CheckpointParts,
    restored: Checkpoint | undefined,
  ) {
    this.last = restored
    this.writtenBefore = restored?.written ?? 0
  }

  /** The task reads nothing from this call until `resume`, which is told whether results are still due. */
  async checkpoint(previous: Promise<void>, resume: (hasWork: boolean) => void): Promise<void> {
    const { index, task, inputs, store, outbox, changelog, producer, disk, trigger, stats, context, halt, abandon } =
      this.parts

    // 1. Reading has stopped. A new partition joins now, before time can leave its first records behind.
    task.prolongsRound = trigger.prolongsRound(inputs.backlog, inputs.hasReadSources)
    trigger.started()
    const size = trigger.pendingBytes
    if (context.job.record.mode === 'live' && inputs.timeHasMoved) await inputs.discover(halt)

    // 2. Time advances: blocks go out, then the watermarks that cover them, then the results that those release.
    const emitted = await this.emit()
    const hasWork = !(await unlessAborted(task.drain(), [halt]))
    inputs.notePassedOn()
    await this.parts.routes.settle(halt)

    // 3. The checkpoint before this one lands, so that at most one is in flight.
    await unlessAborted(previous, [halt])
    await context.onStep?.('snapshot', index)
    halt.throwIfAborted()

    // 4. State and positions join the results in the outbox, with the checkpoint record last. Reading may go on.
    const taken = this.take(hasWork)
    taken?.changes.push(changelog.append(outbox, taken.logged, taken.checkpoint))
    resume(hasWork || store.isBehind)
    if (!taken) return
    const { checkpoint, changes } = taken
    const { byteCount } = outbox
    const startedAt = Date.now()

    // 5. The transaction opens, and its records are written. 6. It is committed.
    const written = await producer.commit(outbox, abandon)
    stats.add(checkpoint.number, byteCount, (Date.now() - startedAt) / 1000)
    for (const each of written) this.written.set(`${each.partition} ${each.topic}`, each)

    // 7. Only now may the disk have the state. It writes within seconds, and its changelog offset last.
    const diskHasRoom = disk.add(changes, changelog.markOf(checkpoint, written))
    store.written(changes)
    await context.onStep?.('handedToDisk', index)

    // 8. The positions are copied to the group, and the shuffle may be trimmed below them.
    this.parts.onConfirmed(checkpoint)
    await context.onStep?.('published', index)

    // The next transaction opens only once a quota lets it finish, and the disk has caught up.
    await producer.unthrottled(abandon)
    trigger.committed(Math.max(size, emitted), Date.now() - startedAt, producer.throttledUntil > startedAt)
    await diskHasRoom
  }

  /** Gives how much was pending at the end. */
  private async emit(): Promise<number> {
    const { task, trigger, halt } = this.parts
    for (const end = performance.now() + FIRING_MS; ; await nextTurn()) {
      await unlessAborted(task.settle(), [halt])
      const { result: finished } = await this.parts.inSlice((slice) => task.advance(slice))
      if (finished || trigger.isFull || performance.now() >= end) return trigger.pendingBytes
    }
  }

  /** Undefined if nothing has happened since the last. */
  private take(hasWork: boolean): Taken | undefined {
    const { task, store, borrowed, inputs, outbox, trigger, context } = this.parts
    const { last } = this
    const snapshot = task.save()
    const changes = store.flush(trigger.mergeBytes)
    const { positions, shuffle, retryOffset } = inputs.takePositions()
    const hasMoved = !isDeepStrictEqual(
      [positions, shuffle.offset, retryOffset],
      [last?.positions, last?.shuffle.offset, last?.retryOffset],
    )
    const hasCaughtUp =
      (last?.hasWork === true && !hasWork) || (last?.snapshot.hasOpenRound === true && !snapshot.hasOpenRound)
    if (!hasMoved && !hasCaughtUp && changes.length === 0 && outbox.recordCount === 0) return undefined
    const logged = borrowed.toBeLogged(changes, store.entries, trigger.mergeBytes)
    this.last = {
      ...{
        number: (last?.number ?? 0) + 1,
        changed: logged.length,
        digest: store.digest?.value,
        borrowed: borrowed.list,
      },
      ...{ generation: context.job.record.generation, positions, shuffle, retryOffset, snapshot, hasWork },
      ...{ written: this.writtenBefore + task.written, switches: last?.switches ?? [], dropping: [] },
    }
    return { checkpoint: this.last, changes, logged }
  }

  /** A commit can be read some time after it has returned. */
  async untilVisible(): Promise<void> {
    const { context, halt } = this.parts
    const written = [...this.written.values()]
    for (;;) {
      const stable = await context.admin.listOffsets(written, 'lastStable', halt)
      if (written.every(({ lastOffset }, index) => stable[index] > lastOffset)) return
      await sleep(VISIBLE_POLL_MS, [halt])
    }
  }
}
