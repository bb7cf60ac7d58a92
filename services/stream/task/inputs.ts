/** All that a task reads: its share of each source's partitions, and its partition of the shuffle topic. */
import type { Slice } from '../../engine/slice.js'
import { NO_PARTITION, type SourceInput } from '../../engine/task/source-input.js'
import type { Task } from '../../engine/task/task.js'
import { type Feed, type FetchResult, type Outbox, TopicReplacedError } from '../../kafka/index.js'
import { placeKey } from '../group/standing.js'
import type { Checkpoint, SourcePosition } from './checkpoint-record.js'
import type { WorkerContext } from './context.js'
import { PartitionReader } from './partition-reader.js'
import { Retries } from './retries.js'
import { readShuffleMessage } from './shuffle.js'

export class Inputs {
  readonly feed: Feed
  readonly readers = new Map<string, PartitionReader>()
  /** After the last message read. Markers do not move it, or every commit would cause another. */
  shuffleOffset: number
  readonly retries: Retries
  private shuffleIsBehind = false
  private isMeasuring = false
  /** A fetch that a slice ended in. */
  private unfinished: FetchResult | undefined
  /** By topic: how many partitions it was last known to have. */
  private readonly known = new Map<string, number>()
  /** Each source's watermark when the task last advanced, which is as far as any step can have seen it. */
  private readonly passedOn = new Map<SourceInput, number>()

  constructor(
    private readonly index: number,
    private readonly task: Task,
    private readonly checkpoint: Checkpoint | undefined,
    private readonly outbox: Outbox,
    private readonly context: WorkerContext,
  ) {
    const { name: topic, id: topicId } = context.job.topics.shuffle
    this.shuffleOffset = checkpoint?.shuffleOffset ?? 0
    this.feed = context.fetcher.feed()
    if (context.plan.stages.length > 0) this.feed.add({ topic, topicId, partition: index, offset: this.shuffleOffset })
    this.retries = new Retries(index, checkpoint?.retryOffset ?? 0, this.feed, this.readers, context.job)
    this.notePassedOn()
  }

  /**
   * Starts on the partitions that it does not read yet. It asks Kafka each time that a watermark is about to be passed on, so
   * that a new partition joins before time has left its first records behind.
   */
  async discover(signal: AbortSignal): Promise<void> {
    const { admin, job } = this.context
    const { taskCount, sources: stored } = job.record
    const topics = this.task.sources.map(({ step }) => job.sources[step.name])
    const described = await admin.describeTopics(
      topics.map(({ name }) => name),
      signal,
    )
    for (const [index, input] of this.task.sources.entries()) {
      const { name: topic, id: topicId, partitions: atStart } = topics[index]
      const { ends, starts } = stored[input.step.name]
      const saved = this.checkpoint?.positions.filter(({ source }) => source === input.step.name) ?? []
      // A broker's metadata can be behind what the last owner knew.
      const count =
        ends?.length ??
        Math.max(described[index]?.partitions ?? 0, atStart, ...saved.map(({ partition }) => partition + 1))
      if (count <= (this.known.get(topic) ?? 0)) continue
      const places = Array.from({ length: count }, (_, partition) => ({ topic, topicId, partition })).filter(
        (place) => place.partition % taskCount === this.index && !this.readers.has(placeKey(place)),
      )
      const earliest = await admin.listOffsets(places, 'earliest', signal)
      for (const [at, place] of places.entries()) {
        const { partition } = place
        const from = saved.find((position) => position.partition === partition) ?? {
          source: input.step.name,
          topicId,
          partition,
          offset: Math.max(earliest[at], starts?.[partition] ?? 0),
          badInARow: 0,
          count: 0,
        }
        if (from.topicId !== topicId) throw new TopicReplacedError(topic, from.topicId, topicId)
        const isNew = !input.partitions.has(partition)
        const clock = input.partition(partition)
        if (isNew) clock.watermark = this.passedOn.get(input) as number
        const end = ends?.[partition] ?? Infinity
        const feed = this.feed.add({ ...place, offset: from.offset, endOffset: end })
        this.readers.set(
          placeKey(place),
          new PartitionReader({ input, clock, from, end, feed, outbox: this.outbox, context: this.context }),
        )
      }
      this.known.set(topic, count)
      if (input.partitions.size === 0) input.partition(NO_PARTITION)
      if (ends !== undefined) input.partitions.get(NO_PARTITION)?.end()
    }
  }

  get mayHaveGrown(): boolean {
    return Object.entries(this.context.view.partitionCounts).some(
      ([topic, count]) => count > (this.known.get(topic) ?? 0),
    )
  }

  get timeHasMoved(): boolean {
    return this.task.sources.some((input) => input.watermark > (this.passedOn.get(input) as number))
  }

  notePassedOn(): void {
    for (const input of this.task.sources) this.passedOn.set(input, input.watermark)
  }

  /** Whether a source's position has moved since the positions were last taken. */
  get hasRead(): boolean {
    for (const reader of this.readers.values()) if (reader.offset !== reader.taken) return true
    return this.retries.offset !== this.retries.taken
  }

  takePositions(): SourcePosition[] {
    return [...this.readers.values()].map((reader) => reader.takePosition())
  }

  /** Readers are only ever added, so the positions are in their order. */
  noteCommitted(positions: readonly SourcePosition[]): void {
    const readers = [...this.readers.values()]
    for (const [index, { offset }] of positions.entries()) readers[index].committed = offset
  }

  get hasBacklog(): boolean {
    for (const reader of this.readers.values()) if (reader.hasBacklog) return true
    return this.shuffleIsBehind
  }

  get isInMidFetch(): boolean {
    return this.unfinished !== undefined
  }

  /** Reads what has been fetched, for as long as the slice allows. A promise must be awaited before reading on. */
  read(slice: Slice): Promise<void> | undefined {
    const { paused, view } = this.context
    this.throttle()
    // A task with no partition of a source reads one that is always empty.
    for (const input of paused ? [] : this.task.sources)
      input.partitions.get(NO_PARTITION)?.foundNothing(Date.now(), Date.now(), view)
    for (let result = this.unfinished ?? this.feed.take(); result !== undefined; result = this.feed.take()) {
      this.unfinished = result
      const reader = result.topic === this.retries.topic ? this.retries : this.readers.get(placeKey(result))
      const finished = reader?.read(result, slice) ?? this.readShuffle(result, slice)
      if (finished !== true) return finished || undefined
      this.unfinished = undefined
    }
    return undefined
  }

  private throttle(): void {
    let least = Infinity
    for (const reader of this.readers.values()) least = Math.min(least, reader.awaitedProgress)
    for (const reader of this.readers.values()) reader.throttle(least)
  }

  private readShuffle({ records, nextOffset, lastStableOffset }: FetchResult, slice: Slice): boolean {
    this.shuffleIsBehind = nextOffset < lastStableOffset
    while (slice.allows()) {
      if (!records.next()) return true
      readShuffleMessage(records, this.task, this.context.job)
      this.shuffleOffset = records.offset + 1
    }
    return false
  }

  /** Keeps the lag of paused partitions true. */
  async measurePaused(signal: AbortSignal): Promise<void> {
    const readers = [...this.readers.values()].filter((reader) => reader.paused)
    if (readers.length === 0 || this.isMeasuring) return
    this.isMeasuring = true
    const ends = await this.context.admin.listOffsets(
      readers.map((reader) => reader.standing()),
      'lastStable',
      signal,
    )
    for (const [index, reader] of readers.entries()) reader.noteEnd(ends[index])
    this.isMeasuring = false
  }
}
