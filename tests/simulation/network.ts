/** Sockets to the simulated brokers. This is the seam: all of our Kafka layer runs above it, and kafkajs's connections too. */
import { EventEmitter } from 'node:events'
import net, { type OnReadOpts } from 'node:net'
import type { Clock, Process } from './clock.js'
import type { Broker, SimulatedKafka } from './kafka/cluster.js'
import { type ApiName, BrokerConnection, type Fate } from './kafka/connection.js'

export interface Arrival {
  api: ApiName
  frame: Buffer
  from: Process
  broker: Broker
}

export class Network {
  /** Told of each request as a broker takes it up. */
  onRequest = (_arrival: Arrival): Fate | undefined => undefined
  latencyMs = () => 0.1 + Math.random()

  constructor(
    readonly clock: Clock,
    readonly kafka: SimulatedKafka,
  ) {}

  /** Gives what undoes it. */
  install() {
    const { connect } = net
    const fake = ({ port, onread }: { port: number; onread?: OnReadOpts }, onConnect: () => void) =>
      new Socket(this, this.kafka.brokers.find((broker) => broker.port === port)!, onConnect, onread)
    Object.assign(net, { connect: fake })
    return () => Object.assign(net, { connect })
  }
}

/** Events in one direction, which keep their order. */
function pipe({ clock, latencyMs }: Network, to: Process) {
  let last = 0
  return (run: () => void) => {
    last = Math.max(last + 0.001, clock.elapsed + latencyMs())
    clock.schedule(last - clock.elapsed, run, to)
  }
}

/** As a socket does with that option. */
export function readInto({ buffer, callback }: OnReadOpts, bytes: Buffer) {
  for (let at = 0; at < bytes.length; ) {
    const room = (buffer as () => Buffer)()
    const count = bytes.copy(room, 0, at)
    at += count
    callback(count, room)
  }
}

class Socket extends EventEmitter {
  private readonly owner: Process
  private readonly toBroker: (run: () => void) => void
  private connection?: BrokerConnection
  private corked: Uint8Array[] = []
  private isDestroyed = false

  constructor(network: Network, broker: Broker, onConnect: () => void, onread?: OnReadOpts) {
    super()
    const from = network.clock.current
    const toClient = pipe(network, from)
    const tell = (event: string, detail?: unknown) => toClient(() => this.isDestroyed || this.emit(event, detail))
    this.owner = from
    this.toBroker = pipe(network, network.clock.outside)
    from.sockets.add(this)
    this.once('connect', onConnect)
    if (onread) this.on('data', (bytes) => readInto(onread, bytes))
    this.toBroker(() => {
      if (broker.isDown) return tell('error', Object.assign(new Error('refused'), { code: 'ECONNREFUSED' }))
      this.connection = new BrokerConnection(network.kafka, broker, {
        send: (bytes) => tell('data', Buffer.from(bytes)),
        close: () => tell('close'),
        fateOf: (api, frame) => network.onRequest({ api, frame, from, broker }),
      })
      tell('connect')
    })
  }

  setNoDelay = () => this
  setKeepAlive = () => this
  unref = () => this
  cork() {}
  end = () => this.cut()

  write(chunk: Uint8Array) {
    this.corked.push(chunk)
  }

  uncork() {
    const bytes = Buffer.concat(this.corked.splice(0))
    if (!this.isDestroyed) this.toBroker(() => this.connection?.receive(bytes))
  }

  destroy(error?: Error) {
    if (this.isDestroyed) return
    this.cut()
    if (error) setImmediate(() => this.emit('error', error))
  }

  /** What was written before still arrives. */
  cut() {
    this.isDestroyed = true
    this.owner.sockets.delete(this)
    this.toBroker(() => this.connection?.close())
  }
}
