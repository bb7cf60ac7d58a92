import { sleep } from '../../engine/concurrency/abort.js'
import { type Admin, TopicMissingError, TopicReplacedError } from '../../kafka/index.js'
import type { PartitionDiscovery } from '../job/partition-discovery.js'
import { partitionId } from './partition-status.js'

const BUSY_MS = 1000
/** A partition at rest has a fetch waiting at the broker, which tells of the next record at once. */
const AT_REST_MS = 5000

/**
 * Follows where the sources end, until the signal aborts. It runs on the main thread: a task that is slow, paused or waiting for a
 * commit fetches nothing, and that is when its lag matters.
 */
export async function followEndOffsets(
  admin: Admin,
  discovery: PartitionDiscovery,
  onChange: (ends: ReadonlyMap<string, number>) => void,
  signal: AbortSignal,
): Promise<void> {
  for (let known = '', pause = BUSY_MS; ; ) {
    await sleep(pause, [signal])
    const places = discovery.all
    const ends = await admin.listOffsets(places, 'lastStable', signal).catch((error) => {
      if (
        !((error instanceof TopicMissingError || error instanceof TopicReplacedError) && discovery.mayGo(error.topic))
      )
        throw error
    })
    if (!ends) continue
    pause = String(ends) === known ? Math.min(AT_REST_MS, pause + BUSY_MS) : BUSY_MS
    if (String(ends) !== known) onChange(new Map(places.map((place, index) => [partitionId(place), ends[index]])))
    known = String(ends)
  }
}
