/** Reads each task's latest checkpoint from outside the job, without fencing anyone. */
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Admin, type Cluster, readPartition } from '../../kafka/index.js'
import { decodeCheckpoint } from '../task/checkpoint-codec.js'
import { CHECKPOINT_KEY, type Checkpoint } from '../task/checkpoint-record.js'
import { internalTopic } from './internal-topics.js'
import type { JobRecord } from './job-record.js'
import { upgradedCheckpoint } from './upgrade-checkpoint.js'

/** By task. One that has never committed has none. */
export type Checkpoints = readonly (Checkpoint | undefined)[]

const KEY = Buffer.from(CHECKPOINT_KEY)
const FIRST_STEP = 16

/**
 * Gives them as the job's generation takes them over, and the tasks that it has not taken over yet. With `highWatermark`
 * it waits for transactions that are open, and so sees every commit that anyone has seen.
 */
export async function readCheckpoints(
  cluster: Cluster,
  appId: string,
  record: JobRecord,
  upTo: 'highWatermark' | 'lastStable',
  signal: AbortSignal,
): Promise<{ readonly checkpoints: Checkpoints; readonly upgrading: readonly number[] }> {
  const admin = new Admin(cluster)
  const topic = internalTopic(appId, 'changelog', record.topicSet)
  const places = Array.from({ length: record.taskCount }, (_, partition) => ({
    topic,
    topicId: record.changelogId,
    partition,
  }))
  const [earliest, ends] = await Promise.all([
    admin.listOffsets(places, 'earliest', signal),
    admin.listOffsets(places, upTo, signal),
  ])
  const checkpoints: (Checkpoint | undefined)[] = []
  const upgrading: number[] = []
  for (const [task, place] of places.entries()) {
    let found: Buffer | null = null
    // A checkpoint ends its transaction, so it is near the end unless a large one was aborted after it.
    for (let endOffset = ends[task], step = FIRST_STEP; !found && endOffset > earliest[task]; step *= 8) {
      const offset = Math.max(earliest[task], endOffset - step)
      for await (const { records } of readPartition(cluster, { ...place, offset, endOffset }, signal)) {
        while (records.next())
          if (KEY.compare(records.bytes, records.keyStart, records.keyEnd) === 0) found = records.value()
      }
      endOffset = offset
    }
    const checkpoint = found ? decodeCheckpoint(found, task) : undefined
    if (checkpoint && checkpoint.generation > record.generation)
      throw new TidemarkError(`Job "${appId}" was upgraded just now. Run the command again.`)
    if (checkpoint && checkpoint.generation < record.generation) upgrading.push(task)
    checkpoints.push(checkpoint && upgradedCheckpoint(checkpoint, record, Date.now()))
  }
  return { checkpoints, upgrading }
}
