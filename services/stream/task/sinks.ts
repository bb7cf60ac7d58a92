import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError } from '../../engine/errors.js'
import { fieldReader } from '../../engine/generate.js'
import { valuesOfKey } from '../../engine/keys.js'
import { partitionOfBytes } from '../../engine/murmur2.js'
import { isFileLane, LANES_OF_A_KIND, type Stamp } from '../../engine/order.js'
import type { SinkStep } from '../../engine/plan/steps.js'
import type { Row } from '../../engine/schema.js'
import type { Origin, Terminal } from '../../engine/task/ports.js'
import { acceptedTimestamp, maxRecordBytes, type Outbox, RecordTooLargeError } from '../../kafka/index.js'
import { timeHeader } from '../../kafka/records/time-header.js'
import type { WorkerContext } from './context.js'

const LONGEST_TIME_HEADER = 40
const scratch = new ByteWriter()

/** Encodes a sink's rows into the outbox of the task's next transaction. */
export function topicSink(
  step: SinkStep,
  origin: Origin,
  task: number,
  outbox: Outbox,
  { job, codecs, plan }: WorkerContext,
): Terminal {
  const topic = job.sinks[step.name]
  const partitions = Array.from({ length: topic.partitions }, (_, partition) => outbox.partition(topic, partition))
  const encoder = codecs.sink(step, step.key ?? origin.keyFields ?? [])
  const limit = maxRecordBytes(topic) - LONGEST_TIME_HEADER
  const keyReaders = step.key?.map(fieldReader)
  // A compacted topic refuses a record with no key, so a table's null key is an empty one.
  const alwaysKeyed = plan.stages.some(({ id, feeds }) => id === origin.id && feeds === 'sinks')

  let keyEnd = 0
  /** Into the scratch buffer. Gives whether the record has a key. */
  const encode = (row: Row | null, stamp: Stamp): boolean => {
    const keyValues =
      keyReaders && row ? keyReaders.map((read) => read(row)) : stamp.key === undefined ? [] : valuesOfKey(stamp.key)
    scratch.length = 0
    const keyed = encoder.encodeKey(keyValues, scratch) || alwaysKeyed
    keyEnd = scratch.length
    if (row !== null) encoder.encode(row, scratch)
    // As a bad value, it is given its step, key and time.
    if (scratch.length > limit)
      throw new BadValueError(new RecordTooLargeError(topic.name, scratch.length, limit).message)
    return keyed
  }

  const write = (row: Row | null, stamp: Stamp): void => {
    const keyed = encode(row, stamp)
    if (row === null && !keyed) return
    const { bytes, length } = scratch
    // Rows with no key keep the order of the partition that they came from.
    const partition = keyed
      ? partitionOfBytes(bytes, 0, keyEnd, partitions.length)
      : (origin.stateful || isFileLane(stamp.lane) ? task : stamp.lane % LANES_OF_A_KIND) % partitions.length
    const time = Math.floor(stamp.time)
    const timestamp = step.timestamp === 'event' ? acceptedTimestamp(topic, time, outbox.now()) : outbox.now()
    partitions[partition].append(
      timestamp,
      keyed ? bytes : null,
      0,
      keyEnd,
      row === null ? null : bytes,
      keyEnd,
      length,
      timeHeader(time),
    )
  }
  return { push: write, check: encode, remove: (stamp) => write(null, stamp) }
}
