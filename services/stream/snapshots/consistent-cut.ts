/**
 * Reads a job's tasks from outside, without stopping it, as of checkpoints that fit together: none has received a shuffle message that
 * its sender's has not yet sent. Tasks commit on their own, so checkpoints read one after another need not fit. Those that stood at any
 * one instant do, so moving each sender on to its next checkpoint until they fit comes to an end.
 */
import { isDeepStrictEqual } from 'node:util'
import { sleep } from '../../engine/concurrency/abort.js'
import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Admin, OffsetOutOfRangeError, Outbox, readPartition } from '../../kafka/index.js'
import type { InFlightMessages } from '../../snapshot/settle.js'
import { checksumOf, RunningDigest } from '../../store/digest.js'
import type { DiskChange } from '../../store/disk.js'
import type { SpillFile } from '../../store/spill.js'
import { SpillDisk } from '../../store/spill-store.js'
import type { DeployedJob } from '../job/deployed-job.js'
import { internalTopic } from '../job/internal-topics.js'
import { LostRecordsError } from '../job/position-errors.js'
import { upgradedCheckpoint } from '../job/upgrade-checkpoint.js'
import { readBorrowed } from '../task/borrowed-blocks.js'
import { CLAIM_KEY } from '../task/changelog.js'
import { decodeCheckpoint } from '../task/checkpoint-codec.js'
import { CHECKPOINT_KEY, type Checkpoint, SHUFFLE_START } from '../task/checkpoint-record.js'
import { parseKey, Shuffle } from '../task/shuffle.js'
import type { StateWorkspace } from './progress.js'

export interface TaskAtCut {
  readonly disk: SpillDisk
  /** As the job's generation takes it over. */
  readonly checkpoint: Checkpoint | undefined
  readonly mail: InFlightMessages[]
}

/** A running job trims its shuffle and compacts its changelog, either of which can spoil an attempt. */
const ATTEMPTS = 8
const WAIT_MS = 50
const PATIENCE_MS = 60_000

class ChangelogReader {
  readonly disk: SpillDisk
  checkpoint: Checkpoint | undefined
  private offset = 0
  private readonly place: { readonly topic: string; readonly topicId: string; readonly partition: number }

  constructor(
    private readonly job: DeployedJob,
    readonly task: number,
    file: SpillFile,
  ) {
    const { appId, record } = job
    this.disk = new SpillDisk(file)
    this.place = {
      topic: internalTopic(appId, 'changelog', record.topicSet),
      topicId: record.changelogId,
      partition: task,
    }
  }

  static async ends(readers: readonly ChangelogReader[], kind: 'earliest' | 'lastStable'): Promise<number[]> {
    const { cluster, signal } = readers[0].job
    return new Admin(cluster).listOffsets(
      readers.map(({ place }) => place),
      kind,
      signal,
    )
  }

  /** Reads up to a last stable offset, or to the first checkpoint that is `enough`. */
  async read(
    from: number,
    endOffset: number,
    onRead: (offsets: number) => Promise<void>,
    enough?: (checkpoint: Checkpoint) => boolean,
  ): Promise<void> {
    const { cluster, signal } = this.job
    const stretch = { ...this.place, offset: Math.max(from, this.offset), endOffset }
    for await (const { records, nextOffset } of readPartition(cluster, stretch, signal)) {
      const changes: DiskChange[] = []
      let isEnough = false
      while (!isEnough && records.next()) {
        const [key, value] = [records.bytes.toString('utf8', records.keyStart, records.keyEnd), records.value()]
        if (key === CHECKPOINT_KEY && value) {
          this.checkpoint = decodeCheckpoint(value, this.task)
          isEnough = enough?.(this.checkpoint) ?? false
        } else if (key !== CLAIM_KEY) changes.push({ key, value })
      }
      this.disk.write(changes)
      const before = this.offset
      this.offset = isEnough ? records.offset + 1 : nextOffset
      await onRead(this.offset - before)
      if (isEnough) return
    }
  }

  /** If it reads on afterwards, the changelog deletes them or has them too. */
  async takeBorrowed(): Promise<void> {
    const { cluster, appId, record, signal } = this.job
    if (this.checkpoint === undefined) return
    const topic = internalTopic(appId, 'shuffle', record.topicSet)
    const place = { topic, topicId: record.shuffleId, partition: this.task }
    for await (const entry of readBorrowed(cluster, place, this.checkpoint, signal)) this.disk.write([entry])
  }

  get isWhole(): boolean {
    const digest = new RunningDigest()
    for (const key of this.disk.keys()) digest.replace(0, checksumOf(key, this.disk.get(key)))
    return isDeepStrictEqual(digest.value, this.checkpoint?.digest ?? new RunningDigest().value)
  }
}

export async function readConsistentCut(
  job: DeployedJob,
  file: SpillFile,
  workspace: StateWorkspace,
): Promise<TaskAtCut[]> {
  const { appId, record } = job
  const readers = Array.from({ length: record.taskCount }, (_, task) => new ChangelogReader(job, task, file))
  const starts = await ChangelogReader.ends(readers, 'earliest')
  const sum = (offsets: readonly number[]): number => offsets.reduce((total, offset) => total + offset, 0)
  const onRead = workspace.meter.begin('reading', sum(await ChangelogReader.ends(readers, 'lastStable')))
  let fault = ''
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    // The second pass is short, so the checkpoints are fresh enough for their shuffle to be there still.
    for (const _pass of [1, 2]) {
      const ends = await ChangelogReader.ends(readers, 'lastStable')
      for (const reader of readers) await reader.read(starts[reader.task], ends[reader.task], onRead)
    }
    await fitTogether(job, readers, onRead)
    for (const { checkpoint } of readers) {
      if (checkpoint && checkpoint.generation > record.generation)
        throw new TidemarkError(`Job "${appId}" was changed just now. Run the command again.`)
      if (checkpoint && (checkpoint.digest === undefined || checkpoint.hasFormat1State))
        throw new TidemarkError(`Job "${appId}" still has state of an earlier release. Run it with this one first.`)
    }
    try {
      for (const reader of readers) await reader.takeBorrowed()
      const mail = await Promise.all(readers.map(({ task }) => readInFlight(job, readers, task, workspace)))
      const broken = readers.find(({ isWhole }) => !isWhole)
      if (broken === undefined)
        return readers.map(({ disk, checkpoint, task }) => ({
          disk,
          checkpoint: checkpoint && upgradedCheckpoint(checkpoint, record, Date.now()),
          mail: mail[task],
        }))
      fault = `The changelog of task ${broken.task} does not match its checkpoint.`
    } catch (error) {
      if (!(error instanceof OffsetOutOfRangeError)) throw error
      fault = error.message
    }
  }
  throw new LostRecordsError(fault)
}

async function fitTogether(
  { signal }: DeployedJob,
  readers: readonly ChangelogReader[],
  onRead: (offsets: number) => Promise<void>,
): Promise<void> {
  const hasSent = (from: number, checkpoint: Checkpoint | undefined): boolean =>
    readers.every((to) => (to.checkpoint?.shuffle.received[from] ?? 0) <= (checkpoint?.shuffle.sent[to.task] ?? 0))
  for (const deadline = Date.now() + PATIENCE_MS; ; ) {
    const behind = readers.find(({ task, checkpoint }) => !hasSent(task, checkpoint))
    if (behind === undefined) return
    if (Date.now() > deadline)
      throw new LostRecordsError(
        `Kafka has lost a checkpoint of task ${behind.task}, whose messages another task has read.`,
      )
    const [end] = await ChangelogReader.ends([behind], 'lastStable')
    await behind.read(0, end, onRead, (checkpoint) => hasSent(behind.task, checkpoint))
    // A commit shows in one of its partitions a little before another.
    if (!hasSent(behind.task, behind.checkpoint)) await sleep(WAIT_MS, [signal])
  }
}

/** The messages that the checkpoints have sent to a task, and that its own has not received. */
async function readInFlight(
  job: DeployedJob,
  readers: readonly ChangelogReader[],
  task: number,
  { spill }: StateWorkspace,
): Promise<InFlightMessages[]> {
  const { cluster, appId, record, signal } = job
  const position = readers[task].checkpoint?.shuffle ?? SHUFFLE_START
  const sent = readers.map(({ checkpoint }) => checkpoint?.shuffle.sent[task] ?? 0)
  let due = sent.reduce((count, each, from) => count + each - (position.received[from] ?? 0), 0)
  const mail: InFlightMessages[] = []
  if (due === 0) return mail
  const topic = await new Admin(cluster).outputTopic(
    internalTopic(appId, 'shuffle', record.topicSet),
    undefined,
    signal,
  )
  const shuffle = new Shuffle(task, position, new Outbox(), { record, topics: { shuffle: topic } })
  const box = {
    hear: (message: InFlightMessages) => void mail.push(message),
    receive: (stage: string, block: Buffer) => void mail.push({ stage, block: spill.put(block) }),
  }
  const from = { topic: topic.name, topicId: record.shuffleId, partition: task, offset: position.offset }
  for await (const { records } of readPartition(cluster, from, signal)) {
    while (records.next()) {
      const { numbered } = parseKey(records, topic.name)
      if (numbered && numbered.number > sent[numbered.sender]) continue
      shuffle.read(records, box)
      if (numbered && --due === 0) return mail
    }
  }
  throw new LostRecordsError(`Kafka has lost ${due} messages of partition ${task} of "${topic.name}".`)
}
