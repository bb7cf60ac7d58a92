/** Late and bad records as they are kept: their own key, value and headers, with more headers that say where from and why. */
import type { Header, RecordCursor } from '../../kafka/index.js'

export interface Kept {
  readonly source: string
  readonly topic: string
  readonly partition: number
  readonly offset: number
  /** The record's own Kafka timestamp. */
  readonly timestamp: number
  readonly reason: string
}

const FIELDS = ['source', 'topic', 'partition', 'offset', 'timestamp', 'reason'] as const
const LONGEST_REASON = 2000

export function keptHeaders(record: RecordCursor, kept: Kept): Header[] {
  const added = FIELDS.map(
    (field): Header => [`tidemark.${field}`, Buffer.from(String(kept[field]).slice(0, LONGEST_REASON))],
  )
  return [...record.headers(), ...added]
}

/** Of two headers of one name, the later is ours. */
export function readKept(record: RecordCursor): Kept {
  const headers = new Map(record.headers())
  const [source, topic, partition, offset, timestamp, reason] = FIELDS.map((field) =>
    String(headers.get(`tidemark.${field}`) ?? ''),
  )
  return { source, topic, partition: Number(partition), offset: Number(offset), timestamp: Number(timestamp), reason }
}
