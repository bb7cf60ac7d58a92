/** Late and bad records as they are kept: their own key, value and headers, with more headers that say where from and why. */
import {
  encodeHeaders,
  type Header,
  maxRecordBytes,
  type OutgoingRecord,
  type OutputTopic,
  type RecordCursor,
} from '../../kafka/index.js'
import { named } from '../../upgrade/stored-parts.js'
import type { JobRecord } from '../job/job-record.js'

export interface SideOutputHeaders {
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
  /** Empty for a source's record. A result that `onError` kept names the step that gave it, and the record that it was made from. */
  readonly step: string
  /** The size that its value had, if it was too large to be kept whole. Otherwise 0. */
  readonly cutFrom: number
}

export const NOT_A_RETRY = -1

const FIELDS = ['source', 'topic', 'partition', 'offset', 'timestamp', 'reason', 'generation', 'retry'] as const
const LONGEST_REASON = 2000
/** Enough to tell what a record was. */
const CUT_BYTES = 64 * 1024
/** A retry is the dead letter with one more header. */
const RETRY_HEADER_BYTES = 100

/** One that the topic would not take loses its own headers, and the end of its key and value. */
export function sideOutputRecord(
  topic: OutputTopic,
  own: Record<'key' | 'value', Buffer | null> & { readonly headers: readonly Header[] },
  kept: Omit<SideOutputHeaders, 'cutFrom'>,
): OutgoingRecord {
  const header = (name: string, value: unknown): Header => [
    `tidemark.${name}`,
    Buffer.from(String(value).slice(0, LONGEST_REASON)),
  ]
  const added = [
    ...FIELDS.map((field) => header(field, kept[field])),
    ...(kept.step === '' ? [] : [header('step', kept.step)]),
  ]
  const { key, value } = own
  const headers = [...own.headers, ...added]
  const room = maxRecordBytes(topic) - RETRY_HEADER_BYTES
  if ((key?.length ?? 0) + (value?.length ?? 0) + encodeHeaders(headers).length <= room) return { key, value, headers }
  const most = Math.min(CUT_BYTES, room / 4)
  return {
    key: key?.subarray(0, most),
    value: value?.subarray(0, most) ?? null,
    headers: [...added, header('cut', value?.length || 1)],
  }
}

/** Of two headers of one name, the later is ours. */
export function readSideOutputHeaders(record: RecordCursor): SideOutputHeaders {
  const headers = new Map(record.headers())
  const text = (field: keyof SideOutputHeaders | 'cut'): string => String(headers.get(`tidemark.${field}`) ?? '')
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
    step: text('step'),
    cutFrom: Number(text('cut')),
  }
}

/** False for one from before a reset, or before its source's positions were dropped. The job judges that record anew. */
export function isCurrent({ source, step, generation }: SideOutputHeaders, { sources }: JobRecord): boolean {
  if (step !== '') return generation >= Math.min(...Object.values(sources).map(({ since }) => since))
  return generation >= (named(sources, source)?.since ?? Infinity)
}
