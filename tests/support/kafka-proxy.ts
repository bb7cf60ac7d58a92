import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

/**
 * What to do with a request. `hold` keeps it from the broker until `release`; `dropAnswer` lets the broker carry it out;
 * `halfAnswer` passes on half of what it says. Those and `dropRequest` cut the client's connection; `silence` leaves it open.
 */
export type Fault = 'pass' | 'silence' | 'dropRequest' | 'hold' | 'dropAnswer' | 'halfAnswer'

export const Api = {
  produce: 0,
  fetch: 1,
  metadata: 3,
  findCoordinator: 10,
  heartbeat: 12,
  initProducerId: 22,
  addPartitions: 24,
  endTxn: 26,
}

export interface KafkaProxy {
  readonly brokers: string
  faultFor(apiKey: number): Fault
  /** Sends the held requests, and resolves when the broker has answered them. */
  release(): Promise<void>
  cutAll(): void
  close(): void
}

function onFrames(socket: Socket, handle: (frame: Buffer) => void): void {
  let pending = Buffer.alloc(0)
  socket.on('data', (chunk) => {
    pending = Buffer.concat([pending, chunk])
    while (pending.length >= 4 && pending.length >= 4 + pending.readInt32BE(0)) {
      const frame = pending.subarray(0, 4 + pending.readInt32BE(0))
      pending = pending.subarray(frame.length)
      handle(frame)
    }
  })
}

const addressOf = (port: number) => Buffer.concat([Buffer.from('127.0.0.1'), Buffer.of(0, 0, port >> 8, port & 0xff)])

/** Stands in front of each of some plain brokers, and puts its own ports in the answers that name theirs. */
export async function startProxy(brokers: string): Promise<KafkaProxy> {
  const brokerPorts = brokers.split(',').map((broker) => Number(broker.split(':')[1]))
  const sockets = new Set<Socket>()
  const held: { frame: Buffer; brokerPort: number }[] = []
  const serve = (client: Socket, brokerPort: number) => {
    const upstream = connect(brokerPort, '127.0.0.1')
    const asked: { apiKey: number; fault: Fault }[] = []
    for (const [socket, other] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket.setNoDelay())
      socket.on('error', () => other.destroy())
      socket.on('close', () => sockets.delete(socket) && other.destroy())
    }
    onFrames(client, (frame) => {
      const apiKey = frame.readInt16BE(4)
      const fault = proxy.faultFor(apiKey)
      if (fault === 'silence') return
      if (fault === 'hold') held.push({ frame, brokerPort })
      if (fault === 'hold' || fault === 'dropRequest') return client.destroy()
      asked.push({ apiKey, fault })
      upstream.write(frame)
    })
    onFrames(upstream, (frame) => {
      const { apiKey, fault } = asked.shift()!
      for (const [index, port] of apiKey === Api.metadata || apiKey === Api.findCoordinator ? ports.entries() : []) {
        const at = frame.indexOf(addressOf(brokerPorts[index]))
        if (at >= 0) frame.set(addressOf(port), at)
      }
      if (fault === 'pass') client.write(frame)
      else client.write(frame.subarray(0, fault === 'halfAnswer' ? frame.length >> 1 : 0), () => client.destroy())
    })
  }
  const servers = brokerPorts.map((port) => createServer((client) => serve(client, port)).listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => (server.address() as AddressInfo).port)
  const proxy: KafkaProxy = {
    brokers: ports.map((port) => `127.0.0.1:${port}`).join(','),
    faultFor: () => 'pass',
    async release() {
      for (const { frame, brokerPort } of held.splice(0)) {
        const socket = connect(brokerPort, '127.0.0.1', () => socket.write(frame))
        await once(socket, 'data')
        socket.destroy()
      }
    },
    cutAll() {
      for (const socket of sockets) socket.destroy()
    },
    close() {
      for (const server of servers) server.close()
      proxy.cutAll()
    },
  }
  return proxy
}
