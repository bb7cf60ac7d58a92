/**
 * Commits a task's going over to this worker's generation, and deletes the state that the generation drops. That may take
 * many transactions. Each one's checkpoint names the stages, so that a crash leaves the next owner to finish.
 */
import { Outbox, readPartition, type TransactionalProducer } from '../../kafka/index.js'
import { checksumOf, RunningDigest } from '../../store/digest.js'
import type { Change } from '../../store/disk.js'
import { switched } from '../job/switch.js'
import type { Checkpoint } from './checkpoint-record.js'
import type { Restored, RestoreParts } from './restore.js'

const DELETIONS_IN_A_TRANSACTION = 20_000

export async function switchOver(
  { disk, checkpoint: stored }: Restored,
  producer: TransactionalProducer,
  { index: task, changelog: writer, context, signal }: RestoreParts,
): Promise<Checkpoint | undefined> {
  const { admin, cluster, job, log } = context
  const { changelog } = job.topics
  const begun = stored && switched(stored, job.record, Date.now())
  if (begun === undefined || (begun === stored && begun.dropping.length === 0)) return stored

  const doomed = new Set<string>()
  const digest = new RunningDigest(begun.digest)
  let { number } = begun
  let deleted = 0
  const commit = async (state: Checkpoint): Promise<Checkpoint> => {
    const changes: Change[] = [...doomed].map((key) => ({ key, value: null }))
    for (const key of doomed) digest.replace(checksumOf(key, disk.get(key)), 0)
    const checkpoint = { ...state, number: ++number, changed: changes.length, digest: digest.value }
    deleted += doomed.size
    doomed.clear()
    const outbox = new Outbox()
    writer.append(outbox, changes, checkpoint)
    await disk.write(changes, writer.markOf(checkpoint, await producer.commit(outbox, signal)))
    return checkpoint
  }

  const { dropping, generation } = begun
  if (dropping.length > 0) {
    // The disk holds long keys only as digests, so the keys come from the changelog.
    const place = { topic: changelog.name, topicId: changelog.id, partition: task }
    const [offset] = await admin.listOffsets([place], 'earliest', signal)
    for await (const { records } of readPartition(cluster, { ...place, offset }, signal)) {
      context.advanced()
      while (records.next()) {
        const key = records.bytes.toString('utf8', records.keyStart, records.keyEnd)
        if (dropping.includes(key.slice(0, key.indexOf('\0'))) && disk.get(key) !== undefined) doomed.add(key)
        if (doomed.size === DELETIONS_IN_A_TRANSACTION) await commit(begun)
      }
    }
  }
  const done = await commit({ ...begun, dropping: [] })
  log.info({ task, generation, dropped: dropping, deleted }, `Task ${task} has switched to generation ${generation}`)
  return done
}
