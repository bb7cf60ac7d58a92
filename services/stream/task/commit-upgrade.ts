/**
 * Commits a task's going over to this worker's generation: it deletes the state that the generation drops, and migrates state of
 * format 1. That may take many transactions. Each one's checkpoint says what is left, so that after a crash the next owner goes on.
 */
import { JUMP_MS } from '../../engine/time/partition-time.js'
import { Outbox, readPartition, type TransactionalProducer } from '../../kafka/index.js'
import { createCache } from '../../store/cache.js'
import { CachedStore } from '../../store/cached-store.js'
import { RunningDigest } from '../../store/digest.js'
import { migrateEntry } from '../format-1/state.js'
import { upgradedCheckpoint } from '../job/upgrade-checkpoint.js'
import type { Changelog } from './changelog.js'
import type { Checkpoint } from './checkpoint-record.js'
import type { Restored, RestoreParts } from './restore.js'

export async function commitUpgrade(
  { disk, checkpoint: stored }: Restored,
  producer: TransactionalProducer,
  { index: task, changelog: writer, context, signal }: RestoreParts & { readonly changelog: Changelog },
): Promise<Checkpoint | undefined> {
  const { admin, cluster, job, plan, memory, log } = context
  const { changelog } = job.topics
  const begun = stored && upgradedCheckpoint(stored, job.record, Date.now())
  if (begun === undefined) return stored
  const { dropping, hasFormat1State, generation } = begun
  const hasEntriesToChange = dropping.length > 0 || hasFormat1State
  if (begun === stored && !hasEntriesToChange) return stored

  const digest = new RunningDigest(begun.digest)
  const store = new CachedStore(createCache(1), disk, digest)
  const transactionBytes = memory.pending.limit / context.taskCount
  let { number } = begun
  let deleted = 0
  const isDropped = (key: string): boolean => dropping.includes(key.slice(0, key.indexOf('\0')))
  const drop = (key: string): void => {
    if (store.entries.get(key) === undefined) return
    store.entries.set(key, null)
    deleted++
  }
  const borrowed = begun.borrowed?.filter(([key]) => !isDropped(key))
  for (const [key] of begun.borrowed ?? []) if (isDropped(key)) drop(key)
  const commit = async (state: Checkpoint): Promise<Checkpoint> => {
    const changes = store.flush(transactionBytes)
    const checkpoint = { ...state, number: ++number, changed: changes.length, digest: digest.value, borrowed }
    const outbox = new Outbox()
    changes.push(writer.append(outbox, changes, checkpoint))
    await disk.write(changes, writer.markOf(checkpoint, await producer.commit(outbox, signal)))
    store.written(changes)
    return checkpoint
  }
  const mayCommit = async (): Promise<void> => {
    if (store.pinnedBytes >= transactionBytes) await commit(begun)
  }

  if (hasEntriesToChange) {
    // The disk holds long keys only as digests, so the keys come from the changelog.
    const place = { topic: changelog.name, topicId: changelog.id, partition: task }
    const [offset] = await admin.listOffsets([place], 'earliest', signal)
    for await (const { records } of readPartition(
      cluster,
      { ...place, offset, endOffset: writer.lastOffset },
      signal,
    )) {
      context.advanced()
      while (records.next()) {
        const key = records.bytes.toString('utf8', records.keyStart, records.keyEnd)
        if (isDropped(key)) drop(key)
        else if (hasFormat1State) await migrateEntry(key, plan, store, mayCommit)
        await mayCommit()
      }
    }
  }
  const done = await commit({ ...begun, dropping: [], hasFormat1State: false })
  const reached = Math.max(...(done.switches.at(-1)?.reached.values() ?? []))
  if (reached > Date.now() + JUMP_MS && Object.values(job.record.stages).some(({ since }) => since === generation)) {
    const time = new Date(reached).toISOString()
    log.warn(
      { task },
      `Task ${task} has read a record dated ${time}, so a new step gives no window before that time. To have them, replay them`,
    )
  }
  log.info({ task, generation, dropped: dropping, deleted }, `Task ${task} has switched to generation ${generation}`)
  return done
}
