/** The job as every task needs to see it, which a process's main thread works out from the partitions' statuses. Plain data. */
import type { JobProgress } from '../../engine/time/idleness.js'

/** Among the partitions of a source and of those that it meets in a step. */
export interface SourceTime extends JobProgress {
  /** The least progress of those that still have unread records. */
  readonly leastUnread: number
  /** The least watermark of the source's own partitions. */
  readonly watermark: number
}

export interface JobView {
  /** By the name of the source. */
  readonly sources: ReadonlyMap<string, SourceTime>
  /** The `partitionId` of the partition that holds time back. */
  readonly holder: string | undefined
  /** By the name of the source: the version of its discovered partitions. */
  readonly discovered: Readonly<Record<string, number>>
  readonly shuffleLeaderChanges: number
}

export const EMPTY_VIEW: JobView = {
  sources: new Map(),
  holder: undefined,
  discovered: {},
  shuffleLeaderChanges: 0,
}

const UNKNOWN: SourceTime = { target: -Infinity, allQuiet: false, leastUnread: -Infinity, watermark: -Infinity }

export function timeOfSource(view: JobView, source: string): SourceTime {
  return view.sources.get(source) ?? UNKNOWN
}
