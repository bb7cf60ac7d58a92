/** All that a task reads: its share of each source's partitions, and its partition of the shuffle topic. */
import type { SourceStep } from '../../engine/plan/steps.js'
import type { Slice } from '../../engine/slice.js'
import { NO_PARTITION, type SourceInput } from '../../engine/task/source-input.js'
import type { Task } from '../../engine/task/task.js'
import { sourcesMetBy } from '../../engine/time/quiet.js'
import { type Feed, type FetchResult, type Outbox, TopicReplacedError } from '../../kafka/index.js'
import { placeKey } from '../group/standing.js'
import { timeOfSource } from '../group/view.js'
import { type Checkpoint, NOTHING_READ, type SourcePosition } from './checkpoint-record.js'
import type { WorkerContext } from './context.js'
import { PartitionReader } from './partition-reader.js'
import { Retries } from './retries.js'
import type { Shuffle } from './shuffle.js'

/** Behind a slow function one fetch can take minutes, and the shuffle and the other partitions hold time back meanwhile. */
const LONGEST_TURN_MS = 250

export class Inputs {
  readonly feed: Feed
  readonly readers = new Map<string, PartitionReader>()
  private readonly retries: Retries
  private shuffleIsBehind = false
  /** The shuffle's offset as of the last checkpoint that was started. */
  private shuffleTaken: number
  /** A fetch that a slice ended in. */
  private unfinished: FetchResult | undefined
  private turnEndsAt = 0
  /** By topic: how many partitions it was last known to have. */
  private readonly known = new Map<string, number>()
  /** Each source's watermark when the task last advanced, which is as far as any step can have seen it. */
  private readonly passedOn = new Map<SourceInput, number>()
  private readonly met: ReadonlyMap<SourceStep, readonly SourceStep[]>

  constructor(
    private readonly index: number,
    private readonly task: Task,
    private readonly shuffle: Shuffle,
    private readonly checkpoint: Checkpoint | undefined,
    private readonly outbox: Outbox,
    private readonly context: WorkerContext,
  ) {
    const { name: topic, id: topicId } = context.job.topics.shuffle
    const { offset, epoch } = shuffle.position
    this.shuffleTaken = offset
    this.met = new Map(context.plan.sources.map((source) => [source, sourcesMetBy(context.plan, source)]))
    this.feed = context.fetcher.feed()
    if (context.plan.stages.length > 0) this.feed.add({ topic, topicId, partition: index, offset, epoch })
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
      const { ends, starts, loaded } = stored[input.step.name]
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
          ...NOTHING_READ,
        }
        if (from.topicId !== topicId) throw new TopicReplacedError(topic, from.topicId, topicId)
        const isNew = !input.partitions.has(partition)
        const clock = input.partition(partition)
        if (isNew) clock.watermark = this.passedOn.get(input) as number
        const end = ends?.[partition] ?? Infinity
        const { offset, epoch } = from
        const feed = this.feed.add({ ...place, offset, epoch, endOffset: end, watchesSilence: input.ticks })
        const loadedAt = ends === undefined && loaded ? (loaded[partition] ?? 0) : end
        this.readers.set(
          placeKey(place),
          new PartitionReader({ input, clock, from, end, loadedAt, feed, outbox: this.outbox, context: this.context }),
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

  /** Whether a checkpoint now would commit anything. */
  get hasNews(): boolean {
    for (const reader of this.readers.values()) if (reader.offset !== reader.taken) return true
    const { retries, shuffle, outbox } = this
    return (
      retries.offset !== retries.taken ||
      shuffle.offset !== this.shuffleTaken ||
      outbox.recordCount > 0 ||
      this.timeHasMoved
    )
  }

  takePositions(): Pick<Checkpoint, 'positions' | 'shuffle' | 'retryOffset'> {
    const { retries, shuffle } = this
    retries.taken = retries.offset
    this.shuffleTaken = shuffle.offset
    const positions = [...this.readers.values()].map((reader) => reader.takePosition())
    return { positions, shuffle: shuffle.position, retryOffset: retries.offset }
  }

  /** A task with no partition of a source has no fetch to wake it when the source's time moves. */
  noteView(): void {
    if (this.task.sources.some((input) => input.ticks && input.partitions.has(NO_PARTITION))) this.feed.wake()
  }

  /** Readers are only ever added, so the positions are in their order. */
  noteCommitted(positions: readonly SourcePosition[]): void {
    const readers = [...this.readers.values()]
    for (const [index, position] of positions.entries()) readers[index].committed = position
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
    this.shuffle.noteLeaderChanges(view.shuffleLeaderChanges)
    for (const input of paused ? [] : this.task.sources)
      input.partitions.get(NO_PARTITION)?.follow(timeOfSource(view, input.step.name).watermark)
    if (this.unfinished !== undefined && Date.now() >= this.turnEndsAt) {
      this.feed.putBack(this.unfinished)
      this.unfinished = undefined
    }
    for (let result = this.unfinished ?? this.feed.take(); result !== undefined; result = this.feed.take()) {
      if (this.unfinished === undefined) this.turnEndsAt = Date.now() + LONGEST_TURN_MS
      this.unfinished = result
      const reader = result.topic === this.retries.topic ? this.retries : this.readers.get(placeKey(result))
      const finished = reader?.read(result, slice) ?? this.readShuffle(result, slice)
      if (finished !== true) return finished || undefined
      this.unfinished = undefined
    }
    return undefined
  }

  private throttle(): void {
    for (const [input, met] of this.met) {
      let least = Infinity
      for (const reader of this.readers.values())
        if (met.includes(reader.step)) least = Math.min(least, reader.awaitedProgress)
      for (const reader of this.readers.values()) if (reader.step === input) reader.throttle(least)
    }
  }

  private readShuffle({ records, nextOffset, lastStableOffset }: FetchResult, slice: Slice): boolean {
    this.shuffleIsBehind = nextOffset < lastStableOffset
    while (slice.allows()) {
      if (!records.next()) return true
      this.shuffle.read(records, this.task)
    }
    return false
  }
}
