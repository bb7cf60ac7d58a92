/**
 * Where each partition stands, as tasks tell each other through the group's offsets. It is a copy for lag tools and for the
 * rules of quiet and far-ahead partitions. It may be stale or gone, and no position is ever taken from it.
 */
import type { RecordTotals, TaskCondition } from '../../engine/reports/job.js'
import type { GroupOffset } from '../../kafka/index.js'

export interface Standing {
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
  /** On a source's partition, as committed. */
  readonly counts?: RecordTotals
  /** On a task's partition of the shuffle topic: its latest checkpoint's number, and the rows that it has written. */
  readonly task?: TaskCondition & { readonly checkpoint: number; readonly written: number }
}

export const placeKey = ({ topic, partition }: Pick<Standing, 'topic' | 'partition'>): string => `${partition} ${topic}`

export function unheardOf(topic: string, partition: number): Standing {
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
  { topic, partition, offset, progress, watermark, ...flags }: Standing,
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
): Standing | undefined {
  if (!metadata.startsWith(`{"job":${JSON.stringify(job)},`)) return undefined
  const { job: _, progress, watermark, ...rest } = JSON.parse(metadata)
  return { topic, partition, offset, progress: Number(progress), watermark: Number(watermark), ...rest }
}

/** The partition with the least watermark. One that has ended holds nothing back. */
export function holderOfTime<S extends Standing>(standings: readonly S[]): S | undefined {
  let least: S | undefined
  for (const standing of standings) if (standing.watermark < (least?.watermark ?? Infinity)) least = standing
  return least
}
