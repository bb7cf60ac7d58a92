import { Admin, partitionsOf, type TopicDescription } from './admin.js'
import type { Cluster } from './cluster.js'
import { readPartition } from './fetcher.js'
import type { RecordCursor } from './records/cursor.js'

export interface Fetched {
  readonly partition: number
  readonly records: RecordCursor
  /** How much of the topic has been fetched. */
  readonly fraction: number
}

/** A topic's committed records, partition by partition, up to where it ended at the start. */
export async function* committedRecords(
  cluster: Cluster,
  topic: TopicDescription,
  signal: AbortSignal,
): AsyncGenerator<Fetched> {
  const admin = new Admin(cluster)
  const places = partitionsOf(topic)
  const starts = await admin.listOffsets(places, 'earliest', signal)
  const ends = await admin.listOffsets(places, 'highWatermark', signal)
  const total = ends.reduce((sum, end, partition) => sum + end - starts[partition], 0)
  let passed = 0
  for (const [partition, place] of places.entries()) {
    const offset = starts[partition]
    if (offset >= ends[partition]) continue
    const from = { ...place, offset, endOffset: ends[partition] }
    for await (const { records, nextOffset } of readPartition(cluster, from, signal)) {
      yield { partition, records, fraction: (passed + nextOffset - offset) / total }
    }
    passed += ends[partition] - offset
  }
}

export async function holdsRecords(cluster: Cluster, topic: TopicDescription, signal: AbortSignal): Promise<boolean> {
  for await (const { records } of committedRecords(cluster, topic, signal)) if (records.next()) return true
  return false
}
