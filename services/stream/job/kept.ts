/** Late and bad records as they are kept: their own key, value and headers, with more headers that say where from and why. */
import type { Header, RecordCursor } from '../../kafka/index.js'
import { type JobRecord, named } from './record.js'

export interface Kept {
  readonly source: string
  readonly topic: string
  readonly partition: number
  readonly offset: number
  /** The record's own Kafka timestamp. */
  readonly timestamp: number
  readonly reason: string
  /** Of the plan that kept it. */
  readonly generation: number
  /** Its offset in the retries topic, if it had been retried when it was kept. */
  readonly retry: number
}

export const NOT_A_RETRY = -1

const FIELDS = ['source', 'topic', 'partition', 'offset', 'timestamp', 'reason', 'generation', 'retry'] as const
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
  const text = (field: keyof Kept): string => String(headers.get(`tidemark.${field}`) ?? '')
  const numbers = (['partition', 'offset', 'timestamp', 'generation', 'retry'] as const).map((field) =>
    Number(text(field)),
  )
  const [partition, offset, timestamp, generation, retry] = numbers
  return {
    source: text('source'),
    topic: text('topic'),
    reason: text('reason'),
    partition,
    offset,
    timestamp,
    generation,
    retry,
  }
}

/** False for one from before a reset, or before its source's positions were dropped. The job judges that record anew. */
export function isCurrent({ source, generation }: Kept, { sources }: JobRecord): boolean {
  return generation >= (named(sources, source)?.since ?? Infinity)
}
