/** A topic as a replay's sink. Its records are as a live job's, and none is sent until the whole replay has succeeded. */
import { ByteReader } from '../../engine/bytes/reader.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { partitionOfBytes } from '../../engine/keys/murmur2.js'
import type { Address } from '../../engine/operators/sink-addressing.js'
import type { Plan } from '../../engine/plan/plan.js'
import { inputsOfSink } from '../../engine/plan/sink-inputs.js'
import type { SinkStep } from '../../engine/plan/steps.js'
import { LANES_OF_A_KIND, type Stamp } from '../../engine/records/order.js'
import type { Row } from '../../engine/records/schema.js'
import type { OutputWriter } from '../../formats/files/output.js'
import { MessageCodecs, type MessageEncoder, type MessageShape } from '../../formats/messages/codecs.js'
import { OutgoingMessage } from '../../formats/messages/outgoing.js'
import { messageShapeOf } from '../../formats/messages/step-codecs.js'
import { type BulkRecord, BulkWriter } from '../../kafka/bulk-writer.js'
import { Admin, acceptedTimestamp, type OutputTopic } from '../../kafka/index.js'
import { withTimeHeader } from '../../kafka/records/time-header.js'
import { readExtent, SpillFile } from '../../store/spill.js'
import { checkTopicName } from '../transfer/transfer.js'
import { connected, type TopicBinding } from './kafka-source.js'
import type { EncodeRow, SinkDriver, SinkPort } from './ports.js'

const CHUNK_BYTES = 2 * 2 ** 20
const HAS_KEY = 1
const HAS_VALUE = 2

/** By feeder. Plain data. */
type Keying = readonly { readonly id: string; readonly keyFields: readonly string[]; readonly isTable: boolean }[]

export function keyingOf(plan: Plan, sink: SinkStep): Keying {
  return inputsOfSink(plan, sink).map(({ id, keyFields, isTable }) => ({ id, keyFields, isTable }))
}

/** The message is valid only during the call. */
export type TakeRecord = (message: OutgoingMessage, out: ByteWriter, stamp: Stamp) => void

/** By feeder: turns rows into the keys and values that a live job would write. */
export async function recordEncoders(
  codecs: MessageCodecs,
  topic: string | undefined,
  shape: MessageShape,
  keying: Keying,
  takerFor: (sinkInput: string) => TakeRecord,
): Promise<Map<string, EncodeRow>> {
  const message = new OutgoingMessage()
  const encoders = new Map<string, EncodeRow>()
  for (const { id, keyFields, isTable } of keying) {
    const encoder: MessageEncoder = await codecs.encoder(topic, shape, keyFields)
    const take = takerFor(id)
    const encode = (row: Row | null, out: ByteWriter, stamp: Stamp, address?: Address): void => {
      message.make(encoder, isTable, row, stamp, address)
      if (row !== null || message.hasKey) take(message, out, stamp)
    }
    encoders.set(id, Object.assign(encode, { removal: (out: ByteWriter, stamp: Stamp) => encode(null, out, stamp) }))
  }
  return encoders
}

interface Setup extends Omit<TopicBinding, 'kafka'> {
  readonly keying: Keying
}

const stage: TakeRecord = ({ bytes, keyEnd, valueEnd, end, headerCount, hasKey, hasValue }, out, { time, lane }) => {
  out.byte((hasKey ? HAS_KEY : 0) | (hasValue ? HAS_VALUE : 0))
  out.double(Math.floor(time))
  out.varint(lane % LANES_OF_A_KIND)
  out.varint(keyEnd)
  out.varint(valueEnd)
  out.varint(end)
  out.varint(headerCount)
  out.append(bytes, 0, end)
}

export const driver: SinkDriver<Setup> = {
  url: import.meta.url,
  async encoders({ messages, topic, keying }, sink) {
    const encoders = await recordEncoders(new MessageCodecs(messages), topic, messageShapeOf(sink), keying, () => stage)
    return ({ id }) => encoders.get(id) as EncodeRow
  },
}

export class TopicSink implements OutputWriter {
  private readonly file = new SpillFile()
  private readonly chunks: [offset: number, length: number][] = []
  private readonly pending = new ByteWriter()

  private constructor(
    readonly port: SinkPort<Setup>,
    private readonly binding: TopicBinding,
    private readonly sink: SinkStep,
    private readonly append: boolean,
    private readonly signal: AbortSignal,
  ) {}

  static async bind(
    binding: TopicBinding,
    plan: Plan,
    sink: SinkStep,
    append: boolean,
    signal: AbortSignal,
  ): Promise<TopicSink> {
    const { topic, messages } = binding
    if (sink.topicOf) {
      throw new UsageError(
        `Sink "${sink.name}" has a function that names its topics, which a replay writes as files. Give it a folder, or use tidemark run --bounded.`,
      )
    }
    checkTopicName(topic)
    // Refused now, and not after all the work.
    await connected(binding, signal, async (cluster) => {
      const [existing] = await new Admin(cluster).describeTopics([topic], signal)
      if (existing && !append) await new BulkWriter(cluster, topic, append, signal).open(existing)
    })
    return new TopicSink(
      { driver, setup: { topic, messages, keying: keyingOf(plan, sink) } },
      binding,
      sink,
      append,
      signal,
    )
  }

  write(bytes: Uint8Array, start: number, end: number): void {
    this.pending.append(bytes, start, end)
    if (this.pending.length < CHUNK_BYTES) return
    this.chunks.push([this.file.append(this.pending.bytes.subarray(0, this.pending.length)), this.pending.length])
    this.pending.length = 0
  }

  /** Creates the topic if there is none. */
  publish(): Promise<void> {
    const { binding, signal } = this
    return connected(binding, signal, async (cluster) => {
      const admin = new Admin(cluster)
      await admin.createTopics([{ name: binding.topic }], signal)
      const topic = await admin.outputTopic(binding.topic, undefined, signal)
      const writer = new BulkWriter(cluster, topic.name, this.append, signal)
      await writer.open(topic)
      let total = 0
      for (const chunk of this.staged()) this.unpack(chunk, topic, () => total++)
      try {
        await writer.write(topic, total, 0, async (add, flush) => {
          for (const chunk of this.staged()) {
            this.unpack(chunk, topic, add)
            await flush()
          }
        })
      } catch (error) {
        if (error instanceof UsageError) throw error
        throw new TidemarkError(`${signal.aborted ? 'Cancelled.' : messageOf(error)} ${writer.remains}`, {
          cause: error,
        })
      }
    })
  }

  private *staged(): Generator<Buffer> {
    for (const chunk of this.chunks) yield readExtent(this.file.extent(...chunk))
    yield this.pending.bytes.subarray(0, this.pending.length)
  }

  close(): void {
    this.file.close()
  }

  private unpack(bytes: Buffer, topic: OutputTopic, add: (record: BulkRecord) => void): void {
    const now = Date.now()
    for (const reader = new ByteReader(bytes); reader.at < bytes.length; ) {
      const [flags, time, lane, keyLength, valueEnd, length, headerCount] = [
        reader.byte(),
        reader.double(),
        reader.varint(),
        reader.varint(),
        reader.varint(),
        reader.varint(),
        reader.varint(),
      ]
      const [start, keyEnd, end] = [reader.at, reader.at + keyLength, reader.at + valueEnd]
      // Rows with no key keep the order of the partition or file that they came from.
      const [hasKey, hasValue] = [(flags & HAS_KEY) !== 0, (flags & HAS_VALUE) !== 0]
      const partition = hasKey ? partitionOfBytes(bytes, start, keyEnd, topic.partitions) : lane % topic.partitions
      const timestamp = this.sink.timestamp === 'event' ? acceptedTimestamp(topic, time, now) : now
      reader.at += length
      const headers = withTimeHeader(time, headerCount, bytes, end, reader.at)
      add({ partition, timestamp, bytes, start, keyEnd, end, hasKey, hasValue, headers })
    }
  }
}
