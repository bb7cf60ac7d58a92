/**
 * Brings a task's disk up to the end of its changelog partition, and proves that nothing is missing.
 *
 * A disk that was whole at its mark stays whole through checkpoints that follow one another with no gap. In every other case
 * its entries are checked against the last checkpoint's digest.
 */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { readPartition } from '../../kafka/index.js'
import type { OpenTransaction } from '../../kafka/open-transaction.js'
import type { BulkLoad } from '../../store/bulk-load.js'
import { checksumOf, RunningDigest } from '../../store/digest.js'
import { DamagedDiskError, type DiskChange, taskFolder } from '../../store/disk.js'
import { type DiskMark, LmdbDisk } from '../../store/lmdb-disk.js'
import { fromGroupOffset } from '../group/partition-status.js'
import { LostRecordsError } from '../job/position-errors.js'
import { budgetOf } from '../settings.js'
import { readBorrowed } from './borrowed-blocks.js'
import type { Changelog } from './changelog.js'
import { ChangelogTail } from './changelog-tail.js'
import { decodeCheckpoint } from './checkpoint-codec.js'
import { CHECKPOINT_KEY, type Checkpoint } from './checkpoint-record.js'
import type { CheckpointStats } from './checkpoint-stats.js'
import type { ThreadContext } from './context.js'

export interface Restored {
  readonly disk: LmdbDisk
  /** Undefined for a task that has never committed. */
  readonly checkpoint: Checkpoint | undefined
  /** Confirmed changes that the disk does not have yet, and its mark once it has. */
  unwritten?: { readonly changes: readonly DiskChange[]; readonly mark: DiskMark }
}

export interface RestoreProgress {
  done: number
  total: number
  blockedBy: OpenTransaction | undefined
}

export interface RestoreParts {
  readonly index: number
  readonly stats: CheckpointStats
  readonly progress: RestoreProgress
  readonly context: ThreadContext
  readonly signal: AbortSignal
}

/** In messages, which are mostly pages of 4 to 16 kB. */
const SHORT_STRETCH = 256

export class Restore {
  private readonly startedAt = Date.now()
  private readonly place: { readonly topic: string; readonly topicId: string; readonly partition: number }
  private earliest = 0
  private end = 0
  /** It has not fenced, and `end` is no claim of its own. */
  private isFollowing = false

  constructor(private readonly parts: RestoreParts) {
    const { name: topic, id: topicId } = parts.context.job.topics.changelog
    this.place = { topic, topicId, partition: parts.index }
  }

  async run(changelog: Changelog): Promise<Restored> {
    const { context, signal } = this.parts
    // Asked before the claim, after which a newer owner might publish a later one.
    const [published, [earliest]] = await Promise.all([
      this.publishedCheckpoint(),
      context.admin.listOffsets([this.place], 'earliest', signal),
    ])
    this.parts.stats.witness(published)
    this.earliest = earliest
    this.end = await changelog.claim(signal)
    const found = await this.openDisk()
    const restored = await this.onto(found.disk, found.mark)
    if (typeof restored !== 'string') return restored
    // A newer owner's writes let Kafka compact away what this one was still to read. The claim then throws.
    await changelog.claim(signal)
    if (found.mark !== undefined)
      throw new DamagedDiskError(`The state in ${found.disk.folder} does not fit the changelog. ${restored}`)
    this.refuseIfOutlasted(this.startedAt)
    throw new LostRecordsError(restored)
  }

  /** For a worker that does not own the task: reads up to a last stable offset. Gives whether the disk is then whole. */
  async follow(end: number): Promise<boolean> {
    const { context, signal } = this.parts
    this.isFollowing = true
    this.end = end
    ;[this.earliest] = await context.admin.listOffsets([this.place], 'earliest', signal)
    const { disk, mark } = await this.openDisk()
    // The end that a broker gives can be behind what this worker has itself committed.
    const restored = (mark?.offset ?? 0) > end ? { disk } : await this.onto(disk, mark)
    if (typeof restored !== 'string') await restored.disk.close()
    return typeof restored !== 'string'
  }

  private async publishedCheckpoint(): Promise<number> {
    const { index, context, signal } = this.parts
    const { topics, record } = context.job
    const offsets = await context.admin.fetchGroupOffsets(context.settings.appId, signal)
    const own = offsets.find(({ topic, partition }) => topic === topics.shuffle.name && partition === index)
    return (own && fromGroupOffset(own, record.changelogId)?.task?.checkpoint) ?? 0
  }

  /** Gives what is missing, in a sentence, if the result is not whole. */
  private async onto(disk: LmdbDisk, mark: DiskMark | undefined): Promise<Restored | string> {
    const { context, signal } = this.parts
    const load = (): Promise<Restored | string> => this.load(disk, mark)
    let restored: Restored | string | undefined
    try {
      const isShort = this.end - (mark?.offset ?? this.earliest) <= SHORT_STRETCH
      restored = await (isShort ? load() : context.memory.restoring(load, signal))
      return restored
    } finally {
      if (typeof restored !== 'object') await disk.close()
    }
  }

  private async load(disk: LmdbDisk, mark: DiskMark | undefined): Promise<Restored | string> {
    const { index: task, context } = this.parts
    const bulk = disk.startLoad()
    try {
      const tail = new ChangelogTail(
        task,
        mark,
        this.isFollowing ? 0 : budgetOf(context.settings).cacheBytes / context.taskCount,
      )
      await this.read(mark?.offset ?? this.earliest, disk, tail, bulk)
      const restored = await this.settle(disk, tail, bulk)
      if (typeof restored === 'string' || restored.checkpoint === undefined || this.isFollowing) return restored
      const fields = { task, entries: tail.entries, ms: Date.now() - this.startedAt, fromDisk: mark !== undefined }
      context.log.info(fields, `Task ${task} is restored`)
      return restored
    } finally {
      bulk.discard()
    }
  }

  private async read(offset: number, disk: LmdbDisk, tail: ChangelogTail, bulk: BulkLoad): Promise<void> {
    const { context, progress, signal } = this.parts
    const onBlocked = (open: OpenTransaction | undefined): void => {
      progress.blockedBy = open
    }
    Object.assign(progress, { done: 0, total: this.end - offset })
    const from = { ...this.place, offset, endOffset: this.end }
    for await (const { records, nextOffset } of readPartition(context.cluster, from, signal, onBlocked)) {
      disk.guarded(() => {
        while (records.next()) {
          if (!tail.add(records)) continue
          const { bytes, keyStart, keyEnd, valueIsNull, valueStart, valueEnd } = records
          bulk.add(bytes, keyStart, keyEnd, valueIsNull ? null : bytes, valueStart, valueEnd)
        }
      })
      progress.done = nextOffset - offset
    }
  }

  private async settle(disk: LmdbDisk, tail: ChangelogTail, bulk: BulkLoad): Promise<Restored | string> {
    const { index, context, signal } = this.parts
    const { topic, topicId } = this.place
    const { witnessed } = this.parts.stats
    const where = `Partition ${index} of "${topic}"`
    const stored = disk.get(CHECKPOINT_KEY)
    const onDisk = stored && decodeCheckpoint(stored, index)
    const checkpoint = tail.checkpoint ?? onDisk
    if (checkpoint === undefined) {
      const isNew = tail.entries === 0 && this.earliest === 0 && witnessed === 0
      return isNew
        ? { disk, checkpoint }
        : `${where} has lost its checkpoint, so the task's state and positions are unknown.`
    }
    if (checkpoint.number < witnessed)
      return `${where} has lost checkpoints ${checkpoint.number + 1} to ${witnessed}, whose results were published.`
    if (!this.isFollowing) await this.takeBorrowed(checkpoint, disk, tail, bulk)

    const unproved = { changelogId: topicId, offset: this.end + Number(!this.isFollowing), writtenAt: this.startedAt }
    const mark = { ...unproved, checkpoint: checkpoint.number }
    const isWhole = tail.leadsTo(checkpoint)
    // A switch to another plan works on the disk itself.
    const isCurrent =
      checkpoint.generation === context.job.record.generation &&
      checkpoint.dropping.length === 0 &&
      !checkpoint.hasFormat1State
    if (isWhole && isCurrent && tail.changes && !this.isFollowing)
      return { disk, checkpoint, unwritten: { changes: [...tail.changes.values()], mark } }

    const pause = async (): Promise<void> => {
      await nextTurn()
      signal.throwIfAborted()
    }
    if (checkpoint.digest === undefined && tail.entries > 0) this.refuseIfOutlasted(tail.since ?? this.startedAt)
    await disk.load(bulk, isWhole ? mark : unproved, pause)
    if (isWhole) return { disk, checkpoint }
    const found = new RunningDigest(await disk.digest(CHECKPOINT_KEY, pause))
    // A copy leaves these in the shuffle topic until it takes over.
    for (const [key, , checksum] of checkpoint.borrowed ?? []) found.replace(checksumOf(key, disk.get(key)), checksum)
    const digest = found.value
    if (checkpoint.digest !== undefined && !isDeepStrictEqual(digest, checkpoint.digest)) {
      const differs = digest.entries === checkpoint.digest.entries ? ', with other values' : ''
      return `${where} has a hole: checkpoint ${checkpoint.number} had ${checkpoint.digest.entries} entries of state, and ${digest.entries} were restored${differs}.`
    }
    await disk.write([], mark)
    return { disk, checkpoint: { ...checkpoint, digest } }
  }

  private async takeBorrowed(
    checkpoint: Checkpoint,
    disk: LmdbDisk,
    tail: ChangelogTail,
    bulk: BulkLoad,
  ): Promise<void> {
    const { index: partition, context, signal } = this.parts
    const { name: topic, id: topicId } = context.job.topics.shuffle
    for await (const entry of readBorrowed(context.cluster, { topic, topicId, partition }, checkpoint, signal)) {
      const key = Buffer.from(entry.key)
      tail.keep(entry)
      disk.guarded(() => bulk.add(key, 0, key.length, entry.value, 0, entry.value.length))
    }
  }

  private refuseIfOutlasted(since: number): void {
    const { index, context } = this.parts
    if (Date.now() - since <= context.job.tombstoneMs) return
    throw new DamagedDiskError(
      `The restore of task ${index} outlasted the delete.retention.ms of "${this.place.topic}", so it may have missed deletions. Raise that setting.`,
    )
  }

  private async openDisk(): Promise<{ disk: LmdbDisk; mark: DiskMark | undefined }> {
    const { index: task, context } = this.parts
    const path = taskFolder(context.folder, task)
    const { cacheBytes } = budgetOf(context.settings)
    const open = (): LmdbDisk =>
      new LmdbDisk(path, cacheBytes / 4 / (this.isFollowing ? context.job.record.taskCount : context.taskCount))
    let disk: LmdbDisk | undefined
    try {
      disk = open()
      const mark = disk.readMark()
      if (mark?.changelogId === this.place.topicId) this.parts.stats.witness(mark.checkpoint ?? 0)
      const flaw = mark && this.flawOf(mark)
      if (flaw === undefined) return { disk, mark }
      context.log.info({ task }, `The state in ${path} is rebuilt from the changelog, as ${flaw}`)
    } catch (error) {
      if (!(error instanceof DamagedDiskError)) throw error
      context.log.warn({ task }, `${error.message} It is rebuilt from the changelog`)
    }
    await disk?.close()
    LmdbDisk.wipe(path)
    disk = open()
    return { disk, mark: disk.readMark() }
  }

  private flawOf({ changelogId, offset, writtenAt }: DiskMark): string | undefined {
    if (changelogId !== this.place.topicId) return 'it is from before a reset or a rescale, or of another job'
    if (offset < this.earliest || (offset > this.end && !this.isFollowing)) return 'its offset is outside the changelog'
    // The last offset is a transaction's marker.
    const mayMissDeletions =
      offset < this.end - 1 && this.startedAt - writtenAt > this.parts.context.job.tombstoneMs / 2
    return mayMissDeletions ? 'it is so old that the changelog may have forgotten deletions' : undefined
  }
}
