import { TidemarkError } from '../engine/diagnostics/errors.js'
import { type Log, silentLog } from '../engine/diagnostics/log.js'
import { BrokerConnections, type Dialer } from './broker-connections.js'
import { DEFAULT_CLIENT_ID, type KafkaConfig } from './config.js'
import { Connection } from './connection.js'
import { type CheckedMetadata, gatherMetadata, newestOf, withoutFenced } from './cross-checked-metadata.js'
import { Leaders } from './leaders.js'
import { FETCH_API } from './protocol/fetch.js'
import { type Metadata, metadataCall } from './protocol/metadata.js'
import type { Call } from './protocol/wire.js'
import { ConnectionFailure, type Retry } from './retry.js'
import { type Login, loginOf } from './sasl.js'

const METADATA_TIMEOUT_MS = 5000
const WARN_AFTER_MS = 2000
const WARN_EVERY_MS = 10_000
const WARN_OF_QUOTA_EVERY_MS = 60_000

export interface ConnectOptions {
  readonly log?: Log
  /** Cancels the connecting only. */
  readonly signal?: AbortSignal
}

/** One thread's way to a Kafka cluster. Admins, fetchers, producers and members are made on it, and end with it. */
export class Cluster implements Dialer {
  readonly leaders: Leaders
  /** For short requests. */
  readonly shared: BrokerConnections
  /** For requests that wait for every replica, and that nothing else should wait for. */
  readonly background: BrokerConnections
  /** When the last quota that barred a connection ends, or ended. */
  throttledUntil = 0
  /** Whether every broker met so far can fetch by topic id. */
  fetchesById = true
  private readonly channels = new Set<BrokerConnections>()
  /** Apart from `shared`, where a change to topics can hold up the queue. */
  private readonly lookups: BrokerConnections
  private brokers = new Map<number, string>()
  /** Where to ask for metadata. An address that fails goes to the back. */
  private candidates: readonly string[]
  private readonly failing = new Set<string>()
  private warnedAt = 0
  private warnedOfQuotaAt = 0
  private warnedOfOutage = false
  private isClosed = false

  private constructor(
    readonly config: KafkaConfig,
    readonly log: Log,
    private readonly login: Login | undefined,
  ) {
    this.candidates = config.brokers
    this.shared = this.channel()
    this.background = this.channel()
    this.lookups = this.channel()
    this.leaders = new Leaders(this)
  }

  /** Tries once, so that a wrong address or login is told within seconds. From then on every outage is waited out. */
  static async connect(config: KafkaConfig, { log = silentLog, signal }: ConnectOptions = {}): Promise<Cluster> {
    const login = await loginOf(config)
    const cluster = new Cluster(config, log, login)
    if (config.tls === false && (login?.mechanism === 'plain' || login?.mechanism === 'oauthbearer')) {
      log.warn({}, `With --no-tls, a ${login.mechanism} login can be read by anyone on the network path to Kafka.`)
    }
    const askAny = (addresses: readonly string[]): Promise<Metadata> =>
      Promise.any(addresses.map((address) => cluster.askForMetadata(address, [], signal)))
    try {
      const { brokers } = await askAny(config.brokers)
      const advertised = brokers.map((broker) => broker.address)
      if (advertised.length > 0 && !advertised.some((address) => config.brokers.includes(address))) {
        await askAny(advertised).catch(({ errors: [failure] }: AggregateError) => {
          const advice = `${config.brokers[0]} answers, but sends clients there. Check the brokers' advertised.listeners.`
          throw new TidemarkError(`${failure.message}. ${advice}`)
        })
      }
      return cluster
    } catch (error) {
      cluster.close()
      signal?.throwIfAborted()
      const failure = error instanceof AggregateError ? error.errors[0] : error
      throw failure instanceof ConnectionFailure ? new TidemarkError(`${failure.message}. ${failure.advice}`) : failure
    }
  }

  /** False while the last request to each of the brokers has failed. */
  get connected(): boolean {
    return !this.isClosed && [...this.brokers.values()].some((address) => !this.failing.has(address))
  }

  /** Ends every connection and timer of everything made on this cluster. */
  close(): void {
    this.isClosed = true
    this.login?.close?.()
    for (const channel of this.channels) channel.close()
  }

  // The rest is for this layer's own use.

  channel(): BrokerConnections {
    const channel = new BrokerConnections(this)
    this.channels.add(channel)
    if (this.isClosed) channel.close()
    return channel
  }

  /** The broker that last answered. */
  get anyBroker(): string {
    return this.candidates[0]
  }

  /** One attempt. It asks two brokers where there are two, and takes the newer word. */
  async metadata(topics: readonly string[] | null, signal?: AbortSignal): Promise<CheckedMetadata> {
    // A configured address may be another name for any broker, so it comes after them all.
    const advertised = new Set(this.brokers.values())
    const addresses = this.candidates.toSorted((a, b) => Number(advertised.has(b)) - Number(advertised.has(a)))
    const ask = (address: string): Promise<Metadata> => this.lookup(metadataCall(topics), signal, address)
    const answers = await gatherMetadata(addresses, advertised.size > 1 ? 2 : 1, ask)
    const current = withoutFenced(answers)
    const metadata = newestOf(current)
    this.learnBrokers(
      metadata,
      current.map(({ address }) => address),
    )
    return { ...metadata, isConfirmed: answers.length > 1 }
  }

  /** One attempt, for a question that any broker can answer at once. */
  lookup<T>(call: Call<T>, signal?: AbortSignal, address = this.anyBroker): Promise<T> {
    return this.lookups.send(address, call, signal, METADATA_TIMEOUT_MS)
  }

  addressOf(broker: number): string | undefined {
    return this.brokers.get(broker)
  }

  private async askForMetadata(address: string, topics: readonly string[], signal?: AbortSignal): Promise<Metadata> {
    const metadata = await this.lookup(metadataCall(topics), signal, address)
    this.learnBrokers(metadata, [address])
    return metadata
  }

  private learnBrokers({ brokers }: Metadata, answering: readonly string[]): void {
    if (brokers.length > 0) this.brokers = new Map(brokers.map((each) => [each.id, each.address]))
    // The configured addresses stay, for the day when every broker has moved.
    const known = new Set([...this.brokers.values(), ...this.config.brokers])
    this.candidates = [...new Set([...answering, ...this.candidates.filter((each) => known.has(each)), ...known])]
  }

  dial(address: string): Connection {
    const connection = new Connection(address, this.config, this.login)
    connection.opened.then(
      () => {
        if ((connection.versions[FETCH_API]?.maxVersion ?? 0) < 13) this.fetchesById = false
      },
      () => {},
    )
    return connection
  }

  noteAnswer(address: string): void {
    if (!this.failing.delete(address) || !this.warnedOfOutage) return
    this.warnedOfOutage = false
    this.log.info({ broker: address }, `Kafka at ${address} answers again.`)
  }

  noteFailure(address: string): void {
    this.failing.add(address)
    if (address === this.anyBroker) this.askAnother()
  }

  private askAnother(): void {
    this.candidates = [...this.candidates.slice(1), this.anyBroker]
  }

  noteRetry(reason: Retry, since: number): void {
    const now = Date.now()
    if (now - since < WARN_AFTER_MS || now - this.warnedAt < WARN_EVERY_MS) return
    this.warnedAt = now
    // Both brokers that are asked may be cut off from the controller.
    this.askAnother()
    this.warnedOfOutage ||= reason instanceof ConnectionFailure
    this.log.warn({ waitedMs: now - since, connected: this.connected }, `${reason.message}. Still trying.`)
  }

  noteThrottle(address: string, until: number): void {
    const now = Date.now()
    this.throttledUntil = Math.max(this.throttledUntil, until)
    if (now - this.warnedOfQuotaAt < WARN_OF_QUOTA_EVERY_MS) return
    this.warnedOfQuotaAt = now
    this.log.warn(
      { broker: address, throttledMs: until - now },
      `Kafka at ${address} throttles client "${this.config.clientId ?? DEFAULT_CLIENT_ID}", which has used up its quota. It goes on at the rate allowed.`,
    )
  }

  release(channel: BrokerConnections): void {
    this.channels.delete(channel)
  }
}
