/**
 * A job's late and bad records as a whole, and the retrying of the bad. A retry is a copy of the dead letter in the job's
 * retries topic, which is thus also the list of those that have been retried.
 */

import { TidemarkError } from '../../engine/diagnostics/errors.js'
import { Admin, FencedError, Outbox, type RecordCursor, TransactionalProducer } from '../../kafka/index.js'
import { committedRecords } from '../../kafka/topic-records.js'
import type { DeployedJob } from '../job/deployed-job.js'
import { internalTopic, transactionalId } from '../job/internal-topics.js'
import { numberOfPartition } from '../job/source-partitions.js'
import { isCurrent, readSideOutputHeaders, type SideOutputHeaders } from './headers.js'

/** In a retry, which dead letter it is: that topic's id, the partition and the offset. */
const DEAD_LETTER_HEADER = 'tidemark.letter'
const TRANSACTION_BYTES = 4 * 2 ** 20

/** By where the record was in its source. */
export type SideOutputFilter = Partial<Pick<SideOutputHeaders, 'source' | 'partition' | 'offset'>>

export interface SideOutputEntry {
  readonly kept: SideOutputHeaders
  readonly id: string
  /** It stands at the letter until the next is asked for. */
  readonly cursor: RecordCursor
}

export async function* readSideOutput(
  { cluster, appId, record, signal }: DeployedJob,
  kind: 'late' | 'deadLetters',
  { source, partition, offset }: SideOutputFilter = {},
): AsyncGenerator<SideOutputEntry> {
  const topic = await new Admin(cluster).describeTopic(internalTopic(appId, kind), signal)
  for await (const { records: cursor, partition: keptIn } of committedRecords(cluster, topic, signal)) {
    while (cursor.next()) {
      const kept = readSideOutputHeaders(cursor)
      const matches =
        kept.source === (source ?? kept.source) &&
        kept.partition === (partition ?? kept.partition) &&
        kept.offset === (offset ?? kept.offset)
      if (matches && isCurrent(kept, record)) yield { kept, id: `${topic.id} ${keptIn} ${cursor.offset}`, cursor }
    }
  }
}

/** The dead letters that have not been retried. One that was bad again is a new letter. */
export async function* unretriedDeadLetters(
  job: DeployedJob,
  filter: SideOutputFilter,
): AsyncGenerator<SideOutputEntry> {
  const { cluster, appId, record, signal } = job
  const topic = await new Admin(cluster).describeTopic(internalTopic(appId, 'retries', record.topicSet), signal)
  const name = Buffer.from(DEAD_LETTER_HEADER)
  const retried = new Set<string>()
  for await (const { records } of committedRecords(cluster, topic, signal)) {
    while (records.next()) {
      if (records.findHeader(name))
        retried.add(records.bytes.toString('latin1', records.headerStart, records.headerEnd))
    }
  }
  for await (const found of readSideOutput(job, 'deadLetters', filter)) if (!retried.has(found.id)) yield found
}

/** Gives how many it handed back, and how many it left as they are no whole source record. */
export async function retryDeadLetters(
  job: DeployedJob,
  filter: SideOutputFilter,
): Promise<{ readonly count: number; readonly left: number }> {
  const { cluster, appId, record, signal } = job
  if (record.mode === 'bounded')
    throw new TidemarkError(`Job "${appId}" is a bounded run, which takes no more records. Reset it, and run it again.`)
  const topic = await new Admin(cluster).outputTopic(
    internalTopic(appId, 'retries', record.topicSet),
    undefined,
    signal,
  )
  const producer = new TransactionalProducer(cluster, { transactionalId: transactionalId(appId, 'retry') })
  const outbox = new Outbox()
  let [count, left] = [0, 0]
  try {
    // This settles what a killed retry left open, and stops one that still runs, before the list of the retried is read.
    await producer.fence(signal)
    for await (const { kept, id, cursor } of unretriedDeadLetters(job, filter)) {
      const number =
        kept.step === '' && kept.cutFrom === 0 ? numberOfPartition(record.sources[kept.source], kept) : undefined
      if (number === undefined) {
        left++
        continue
      }
      const headers = [...cursor.headers(), [DEAD_LETTER_HEADER, Buffer.from(id)] as const]
      outbox.partition(topic, number % record.taskCount).add({ key: cursor.key(), value: cursor.value(), headers })
      count++
      if (outbox.byteCount >= TRANSACTION_BYTES) await producer.commit(outbox, signal)
    }
    await producer.commit(outbox, signal)
    return { count, left }
  } catch (error) {
    if (!(error instanceof FencedError)) throw error
    throw new TidemarkError(`Another retry of job "${appId}" has taken over from this one. No record is retried twice.`)
  } finally {
    producer.close()
  }
}
