import { sleep } from '../engine/concurrency/abort.js'
import { BatchSender, producerErrorOf, type Written } from './batch-sender.js'
import type { BrokerConnections } from './broker-connections.js'
import type { Cluster } from './cluster.js'
import { placeOf } from './config.js'
import { Coordinator } from './coordinator.js'
import { OutcomeUnknownError } from './errors.js'
import { ErrorCode, type Purpose } from './protocol/codes.js'
import { kafkajsCall } from './protocol/kafkajs.js'
import { initProducerCall, NO_PRODUCER, type ProducerIdentity } from './protocol/produce.js'
import { byTopic } from './protocol/wire.js'
import type { Outbox, Parcel } from './records/outbox.js'
import { ConnectionFailure } from './retry.js'

/** The hook is called before each of the first three, and `committed` after the last. */
export type CommitStep = 'addPartitions' | 'produce' | 'endTransaction' | 'committed'

export interface TransactionalOptions {
  readonly transactionalId: string
  /** How long an abandoned transaction can block readers, unless it is fenced sooner. */
  readonly transactionTimeoutMs?: number
  readonly onStep?: (step: CommitStep) => void | Promise<void>
}

/** Long enough for a commit to outlast a broker's death, which takes a cluster about 12 s to get over. */
const TRANSACTION_TIMEOUT_MS = 20_000

interface Added {
  readonly errors: readonly { topic: string; partitionErrors: readonly { partition: number; errorCode: number }[] }[]
}

interface Ready {
  readonly sender: BatchSender
  readonly needsNewEpoch: boolean
  /** The partitions of the open transaction. */
  readonly added: Set<string>
}

/** Commits outboxes, each whole or not at all, on connections of its own. One call at a time. */
export class TransactionalProducer {
  private readonly channel: BrokerConnections
  /** Apart from the one for records, which a quota may bar for longer than a transaction may stay open. */
  private readonly coordinatorChannel: BrokerConnections
  private readonly coordinator: Coordinator
  /** Present only between a call that succeeded and the next call, so any failure bars further commits. */
  private ready?: Ready

  constructor(
    private readonly cluster: Cluster,
    private readonly options: TransactionalOptions,
  ) {
    this.channel = cluster.channel()
    this.coordinatorChannel = cluster.channel()
    this.coordinator = new Coordinator(
      cluster,
      this.coordinatorChannel,
      'transactional id',
      options.transactionalId,
      'Write',
    )
  }

  /** Shuts out every earlier holder of the id. When it returns, their last transaction has been committed or aborted. */
  async fence(signal?: AbortSignal): Promise<void> {
    this.ready = undefined
    this.ready = { sender: await this.newEpoch(NO_PRODUCER, signal), needsNewEpoch: false, added: new Set() }
  }

  /**
   * Empties the outbox before it returns its promise, and commits what was in it. Outages are waited out.
   * After any rejection, an abort included, the outcome is for the log to tell, and `fence` must come next.
   */
  async commit(outbox: Outbox, signal?: AbortSignal): Promise<Written[]> {
    const { onStep } = this.options
    const { written, sender, added } = await this.send(outbox, signal)
    if (added.size === 0) return written
    this.ready = undefined
    await onStep?.('endTransaction')
    const needsNewEpoch = await this.endTransaction(sender.identity, signal)
    await onStep?.('committed')
    this.ready = { sender, needsNewEpoch, added: new Set() }
    return written
  }

  /** As `commit`, but the transaction stays open, for more than one outbox can hold. */
  async write(outbox: Outbox, signal?: AbortSignal): Promise<void> {
    await this.send(outbox, signal)
  }

  /** When the last quota that barred it ends, or ended, by `Date.now()`. */
  get throttledUntil(): number {
    return this.channel.throttledUntil
  }

  /** A transaction that opens before this resolves would spend its time waiting. */
  async unthrottled(signal?: AbortSignal): Promise<void> {
    if (this.throttledUntil > Date.now()) await sleep(this.throttledUntil - Date.now(), [signal, this.channel.closed])
  }

  private async send(outbox: Outbox, signal?: AbortSignal): Promise<Ready & { readonly written: Written[] }> {
    const { ready, options } = this
    if (!ready) {
      throw new OutcomeUnknownError(
        `Transactional id "${options.transactionalId}" cannot commit: it has not fenced, or its last commit did not finish.`,
      )
    }
    const parcels = outbox.drain()
    if (parcels.length === 0) return { ...ready, written: [] }
    this.ready = undefined
    const { added } = ready
    const sender = ready.needsNewEpoch ? await this.newEpoch(ready.sender.identity, signal) : ready.sender
    const keyOf = ({ output, partition }: Parcel): string => placeOf({ topic: output.name, partition })
    const fresh = parcels.filter((parcel) => !added.has(keyOf(parcel)))
    await options.onStep?.('addPartitions')
    if (fresh.length > 0) await this.addPartitions(sender.identity, fresh, signal)
    for (const parcel of fresh) added.add(keyOf(parcel))
    await options.onStep?.('produce')
    const written = await sender.send(parcels, signal)
    this.ready = { sender, needsNewEpoch: false, added }
    return { ...this.ready, written }
  }

  /** An open transaction stays open until the next fence, or its timeout. */
  close(): void {
    this.channel.close()
    this.coordinatorChannel.close()
  }

  private newEpoch(current: ProducerIdentity, signal?: AbortSignal): Promise<BatchSender> {
    const { transactionalId, transactionTimeoutMs = TRANSACTION_TIMEOUT_MS } = this.options
    return this.coordinator.retry(async (send) => {
      const { code, ...identity } = await send(initProducerCall(transactionalId, transactionTimeoutMs, current))
      if (code !== ErrorCode.none) throw producerErrorOf(code, this.purpose('start'))
      return new BatchSender(this.cluster, this.channel, identity, transactionalId)
    }, signal)
  }

  private async addPartitions(
    identity: ProducerIdentity,
    parcels: readonly Parcel[],
    signal?: AbortSignal,
  ): Promise<void> {
    const places = parcels.map(({ output, partition }) => ({ topic: output.name, topicId: output.id, partition }))
    const topics = byTopic(places).map(([topic, own]) => ({ topic, partitions: own.map((each) => each.partition) }))
    const { transactionalId } = this.options
    const call = await kafkajsCall<Added>('AddPartitionsToTxn', 1, { transactionalId, ...identity, topics })
    await this.coordinator.retry(async (send) => {
      for (const { topic, partitionErrors } of (await send(call)).errors) {
        for (const { partition, errorCode } of partitionErrors) {
          // "Not attempted" means that another partition in the answer holds the cause.
          if (errorCode === ErrorCode.none || errorCode === ErrorCode.operationNotAttempted) continue
          if (errorCode === ErrorCode.unknownTopicOrPartition) {
            // This throws once the topic is surely gone.
            this.cluster.leaders.forget(topic)
            await this.cluster.leaders.of({ topic, partition }, signal)
          }
          throw producerErrorOf(errorCode, { ...this.purpose(`add topic "${topic}" to a transaction of`), topic })
        }
      }
    }, signal)
  }

  /**
   * Resolves to whether a request went unanswered. Such a request may still be on its way, and would commit the next
   * transaction half written if that had the same epoch.
   */
  private async endTransaction(identity: ProducerIdentity, signal?: AbortSignal): Promise<boolean> {
    const fields = { transactionalId: this.options.transactionalId, ...identity, transactionResult: true }
    const call = await kafkajsCall<{ errorCode: number }>('EndTxn', 1, fields)
    let unanswered = false
    await this.coordinator.retry(async (send) => {
      const { errorCode } = await send(call).catch((error) => {
        unanswered ||= error instanceof ConnectionFailure
        throw error
      })
      if (errorCode !== ErrorCode.none) throw producerErrorOf(errorCode, this.purpose('commit for'))
    }, signal)
    return unanswered
  }

  private purpose(verb: string): Purpose {
    const id = this.options.transactionalId
    return { action: `${verb} transactional id "${id}"`, operation: 'Write', 'transactional id': id }
  }
}
