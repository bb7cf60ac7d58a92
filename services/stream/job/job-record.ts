/**
 * What a job is, as stored in its job topic: one JSON message for each generation of its plan. Workers that start together
 * each append their own, and the first of a generation stands.
 */

import { TidemarkError } from '../../engine/diagnostics/errors.js'
import type { Mode } from '../../engine/plan/plan.js'
import type { TopicEncoding } from '../../formats/messages/step-codecs.js'
import { type Cluster, IdempotentProducer, Outbox, type OutputTopic, readPartition } from '../../kafka/index.js'
import { type KnownSource, refuseNewerFormat, type StoredPart, type StoredStage } from '../../upgrade/stored-parts.js'
import { type TopicChange, withTopicChanges } from './source-partitions.js'

export const JOB_FORMAT = 2

interface StoredTopic extends StoredPart {
  readonly topic: string
  readonly id: string
  /** Where a fingerprint names its messages' schema. */
  readonly encoding?: TopicEncoding
}

export interface StoredSource extends StoredTopic, KnownSource {
  /** Of a source with several topics, whose `topic` and `id` are then its list or pattern. The lists below go by `numberedPartitionsOf`'s numbers. */
  readonly joined?: readonly TopicChange[]
  /** In a job that starts from a time or a snapshot, where each partition is first read. */
  readonly starts?: readonly number[]
  /** In a bounded run, where each partition ends. */
  readonly ends?: readonly number[]
  /** Of reference data, where each partition ended when the job first read it. */
  readonly loaded?: readonly number[]
  readonly skipped?: readonly Skip[]
  /** Records of an earlier time were in the snapshot that the job began from, and are passed over. */
  readonly cut?: number
  /** The snapshot had records of its own: all before `until`, and none later than `greatest`. Neither is set if they have no time. A replay has counted them. */
  readonly history?: {
    readonly until?: number
    readonly greatest?: number
    readonly records?: number
    readonly rejected?: number
  }
  /** Added to each partition's offsets to give its records' order, where the snapshot was of a cluster whose offsets were further on. */
  readonly shifts?: readonly number[]
}

/** A position that `tidemark skip` has moved. */
export interface Skip {
  /** The generation that it made. A checkpoint of an earlier one still has the old position. */
  readonly generation: number
  readonly partition: number
  readonly from: number
  readonly to: number
  readonly reason: string
}

export interface StoredSink extends StoredTopic {
  /** Where each partition ended before the job wrote to it. */
  readonly starts: readonly number[]
}

/** A reset leaves one with no sources, sinks or stages, so that the next worker finds all of its own new. */
export interface JobRecord {
  readonly format: number
  /** From 1. It goes up with each change to anything below. */
  readonly generation: number
  readonly topology: string
  readonly mode: Mode
  readonly taskCount: number
  /** The changelog's id is also the job's: it tells this job from an earlier one of the same app id. */
  readonly changelogId: string
  readonly shuffleId: string
  /** The generation that made its present changelog, shuffle and retries topics, if those are not its first. It ends their names. */
  readonly topicSet?: number
  /** A command is moving its state to new topics. The next generation is that command's, or that of a worker which has started meanwhile. */
  readonly isMoving?: boolean
  /** The snapshot that it began from. While it is being loaded the job has no sources. */
  readonly origin?: { readonly id: string; readonly location: string }
  /** The event time that it starts from. */
  readonly from?: number
  /** The `--drop-state`, `--keep-state` and `--move-sink` flags that it was made with, which no later upgrade may use. Format 1 has none. */
  readonly permits?: readonly string[]
  readonly sources: Readonly<Record<string, StoredSource>>
  readonly sinks: Readonly<Record<string, StoredSink>>
  readonly stages: Readonly<Record<string, StoredStage>>
}

/** A message between the generations, which holds for every one that has the source as it has been `since`. */
interface TopicChanges {
  readonly source: string
  readonly since: number
  readonly joined: readonly TopicChange[]
}

export const isReset = ({ sources }: JobRecord): boolean => Object.keys(sources).length === 0

export const isLoading = (record: JobRecord): boolean => isReset(record) && record.origin !== undefined

/** Every generation, oldest first. A job that has never started has none. */
export async function readJobHistory(
  cluster: Cluster,
  topic: string,
  signal?: AbortSignal,
  endOffset?: number,
): Promise<JobRecord[]> {
  const history: JobRecord[] = []
  const topicChanges: TopicChanges[] = []
  for await (const { records } of readPartition(cluster, { topic, partition: 0, offset: 0, endOffset }, signal)) {
    while (records.next()) {
      const record = parseRecord(records.value())
      if (record === undefined) {
        throw new TidemarkError(
          `Topic "${topic}" holds messages that are not Tidemark's, and the job needs its name. Choose another --app-id.`,
        )
      }
      refuseNewerFormat(`The job in "${topic}"`, record.format, JOB_FORMAT)
      if ('joined' in record) topicChanges.push(record as object as TopicChanges)
      else if (record.generation > (history.at(-1)?.generation ?? 0)) history.push(record)
    }
  }
  const current = (name: string, source: StoredSource): StoredSource => {
    const more = topicChanges.filter((each) => each.source === name && each.since === source.since)
    return source.joined
      ? {
          ...source,
          joined: withTopicChanges(
            source.joined,
            more.flatMap(({ joined }) => joined),
          ),
        }
      : source
  }
  return history.map((record) => ({
    ...record,
    sources: Object.fromEntries(Object.entries(record.sources).map(([name, source]) => [name, current(name, source)])),
  }))
}

/** Proposes the next generation, and gives whether it is the one that stands. */
export async function advanceJob(
  cluster: Cluster,
  topic: OutputTopic,
  record: JobRecord,
  signal: AbortSignal,
): Promise<boolean> {
  await proposeJobRecord(cluster, topic, record, signal)
  const history = await readJobHistory(cluster, topic.name, signal)
  const { sources: _, ...stands } = history.find(({ generation }) => generation === record.generation) as JobRecord
  return JSON.stringify(stands) === JSON.stringify({ ...record, sources: undefined })
}

function parseRecord(value: Buffer | null): JobRecord | undefined {
  try {
    const record = JSON.parse(String(value))
    return Number.isInteger(record.format) && Number.isInteger(record.generation) ? record : undefined
  } catch {
    return undefined
  }
}

export async function proposeJobRecord(
  cluster: Cluster,
  topic: OutputTopic,
  record: JobRecord | (TopicChanges & Pick<JobRecord, 'format' | 'generation'>),
  signal?: AbortSignal,
): Promise<void> {
  const outbox = new Outbox()
  outbox.partition(topic, 0).add({ value: JSON.stringify(record) })
  const producer = new IdempotentProducer(cluster)
  try {
    await producer.send(outbox, signal)
  } finally {
    producer.close()
  }
}

export function proposeTopicChanges(
  cluster: Cluster,
  topic: OutputTopic,
  topicChanges: TopicChanges,
  signal: AbortSignal,
): Promise<void> {
  return proposeJobRecord(cluster, topic, { format: JOB_FORMAT, generation: 0, ...topicChanges }, signal)
}
