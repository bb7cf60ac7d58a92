/**
 * Messages of the shuffle topic. The key is the format and the plan's generation, as varints, and for a block the stage's id.
 * The value is then the block; with no id it is a watermark, as an encoded value.
 */
import { ByteReader } from '../../engine/bytes/reader.js'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { TidemarkError } from '../../engine/errors.js'
import { textOfKey } from '../../engine/keys.js'
import { type Block, EntryCursor } from '../../engine/runs/block.js'
import type { ShufflePort, WatermarkMessage } from '../../engine/task/ports.js'
import type { Task } from '../../engine/task/task.js'
import { decodeValue, encodeValue } from '../../engine/values/codec.js'
import { maxRecordBytes, type Outbox, type OutputTopic, type RecordCursor } from '../../kafka/index.js'
import type { Job } from '../job/prepare.js'
import { named, refuseNewerFormat } from '../job/record.js'

export const SHUFFLE_FORMAT = 1

/** Something was written by a newer plan than this worker's. It must be left for a worker that has that plan. */
export class NewerPlanError extends Error {
  override name = 'NewerPlanError'
}

export function oversized(stage: string, key: string, size: number, topic: OutputTopic): TidemarkError {
  return new TidemarkError(
    `Step "${stage}" has a value of ${size} bytes for key ${JSON.stringify(textOfKey(key))}, which is more than topic "${topic.name}" ` +
      `takes (${maxRecordBytes(topic)}). Keep less for a key, or raise the topic's max.message.bytes.`,
  )
}

/** A block is cut after the entry that fills it, so that is the large one. */
export function lastKeyOf(block: Block): string {
  return EntryCursor.bounds(block)[1].key
}

export function shuffleWriter(task: number, outbox: Outbox, { topics: { shuffle }, record }: Job): ShufflePort {
  const keyOf = (stage: string): Buffer => {
    const out = new ByteWriter(64)
    out.varint(SHUFFLE_FORMAT)
    out.varint(record.generation)
    out.utf8(stage)
    return out.take()
  }
  const watermarkKey = keyOf('')
  return {
    send(to, stage, block) {
      const key = keyOf(stage)
      if (key.length + block.length >= maxRecordBytes(shuffle))
        throw oversized(stage, lastKeyOf(block), block.length, shuffle)
      outbox.partition(shuffle, to).add({ key, value: block })
    },
    broadcast(message) {
      const value = encodeValue(message)
      for (let to = 0; to < record.taskCount; to++)
        if (to !== task) outbox.partition(shuffle, to).add({ key: watermarkKey, value })
    },
  }
}

/** Gives the cursor's message to the task. */
export function readShuffleMessage(cursor: RecordCursor, task: Task, { topics, record }: Job): void {
  const key = new ByteReader(cursor.bytes, cursor.keyStart)
  refuseNewerFormat(`The message at offset ${cursor.offset} of "${topics.shuffle.name}"`, key.varint(), SHUFFLE_FORMAT)
  const generation = key.varint()
  if (generation > record.generation) throw new NewerPlanError()
  const value = new ByteReader(cursor.bytes, cursor.valueStart).copy(cursor.valueEnd - cursor.valueStart)
  const watermark = key.at === cursor.keyEnd ? (decodeValue(value) as WatermarkMessage) : undefined
  const stage = watermark?.stage ?? cursor.bytes.toString('utf8', key.at, cursor.keyEnd)
  // It was meant for a step whose state has been dropped since.
  if (generation < (named(record.stages, stage)?.since ?? Infinity)) return
  if (watermark) task.hear(watermark)
  else task.receive(stage, value)
}

/** Whether the cursor's message is a block, and not a watermark. */
export function holdsBlock(cursor: RecordCursor): boolean {
  const key = new ByteReader(cursor.bytes, cursor.keyStart)
  key.varint()
  key.varint()
  return key.at < cursor.keyEnd
}
