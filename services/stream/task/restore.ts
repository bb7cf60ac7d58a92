/** Brings a task's disk up to the end of its changelog partition. The caller has fenced, so that end no longer moves. */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { TidemarkError } from '../../engine/errors.js'
import { FencedError, readPartition } from '../../kafka/index.js'
import { type Change, DamagedDiskError, taskFolder } from '../../store/disk.js'
import { type DiskMark, LmdbDisk } from '../../store/lmdb-disk.js'
import { budgetOf } from '../settings.js'
import { CHECKPOINT_KEY, type Checkpoint, decodeCheckpoint } from './checkpoint-record.js'
import type { WorkerContext } from './context.js'
import { Tail } from './tail.js'

export interface Restored {
  readonly disk: LmdbDisk
  /** Undefined for a task that has never committed. */
  readonly checkpoint: Checkpoint | undefined
  /** Confirmed changes that the disk does not have yet, and its mark once it has. */
  unwritten?: { readonly changes: readonly Change[]; readonly mark: DiskMark }
}

export interface RestoreProgress {
  done: number
  total: number
}

export async function restore(
  task: number,
  context: WorkerContext,
  progress: RestoreProgress,
  signal: AbortSignal,
): Promise<Restored> {
  const { admin, cluster, job, log } = context
  const { name: topic, id: topicId } = job.topics.changelog
  const place = { topic, topicId, partition: task }
  const startedAt = Date.now()
  const [[earliest], [end]] = await Promise.all([
    admin.listOffsets([place], 'earliest', signal),
    admin.listOffsets([place], 'highWatermark', signal),
  ])
  const { disk, mark } = await openDisk(task, context, (found) => {
    if (found.changelogId !== topicId) return 'it is of an earlier job'
    if (found.offset < earliest || found.offset > end) return 'its offset is outside the changelog'
    // The last offset is a transaction's marker.
    const mayMissDeletions = found.offset < end - 1 && startedAt - found.writtenAt > job.tombstoneMs / 2
    return mayMissDeletions ? 'it is so old that the changelog may have forgotten deletions' : undefined
  })

  const bulk = disk.startLoad()
  try {
    const from = mark?.offset ?? earliest
    const tail = mark && new Tail((3 * budgetOf(context.settings).cacheBytes) / context.taskCount)
    let entries = 0
    Object.assign(progress, { done: 0, total: end - from })
    for await (const { records, nextOffset } of readPartition(
      cluster,
      { ...place, offset: from, endOffset: end },
      signal,
    )) {
      disk.guarded(() => {
        for (; records.next(); entries++) {
          tail?.add(records)
          bulk.add(
            records.bytes,
            records.keyStart,
            records.keyEnd,
            records.valueIsNull ? -1 : records.valueStart,
            records.valueEnd,
          )
        }
      })
      progress.done = nextOffset - from
    }
    // A newer owner may have been writing, and what was read would then end in the middle of one of its transactions.
    const [endNow] = await admin.listOffsets([place], 'highWatermark', signal)
    if (endNow !== end) throw new FencedError(`The changelog of task ${task} grew while it was being restored.`)
    if (entries > 0 && Date.now() - (mark?.writtenAt ?? startedAt) > job.tombstoneMs) {
      throw new DamagedDiskError(
        `The restore of task ${task} outlasted the delete.retention.ms of "${topic}", so it may have missed deletions. Raise that setting.`,
      )
    }
    const endMark = { changelogId: topicId, offset: end, writtenAt: startedAt }
    const tell = (): void =>
      log.info({ task, entries, ms: Date.now() - startedAt, fromDisk: mark !== undefined }, `Task ${task} is restored`)
    const latest = tail?.changes?.get(CHECKPOINT_KEY)?.value
    const checkpoint = latest && decodeCheckpoint(latest, task)
    // A switch to another plan works on the disk itself.
    if (tail?.changes && checkpoint?.generation === job.record.generation && checkpoint.dropping.length === 0) {
      tell()
      return { disk, checkpoint, unwritten: { changes: [...tail.changes.values()], mark: endMark } }
    }
    if (entries > 0) {
      await disk.load(bulk, endMark, async () => {
        await nextTurn()
        signal.throwIfAborted()
      })
    }
    const stored = disk.get(CHECKPOINT_KEY)
    if (stored === undefined && mark !== undefined)
      throw new DamagedDiskError(`The state in ${disk.folder} cannot be used: it has no checkpoint.`)
    if (stored === undefined && (entries > 0 || earliest > 0)) {
      throw new TidemarkError(
        `Partition ${task} of "${topic}" has lost its checkpoint, so the task's state and positions are unknown. ` +
          'Records were deleted from it. Delete the job with tidemark reset --delete, or start a new one with another --app-id.',
      )
    }
    if (stored !== undefined) tell()
    return { disk, checkpoint: stored && decodeCheckpoint(stored, task) }
  } catch (error) {
    await disk.close()
    throw error
  } finally {
    bulk.discard()
  }
}

async function openDisk(
  task: number,
  { folder, log }: WorkerContext,
  flawOf: (mark: DiskMark) => string | undefined,
): Promise<{ disk: LmdbDisk; mark: DiskMark | undefined }> {
  const path = taskFolder(folder, task)
  let disk: LmdbDisk | undefined
  let flaw: string | undefined
  try {
    disk = new LmdbDisk(path)
    const mark = disk.readMark()
    flaw = mark && flawOf(mark)
    if (flaw === undefined) return { disk, mark }
    log.info({ task }, `The state in ${path} is rebuilt from the changelog, as ${flaw}`)
  } catch (error) {
    if (!(error instanceof DamagedDiskError)) throw error
    log.warn({ task }, `${error.message} It is rebuilt from the changelog`)
  }
  await disk?.close()
  LmdbDisk.wipe(path)
  disk = new LmdbDisk(path)
  return { disk, mark: disk.readMark() }
}
