import type { TopicPartition } from '../config.js'
import { byTopic, type Call, WireWriter } from './wire.js'

export const REPLICATION_TIMEOUT_MS = 10_000

export interface ProducerIdentity {
  readonly producerId: number
  readonly producerEpoch: number
}

export const NO_PRODUCER: ProducerIdentity = { producerId: -1, producerEpoch: -1 }

export interface Produced extends TopicPartition {
  readonly code: number
  readonly baseOffset: number
}

/** Produce v7, to all in-sync replicas. A request may hold only one batch for each partition. */
export function produceCall(
  transactionalId: string | null,
  batches: readonly (TopicPartition & { readonly bytes: Buffer })[],
): Call<Produced[]> {
  const out = new WireWriter()
  out.string(transactionalId).int16(-1).int32(REPLICATION_TIMEOUT_MS)
  out.array(byTopic(batches), ([topic, partitions]) =>
    out.string(topic).array(partitions, ({ partition, bytes }) => out.int32(partition).bytes(bytes)),
  )
  const call = out.call(0, 7, (answer) =>
    answer
      .array(() => {
        const topic = answer.string()
        return answer.array(() => {
          const produced = { topic, partition: answer.int32(), code: answer.int16(), baseOffset: answer.int64() }
          answer.skip(16) // log append time, log start offset
          return produced
        })
      })
      .flat(),
  )
  return { ...call, throttleOf: (payload) => payload.readInt32BE(payload.length - 4) }
}

/** InitProducerId v3. Given the current identity, it yields the next epoch only if nobody else has taken the id. */
export function initProducerCall(
  transactionalId: string | null,
  timeoutMs: number,
  current: ProducerIdentity,
): Call<ProducerIdentity & { readonly code: number }> {
  const out = new WireWriter(true)
  out.string(transactionalId).int32(timeoutMs).int64(current.producerId).int16(current.producerEpoch)
  return out.call(22, 3, (answer) => ({
    code: answer.skip(4).int16(),
    producerId: answer.int64(),
    producerEpoch: answer.int16(),
  }))
}
