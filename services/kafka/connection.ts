import net, { type Socket } from 'node:net'
import { type ConnectionOptions, connect as connectWithTls } from 'node:tls'
import { messageOf } from '../engine/diagnostics/errors.js'
import { DEFAULT_CLIENT_ID, type KafkaConfig, tlsFor } from './config.js'
import { type ApiVersions, KafkajsConnection, type SaslExchange, silentLogger } from './protocol/kafkajs.js'
import { type Call, WireWriter } from './protocol/wire.js'
import { frameReader } from './response-frames.js'
import { ConnectionFailure } from './retry.js'
import type { Login } from './sasl.js'

const OPEN_TIMEOUT_MS = 5000
const KEEP_ALIVE_MS = 60_000
const TICKS = 10
const METADATA_API = 3

const CHECK_ADDRESS = 'Check --brokers, and that Kafka is running there.'
const CHECK_LISTENER = 'Check that this is a Kafka port, and whether it needs --tls, --tls-cert or --sasl-mechanism.'
const CHECK_IMPLIED_TLS =
  'A login to another machine uses TLS. If that port has none, and the network is safe, add --no-tls.'

const apiVersionsCall: Call<ApiVersions> = new WireWriter().call(18, 2, (answer) =>
  Object.fromEntries(
    answer.skip(2).array(() => [answer.int16(), { minVersion: answer.int16(), maxVersion: answer.int16() }]),
  ),
)

/** kafkajs sends and gives SASL's bytes with their length before them. */
function exchanger({ saslAuthenticate }: SaslExchange): (message: Uint8Array) => Promise<Buffer> {
  return (message) =>
    saslAuthenticate({
      request: { encode: () => Buffer.concat(new WireWriter().bytes(Buffer.from(message)).finish()) },
      response: { decode: (bytes) => bytes, parse: (bytes) => bytes.subarray(4) },
    })
}

/**
 * One socket to one broker, logged in. Any failure ends it for good, as after a timeout nothing is known about what the broker will still do.
 */
export class Connection {
  /** Resolves once it is logged in. */
  readonly opened: Promise<void>
  versions: ApiVersions = {}
  failure?: ConnectionFailure
  /** Until then, by `Date.now()`, the broker reads nothing from it, as a quota is used up. */
  throttledUntil = 0
  private readonly inner: KafkajsConnection
  private readonly clientId: Buffer
  private readonly impliesTls: boolean
  private socket?: Socket
  private isOpen = false
  private rejectOpening: (failure: Error) => void = () => {}

  constructor(
    readonly address: string,
    private readonly config: KafkaConfig,
    private readonly login?: Login,
  ) {
    const colon = address.lastIndexOf(':')
    const host = address.slice(0, colon).replace(/^\[|\]$/g, '')
    const tls = tlsFor(config, host)
    this.impliesTls = tls !== undefined && !config.tls
    const clientId = config.clientId ?? DEFAULT_CLIENT_ID
    this.clientId = Buffer.concat(new WireWriter().string(clientId).finish())
    const port = Number(address.slice(colon + 1))
    const authenticationProvider =
      login?.authenticate &&
      ((steps: SaslExchange) => ({
        authenticate: () => login.authenticate?.({ host, port, exchange: exchanger(steps) }),
      }))
    this.inner = new KafkajsConnection({
      host,
      port,
      clientId,
      sasl: config.sasl && { ...config.sasl, mechanism: login?.mechanism, authenticationProvider },
      logger: silentLogger,
      socketFactory: ({ onConnect }: { onConnect: () => void }) =>
        this.watch(this.openSocket(host, port, tls, onConnect)),
      // Our own timers come first. kafkajs's check of requests would wake ten times a second.
      connectionTimeout: 100 * OPEN_TIMEOUT_MS,
      enforceRequestTimeout: false,
    })
    // Nothing ever waits in its queue, and this check would run every millisecond for ever.
    this.inner.requestQueue.scheduleCheckPendingRequests = () => {}
    this.opened = new Promise((resolve, reject) => {
      this.rejectOpening = reject
      this.within(OPEN_TIMEOUT_MS, this.open()).then(resolve, reject)
    })
  }

  /** On an open connection the request is written before this returns, so the broker works while the caller does. */
  async send<T>(call: Call<T>, timeoutMs: number): Promise<T> {
    if (!this.isOpen) await this.opened
    if (this.config.sasl && !this.failure && !this.inner.isAuthenticated()) {
      await this.within(OPEN_TIMEOUT_MS, this.logIn())
    }
    return this.within(timeoutMs, this.exchange(call))
  }

  close(): void {
    this.fail(`The connection to ${this.address} was closed`, '')
  }

  private async open(): Promise<void> {
    await this.inner.connect()
    this.versions = await this.exchange(apiVersionsCall)
    if ((this.versions[METADATA_API]?.maxVersion ?? 0) < 10) {
      throw this.fail(`The broker at ${this.address} is too old`, 'Tidemark needs Kafka 3.0 or later.')
    }
    this.inner.setVersions(this.versions)
    this.inner.setSupportAuthenticationProtocol(true)
    if (this.config.sasl) await this.logIn()
    this.isOpen = true
  }

  private async logIn(): Promise<void> {
    try {
      await this.inner.authenticate()
      // A fixed margin can exceed a short session, and Kafka hangs up on more than one login a second.
      this.inner.reauthenticationThreshold = Math.ceil(this.inner.sessionLifetime.toNumber() / 5)
    } catch (error) {
      if (error instanceof ConnectionFailure) throw this.fail(error.message, error.advice)
      throw this.fail(`Kafka at ${this.address} refused the login (${messageOf(error)})`, this.login?.advice ?? '')
    }
  }

  /** Writes past kafkajs's `send`, which would copy a request's body twice. */
  private async exchange<T>({ apiKey, apiVersion, body, decode, throttleOf }: Call<T>): Promise<T> {
    const socket = this.socket
    if (this.failure || !socket) throw this.failure
    const correlationId = this.inner.nextCorrelationId()
    const size = body.reduce((sum, chunk) => sum + chunk.length, 8 + this.clientId.length)
    const header = Buffer.allocUnsafe(12)
    header.writeInt32BE(size, 0)
    header.writeInt16BE(apiKey, 4)
    header.writeInt16BE(apiVersion, 6)
    header.writeInt32BE(correlationId, 8)
    const sendRequest = (): void => {
      socket.cork()
      for (const chunk of [header, this.clientId, ...body]) socket.write(chunk)
      socket.uncork()
    }
    const { payload } = await new Promise<{ payload: Buffer }>((resolve, reject) =>
      this.inner.requestQueue.push({ entry: { correlationId, resolve, reject }, expectResponse: true, sendRequest }),
    )
    const throttleMs = throttleOf?.(payload) ?? 0
    if (throttleMs > 0) this.throttledUntil = Date.now() + throttleMs
    return decode(payload)
  }

  private async within<T>(timeoutMs: number, work: Promise<T>): Promise<T> {
    let lastLook: NodeJS.Immediate | undefined
    const giveUp = (): unknown =>
      this.fail(`Kafka at ${this.address} gave no answer in ${Math.round(timeoutMs / 1000)} s`, CHECK_ADDRESS)
    // Counted in ticks, so that a long synchronous step of our own uses up only one: opening takes several exchanges.
    let ticks = 0
    const timer = setInterval(() => {
      // Timers run before sockets are read, so the answer may well be there.
      if (++ticks === TICKS) lastLook = setImmediate(giveUp)
    }, timeoutMs / TICKS)
    try {
      return await work
    } catch (error) {
      throw this.fail(`Cannot talk to Kafka at ${this.address} (${messageOf(error)})`, CHECK_LISTENER)
    } finally {
      clearInterval(timer)
      clearImmediate(lastLook)
    }
  }

  private openSocket(host: string, port: number, tls: ConnectionOptions | undefined, onConnect: () => void): Socket {
    const onread = frameReader({
      onAnswer: (correlationId, payload) => this.inner.requestQueue.fulfillRequest({ correlationId, payload }),
      onMalformed: () => this.fail(`The server at ${this.address} does not speak Kafka's protocol`, CHECK_LISTENER),
    })
    const place = { host, port, onread }
    if (tls === undefined) return net.connect(place, onConnect)
    const servername = net.isIP(host) ? undefined : host
    // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot switch the check off.
    return connectWithTls({ ...place, servername, ...tls, rejectUnauthorized: true }, onConnect)
  }

  private watch(socket: Socket): Socket {
    this.socket = socket
    const closed = (): unknown => this.fail(`Kafka at ${this.address} closed the connection`, CHECK_LISTENER)
    return socket
      .setNoDelay(true)
      .setKeepAlive(true, KEEP_ALIVE_MS)
      .on('end', closed)
      .on('close', closed)
      .on('error', ({ code = '', message, reason }: NodeJS.ErrnoException & { reason?: string }) => {
        if (/^ERR_SSL|^EPROTO|^ECONNRESET|^EPIPE/.test(code)) {
          this.fail(`Kafka at ${this.address} broke off the connection (${reason ?? code})`, CHECK_LISTENER)
        } else if (/CERT|SIGNATURE|ISSUER/.test(code)) {
          const advice = 'Give its authority with --tls-ca, and use a host name that the certificate lists.'
          this.fail(`The certificate of Kafka at ${this.address} is not trusted (${reason ?? message})`, advice)
        } else {
          this.fail(`Cannot reach Kafka at ${this.address} (${code || message})`, CHECK_ADDRESS)
        }
      })
  }

  /** The first failure is the cause; the rest follow from it. */
  private fail(message: string, advice: string): ConnectionFailure {
    if (this.failure) return this.failure
    const isHandshake = this.impliesTls && this.versions[METADATA_API] === undefined
    this.failure = new ConnectionFailure(message, isHandshake && advice === CHECK_LISTENER ? CHECK_IMPLIED_TLS : advice)
    this.inner.rejectRequests(this.failure)
    this.rejectOpening(this.failure)
    // With an error, since only that makes kafkajs clear its connection timer.
    this.socket?.destroy(this.failure)
    return this.failure
  }
}
