import { TidemarkError } from '../engine/diagnostics/errors.js'
import type { BrokerConnections } from './broker-connections.js'
import type { Cluster } from './cluster.js'
import { placeOf, type TopicPartition } from './config.js'
import { FencedError, OutcomeUnknownError, RecordTooLargeError } from './errors.js'
import type { PartitionOf } from './leaders.js'
import { ErrorCode, errorOf, nameOfCode, type Purpose } from './protocol/codes.js'
import { type ProducerIdentity, produceCall } from './protocol/produce.js'
import { groupBy } from './protocol/wire.js'
import { seal } from './records/batch.js'
import { releaseBatchBuffer } from './records/batch-buffers.js'
import type { Parcel } from './records/outbox.js'
import { Retry } from './retry.js'

export interface Written extends TopicPartition {
  readonly lastOffset: number
}

/** One partition's way through its batches. */
interface Delivery extends PartitionOf {
  readonly parcel: Parcel
  delivered: number
  lastOffset: number
  /** The batch under way. It is sealed once, so that every retry is the same bytes and the broker drops a repeat. */
  sealed?: Buffer
}

/** Well under the 100 MiB that a broker takes by default. */
const REQUEST_BYTES = 16 * 2 ** 20
const SEQUENCE_WRAP = 2 ** 31

/** The error for a code in the answer to any of a producer's requests. */
export function producerErrorOf(code: number, purpose: Purpose): Error {
  const refusal = `Kafka refused to ${purpose.action}: ${nameOfCode(code)}.`
  switch (code) {
    case ErrorCode.invalidProducerEpoch:
    case ErrorCode.producerFenced:
      return new FencedError(`${refusal} Another producer has taken over, or the transaction timed out.`)
    case ErrorCode.corruptMessage:
    case ErrorCode.outOfOrderSequence:
    case ErrorCode.duplicateSequence:
    case ErrorCode.invalidTxnState:
    case ErrorCode.invalidProducerIdMapping:
    case ErrorCode.unknownProducerId:
    case ErrorCode.transactionAbortable:
      return new OutcomeUnknownError(`${refusal} Some of the records may have been written.`)
    case ErrorCode.invalidRecord:
      return new TidemarkError(`${refusal} If the topic is compacted, every record needs a key.`)
    case ErrorCode.invalidTimestamp:
      return new TidemarkError(`${refusal} A timestamp is further from the broker's clock than the topic allows.`)
    default:
      return errorOf(code, purpose)
  }
}

/** Writes batches for one epoch of one producer: each exactly once and in order, with one in flight for a partition. */
export class BatchSender {
  private readonly sequences = new Map<string, number>()

  constructor(
    private readonly cluster: Cluster,
    private readonly channel: BrokerConnections,
    readonly identity: ProducerIdentity,
    private readonly transactionalId: string | null,
  ) {}

  /** One call at a time. After a rejection the sequences are in doubt, and this sender must not be used again. */
  async send(parcels: readonly Parcel[], signal?: AbortSignal): Promise<Written[]> {
    const deliveries = parcels.map((parcel): Delivery => {
      const { output, partition } = parcel
      return { topic: output.name, topicId: output.id, partition, parcel, delivered: 0, lastOffset: -1 }
    })
    const unfinished = (): Delivery[] => deliveries.filter((each) => each.delivered < each.parcel.batches.length)
    while (unfinished().length > 0) await this.channel.retry(() => this.round(unfinished(), signal), signal)
    return deliveries.map(({ topic, partition, lastOffset }) => ({ topic, partition, lastOffset }))
  }

  /** Sends each partition's next batch. It ends only when every request has, so no batch is ever in flight twice. */
  private async round(deliveries: readonly Delivery[], signal?: AbortSignal): Promise<void> {
    const routed = await Promise.all(
      deliveries.map(async (delivery) => ({ delivery, leader: await this.cluster.leaders.of(delivery, signal) })),
    )
    const requests = groupBy(routed, ({ leader }) => leader.address).map(([address, led]) =>
      this.request(
        address,
        led.map(({ delivery }) => delivery),
        signal,
      ).catch((error: Error) => [error]),
    )
    const failures = (await Promise.all(requests)).flat()
    if (failures.length === 0) return
    for (const { topic } of deliveries) this.cluster.leaders.forget(topic)
    throw failures.find((failure) => !(failure instanceof Retry)) ?? failures[0]
  }

  private async request(address: string, led: readonly Delivery[], signal?: AbortSignal): Promise<Error[]> {
    const sent = new Map<string, TopicPartition & { bytes: Buffer; delivery: Delivery }>()
    let size = 0
    for (const delivery of led) {
      if (size >= REQUEST_BYTES) break
      const { topic, partition } = delivery
      delivery.sealed ??= this.sealNext(delivery)
      size += delivery.sealed.length
      sent.set(placeOf(delivery), { topic, partition, bytes: delivery.sealed, delivery })
    }
    const answers = await this.channel.send(address, produceCall(this.transactionalId, [...sent.values()]), signal)
    return answers.flatMap(({ code, baseOffset, ...place }) => {
      const batch = sent.get(placeOf(place))
      if (!batch) return []
      if (code !== ErrorCode.none) return [this.refusal(code, place, batch.bytes.length)]
      const { delivery } = batch
      delivery.lastOffset = baseOffset + delivery.parcel.batches[delivery.delivered++].count - 1
      releaseBatchBuffer(batch.bytes)
      delivery.sealed = undefined
      return []
    })
  }

  private sealNext(delivery: Delivery): Buffer {
    const batch = delivery.parcel.batches[delivery.delivered]
    const sequence = this.sequences.get(placeOf(delivery)) ?? 0
    this.sequences.set(placeOf(delivery), (sequence + batch.count) % SEQUENCE_WRAP)
    const stamp = { ...this.identity, sequence, transactional: this.transactionalId !== null }
    return seal(batch, delivery.parcel.output.compression, stamp)
  }

  private refusal(code: number, place: TopicPartition, size: number): Error {
    const { topic } = place
    if (code === ErrorCode.messageTooLarge || code === ErrorCode.recordListTooLarge)
      return new RecordTooLargeError(topic, size)
    const purpose = { action: `write to ${placeOf(place)}`, operation: 'Write', topic }
    return producerErrorOf(code, { ...purpose, 'transactional id': this.transactionalId ?? undefined })
  }
}
