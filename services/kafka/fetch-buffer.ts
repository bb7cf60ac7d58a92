import { Notifier } from '../engine/concurrency/abort.js'
import { NO_EPOCH, type TopicPartition } from './config.js'
import { FetchSize } from './fetch-size.js'
import type { Leader, PartitionOf } from './leaders.js'
import { type OpenTransaction, TransactionWait } from './open-transaction.js'
import type { RecordCursor } from './records/cursor.js'

export interface FetchResult extends TopicPartition {
  readonly records: RecordCursor
  /** The position once the records are read. Markers, aborted records and compacted gaps move it too. */
  readonly nextOffset: number
  /** The leader epoch of the batch before that. */
  readonly nextEpoch: number
  readonly highWatermark: number
  /** Nothing more could be read if `nextOffset` has reached this. */
  readonly lastStableOffset: number
  /** By `Date.now()`: the partition ended no later than `highWatermark` at this time, whoever led it. */
  readonly asOf: number
  /** The size as fetched. 0 if the fetch found nothing. */
  readonly byteCount: number
}

export interface ReadFrom extends PartitionOf {
  readonly offset: number
  /** Records at or past this offset are left out, and fetching stops there. */
  readonly endOffset?: number
  /** Its silence will be acted on, so `asOf` is kept recent while it is empty. */
  readonly watchesSilence?: boolean
}

/** One partition of a feed. */
export interface BufferedPartition extends TopicPartition {
  readonly paused: boolean
  /** The transaction that reading has been waiting for, once that has lasted a few seconds. */
  readonly blockedBy: OpenTransaction | undefined
  /** Its next result, unless it is paused or has none. Throws what stopped it, after the results that came before. */
  take(): FetchResult | undefined
  /** Nothing is fetched or given until `resume`. What was fetched is kept. */
  pause(): void
  resume(): void
  remove(): void
}

/** What a feed needs of its fetcher. */
export interface Supplier {
  readonly readers: Set<Reader>
  readonly prefetchBytes: number
  /** Fetches for the readers that want more. */
  supply(): void
}

/** One result is being read while the next waits, and the one after that is on its way. */
const MOST_WAITING = 2
/** One partition's record ends the fetch of all. Their consumers need not hear each time that they have nothing. */
const SILENCE_WAKE_MS = 250

/** A partition's position and waiting results. */
export class Reader implements BufferedPartition {
  readonly topic: string
  readonly partition: number
  readonly endOffset: number
  /** Taken from the first lookup if not given, so that a topic made anew meanwhile is noticed. */
  topicId?: string
  /** Where the next fetch starts. */
  offset: number
  epoch: number
  readonly watchesSilence: boolean
  foundNothing = false
  /** The last fetch left records that it could have given. */
  isBehind = false
  readonly wait = new TransactionWait()
  readonly fetchSize: FetchSize
  paused = false
  /** A fetch or a lookup of the leader is under way. */
  busy = false
  leader?: Leader
  routedAt = 0
  /** Since the last answer. */
  trouble?: { readonly since: number; failures: number }
  waitingBytes = 0
  private readonly waiting: FetchResult[] = []
  /** The latest fetch that found nothing, unless one has found something since. */
  private empty?: FetchResult
  private wokeAt = 0
  private failure?: { readonly error: unknown }

  constructor(
    readonly feed: FetchBuffer,
    private readonly supplier: Supplier,
    from: ReadFrom,
  ) {
    this.fetchSize = new FetchSize(supplier.prefetchBytes)
    this.topic = from.topic
    this.partition = from.partition
    this.topicId = from.topicId
    this.offset = from.offset
    this.epoch = from.epoch ?? NO_EPOCH
    this.watchesSilence = from.watchesSilence ?? false
    this.endOffset = from.endOffset ?? Number.POSITIVE_INFINITY
  }

  get wantsMore(): boolean {
    return !this.paused && !this.failure && this.waiting.length < MOST_WAITING && this.offset < this.endOffset
  }

  get blockedBy(): OpenTransaction | undefined {
    return this.wait.lasting
  }

  get isReady(): boolean {
    return !this.paused && (this.waiting.length > 0 || this.empty !== undefined || this.failure !== undefined)
  }

  deliver(result: FetchResult): void {
    if (!this.supplier.readers.has(this)) return
    const found = result.nextOffset > this.offset
    this.empty = found ? undefined : result
    if (found) {
      this.waiting.push(result)
      this.fetchSize.note(result.byteCount, result.nextOffset - this.offset)
    }
    this.waitingBytes += result.byteCount
    this.offset = result.nextOffset
    this.epoch = result.nextEpoch
    this.foundNothing = !found
    this.isBehind = result.nextOffset < result.lastStableOffset
    this.wait.note(result, this.offset < this.endOffset)
    if (this.paused || (!found && Date.now() - this.wokeAt < SILENCE_WAKE_MS)) return
    this.wokeAt = found ? 0 : Date.now()
    this.feed.wake()
  }

  putBack(result: FetchResult): void {
    this.waiting.unshift(result)
    this.waitingBytes += result.byteCount
  }

  fail(error: unknown): void {
    this.failure ??= { error }
    this.feed.wake()
  }

  take(): FetchResult | undefined {
    if (this.paused) return undefined
    const result = this.waiting.shift()
    if (result) {
      this.waitingBytes -= result.byteCount
      if (!this.busy) this.supplier.supply()
      return result
    }
    if (this.failure) throw this.failure.error
    const { empty } = this
    this.empty = undefined
    return empty
  }

  pause(): void {
    if (this.paused) return
    this.paused = true
    this.supplier.supply()
  }

  resume(): void {
    if (!this.paused) return
    this.paused = false
    this.supplier.supply()
    if (this.isReady) this.feed.wake()
  }

  remove(): void {
    this.supplier.readers.delete(this)
    this.feed.readers.delete(this)
    this.waiting.length = 0
    this.empty = undefined
  }
}

/** The partitions of one consumer, such as a task. Its failures, pauses and end touch no other feed. */
export class FetchBuffer {
  /** For this layer's own use. The reader that was served longest ago comes first. */
  readonly readers = new Set<Reader>()
  private readonly notifier = new Notifier()

  constructor(
    private readonly supplier: Supplier,
    private readonly closed: AbortSignal,
  ) {}

  add(from: ReadFrom): BufferedPartition {
    const reader = new Reader(this, this.supplier, from)
    this.readers.add(reader)
    this.supplier.readers.add(reader)
    this.supplier.supply()
    return reader
  }

  get blockedBy(): OpenTransaction | undefined {
    for (const { blockedBy } of this.readers) if (blockedBy) return blockedBy
    return undefined
  }

  /** No records wait for it, or are on their way from a backlog. */
  get isStarved(): boolean {
    for (const { paused, waitingBytes, busy, isBehind } of this.readers)
      if (!paused && (waitingBytes > 0 || (busy && isBehind))) return false
    return true
  }

  /** A result that is partly read comes again in its partition's next turn. */
  putBack(result: FetchResult): void {
    for (const reader of this.readers)
      if (reader.topic === result.topic && reader.partition === result.partition) reader.putBack(result)
  }

  /** The next result of any partition that is not paused, taking them in turn. */
  take(): FetchResult | undefined {
    for (const reader of this.readers) {
      if (!reader.isReady) continue
      this.readers.delete(reader)
      this.readers.add(reader)
      return reader.take()
    }
    return undefined
  }

  /**
   * Resolves when `take` has something, at `wake`, or when the time is up. It always lets the event loop turn,
   * so a loop of `ready` and `take` cannot starve sockets and timers.
   */
  async ready(timeoutMs = Number.POSITIVE_INFINITY, signal?: AbortSignal): Promise<void> {
    let isReady = false
    for (const reader of this.readers) isReady ||= reader.isReady
    if (!isReady) await this.notifier.wait(timeoutMs, [signal, this.closed])
    await new Promise(setImmediate)
    signal?.throwIfAborted()
    this.closed.throwIfAborted()
  }

  /** Ends the wait of whoever is in `ready`. */
  wake(): void {
    this.notifier.notify()
  }

  close(): void {
    for (const reader of this.readers) reader.remove()
    this.wake()
  }
}
