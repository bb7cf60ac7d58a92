/** What `load` and `dump` share. */
import { UsageError } from '../engine/errors.js'
import type { AvroRecord, Format } from '../engine/schema.js'
import type { MessageCodecs } from '../formats/messages/codecs.js'
import type { TopicDescription } from '../kafka/index.js'
import { Admin, type Cluster, partitionsOf, type RecordCursor, readPartition } from '../kafka/index.js'
import { defaultMemory } from '../store/memory.js'
import { createArena, Spill } from '../store/spill.js'
import type { Control } from './control.js'

export interface TransferProgress {
  readonly phase: 'reading' | 'writing'
  readonly fraction: number | null
  readonly read: number
}

/** Rows on their way between a topic and files. */
export interface Transfer {
  readonly cluster: Cluster
  readonly codecs: MessageCodecs
  readonly topic: string
  readonly schema?: AvroRecord
  readonly messageFormat?: Format
  readonly fileFormat?: Format
  /** The name of the files' format, where their own names do not tell it. */
  readonly formatName?: string
  /** Bad records are kept in this file. Without it, the first one is a failure. */
  readonly rejects?: string
  readonly control: Control
  readonly onProgress: (progress: TransferProgress) => void
}

export interface Transferred {
  readonly written: number
  readonly rejected: number
}

export function checkTopicName(name: string): void {
  if (/^[\w.-]{1,249}$/.test(name) && !/^\.\.?$/.test(name)) return
  throw new UsageError(`"${name}" cannot name a topic. Use up to 249 letters, digits, dots, dashes and underscores.`)
}

export function transferSpill(): Spill {
  return new Spill(createArena(Math.min(defaultMemory() / 4, 64 * 2 ** 20)))
}

export interface Fetched {
  readonly partition: number
  readonly records: RecordCursor
  /** How much of the topic has been fetched. */
  readonly fraction: number
}

/** A topic's committed records, partition by partition, up to where it ended at the start. */
export async function* committedRecords(
  cluster: Cluster,
  topic: TopicDescription,
  signal: AbortSignal,
): AsyncGenerator<Fetched> {
  const admin = new Admin(cluster)
  const places = partitionsOf(topic)
  const starts = await admin.listOffsets(places, 'earliest', signal)
  const ends = await admin.listOffsets(places, 'highWatermark', signal)
  const total = ends.reduce((sum, end, partition) => sum + end - starts[partition], 0)
  let passed = 0
  for (const [partition, place] of places.entries()) {
    const offset = starts[partition]
    if (offset >= ends[partition]) continue
    const from = { ...place, offset, endOffset: ends[partition] }
    for await (const { records, nextOffset } of readPartition(cluster, from, signal)) {
      yield { partition, records, fraction: (passed + nextOffset - offset) / total }
    }
    passed += ends[partition] - offset
  }
}
