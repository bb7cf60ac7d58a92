import { releaseBlock } from '../engine/runs/block-memory.js'
import { type Disk, type DiskChange, memoryOf } from './disk.js'
import type { DiskMark, LmdbDisk } from './lmdb-disk.js'

/** A crash costs about this much of the changelog's tail. */
const DELAY_MS = 4000
/** A write leaves out what is younger than this, most of which is deleted again before the next. */
const YOUNG_MS = 2500

interface Confirmed {
  readonly mark: DiskMark
  readonly at: number
  /** Those that no later checkpoint has replaced. */
  readonly changes: Map<string, DiskChange>
}

/**
 * Writes confirmed changes to the disk, oldest checkpoint first and one write at a time. A change that a later checkpoint
 * has replaced is never written: a restore reads on from the disk's mark, and meets the later one. To a reader it is the
 * state of the last confirmed checkpoint.
 */
export class WriteBehind implements Disk {
  private readonly queue: Confirmed[] = []
  private readonly holders = new Map<string, Confirmed>()
  private readonly beingWritten = new Map<string, DiskChange>()
  private bytes = 0
  private failed = false
  private unfinishedWrites = 0
  private writing: Promise<void> = Promise.resolve()

  constructor(
    private readonly disk: LmdbDisk,
    private readonly isOverLimit: (bytes: number) => boolean,
    private readonly onFailure: (error: unknown) => void,
  ) {}

  get(key: string): Buffer | undefined {
    const change = this.holders.get(key)?.changes.get(key) ?? this.beingWritten.get(key)
    return change === undefined ? this.disk.get(key) : (change.value ?? undefined)
  }

  /** The memory of the changes that wait. */
  get byteCount(): number {
    return this.bytes
  }

  /** Resolves at once, unless the disk has fallen behind. That is the back-pressure of a slow disk. */
  async add(changes: readonly DiskChange[], mark: DiskMark): Promise<void> {
    const confirmed: Confirmed = { mark, at: Date.now(), changes: new Map() }
    this.queue.push(confirmed)
    for (const change of changes) {
      const earlier = this.holders.get(change.key)?.changes
      const replaced = earlier?.get(change.key)
      this.bytes += memoryOf(change) - (replaced ? memoryOf(replaced) : 0)
      // One that is being written is no longer in the queue, and stays as it is.
      if (replaced?.value) releaseBlock(replaced.value)
      earlier?.delete(change.key)
      confirmed.changes.set(change.key, change)
      this.holders.set(change.key, confirmed)
    }
    if (!this.isOverLimit(this.bytes)) return
    await this.writing
    this.writeWhile(() => this.isOverLimit(this.bytes))
  }

  /** To be called a few times a second. */
  writeDue(): void {
    // Changes that are handed to a busy disk no longer count towards the limit, and would pile up behind it.
    if (this.unfinishedWrites > 0) return
    const now = Date.now()
    if (this.queue.length > 0 && now - this.queue[0].at >= DELAY_MS) this.writeWhile(({ at }) => now - at >= YOUNG_MS)
  }

  /** Writes everything. It never rejects. */
  flush(): Promise<void> {
    this.writeWhile(() => true)
    return this.writing
  }

  private writeWhile(isDue: (oldest: Confirmed) => boolean): void {
    const changes: DiskChange[] = []
    let last: DiskMark | undefined
    for (; this.queue.length > 0 && isDue(this.queue[0]); this.queue.shift()) {
      last = this.queue[0].mark
      for (const change of this.queue[0].changes.values()) {
        changes.push(change)
        this.holders.delete(change.key)
        this.beingWritten.set(change.key, change)
        this.bytes -= memoryOf(change)
      }
    }
    const mark = last
    if (mark === undefined) return
    this.unfinishedWrites++
    this.writing = this.writing.then(async () => {
      await this.write(changes, mark)
      this.unfinishedWrites--
    })
  }

  /** After a failure nothing more is written, as the mark would then cover a gap. */
  private async write(changes: readonly DiskChange[], mark: DiskMark): Promise<void> {
    if (this.failed) return
    try {
      await this.disk.write(changes, mark)
      for (const change of changes)
        if (this.beingWritten.get(change.key) === change) this.beingWritten.delete(change.key)
    } catch (error) {
      this.failed = true
      this.onFailure(error)
    }
  }
}
