/** Reads the dead letters that `tidemark dead-letters retry` has handed back to a task. Its position commits with the rest. */
import type { WorkSlice } from '../../engine/task/work-slice.js'
import type { FetchBuffer, FetchResult } from '../../kafka/index.js'
import { partitionId } from '../group/partition-status.js'
import type { PreparedJob } from '../job/prepared-job.js'
import { isCurrent, readSideOutputHeaders, type SideOutputHeaders } from '../side-outputs/headers.js'
import type { PartitionReader } from './partition-reader.js'

export class Retries {
  readonly topic: string
  /** The offset as of the last checkpoint that was started. */
  taken: number
  /** The record that the cursor stands at, while it waits for its schema. */
  private current: { readonly kept: SideOutputHeaders; readonly offset: number } | undefined

  constructor(
    task: number,
    /** After the last record read. */
    public offset: number,
    feed: FetchBuffer,
    private readonly readers: ReadonlyMap<string, PartitionReader>,
    private readonly job: PreparedJob,
  ) {
    const { name: topic, id: topicId } = job.topics.retries
    this.topic = topic
    this.taken = offset
    if (job.record.mode === 'live') feed.add({ topic, topicId, partition: task, offset })
  }

  /** As `PartitionReader.read`. */
  read({ records }: FetchResult, slice: WorkSlice): boolean | Promise<void> {
    while (slice.allows()) {
      if (this.current === undefined && !records.next()) return true
      this.current ??= { kept: readSideOutputHeaders(records), offset: records.offset }
      const { kept, offset } = this.current
      const reader = isCurrent(kept, this.job.record) ? this.readers.get(partitionId(kept)) : undefined
      const learning = reader?.retry(records, kept, offset)
      if (learning) return learning
      this.current = undefined
      this.offset = offset + 1
    }
    return false
  }
}
