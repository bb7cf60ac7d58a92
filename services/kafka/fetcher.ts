import { sleep } from '../engine/concurrency/abort.js'
import type { BrokerConnections } from './broker-connections.js'
import type { Cluster } from './cluster.js'
import { placeOf } from './config.js'
import { LogTruncatedError, OffsetOutOfRangeError } from './errors.js'
import { FetchBuffer, type FetchResult, type Reader, type ReadFrom, type Supplier } from './fetch-buffer.js'
import { type Leader, MAX_AGE_MS } from './leaders.js'
import { listOffsets } from './offsets.js'
import { describeOpenTransaction, type OpenTransaction } from './open-transaction.js'
import { check, ErrorCode } from './protocol/codes.js'
import { type FetchedPartition, type FetchFrom, fetchCall, fetchRefusal } from './protocol/fetch.js'
import { metadataCall, NO_TOPIC_ID } from './protocol/metadata.js'
import { groupBy } from './protocol/wire.js'
import { positionAfter, RecordCursor } from './records/cursor.js'
import { pauseAfter, Retry } from './retry.js'

const LONG_POLL_MS = 500
const SHORT_POLL_MS = 20
const FEW_READERS = 16
/** A new leader's end can lag for a moment, and this is far longer. */
const SHORT_LOG_MS = 10_000
/** A fetch costs both ends for each partition that it names, so with many that have caught up, fetches are spaced by so much for each. */
const LINGER_MS = 1.5
const MOST_LINGER_MS = 200
const PREFETCH_BYTES = 32 * 2 ** 20

/** A deposed leader also says that there is nothing to read, so who leads a silent partition is asked this often. */
const SILENT_LEADER_AGE_MS = 1000

interface Lane {
  readonly channel: BrokerConnections
  readonly maxWaitMs: number
  /** The brokers at which it has a fetch. */
  readonly busyAt: Set<string>
}

interface Routed {
  readonly reader: Reader
  readonly leader: Leader
}

/**
 * Fetches committed records for all of a thread's feeds, with one request to a broker for all its partitions.
 *
 * A long poll cannot be called back, so a partition that wants more while one is out gets short polls on a second
 * connection. The next long poll waits for the short one to return, which brings all the partitions together again.
 */
export class Fetcher implements Supplier {
  /** For this layer's own use. The reader that got records longest ago comes first, as a full answer cuts off the last. */
  readonly readers = new Set<Reader>()
  private readonly long: Lane
  private readonly short: Lane
  private isSupplyDue = false
  /** The brokers that are not asked again just yet. */
  private readonly lingering = new Set<string>()

  /** Past `prefetchBytes`, it fetches only for partitions that have caught up, and for one of each feed that has nothing to read. */
  constructor(
    private readonly cluster: Cluster,
    readonly prefetchBytes = PREFETCH_BYTES,
  ) {
    this.long = { channel: cluster.channel(), maxWaitMs: LONG_POLL_MS, busyAt: new Set() }
    this.short = { channel: cluster.channel(), maxWaitMs: SHORT_POLL_MS, busyAt: new Set() }
  }

  private get closed(): AbortSignal {
    return this.long.channel.closed
  }

  feed(): FetchBuffer {
    return new FetchBuffer(this, this.closed)
  }

  close(): void {
    this.long.channel.close()
    this.short.channel.close()
  }

  supply(): void {
    if (this.closed.aborted) return
    let waitingBytes = 0
    for (const reader of this.readers) waitingBytes += reader.waitingBytes
    const now = Date.now()
    const wanting: Routed[] = []
    const fed = new Set<FetchBuffer>()
    for (const reader of this.readers) {
      if (reader.busy || !reader.wantsMore) continue
      if (waitingBytes > this.prefetchBytes && (reader.waitingBytes > 0 || reader.isBehind)) {
        if (fed.has(reader.feed) || !reader.feed.isStarved) continue
        fed.add(reader.feed)
      }
      if (reader.leader && now - reader.routedAt < maxAgeFor(reader)) wanting.push({ reader, leader: reader.leader })
      else void this.route(reader)
    }
    for (const [address, routed] of groupBy(wanting, ({ leader }) => leader.address)) {
      if (this.short.busyAt.has(address) || this.lingering.has(address)) continue
      const lane = this.long.busyAt.has(address) ? this.short : this.long
      // Two feeds may read one partition, but a request can name it only once.
      const once = groupBy(routed, ({ reader }) => placeOf(reader)).map(([, same]) => same[0])
      void this.fetch(lane, address, once)
    }
  }

  /** After the event loop has turned, so that readers whose lookups end together share a request. */
  private supplySoon(): void {
    if (this.isSupplyDue) return
    this.isSupplyDue = true
    setImmediate(() => {
      this.isSupplyDue = false
      this.supply()
    })
  }

  private async fetch(lane: Lane, address: string, routed: readonly Routed[]): Promise<void> {
    lane.busyAt.add(address)
    const wanted = routed.map(({ reader, leader: { topicId, leaderEpoch } }) => {
      reader.busy = true
      const { topic, partition, offset, epoch } = reader
      return { topic, partition, offset, epoch, topicId, leaderEpoch, maxBytes: reader.fetchSize.bytes }
    })
    const sentAt = Date.now()
    let failure: unknown
    const answers = await this.ask(lane, address, wanted).catch((error) => {
      failure = error
      return []
    })
    lane.busyAt.delete(address)
    routed.forEach(({ reader, leader }, index) => {
      reader.busy = false
      if (failure) void this.route(reader, failure)
      else this.accept(reader, answers[index], leader.isReplicated ? leader.askedAt : sentAt)
    })
    if (routed.length > FEW_READERS && !failure && ![...this.readers].some(({ isBehind }) => isBehind))
      this.linger(address, sentAt + Math.min(routed.length * LINGER_MS, MOST_LINGER_MS) - Date.now())
    // Before any consumer wakes, so that the broker reads while they decode.
    this.supply()
  }

  private linger(address: string, ms: number): void {
    if (ms <= 0 || this.lingering.has(address)) return
    this.lingering.add(address)
    setTimeout(() => {
      this.lingering.delete(address)
      this.supply()
    }, ms)
  }

  private async ask(lane: Lane, address: string, wanted: FetchFrom[]): Promise<(FetchedPartition | undefined)[]> {
    const byId = this.cluster.fetchesById && wanted.every(({ topicId }) => topicId !== NO_TOPIC_ID)
    const answers = await lane.channel.send(address, fetchCall(byId, wanted, lane.maxWaitMs))
    if (byId || !answers.some((answer) => answer?.batches.length)) return answers
    // Records fetched by name count only if the broker still has the same topic under that name afterwards.
    const { topics } = await lane.channel.send(address, metadataCall([...new Set(wanted.map(({ topic }) => topic))]))
    return wanted.map(({ topic, topicId }, index) =>
      topics.some(({ name, id }) => name === topic && id === topicId)
        ? answers[index]
        : fetchRefusal(ErrorCode.inconsistentTopicId),
    )
  }

  private accept(reader: Reader, answer: FetchedPartition | undefined, asOf: number): void {
    // A broker that throttles us answers with nothing.
    if (!answer) return
    const { topic, partition, offset, endOffset } = reader
    const { code, batches, aborted, highWatermark, lastStableOffset, divergesAt } = answer
    if (code === ErrorCode.offsetOutOfRange) return void this.explainRange(reader)
    try {
      check(code, { action: `read ${placeOf(reader)}`, operation: 'Read', topic })
      if (divergesAt !== undefined)
        throw new LogTruncatedError({ topic, partition }, offset, Math.min(divergesAt, offset - 1))
      const next = positionAfter(reader, batches, reader)
      const nextOffset = Math.min(next.offset, endOffset)
      const found = nextOffset > offset
      // A slice would keep the whole answer in memory for as long as this partition's consumer is behind.
      const own = !found
        ? Buffer.alloc(0)
        : batches.length * (this.readers.size > FEW_READERS ? 2 : 16) < batches.buffer.byteLength
          ? Buffer.from(batches)
          : batches
      const records = new RecordCursor({ topic, partition }, own, aborted, offset, endOffset)
      reader.trouble = undefined
      reader.deliver({
        topic,
        partition,
        records,
        nextOffset,
        nextEpoch: next.epoch,
        highWatermark,
        lastStableOffset,
        asOf,
        byteCount: own.length,
      })
      const open = reader.wait.takeWarning()
      if (open) this.cluster.log.warn({ ...open }, `Reading waits, as ${describeOpenTransaction(open)}`)
      if (found && this.readers.delete(reader)) this.readers.add(reader)
    } catch (error) {
      void this.route(reader, error)
    }
  }

  /** Looks up a reader's leader: at first, when the last lookup has aged, and with a pause after a failure. */
  private async route(reader: Reader, failure?: unknown): Promise<void> {
    const since = Date.now() - maxAgeFor(reader) / 2
    reader.busy = true
    reader.leader = undefined
    try {
      if (failure) {
        if (!(failure instanceof Retry)) throw failure
        reader.trouble ??= { since: Date.now(), failures: 0 }
        this.cluster.noteRetry(failure, reader.trouble.since)
        this.cluster.leaders.forget(reader.topic)
        await sleep(pauseAfter(++reader.trouble.failures, failure), [this.closed])
      }
      if (!this.readers.has(reader)) return
      reader.leader = await this.cluster.leaders.of(reader, this.closed, since)
      reader.topicId = reader.leader.topicId
      reader.routedAt = Date.now()
      reader.busy = false
      this.supplySoon()
    } catch (error) {
      if (error instanceof Retry) void this.route(reader, error)
      else reader.fail(error)
    }
  }

  /** The position never jumps. But a new leader can refuse an offset for a moment, so the range is checked first. */
  private async explainRange(reader: Reader): Promise<void> {
    reader.busy = true
    const { topic, partition, offset } = reader
    try {
      this.cluster.leaders.forget(topic)
      const [earliest] = await listOffsets(this.cluster, [reader], 'earliest', this.closed)
      const [end] = await listOffsets(this.cluster, [reader], 'highWatermark', this.closed)
      if (offset < earliest || offset > end)
        throw new OffsetOutOfRangeError({ topic, partition }, offset, earliest, end)
      throw new Retry(`Kafka refused to read ${placeOf(reader)} from offset ${offset}`)
    } catch (error) {
      await this.route(reader, error)
    }
  }
}

function maxAgeFor({ watchesSilence, foundNothing, leader }: Reader): number {
  return watchesSilence && foundNothing && leader?.isReplicated ? SILENT_LEADER_AGE_MS : MAX_AGE_MS
}

/**
 * Reads one partition's committed records from `offset` up to `endOffset`, on connections of its own.
 * The end defaults to the high watermark at the start. Transactions that are open below the end are waited out, and
 * `onBlocked` is told of one that lasts, and of its end.
 */
export async function* readPartition(
  cluster: Cluster,
  from: ReadFrom,
  signal?: AbortSignal,
  onBlocked?: (open: OpenTransaction | undefined) => void,
): AsyncGenerator<FetchResult> {
  const endOffset = from.endOffset ?? (await listOffsets(cluster, [from], 'highWatermark', signal))[0]
  if (from.endOffset === undefined && from.offset > endOffset) {
    const [earliest] = await listOffsets(cluster, [from], 'earliest', signal)
    throw new OffsetOutOfRangeError({ topic: from.topic, partition: from.partition }, from.offset, earliest, endOffset)
  }
  const fetcher = new Fetcher(cluster)
  try {
    const feed = fetcher.feed()
    const partition = feed.add({ ...from, endOffset })
    let reachedEndAt = Date.now()
    for (let position = from.offset; position < endOffset; ) {
      await feed.ready(undefined, signal)
      const result = feed.take()
      onBlocked?.(partition.blockedBy)
      if (endOffset === Infinity || (result && result.highWatermark >= endOffset)) reachedEndAt = Date.now()
      // It would wait for ever for records that are no longer there.
      else if (result && result.asOf - reachedEndAt > SHORT_LOG_MS)
        throw new LogTruncatedError({ topic: from.topic, partition: from.partition }, endOffset, result.highWatermark)
      if (!result || result.nextOffset === position) continue
      position = result.nextOffset
      yield result
    }
  } finally {
    fetcher.close()
  }
}
