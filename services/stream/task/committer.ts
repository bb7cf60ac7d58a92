/** A task's checkpoints. Each is one transaction, and the task goes on reading while it is in flight. */
import { setTimeout as sleep } from 'node:timers/promises'
import { CHECKPOINT_SECONDS, type CheckpointReport } from '../../engine/report.js'
import { maxRecordBytes, type Outbox, type TransactionalProducer, type Written } from '../../kafka/index.js'
import type { Change } from '../../store/disk.js'
import type { WriteBehind } from '../../store/write-behind.js'
import { CHECKPOINT_KEY, type Checkpoint, encodeCheckpoint } from './checkpoint-record.js'
import type { WorkerContext } from './context.js'
import { lastKeyOf, oversized } from './shuffle.js'

const TRIM_GAP_MS = 10_000
const VISIBLE_POLL_MS = 10
/** The parts of a stage's state that are blocks, under keys that mean nothing to a user. */
const BLOCK_PARTS = ['windows', 'panes', 'waiting']

export class CheckpointStats {
  private count = 0
  private bytes = 0
  private seconds = 0
  private lastAt: number | null = null
  private readonly durations = new Array<number>(CHECKPOINT_SECONDS.length + 1).fill(0)
  failures = 0

  add(bytes: number, seconds: number): void {
    this.count++
    this.bytes += bytes
    this.seconds += seconds
    this.lastAt = Date.now()
    this.durations[CHECKPOINT_SECONDS.filter((bound) => bound < seconds).length]++
  }

  report(): CheckpointReport {
    const { count, failures, bytes, lastAt, seconds } = this
    return { count, failures, bytes, lastAt, seconds, durations: [...this.durations] }
  }
}

export interface CommitParts {
  readonly task: number
  readonly producer: TransactionalProducer
  readonly outbox: Outbox
  readonly disk: WriteBehind
  readonly stats: CheckpointStats
  readonly context: WorkerContext
  /** Ends a commit that is in flight, with its outcome unknown. */
  readonly signal: AbortSignal
}

export class Committer {
  /** The latest offset written to each partition. */
  private readonly written = new Map<string, Written>()
  private trim = { confirmed: 0, done: 0, at: 0 }

  constructor(private readonly parts: CommitParts) {}

  /**
   * Commits the outbox with the changed state and the checkpoint. All that it commits is taken before it first waits.
   * Up to step 3 a crash leaves nothing, and the work is done again; after it, the changelog has everything.
   */
  async commit(checkpoint: Checkpoint, changes: Change[], onCommitted: () => void): Promise<void> {
    const { task, producer, outbox, disk, stats, context, signal } = this.parts
    const { changelog } = context.job.topics
    const startedAt = performance.now()

    // 1. State joins the output and the shuffle records in the outbox, with the checkpoint record last.
    changes.push({ key: CHECKPOINT_KEY, value: encodeCheckpoint(checkpoint) })
    const log = outbox.partition(changelog, task)
    const timestamp = Date.now()
    for (const { key, value } of changes) {
      if (value !== null && value.length + key.length * 3 >= maxRecordBytes(changelog)) {
        const [stage, part, ...own] = key.split('\0')
        throw oversized(stage, BLOCK_PARTS.includes(part) ? lastKeyOf(value) : own.join('\0'), value.length, changelog)
      }
      log.add({ key, value, timestamp })
    }
    const { byteCount } = outbox

    // 2. The transaction opens, and its records are written. 3. It is committed.
    const written = await producer.commit(outbox, signal)
    stats.add(byteCount, (performance.now() - startedAt) / 1000)
    for (const each of written) this.written.set(`${each.partition} ${each.topic}`, each)

    // 4. Only now may the disk have the state. It writes its changelog offset last.
    const { lastOffset } = written.find(({ topic }) => topic === changelog.name) as Written
    const room = disk.add(changes, { changelogId: changelog.id, offset: lastOffset + 1, writtenAt: timestamp })
    await context.onStep?.('handedToDisk', task)

    // 5. The positions are copied to the group, and the shuffle may be trimmed below them.
    this.trim.confirmed = checkpoint.shuffleOffset
    onCommitted()
    await context.onStep?.('published', task)
    await room
  }

  /** Deletes the shuffle records that a confirmed checkpoint has taken in, if it is time to. */
  async trimShuffle(now: boolean): Promise<void> {
    const { task, context, signal } = this.parts
    const { confirmed, done, at } = this.trim
    if (confirmed === done || (!now && Date.now() - at < TRIM_GAP_MS)) return
    this.trim = { confirmed, done: confirmed, at: Date.now() }
    const { name: topic, id: topicId } = context.job.topics.shuffle
    await context.admin.deleteRecords([{ topic, topicId, partition: task, offset: confirmed }], signal)
  }

  /** A commit can be read some time after it has returned. */
  async untilVisible(): Promise<void> {
    const { context, signal } = this.parts
    const written = [...this.written.values()]
    for (;;) {
      const stable = await context.admin.listOffsets(written, 'lastStable', signal)
      if (written.every(({ lastOffset }, index) => stable[index] > lastOffset)) return
      await sleep(VISIBLE_POLL_MS, undefined, { signal })
    }
  }
}
