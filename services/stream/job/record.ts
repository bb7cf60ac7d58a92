/**
 * What a job is, as stored in its job topic: one JSON message for each generation of its plan. Workers that start together
 * each append their own, and the first of a generation stands.
 */
import { TidemarkError } from '../../engine/errors.js'
import type { Mode } from '../../engine/plan/plan.js'
import type { StageShape } from '../../engine/plan/shape.js'
import { type Cluster, IdempotentProducer, Outbox, type OutputTopic, readPartition } from '../../kafka/index.js'

export const JOB_FORMAT = 1

export interface StoredSource {
  readonly topic: string
  readonly id: string
  /** Whether its records have an event time. */
  readonly timed: boolean
  /** In a bounded run, where each partition ends. */
  readonly ends?: readonly number[]
}

export interface JobRecord {
  readonly format: number
  /** From 1. It goes up when sources or stateful steps come or go. */
  readonly generation: number
  readonly topology: string
  readonly mode: Mode
  readonly taskCount: number
  /** The changelog's id is also the job's: it tells this job from an earlier one of the same app id. */
  readonly changelogId: string
  readonly shuffleId: string
  readonly sources: Readonly<Record<string, StoredSource>>
  readonly stages: Readonly<Record<string, StageShape>>
}

export function refuseNewerFormat(what: string, format: number, known: number): void {
  if (format <= known) return
  throw new TidemarkError(
    `${what} has format ${format}, and this release of Tidemark reads up to ${known}. Run a newer release.`,
  )
}

/** The latest generation, or undefined for a job that has never started. */
export async function readJobRecord(
  cluster: Cluster,
  topic: string,
  signal?: AbortSignal,
): Promise<JobRecord | undefined> {
  let latest: JobRecord | undefined
  for await (const { records } of readPartition(cluster, { topic, partition: 0, offset: 0 }, signal)) {
    while (records.next()) {
      const record = parseRecord(records.value())
      if (record === undefined) {
        throw new TidemarkError(
          `Topic "${topic}" holds messages that are not Tidemark's, and the job needs its name. Choose another --app-id.`,
        )
      }
      refuseNewerFormat(`The job in "${topic}"`, record.format, JOB_FORMAT)
      if (record.generation > (latest?.generation ?? 0)) latest = record
    }
  }
  return latest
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
  record: JobRecord,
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
