/** Writes a snapshot's state into a changelog, as each task's first checkpoint. Workers then restore it as they would any other. */
import type { Plan, Stage } from '../../engine/plan/plan.js'
import { partitionOfEntry } from '../../formats/debezium/large-columns.js'
import { Outbox, type OutputTopic, type TransactionalProducer } from '../../kafka/index.js'
import { importShare } from '../../snapshot/export-import.js'
import { type Router, repartition, routerOf, TO_ALL_TASKS } from '../../snapshot/repartition.js'
import { resumedTask } from '../../snapshot/resume.js'
import { bytesOf, type SavedState, type Snapshot } from '../../snapshot/snapshot.js'
import { MESSAGE_KEYS } from '../../snapshot/source-state.js'
import { createCache } from '../../store/cache.js'
import { CachedStore } from '../../store/cached-store.js'
import { RunningDigest } from '../../store/digest.js'
import type { JobRecord } from '../job/job-record.js'
import { numberOfPartition } from '../job/source-partitions.js'
import { encodeCheckpoint } from '../task/checkpoint-codec.js'
import { CHECKPOINT_KEY, type Checkpoint, SHUFFLE_START } from '../task/checkpoint-record.js'
import type { StateWorkspace } from './progress.js'

export interface Loading {
  readonly plan: Plan
  /** The generation that the job will have. */
  readonly record: JobRecord
  readonly changelog: OutputTopic
  readonly producer: TransactionalProducer
  readonly signal: AbortSignal
  isListed(stage: Stage): boolean
  /** What a task's checkpoint takes over from the job that it goes on from. */
  inherited?(task: number): Pick<Checkpoint, 'positions' | 'switches' | 'written' | 'retryOffset'>
}

const MOST_TRANSACTION_BYTES = 16 * 2 ** 20

export function sharesOf(
  plan: Plan,
  { sources, taskCount }: JobRecord,
  state: SavedState,
  { spill, meter }: StateWorkspace,
): Promise<SavedState[]> {
  const routerFor = (id: string): Router => {
    const source = plan.sources.find((each) => each.id === id)
    if (source === undefined) return routerOf(plan, id, taskCount)
    return (key, collection) => {
      // The first task runs the queries.
      if (collection !== MESSAGE_KEYS) return 0
      const place = partitionOfEntry(key)
      return place ? (numberOfPartition(sources[source.name], place) ?? 0) % taskCount : TO_ALL_TASKS
    }
  }
  return repartition(state, taskCount, routerFor, spill, meter.begin('dividing', bytesOf(state.values())))
}

export async function loadTasks(
  description: Snapshot['description'],
  shares: readonly SavedState[],
  loading: Loading,
  { spill, memory, meter }: StateWorkspace,
): Promise<void> {
  const { plan, record, changelog, producer, signal } = loading
  const rest = meter.begin('loading', bytesOf(shares.flatMap((share) => [...share.values()])))
  const limit = Math.min(MOST_TRANSACTION_BYTES, memory / 16)
  const outbox = new Outbox()
  for (const [task, share] of shares.entries()) {
    const digest = new RunningDigest()
    const store = new CachedStore(createCache(1), { get: () => undefined }, digest)
    const flush = (): number => {
      const changes = store.flush()
      for (const change of changes) outbox.partition(changelog, task).add(change)
      store.written(changes)
      return changes.length
    }
    await importShare(share, store, spill, async (bytes) => {
      await rest(bytes)
      if (store.pinnedBytes + outbox.byteCount < limit) return
      flush()
      await producer.commit(outbox, signal)
    })
    const checkpoint: Checkpoint = {
      ...{ number: 1, changed: flush(), digest: digest.value, generation: record.generation, shuffle: SHUFFLE_START },
      ...{ positions: [], switches: [], written: 0, retryOffset: 0, ...loading.inherited?.(task) },
      ...{
        snapshot: resumedTask(plan, description, task, shares.length, loading.isListed),
        hasWork: true,
        dropping: [],
      },
    }
    outbox.partition(changelog, task).add({ key: CHECKPOINT_KEY, value: encodeCheckpoint(checkpoint) })
  }
  await producer.commit(outbox, signal)
}
