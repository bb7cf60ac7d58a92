/**
 * Where each partition stands, as tasks tell each other through the group's offsets. It is a copy for lag tools and for the
 * rules of quiet and far-ahead partitions. It may be stale or gone, and no position is ever taken from it.
 */
import type { RecordTotals, TaskCondition } from '../../engine/reports/job.js'
import type { GroupOffset } from '../../kafka/index.js'

export interface PartitionStatus {
  readonly topic: string
  readonly partition: number
  /** Committed. */
  readonly offset: number
  readonly progress: number
  readonly watermark: number
  readonly quiet: boolean
  /** It has records that are not read yet. */
  readonly behind: boolean
  /** On a task's partition of the shuffle topic: its part of a bounded run is committed and can be read. */
  readonly finished: boolean
  /** On the same: it has an open window, or a record or a timer that waits for time. */
  readonly waitsForTime?: boolean
  /** On a source's partition, as committed. */
  readonly counts?: RecordTotals
  /** On a task's partition of the shuffle topic: its latest checkpoint's number, and the rows that it has written. */
  readonly task?: TaskCondition & { readonly checkpoint: number; readonly written: number }
}

export const partitionId = ({ topic, partition }: Pick<PartitionStatus, 'topic' | 'partition'>): string =>
  `${partition} ${topic}`

export function unknownStatus(topic: string, partition: number): PartitionStatus {
  return {
    topic,
    partition,
    offset: -1,
    progress: -Infinity,
    watermark: -Infinity,
    quiet: false,
    behind: true,
    finished: false,
  }
}

export function toGroupOffset(
  { topic, partition, offset, progress, watermark, ...flags }: PartitionStatus,
  job: string,
): GroupOffset {
  return {
    topic,
    partition,
    offset,
    metadata: JSON.stringify({ job, progress: String(progress), watermark: String(watermark), ...flags }),
  }
}

/** Undefined for an offset that another job, or another tool, left under this group's name. */
export function fromGroupOffset(
  { topic, partition, offset, metadata = '' }: GroupOffset,
  job: string,
): PartitionStatus | undefined {
  if (!metadata.startsWith(`{"job":${JSON.stringify(job)},`)) return undefined
  const { job: _, progress, watermark, ...rest } = JSON.parse(metadata)
  return { topic, partition, offset, progress: Number(progress), watermark: Number(watermark), ...rest }
}

/** The partition with the least watermark. One that has ended holds nothing back. */
export function slowestPartition<S extends PartitionStatus>(statuses: readonly S[]): S | undefined {
  let least: S | undefined
  for (const partitionStatus of statuses)
    if (partitionStatus.watermark < (least?.watermark ?? Infinity)) least = partitionStatus
  return least
}
