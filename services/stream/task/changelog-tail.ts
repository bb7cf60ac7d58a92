import type { RecordCursor } from '../../kafka/index.js'
import { type DiskChange, memoryOf } from '../../store/disk.js'
import type { DiskMark } from '../../store/lmdb-disk.js'
import { CLAIM_KEY } from './changelog.js'
import { decodeCheckpoint } from './checkpoint-codec.js'
import { CHECKPOINT_KEY, type Checkpoint } from './checkpoint-record.js'

const [CHECKPOINT, CLAIM] = [Buffer.from(CHECKPOINT_KEY), Buffer.from(CLAIM_KEY)]

/**
 * The stretch of the changelog that the disk lacks. Scattered writes to a large disk take seconds, so a stretch that fits in
 * memory stays there, and is written while the task already runs.
 */
export class ChangelogTail {
  /** Undefined for an empty disk, and once it has outgrown its limit. */
  changes: Map<string, DiskChange> | undefined
  entries = 0
  /** When the disk was last written. */
  readonly since: number | undefined
  private bytes = 0
  private latest: Buffer | null = null
  /** The number of the last checkpoint, for as long as each has followed the disk's with all its entries. */
  private wholeUpTo: number | undefined
  private sinceCheckpoint = 0

  constructor(
    private readonly task: number,
    mark: DiskMark | undefined,
    private readonly limitBytes: number,
  ) {
    this.changes = mark && new Map()
    this.since = mark?.writtenAt
    this.wholeUpTo = mark?.checkpoint
  }

  /** Returns whether the record belongs on the disk. */
  add(record: RecordCursor): boolean {
    const { bytes, keyStart, keyEnd } = record
    const isOwn = bytes[keyStart] === 0
    if (isOwn && CLAIM.compare(bytes, keyStart, keyEnd) === 0) return false
    if (isOwn && CHECKPOINT.compare(bytes, keyStart, keyEnd) === 0) this.follow(record.value())
    else this.sinceCheckpoint++
    this.entries++
    if (this.changes !== undefined) this.keep({ key: bytes.toString('utf8', keyStart, keyEnd), value: record.value() })
    return true
  }

  keep(change: DiskChange): void {
    if (this.changes === undefined) return
    const earlier = this.changes.get(change.key)
    this.bytes += memoryOf(change) - (earlier === undefined ? 0 : memoryOf(earlier))
    this.changes.set(change.key, change)
    if (this.bytes > this.limitBytes) this.changes = undefined
  }

  /** The last in the stretch. */
  get checkpoint(): Checkpoint | undefined {
    return this.latest ? decodeCheckpoint(this.latest, this.task) : undefined
  }

  leadsTo({ number, digest }: Checkpoint): boolean {
    return digest !== undefined && this.wholeUpTo === number && this.sinceCheckpoint === 0
  }

  private follow(value: Buffer | null): void {
    this.latest = value
    const next = this.wholeUpTo === undefined ? undefined : this.checkpoint
    const follows = next?.number === Number(this.wholeUpTo) + 1 && next.changed === this.sinceCheckpoint
    this.wholeUpTo = follows ? next.number : undefined
    this.sinceCheckpoint = 0
  }
}
