/** Runs one real task as a live worker does, a move at a time. Nothing that it writes is seen before its checkpoint. */

import { BadValueError } from '../engine/diagnostics/errors.js'
import type { Address } from '../engine/operators/sink-addressing.js'
import { isReference, type Mode, type Plan } from '../engine/plan/plan.js'
import type { SinkStep, SourceStep } from '../engine/plan/steps.js'
import { partitionLane, type Stamp } from '../engine/records/order.js'
import type { AnySchema, Row } from '../engine/records/schema.js'
import type { SinkTerminal } from '../engine/task/ports.js'
import { NO_PARTITION, type SourcePartition } from '../engine/task/source-input.js'
import { Task, type TaskSnapshot } from '../engine/task/task.js'
import { copyValue } from '../engine/values/codec.js'
import type { ValueRules } from '../engine/values/rules.js'
import { stringKeyEncoder } from '../formats/messages/keys.js'
import { bytesAsText, headersByName, lacking, messageFieldAdder } from '../formats/messages/message-fields.js'
import { OutgoingMessage } from '../formats/messages/outgoing.js'
import type { StateCache } from '../store/cache.js'
import { CachedStore } from '../store/cached-store.js'
import { MemoryDisk } from '../store/disk.js'
import type { InputMessage, ShuffleMessage, SourceTopic, Topics } from './topics.js'

export interface TestJob {
  readonly plan: Plan
  readonly mode: Mode
  readonly topics: Topics
  readonly values: ValueRules
  readonly cache: StateCache
  readonly bufferBytes: number
}

/** A task's place in one source partition. */
export interface TestReader {
  readonly source: SourceStep
  readonly topic: SourceTopic
  readonly number: number
  readonly messages: readonly InputMessage[]
  readonly partition: SourcePartition
  readonly conform: (row: unknown) => Row
  position: number
}

interface Checkpoint {
  readonly snapshot: TaskSnapshot | undefined
  readonly positions: readonly number[]
  readonly received: number
}

export class TestTask {
  task!: Task
  readers: TestReader[] = []
  readonly disk = new MemoryDisk()
  private store!: CachedStore
  private received = 0
  /** What the next checkpoint will make visible. */
  private writes: (() => unknown)[] = []
  private committed: Checkpoint = { snapshot: undefined, positions: [], received: 0 }

  constructor(
    private readonly job: TestJob,
    private readonly index: number,
  ) {
    this.start()
  }

  private start(): void {
    const { job, index } = this
    const { shuffle, sources } = job.topics
    const send = (task: number, message: ShuffleMessage): number => this.writes.push(() => shuffle[task].push(message))
    this.writes = []
    this.received = this.committed.received
    this.store = new CachedStore(job.cache, this.disk)
    this.task = new Task(
      {
        ...job,
        index,
        taskCount: shuffle.length,
        job: job.plan.name,
        store: this.store,
        shuffle: {
          send: (task, stage, block) => send(task, { stage, block: Buffer.from(block) }),
          tell: send,
          broadcast(message) {
            for (const task of shuffle.keys()) if (task !== index) send(task, message)
          },
        },
        sink: (step) => this.sink(step),
        deadLetter: ({ step, row, error }) => {
          const letter = { step, row: copyValue({ ...row }), reason: error.message }
          this.writes.push(() => job.topics.failed.push(letter))
        },
      },
      this.committed.snapshot,
    )
    this.readers = this.task.sources.flatMap((input) => {
      const topic = sources[input.step.index]
      const own = [...topic.partitions.keys()].filter((number) => number >= 0 && number % shuffle.length === index)
      const conform = this.conformer(input.step.schema)
      return (own.length > 0 ? own : [NO_PARTITION]).map((number) => {
        const messages = topic.partitions.get(number) as InputMessage[]
        return { source: input.step, topic, number, messages, partition: input.partition(number), conform, position: 0 }
      })
    })
    for (const [at, position] of this.committed.positions.entries()) this.readers[at].position = position
  }

  /** Gives a row as it would be read back from a topic. */
  private conformer(schema: AnySchema | undefined): (row: unknown) => Row {
    const conform = schema === undefined ? (row: Row): Row => copyValue({ ...row }) : this.job.values.reshaper(schema)
    return (row) => {
      if (typeof row !== 'object' || Array.isArray(row)) throw new BadValueError('is not an object', 'the record')
      return conform(row as Row)
    }
  }

  private sink(step: SinkStep): SinkTerminal {
    const conform = this.conformer(step.schema)
    const encoder = { encode() {}, encodeKey: stringKeyEncoder(step.key ?? []) }
    const made = new OutgoingMessage()
    const write = (row: Row | null, stamp: Stamp, address?: Address): void => {
      made.make(encoder, false, row, stamp, address)
      const { bytes, hasKey, keyEnd, headerCount } = made
      const message = {
        key: hasKey ? bytesAsText(bytes.subarray(0, keyEnd)) : null,
        value: row && conform(row),
        time: stamp.time,
        ...(headerCount > 0 && { headers: headersByName({ bytes, headerCount, headersStart: keyEnd }, bytesAsText) }),
        ...(address?.topic && { topic: address.topic }),
      }
      this.writes.push(() => this.job.topics.sinks.get(step.name)?.push(message))
    }
    return { push: write, check: conform, remove: (stamp) => write(null, stamp) }
  }

  /** `ended` says that bounded input will get no more messages. */
  read(reader: TestReader, most: number, ended: boolean): void {
    const { messages, partition } = reader
    const end = Math.min(messages.length, reader.position + most)
    for (; reader.position < end; reader.position++) this.take(reader, messages[reader.position])
    if (end === messages.length && (this.job.mode === 'bounded' ? ended : isReference(reader.source))) partition.end()
  }

  private take(
    { source, topic, number, partition, conform, position: offset }: TestReader,
    message: InputMessage,
  ): void {
    if (message.kind === 'time') {
      partition.reach(message.time)
      return
    }
    partition.heard()
    const lane = partitionLane(source.index, number)
    const origin = { partition: number, offset }
    const timestamp = partition.timestampOf(message.timestamp, false)
    if (message.kind === 'row' && message.row === null) {
      this.writes.push(() => topic.nulls++)
      return
    }
    try {
      const row = message.kind === 'row' ? conform(message.row) : null
      if (message.kind === 'row' && row && source.meta) {
        const { envelope, topic: name } = message
        // By default a record's timestamp is its event time, which is not known yet.
        const place = { topic: name, ...origin, timestamp: Number.isFinite(message.timestamp) ? message.timestamp : 0 }
        messageFieldAdder(source.meta)(
          lacking(source.meta.as, row),
          envelope,
          () => bytesAsText(envelope.bytes.subarray(0, envelope.keyEnd)),
          place,
        )
      }
      const admitted =
        message.kind === 'row'
          ? partition.push(row as Row, lane, offset, timestamp, false, message.envelope)
          : partition.remove(message.key, lane, offset, timestamp)
      // As a job that keeps up, and whose clock is later than every record.
      partition.caughtUp(Infinity)
      const { graceNeeded } = partition
      if (!admitted) this.writes.push(() => topic.late.push({ row, ...origin, graceNeeded }))
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error
      const row = message.kind === 'row' ? message.row : null
      this.writes.push(() => topic.bad.push({ row, ...origin, reason: error.message }))
    }
  }

  /** Takes what other tasks have committed for this one. */
  receive(most: number): void {
    const inbox = this.job.topics.shuffle[this.index]
    for (const end = Math.min(inbox.length, this.received + most); this.received < end; this.received++) {
      const message = inbox[this.received]
      if ('block' in message) this.task.receive(message.stage, message.block)
      else this.task.hear(message)
    }
  }

  get caughtUp(): boolean {
    return this.received === this.job.topics.shuffle[this.index].length
  }

  async checkpoint(): Promise<void> {
    await this.task.drain()
    const snapshot = copyValue(this.task.save())
    const changes = this.store.flush()
    this.committed = { snapshot, positions: this.readers.map(({ position }) => position), received: this.received }
    for (const write of this.writes.splice(0)) write()
    this.disk.write(changes)
    this.store.written(changes)
  }

  /** Loses all that is in memory, and starts again from the last checkpoint. */
  crash(): void {
    this.task.stop()
    this.store.close()
    this.start()
  }
}
