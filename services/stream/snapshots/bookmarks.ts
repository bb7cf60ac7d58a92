/** A mirrored topic has other offsets. So a position is also kept as the last record that was read, by its timestamp and contents. */
import { createHash } from 'node:crypto'
import { Admin, type Cluster, type PartitionOf, type RecordCursor, readPartition } from '../../kafka/index.js'
import type { Bookmark } from '../../snapshot/snapshot.js'

const FIRST_STEP = 16

function hashOf(record: RecordCursor): string {
  const hash = createHash('sha256')
  for (const part of [record.key(), record.value()]) hash.update(`${part?.length} `).update(part ?? '')
  return hash.digest('hex')
}

/** The offsets of the records that are like the bookmark's, in order. */
async function* alike(
  cluster: Cluster,
  place: PartitionOf & { readonly endOffset?: number },
  { timestamp, hash }: Omit<Bookmark, 'nth'>,
  signal: AbortSignal,
): AsyncGenerator<number> {
  const [offset] = await new Admin(cluster).listOffsets([place], { time: timestamp }, signal)
  for await (const { records } of readPartition(cluster, { ...place, offset }, signal))
    while (records.next()) if (records.timestamp === timestamp && hashOf(records) === hash) yield records.offset
}

/** Undefined if the partition has no record before the position. */
export async function bookmarkAt(
  cluster: Cluster,
  place: PartitionOf,
  position: number,
  signal: AbortSignal,
): Promise<Bookmark | undefined> {
  const [earliest] = await new Admin(cluster).listOffsets([place], 'earliest', signal)
  let last: Omit<Bookmark, 'nth'> | undefined
  // Markers and aborted records may lie between.
  for (let endOffset = position, step = FIRST_STEP; !last && endOffset > earliest; step *= 8) {
    const offset = Math.max(earliest, endOffset - step)
    for await (const { records } of readPartition(cluster, { ...place, offset, endOffset }, signal))
      while (records.next()) last = { timestamp: records.timestamp, hash: hashOf(records) }
    endOffset = offset
  }
  if (last === undefined) return undefined
  let nth = 0
  for await (const _ of alike(cluster, { ...place, endOffset: position }, last, signal)) nth++
  return { ...last, nth }
}

/** Undefined if the partition does not have the record. */
export async function positionOfBookmark(
  cluster: Cluster,
  place: PartitionOf,
  bookmark: Bookmark,
  signal: AbortSignal,
): Promise<number | undefined> {
  let count = 0
  for await (const offset of alike(cluster, place, bookmark, signal)) if (++count === bookmark.nth) return offset + 1
  return undefined
}
