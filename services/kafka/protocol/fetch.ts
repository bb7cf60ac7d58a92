import type { TopicPartition } from '../config.js'
import type { AbortedTransaction } from '../records/cursor.js'
import { ErrorCode } from './codes.js'
import { byTopic, type Call, groupBy, readInt64, WireReader, WireWriter } from './wire.js'

export const FETCH_API = 1
const RESPONSE_BYTES = 8 * 2 ** 20
const DIVERGING_EPOCH_TAG = 0

export interface FetchFrom extends TopicPartition {
  readonly topicId: string
  readonly leaderEpoch: number
  readonly offset: number
  /** The leader epoch of the batch before `offset`, by which the broker checks that its log is the one that was read. */
  readonly epoch: number
  readonly maxBytes: number
}

export interface FetchedPartition {
  readonly code: number
  readonly highWatermark: number
  readonly lastStableOffset: number
  readonly aborted: AbortedTransaction[]
  readonly batches: Buffer
  /** The log has lost what was read of it from this offset on. */
  divergesAt?: number
}

export function fetchRefusal(code: number): FetchedPartition {
  return { code, highWatermark: -1, lastStableOffset: -1, aborted: [], batches: Buffer.alloc(0) }
}

/**
 * Reads committed, with no session. Answers are in the order asked, and missing where the broker gave none.
 * v13 names topics by id, so a topic made anew is never read in place of the old one. Kafka 3.0 stops at v12.
 */
export function fetchCall(
  byId: boolean,
  wanted: readonly FetchFrom[],
  maxWaitMs: number,
): Call<(FetchedPartition | undefined)[]> {
  const out = new WireWriter(true)
  out.int32(-1).int32(maxWaitMs).int32(1).int32(RESPONSE_BYTES).int8(1).int32(0).int32(-1)
  out.array(byId ? groupBy(wanted, (from) => from.topicId) : byTopic(wanted), ([topic, partitions]) => {
    if (byId) out.uuid(topic)
    else out.string(topic)
    out.array(partitions, ({ partition, leaderEpoch, offset, epoch, maxBytes }) =>
      out.int32(partition).int32(leaderEpoch).int64(offset).int32(epoch).int64(-1).int32(maxBytes).tags(),
    )
    out.tags()
  })
  out.array([], () => {}).string('') // nothing to forget; no rack
  const call = out.call(FETCH_API, byId ? 13 : 12, (answer) => {
    const fetched = new Map<string, FetchedPartition>()
    const code = answer.skip(4).int16()
    if (code !== ErrorCode.none) return wanted.map(() => fetchRefusal(code))
    answer.skip(4).structs(() => {
      const topic = byId ? answer.uuid() : answer.string()
      const readPartition = (): FetchedPartition => {
        const key = `${topic} ${answer.int32()}`
        const partition = {
          code: answer.int16(),
          highWatermark: answer.int64(),
          lastStableOffset: answer.int64(),
          aborted: answer.skip(8).structs(() => ({ producerId: answer.int64(), firstOffset: answer.int64() })),
          batches: answer.skip(4).bytes(),
        }
        fetched.set(key, partition)
        return partition
      }
      answer.structs(readPartition, (partition, tag, field) => {
        if (tag === DIVERGING_EPOCH_TAG && readInt64(field, 4) >= 0) partition.divergesAt = readInt64(field, 4)
      })
    })
    return wanted.map((from) => fetched.get(`${byId ? from.topicId : from.topic} ${from.partition}`))
  })
  return { ...call, throttleOf: (payload) => new WireReader(payload, true).int32() }
}
