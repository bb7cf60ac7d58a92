import { BatchSender, type Written } from './batch-sender.js'
import type { BrokerConnections } from './broker-connections.js'
import type { Cluster } from './cluster.js'
import { check } from './protocol/codes.js'
import { initProducerCall, NO_PRODUCER } from './protocol/produce.js'
import type { Outbox } from './records/outbox.js'

/** Writes with no transaction. Retries never double or reorder a record. */
export class IdempotentProducer {
  private readonly channel: BrokerConnections
  private sender?: BatchSender
  private last: Promise<Written[]> = Promise.resolve([])

  constructor(private readonly cluster: Cluster) {
    this.channel = cluster.channel()
  }

  /**
   * Empties the outbox before it returns its promise. Sends may overlap, and are written in the order of the calls.
   * Once one has failed all later ones fail too, so that no record follows a gap.
   */
  send(outbox: Outbox, signal?: AbortSignal): Promise<Written[]> {
    const parcels = outbox.drain()
    this.last = this.last.then(async () => {
      this.sender ??= await this.start(signal)
      return this.sender.send(parcels, signal)
    })
    return this.last
  }

  close(): void {
    this.channel.close()
  }

  private start(signal?: AbortSignal): Promise<BatchSender> {
    const call = initProducerCall(null, 2 ** 31 - 1, NO_PRODUCER)
    return this.channel.retry(async () => {
      const { code, ...identity } = await this.channel.send(this.cluster.anyBroker, call, signal)
      check(code, { action: 'give out a producer id', operation: 'Write on a topic, or IdempotentWrite' })
      return new BatchSender(this.cluster, this.channel, identity, null)
    }, signal)
  }
}
