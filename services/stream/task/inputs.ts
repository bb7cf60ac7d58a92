/** All that a task reads: its share of each source's partitions, and its partition of the shuffle topic. */
import type { SourceStep } from '../../engine/plan/steps.js'
import { NO_PARTITION, type SourceInput, type SourcePartition } from '../../engine/task/source-input.js'
import type { Task } from '../../engine/task/task.js'
import type { WorkSlice } from '../../engine/task/work-slice.js'
import { sourcesMetBy } from '../../engine/time/idleness.js'
import { type FetchBuffer, type FetchResult, type Outbox, TopicReplacedError } from '../../kafka/index.js'
import { timeOfSource } from '../group/job-view.js'
import { partitionId } from '../group/partition-status.js'
import type { NumberedPartition } from '../job/source-partitions.js'
import { type Checkpoint, NOTHING_READ, type SourcePosition } from './checkpoint-record.js'
import type { ThreadContext } from './context.js'
import { PartitionReader } from './partition-reader.js'
import { Retries } from './retries.js'
import { StartAgainError } from './routed-topics.js'
import type { Shuffle } from './shuffle.js'

/** Behind a slow function one fetch can take minutes, and the shuffle and the other partitions hold time back meanwhile. */
const LONGEST_TURN_MS = 250

export class TaskInputs {
  readonly feed: FetchBuffer
  readonly readers = new Map<string, PartitionReader>()
  private readonly retries: Retries
  private shuffleIsBehind = false
  /** The shuffle's offset as of the last checkpoint that was started. */
  private shuffleTaken: number
  /** A fetch that a slice ended in. */
  private unfinished: FetchResult | undefined
  private turnEndsAt = 0
  /** By source: the version of its discovered partitions that the readers go by. */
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
    private readonly context: ThreadContext,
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
    const { admin, job, discovery } = this.context
    // The last owner may have known more than a broker's metadata does.
    if (this.known.size === 0 || this.mayHaveGrown) await discovery.catchUp(signal)
    await discovery.refresh(signal)
    for (const input of this.task.sources) {
      const { name } = input.step
      const saved = this.checkpoint?.positions.filter(({ source }) => source === name) ?? []
      discovery.grow(name, Math.max(0, ...saved.map(({ partition }) => partition + 1)))
      const { places: all, source, version } = discovery.of(name)
      if (version === this.known.get(name)) continue
      const { ends, starts, loaded } = source
      const own = all.filter(
        ({ number }) => number % job.record.taskCount === this.index && number < (ends?.length ?? Infinity),
      )
      this.forgetAllBut(input, own)
      const places = own.filter((place) => !this.readers.has(partitionId(place)))
      const earliest = await admin.listOffsets(places, 'earliest', signal)
      for (const [at, { number, ...place }] of places.entries()) {
        const { topic, topicId } = place
        const from = saved.find((position) => position.partition === number) ?? {
          source: name,
          topicId,
          partition: number,
          offset: Math.max(earliest[at], starts?.[number] ?? 0),
          ...NOTHING_READ,
        }
        if (from.topicId !== topicId) throw new TopicReplacedError(topic, from.topicId, topicId)
        const clock = this.clockOf(input, number)
        const end = ends?.[number] ?? Infinity
        const { offset, epoch } = from
        const feed = this.feed.add({ ...place, offset, epoch, endOffset: end, watchesSilence: input.ticks })
        const loadedAt = ends === undefined && loaded ? (loaded[number] ?? 0) : end
        this.readers.set(
          partitionId(place),
          new PartitionReader({ input, clock, from, end, loadedAt, feed, outbox: this.outbox, context: this.context }),
        )
      }
      this.known.set(name, version)
      if (input.partitions.size === 0) this.clockOf(input, NO_PARTITION)
      if (ends !== undefined) input.partitions.get(NO_PARTITION)?.end()
    }
  }

  private clockOf(input: SourceInput, number: number): SourcePartition {
    const isNew = !input.partitions.has(number)
    const clock = input.partition(number)
    if (isNew) clock.watermark = this.passedOn.get(input) as number
    return clock
  }

  /** The partitions of a topic that was deleted would hold time back for ever. */
  private forgetAllBut(input: SourceInput, places: readonly NumberedPartition[]): void {
    const numbers = new Set([NO_PARTITION, ...places.map(({ number }) => number)])
    const gone = [...input.partitions.keys()].filter((number) => !numbers.has(number))
    if (gone.length > 0 && this.known.has(input.step.name))
      throw new StartAgainError('A topic that it read was deleted.')
    for (const number of gone) input.partitions.delete(number)
  }

  get mayHaveGrown(): boolean {
    return Object.entries(this.context.view.discovered).some(
      ([source, version]) => version > (this.known.get(source) ?? 0),
    )
  }

  get timeHasMoved(): boolean {
    return this.task.sources.some((input) => input.watermark > (this.passedOn.get(input) as number))
  }

  notePassedOn(): void {
    for (const input of this.task.sources) this.passedOn.set(input, input.watermark)
  }

  /** Since the last checkpoint that was started. */
  get hasReadSources(): boolean {
    for (const reader of this.readers.values()) if (reader.offset !== reader.taken) return true
    return false
  }

  /** Whether a checkpoint now would commit anything. */
  get hasNews(): boolean {
    const { retries, shuffle, outbox } = this
    return (
      this.hasReadSources ||
      retries.offset !== retries.taken ||
      shuffle.offset !== this.shuffleTaken ||
      outbox.recordCount > 0 ||
      this.task.hasOpenRound ||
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

  /** How many of a source's records the task has ever read. */
  recordsOf(source: string): number {
    return [...this.readers.values()].reduce(
      (sum, reader) => sum + (reader.step.name === source ? reader.totalCount : 0),
      0,
    )
  }

  get hasBacklog(): boolean {
    for (const reader of this.readers.values()) if (reader.hasBacklog) return true
    return this.shuffleIsBehind
  }

  /** How many offsets of its sources it could read now. */
  get backlog(): number {
    return [...this.readers.values()].reduce((sum, reader) => sum + (reader.hasBacklog ? reader.lag : 0), 0)
  }

  get isInMidFetch(): boolean {
    return this.unfinished !== undefined
  }

  /** Reads what has been fetched, for as long as the slice allows. A promise must be awaited before reading on. */
  read(slice: WorkSlice): Promise<void> | undefined {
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
      const reader = result.topic === this.retries.topic ? this.retries : this.readers.get(partitionId(result))
      const finished = reader?.read(result, slice) ?? this.readShuffle(result, slice)
      if (finished !== true) return finished || undefined
      result.records.release()
      this.unfinished = undefined
    }
    return undefined
  }

  /** To be called before each slice of reading. */
  notePace(): void {
    this.context.pace.note(this.index, this.readers.values())
  }

  get isAhead(): boolean {
    return this.context.pace.isAhead(this.readers.values())
  }

  private throttle(): void {
    for (const [input, met] of this.met) {
      const least = this.context.pace.slowestOfTask(this.index, met)
      for (const reader of this.readers.values()) if (reader.step === input) reader.throttle(least)
    }
  }

  private readShuffle({ records, nextOffset, lastStableOffset }: FetchResult, slice: WorkSlice): boolean {
    this.shuffleIsBehind = nextOffset < lastStableOffset
    while (slice.allows()) {
      if (!records.next()) return true
      this.shuffle.read(records, this.task)
    }
    return false
  }
}
