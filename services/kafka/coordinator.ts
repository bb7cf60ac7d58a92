import type { BrokerConnections } from './broker-connections.js'
import type { Cluster } from './cluster.js'
import { check, type Purpose } from './protocol/codes.js'
import { kafkajsCall } from './protocol/kafkajs.js'
import type { Call } from './protocol/wire.js'
import { Retry } from './retry.js'

interface Found {
  readonly errorCode: number
  readonly coordinator: { readonly host: string; readonly port: number }
}

export type Send = <T>(call: Call<T>, timeoutMs?: number) => Promise<T>

/** The broker that looks after one group or transactional id. It is looked up once, and again after a failure. */
export class Coordinator {
  private address?: string

  constructor(
    private readonly cluster: Cluster,
    private readonly channel: BrokerConnections,
    private readonly kind: 'group' | 'transactional id',
    private readonly id: string,
    /** The permission to name if the lookup is denied. Each implies Describe, which is all that the lookup needs. */
    private readonly operation: 'Describe' | 'Read' | 'Write',
  ) {}

  /** Repeats `attempt` for as long as it throws `Retry`. */
  retry<T>(attempt: (send: Send) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.channel.retry(async () => {
      const address = this.address ?? (await this.find(signal))
      this.address = address
      try {
        return await attempt((call, timeoutMs) => this.channel.send(address, call, signal, timeoutMs))
      } catch (error) {
        if (error instanceof Retry && !error.sameBroker) this.address = undefined
        throw error
      }
    }, signal)
  }

  /** The next request looks it up again. */
  forget(): void {
    this.address = undefined
  }

  private async find(signal?: AbortSignal): Promise<string> {
    const fields = { groupId: this.id, coordinatorType: this.kind === 'group' ? 0 : 1 }
    const call = await kafkajsCall<Found>('GroupCoordinator', 2, fields)
    const { errorCode, coordinator } = await this.cluster.lookup(call, signal)
    const action = `name the coordinator of ${this.kind} "${this.id}"`
    const purpose: Purpose = { action, operation: this.operation, [this.kind]: this.id }
    check(errorCode, purpose)
    return `${coordinator.host}:${coordinator.port}`
  }
}
