import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError } from '../../engine/errors.js'
import { fieldReader } from '../../engine/generate.js'
import { valuesOfKey } from '../../engine/keys.js'
import { partitionOfBytes } from '../../engine/murmur2.js'
import { isFileLane, LANES_OF_A_KIND, type Stamp } from '../../engine/order.js'
import type { SinkStep } from '../../engine/plan/steps.js'
import type { Row } from '../../engine/schema.js'
import type { Origin, Terminal } from '../../engine/task/ports.js'
import { type Outbox, RecordTooLargeError } from '../../kafka/index.js'
import { timeHeader } from '../../kafka/records/time-header.js'
import type { WorkerContext } from './context.js'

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
  const keyReaders = step.key?.map(fieldReader)
  // A compacted topic refuses a record with no key, so a table's null key is an empty one.
  const alwaysKeyed = plan.stages.some(({ id, feeds }) => id === origin.id && feeds === 'sinks')

  const write = (row: Row | null, stamp: Stamp): void => {
    const keyValues =
      keyReaders && row ? keyReaders.map((read) => read(row)) : stamp.key === undefined ? [] : valuesOfKey(stamp.key)
    scratch.length = 0
    const keyed = encoder.encodeKey(keyValues, scratch) || alwaysKeyed
    if (row === null && !keyed) return
    const keyEnd = scratch.length
    if (row !== null) encoder.encode(row, scratch)
    const { bytes, length } = scratch
    // Rows with no key keep the order of the partition that they came from.
    const partition = keyed
      ? partitionOfBytes(bytes, 0, keyEnd, partitions.length)
      : (origin.stateful || isFileLane(stamp.lane) ? task : stamp.lane % LANES_OF_A_KIND) % partitions.length
    const time = Math.floor(stamp.time)
    const timestamp = step.timestamp === 'event' ? Math.max(0, time) : outbox.now()
    try {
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
    } catch (error) {
      // As a bad value, it is given its step, key and time.
      throw error instanceof RecordTooLargeError ? new BadValueError(error.message) : error
    }
  }
  return { push: write, remove: (stamp) => write(null, stamp) }
}
