import { sleep, unlessAborted } from '../engine/concurrency/abort.js'
import { CancelledError } from '../engine/diagnostics/errors.js'
import type { Connection } from './connection.js'
import type { Call } from './protocol/wire.js'
import { ConnectionFailure, pauseAfter, Retry } from './retry.js'

const REQUEST_TIMEOUT_MS = 15_000

/** What a channel needs of its cluster. */
export interface Dialer {
  dial(address: string): Connection
  noteAnswer(address: string): void
  noteFailure(address: string): void
  /** Told of each retry, with the time at which the trouble began. */
  noteRetry(reason: Retry, since: number): void
  /** A quota bars a connection until then. */
  noteThrottle(address: string, until: number): void
  release(channel: BrokerConnections): void
}

/**
 * At most one connection to each broker, made on demand and replaced when it fails. A broker answers a connection's
 * requests in turn, so whatever may wait long, or must not be kept waiting, has a channel of its own.
 */
export class BrokerConnections {
  private readonly connections = new Map<string, Connection>()
  private readonly closing = new AbortController()
  readonly closed: AbortSignal = this.closing.signal

  constructor(private readonly dialer: Dialer) {}

  /** One attempt. */
  async send<T>(address: string, call: Call<T>, signal?: AbortSignal, timeoutMs = REQUEST_TIMEOUT_MS): Promise<T> {
    signal?.throwIfAborted()
    this.closed.throwIfAborted()
    // A request that is sent anyway would time out, and be repeated on a new connection at the quota's cost.
    const barredMs = (this.connections.get(address)?.throttledUntil ?? 0) - Date.now()
    if (barredMs > 0) await sleep(barredMs, [signal, this.closed])
    let connection = this.connections.get(address)
    if (!connection || connection.failure) {
      connection = this.dialer.dial(address)
      this.connections.set(address, connection)
    }
    try {
      const answer = await unlessAborted(connection.send(call, timeoutMs), [signal])
      this.dialer.noteAnswer(address)
      if (connection.throttledUntil > Date.now()) this.dialer.noteThrottle(address, connection.throttledUntil)
      return answer
    } catch (error) {
      this.closed.throwIfAborted()
      if (error instanceof ConnectionFailure) this.dialer.noteFailure(address)
      throw error
    }
  }

  /** When the last quota that barred one of its connections ends, or ended. */
  get throttledUntil(): number {
    return Math.max(0, ...[...this.connections.values()].map((connection) => connection.throttledUntil))
  }

  /** Repeats `attempt` for as long as it throws `Retry`, until the signal aborts or the channel is closed. */
  async retry<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const since = Date.now()
    for (let failures = 1; ; failures++) {
      try {
        return await attempt()
      } catch (error) {
        if (!(error instanceof Retry)) throw error
        this.dialer.noteRetry(error, since)
        await sleep(pauseAfter(failures, error), [signal, this.closed])
      }
    }
  }

  /** Ends every connection at once. What is under way rejects with a `CancelledError`. */
  close(): void {
    this.closing.abort(new CancelledError('The connection to Kafka was closed.'))
    for (const connection of this.connections.values()) connection.close()
    this.dialer.release(this)
  }
}
