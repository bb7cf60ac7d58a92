/**
 * Writes a fixed list of records to a topic, so that committed readers see all of them or none.
 *
 * An open transaction holds up every committed reader, for its whole timeout if its writer is killed. So a write that takes over a
 * minute is committed in parts. The last record of each part says how far it has come, and the same write, made again, passes
 * over what is there.
 */

import { randomUUID } from 'node:crypto'
import { crc32c } from '@node-rs/crc32'
import { ByteReader } from '../engine/bytes/reader.js'
import { ByteWriter } from '../engine/bytes/writer.js'
import { TidemarkError, UsageError } from '../engine/diagnostics/errors.js'
import { writeHeaders } from '../engine/records/envelope.js'
import type { TopicDescription } from './admin.js'
import type { Cluster } from './cluster.js'
import { FencedError } from './errors.js'
import type { RecordCursor } from './records/cursor.js'
import { Outbox, type OutputTopic } from './records/outbox.js'
import { committedRecords } from './topic-records.js'
import { TransactionalProducer } from './transactional-producer.js'

const PART_MS = 60_000
const ABORT_WAIT_MS = 10_000
const PART_HEADER = 'tidemark.part'
const PART_NAME = Buffer.from(PART_HEADER)
/** The most that the header adds to a record. */
export const PART_HEADER_BYTES = 200

/** How far a write has come. The checksum is of the keys and values so far, and `note` is the caller's. */
export interface Part {
  readonly id: string
  readonly count: number
  readonly total: number
  readonly checksum: number
  readonly note: number
}

/** The key is `bytes[start, keyEnd)`, and the value `bytes[keyEnd, end)`. */
export interface BulkRecord {
  readonly partition: number
  readonly timestamp: number
  readonly bytes: Buffer
  readonly start: number
  readonly keyEnd: number
  readonly end: number
  readonly hasKey: boolean
  readonly hasValue: boolean
  readonly headers: Buffer
}

export class BulkWriter {
  /** How many of the records are committed. */
  committed = 0
  private readonly producer: TransactionalProducer
  private readonly unfinished = new Map<string, Part>()
  private holdsRecords = false

  constructor(
    private readonly cluster: Cluster,
    private readonly topic: string,
    private readonly append: boolean,
    private readonly signal: AbortSignal,
  ) {
    this.producer = new TransactionalProducer(cluster, {
      transactionalId: `tidemark-load-${topic}`,
      transactionTimeoutMs: 2 * PART_MS,
    })
  }

  /** Ends the transaction that a killed write left open, reads the topic, and refuses one that cannot take a write. */
  async open(existing: TopicDescription | undefined, visit?: (record: RecordCursor) => void): Promise<void> {
    await this.producer.fence(this.signal)
    if (existing === undefined) return
    for await (const { records } of committedRecords(this.cluster, existing, this.signal)) {
      while (records.next()) {
        this.holdsRecords = true
        visit?.(records)
        if (!records.findHeader(PART_NAME)) continue
        const part: Part = JSON.parse(records.bytes.toString('utf8', records.headerStart, records.headerEnd))
        if (part.count > (this.unfinished.get(part.id)?.count ?? 0)) this.unfinished.set(part.id, part)
      }
    }
    for (const { id, count, total } of this.unfinished.values()) if (count === total) this.unfinished.delete(id)
    if (this.unfinished.size === 0) this.refuseFilled()
  }

  /** The unfinished write that one of so many records goes on from. */
  resumed(total: number): Part | undefined {
    const part = [...this.unfinished.values()].findLast((each) => each.total === total)
    if (part === undefined) this.refuseFilled()
    return part
  }

  /** `fill` gives `add` every record in turn, and awaits `flush` every megabyte or two. */
  async write(
    output: OutputTopic,
    total: number,
    note: number,
    fill: (add: (record: BulkRecord) => void, flush: () => Promise<void>) => Promise<void>,
  ): Promise<void> {
    const { producer, signal } = this
    const resumed = this.resumed(total)
    const id = resumed?.id ?? randomUUID()
    let outbox = new Outbox()
    let ended: { readonly outbox: Outbox; readonly count: number } | undefined
    let [count, checksum, isInParts, isPartDue] = [0, 0, resumed !== undefined, false]
    let partStartedAt = Date.now()
    let sent: Promise<void> = Promise.resolve()
    this.committed = resumed?.count ?? 0

    const add = ({ partition, timestamp, bytes, start, keyEnd, end, hasKey, hasValue, headers }: BulkRecord): void => {
      checksum = crc32c(bytes.subarray(start, end), checksum)
      if (++count === resumed?.count && checksum !== resumed.checksum) throw this.differs(resumed)
      if (count <= (resumed?.count ?? 0)) return
      const endsPart = isPartDue || (isInParts && count === total)
      const all = endsPart ? withPart(headers, { id, count, total, checksum, note }) : headers
      outbox
        .partition(output, partition)
        .append(timestamp, hasKey ? bytes : null, start, keyEnd, hasValue ? bytes : null, keyEnd, end, all)
      if (!isPartDue) return
      ended = { outbox, count }
      ;[outbox, isInParts, isPartDue] = [new Outbox(), true, false]
    }
    const flush = async (): Promise<void> => {
      await sent
      if (ended) {
        await producer.commit(ended.outbox, signal)
        ;[this.committed, ended, partStartedAt] = [ended.count, undefined, Date.now()]
      }
      isPartDue = Date.now() - partStartedAt >= PART_MS
      sent = producer.write(outbox, signal)
      // It is awaited after the next records are packed.
      sent.catch(() => {})
    }
    try {
      await fill(add, flush)
      await flush()
      await sent
      await producer.commit(outbox, signal)
      this.committed = total
    } catch (error) {
      if (error instanceof FencedError)
        throw new TidemarkError(
          `Another load or replay into topic "${this.topic}" has taken over from this one, or Kafka was away for too long.`,
        )
      await sent.catch(() => {})
      // Readers would otherwise wait for its timeout.
      await producer.fence(AbortSignal.timeout(ABORT_WAIT_MS)).catch(() => {})
      throw error
    }
  }

  /** A sentence on what a failed write has left. */
  get remains(): string {
    return this.committed === 0
      ? `Topic "${this.topic}" has none of the rows, unless Kafka took the last commit and its answer was lost.`
      : `Topic "${this.topic}" holds the first ${this.committed} rows. The same command finishes the job, and doubles none.`
  }

  close(): void {
    this.producer.close()
  }

  private refuseFilled(): void {
    if (this.holdsRecords && !this.append)
      throw new UsageError(`Topic "${this.topic}" already holds records. To add to them, give --append.`)
  }

  private differs({ count, total }: Part): UsageError {
    return new UsageError(
      `Topic "${this.topic}" holds the first ${count} of ${total} rows of a write that did not finish, and these rows differ from them. ` +
        'Finish that with its own command and input, or delete the topic.',
    )
  }
}

/** Encoded headers begin with their count, which goes in twos. */
function withPart(headers: Buffer, part: Part): Buffer {
  const [reader, out] = [new ByteReader(headers), new ByteWriter()]
  out.varint(reader.varint() + 2)
  out.append(headers, reader.at)
  writeHeaders([[PART_HEADER, Buffer.from(JSON.stringify(part))]], out)
  return out.take()
}
