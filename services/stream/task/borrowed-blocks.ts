/**
 * A block that comes through the shuffle is in Kafka already, and most wait only a moment for the other tasks. So a checkpoint
 * names such a block's place in the shuffle topic, and the changelog gets the block only if it stays. In all else it is an entry
 * like any other: the digest counts it, the disk may have it, and its deletion is logged.
 */
import { placeOf } from '../../kafka/config.js'
import { type Cluster, maxRecordBytes, type OutputTopic, readPartition } from '../../kafka/index.js'
import type { PartitionOf } from '../../kafka/leaders.js'
import { checksumOf } from '../../store/digest.js'
import type { Disk, DiskChange } from '../../store/disk.js'
import { missingBlock } from '../../store/entries.js'
import { LostRecordsError } from '../job/position-errors.js'
import type { BorrowedBlock, Checkpoint } from './checkpoint-record.js'

/** The shuffle is not trimmed past a borrowed block, and a restore reads it from there. */
const LONGEST_MS = 10_000
/** Every checkpoint names it again, so a block may be in one for so many of its bytes. */
const BYTES_FOR_EACH_CHECKPOINT = 256
/** What a block's offset and checksum take in a checkpoint, beside its key. */
const PLACE_BYTES = 24
/** About a thousand blocks. */
const MOST_LIST_BYTES = 48_000

const listedBytes = (key: string): number => Buffer.byteLength(key) + PLACE_BYTES

interface Loan {
  readonly block: BorrowedBlock
  readonly until: number
  checkpointsLeft: number
}

export class BorrowedBlocks {
  private readonly offsets = new WeakMap<Buffer, number>()
  /** By key, oldest first. */
  private readonly loans = new Map<string, Loan>()
  private readonly mostListBytes: number
  private listBytes = 0

  /** Those that were restored are logged as soon as may be. */
  constructor(restored: Checkpoint | undefined, changelog: OutputTopic) {
    this.mostListBytes = Math.min(MOST_LIST_BYTES, maxRecordBytes(changelog) / 8)
    for (const block of restored?.borrowed ?? []) this.add({ block, until: 0, checkpointsLeft: 0 })
  }

  get list(): BorrowedBlock[] {
    return Array.from(this.loans.values(), ({ block }) => block)
  }

  noteReceived(block: Buffer, offset: number): void {
    if (block.length >= BYTES_FOR_EACH_CHECKPOINT) this.offsets.set(block, offset)
  }

  /** What a checkpoint must log: its changes but for new blocks from the shuffle, and about so many bytes of those that have stayed. */
  toBeLogged(changes: readonly DiskChange[], entries: Disk, overdueBytes: number): DiskChange[] {
    const now = Date.now()
    for (const { key } of this.loans.size > 0 ? changes : []) this.remove(key)
    const logged = this.takeOverdue(now, entries, overdueBytes)
    for (const change of changes) if (!this.borrows(change, now)) logged.push(change)
    return logged
  }

  private takeOverdue(now: number, entries: Disk, bytes: number): DiskChange[] {
    const overdue: DiskChange[] = []
    let room = bytes
    for (const [key, loan] of this.loans) {
      if ((--loan.checkpointsLeft > 0 && now < loan.until) || room <= 0) continue
      const value = entries.get(key)
      if (value === undefined) throw missingBlock(key)
      overdue.push({ key, value })
      room -= value.length
      this.remove(key)
    }
    return overdue
  }

  private borrows({ key, value }: DiskChange, now: number): boolean {
    const offset = value === null ? undefined : this.offsets.get(value)
    if (value === null || offset === undefined || this.listBytes + listedBytes(key) > this.mostListBytes) return false
    const checkpointsLeft = Math.floor(value.length / BYTES_FOR_EACH_CHECKPOINT)
    this.add({ block: [key, offset, checksumOf(key, value)], until: now + LONGEST_MS, checkpointsLeft })
    return true
  }

  private add(loan: Loan): void {
    this.loans.set(loan.block[0], loan)
    this.listBytes += listedBytes(loan.block[0])
  }

  private remove(key: string): void {
    if (this.loans.delete(key)) this.listBytes -= listedBytes(key)
  }
}

/** The task's partition of the shuffle topic is needed from here on. */
export function firstNeededOffset({ shuffle, borrowed = [] }: Checkpoint): number {
  return borrowed.reduce((least, [, offset]) => Math.min(least, offset), shuffle.offset)
}

/** Gives a checkpoint's borrowed blocks as entries. `place` is its task's partition of the shuffle topic. */
export async function* readBorrowed(
  cluster: Cluster,
  place: PartitionOf,
  checkpoint: Checkpoint,
  signal: AbortSignal | undefined,
): AsyncGenerator<{ readonly key: string; readonly value: Buffer }> {
  const wanted = [...(checkpoint.borrowed ?? [])].sort((a, b) => a[1] - b[1])
  if (wanted.length === 0) return
  const stretch = { ...place, offset: wanted[0][1], endOffset: wanted[wanted.length - 1][1] + 1 }
  let at = 0
  const lost = (): Error =>
    new LostRecordsError(
      `Kafka has lost offset ${wanted[at][1]} of ${placeOf(place)}, which checkpoint ${checkpoint.number} of its task has in its state.`,
    )
  for await (const { records } of readPartition(cluster, stretch, signal)) {
    while (records.next()) {
      for (; at < wanted.length && wanted[at][1] <= records.offset; at++) {
        const [key, , checksum] = wanted[at]
        const value = records.value()
        if (value === null || checksumOf(key, value) !== checksum) throw lost()
        yield { key, value }
      }
    }
  }
  if (at < wanted.length) throw lost()
}
