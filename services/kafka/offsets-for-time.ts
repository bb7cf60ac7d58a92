import type { SourceStep } from '../engine/plan/steps.js'
import { DAY } from '../engine/time/windows.js'
import { type Admin, partitionsOf, type TopicDescription } from './admin.js'

/**
 * Where to start reading for a source's records from an event time on. Kafka can only seek by its own timestamps, and a
 * record's time may be ahead of its timestamp, so the search starts a day early. A table is read whole.
 */
export function offsetsFrom(
  admin: Admin,
  topics: readonly TopicDescription[],
  { tableKey, time }: SourceStep,
  from: number,
  signal: AbortSignal,
): Promise<number[]> {
  return admin.listOffsets(
    topics.flatMap(partitionsOf),
    tableKey ? 'earliest' : { time: time ? from - DAY : from },
    signal,
  )
}
