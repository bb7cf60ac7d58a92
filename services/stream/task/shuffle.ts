/**
 * Messages of the shuffle topic. The key is four varints (the format, the plan's generation, the sending task, and the message's
 * number among that task's to this one), and for a block the stage's id. The value is then the block; with no id it is a
 * watermark or the rounds that are finished, as an encoded value, or null. The numbers are what shows that Kafka has lost or repeated something.
 *
 * Progress that goes through the hub would not show a gap in the blocks that it covers. So it comes with the sender's numbers, and the
 * hub gives each task its own, as a count to check, ahead of that progress.
 */
import { ByteReader } from '../../engine/bytes/reader.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { textOfKey } from '../../engine/keys/keys.js'
import { type Block, EntryCursor } from '../../engine/runs/block.js'
import { copyBlock } from '../../engine/runs/block-memory.js'
import type { ProgressMessage, ShufflePort } from '../../engine/task/ports.js'
import type { Task } from '../../engine/task/task.js'
import { decodeValue, encodeValue } from '../../engine/values/codec.js'
import { placeOf } from '../../kafka/config.js'
import { maxRecordBytes, type Outbox, type OutputTopic, type RecordCursor } from '../../kafka/index.js'
import { named, refuseNewerFormat } from '../../upgrade/stored-parts.js'
import { LostRecordsError } from '../job/position-errors.js'
import type { PreparedJob } from '../job/prepared-job.js'
import type { BorrowedBlocks } from './borrowed-blocks.js'
import type { ShufflePosition } from './checkpoint-record.js'

export const SHUFFLE_FORMAT = 2
const LONGEST_NUMBERS = 16

/** Something was written by a newer plan than this worker's. It must be left for a worker that has that plan. */
export class NewerPlanError extends Error {
  override name = 'NewerPlanError'
}

function oversized(stage: string, key: string, size: number, topic: OutputTopic): TidemarkError {
  return new TidemarkError(
    `Step "${stage}" has a row of ${size} bytes for key ${JSON.stringify(textOfKey(key))}, which is more than topic "${topic.name}" ` +
      `takes (${maxRecordBytes(topic)}). Make the row smaller, or raise the topic's max.message.bytes.`,
  )
}

/** A block is cut after the entry that fills it, so that is the large one. */
function lastKeyOf(block: Block): string {
  return EntryCursor.bounds(block)[1].key
}

type Counts = readonly (readonly [task: number, sent: number])[]
type Value =
  (ProgressMessage & { readonly sent?: Counts }) | { readonly expected: readonly [from: number, count: number] }

/** A task's two ends of the shuffle topic. */
export class Shuffle implements ShufflePort {
  /** After the last message read. Markers do not move it, or every commit would cause another. */
  offset: number
  private epoch: number
  private leaderChanges: number
  private readonly sent: number[]
  private readonly received: number[]
  /** The numbers that the hub has been given. After a restart it is given them all again. */
  private readonly told: number[] = []
  private readonly key = new ByteWriter(64)

  constructor(
    private readonly task: number,
    from: ShufflePosition,
    private readonly outbox: Outbox,
    private readonly job: Pick<PreparedJob, 'record'> & { readonly topics: Pick<PreparedJob['topics'], 'shuffle'> },
    private readonly borrowed?: Pick<BorrowedBlocks, 'noteReceived'>,
  ) {
    const forEachTask = (counts: readonly number[]): number[] =>
      Array.from({ length: job.record.taskCount }, (_, other) => counts[other] ?? 0)
    this.offset = from.offset
    this.epoch = from.epoch
    this.leaderChanges = from.leaderChanges
    this.sent = forEachTask(from.sent)
    this.received = forEachTask(from.received)
  }

  get position(): ShufflePosition {
    const { offset, epoch, leaderChanges } = this
    return { offset, epoch, leaderChanges, sent: [...this.sent], received: [...this.received] }
  }

  send(to: number, stage: string, block: Block): void {
    const { shuffle } = this.job.topics
    if (LONGEST_NUMBERS + Buffer.byteLength(stage) + block.length >= maxRecordBytes(shuffle))
      throw oversized(stage, lastKeyOf(block), block.length, shuffle)
    this.add(to, stage, block)
  }

  tell(hub: number, message: ProgressMessage): void {
    const sent = [...this.sent.entries()].filter(([to, count]) => to !== hub && count > (this.told[to] ?? 0))
    for (const [to, count] of sent) this.told[to] = count
    this.add(hub, '', encodeValue({ ...message, sent } satisfies Value))
  }

  broadcast(message: ProgressMessage): void {
    const value = encodeValue(message)
    for (const to of this.sent.keys()) if (to !== this.task) this.add(to, '', value)
  }

  /**
   * A gap shows only when a later message comes, which for a job at rest may be never. Kafka loses a log's tail only when its
   * leader changes, so each such change is followed by an empty message.
   */
  noteLeaderChanges(count: number): void {
    if (count <= this.leaderChanges) return
    this.leaderChanges = count
    for (const [to, sent] of this.sent.entries()) if (sent > 0) this.add(to, '', null)
  }

  private add(to: number, stage: string, value: Buffer | null): void {
    const { key, job } = this
    key.length = 0
    for (const number of [SHUFFLE_FORMAT, job.record.generation, this.task, ++this.sent[to]]) key.varint(number)
    key.utf8(stage)
    this.outbox.partition(job.topics.shuffle, to).add({ key: key.bytes.subarray(0, key.length), value })
  }

  /** Gives the cursor's message to the task. */
  read(cursor: RecordCursor, task: Pick<Task, 'hear' | 'receive'>): void {
    const { topics, record } = this.job
    const { generation, numbered, stage: blockFor } = parseKey(cursor, topics.shuffle.name)
    if (generation > record.generation) throw new NewerPlanError()
    if (numbered) this.count(numbered.sender, numbered.number, cursor.offset)
    this.offset = cursor.offset + 1
    this.epoch = cursor.epoch
    if (cursor.valueIsNull) return
    const value = copyBlock(cursor.bytes, cursor.valueStart, cursor.valueEnd)
    const decoded = blockFor === '' ? (decodeValue(value) as Value) : undefined
    if (decoded && 'expected' in decoded) {
      const [sender, count] = decoded.expected
      if (this.received[sender] < count) this.count(sender, count + 1, cursor.offset)
      return
    }
    const progress = decoded && this.passCountsOn(decoded, numbered?.sender ?? 0)
    const stage = progress && 'stage' in progress ? progress.stage : blockFor
    // It was meant for a step whose state has been dropped since.
    if (stage !== '' && generation < (named(record.stages, stage)?.since ?? Infinity)) return
    if (progress) task.hear(progress)
    else {
      this.borrowed?.noteReceived(value, cursor.offset)
      task.receive(stage, value)
    }
  }

  private passCountsOn(
    { sent = [], ...message }: Exclude<Value, { expected: unknown }>,
    from: number,
  ): ProgressMessage {
    for (const [to, count] of sent) this.add(to, '', encodeValue({ expected: [from, count] } satisfies Value))
    return message
  }

  private count(sender: number, number: number, offset: number): void {
    const due = this.received[sender] + 1
    if (number === due) {
      this.received[sender] = number
      return
    }
    const at = `offset ${offset} of ${placeOf({ topic: this.job.topics.shuffle.name, partition: this.task })}`
    throw new LostRecordsError(
      number > due
        ? `Kafka has lost messages ${due} to ${number - 1} from task ${sender} to task ${this.task}, which came before ${at}.`
        : `Message ${number} from task ${sender} to task ${this.task} came a second time, at ${at}. ` +
            `Kafka has repeated it, or has lost the checkpoint of task ${sender} that sent it.`,
    )
  }
}

interface MessageKey {
  readonly generation: number
  /** Format 1 has no numbers. */
  readonly numbered: { readonly sender: number; readonly number: number } | undefined
  /** Empty unless the message is a block. */
  readonly stage: string
}

export function parseKey(cursor: RecordCursor, topic: string): MessageKey {
  const key = new ByteReader(cursor.bytes, cursor.keyStart)
  const format = key.varint()
  refuseNewerFormat(`The message at offset ${cursor.offset} of "${topic}"`, format, SHUFFLE_FORMAT)
  const generation = key.varint()
  const numbered = format === 1 ? undefined : { sender: key.varint(), number: key.varint() }
  return { generation, numbered, stage: cursor.bytes.toString('utf8', key.at, cursor.keyEnd) }
}
