/** A task's partition of the changelog, as its owner writes it. */
import { Outbox, type OutputTopic, type TransactionalProducer, type Written } from '../../kafka/index.js'
import type { DiskChange } from '../../store/disk.js'
import type { DiskMark } from '../../store/lmdb-disk.js'
import { LostRecordsError } from '../job/position-errors.js'
import { encodeCheckpoint } from './checkpoint-codec.js'
import { CHECKPOINT_KEY, type Checkpoint } from './checkpoint-record.js'

/** Only ever deleted. */
export const CLAIM_KEY = '\0claim'

export class Changelog {
  /** Of the last record that it has committed. */
  lastOffset = -1

  constructor(
    private readonly topic: OutputTopic,
    private readonly task: number,
    private readonly producer: TransactionalProducer,
  ) {}

  /**
   * Commits a record, and gives its offset, below which is all that earlier owners committed. Asking for the partition's end
   * would not do: a deposed leader gives an old one, but it cannot take a write. Throws `FencedError` if there is a newer owner.
   */
  async claim(signal: AbortSignal): Promise<number> {
    const outbox = new Outbox()
    outbox.partition(this.topic, this.task).add({ key: CLAIM_KEY, value: null })
    const [{ lastOffset }] = await this.producer.commit(outbox, signal)
    this.lastOffset = lastOffset
    return lastOffset
  }

  /** Puts the changes in the outbox, and the checkpoint after them. Gives the checkpoint's own entry. */
  append(outbox: Outbox, changes: readonly DiskChange[], checkpoint: Checkpoint): DiskChange {
    const { topic } = this
    const log = outbox.partition(topic, this.task)
    const timestamp = Date.now()
    const entry = { key: CHECKPOINT_KEY, value: encodeCheckpoint(checkpoint) }
    for (const { key, value } of [...changes, entry]) log.add({ key, value, timestamp })
    return entry
  }

  /** The disk's mark for a checkpoint that has been committed. */
  markOf({ number, changed }: Checkpoint, written: readonly Written[]): DiskMark {
    const { name, id } = this.topic
    const { lastOffset } = written.find(({ topic }) => topic === name) as Written
    if (lastOffset - changed <= this.lastOffset) {
      throw new LostRecordsError(
        `Kafka has lost offsets ${lastOffset - changed} to ${this.lastOffset} of partition ${this.task} of "${name}".`,
      )
    }
    this.lastOffset = lastOffset
    return { changelogId: id, offset: lastOffset + 1, writtenAt: Date.now(), checkpoint: number }
  }
}
