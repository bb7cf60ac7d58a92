import { once } from 'node:events'
import { type AddressInfo, createServer } from 'node:net'
import { SimulatedKafka } from './cluster.js'
import { BrokerConnection } from './connection.js'

/** The simulated cluster on real ports and the real clock, so that one suite can run against it and against Kafka. */
export async function listen(brokers: number) {
  const servers = Array.from({ length: brokers }, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const kafka = new SimulatedKafka(servers.map((server) => (server.address() as AddressInfo).port))
  for (const [id, server] of servers.entries()) {
    server.on('connection', (socket) => {
      const peer = { send: (bytes: Buffer) => socket.write(bytes), close: () => socket.destroy() }
      const connection = new BrokerConnection(kafka, kafka.brokers[id], peer)
      socket.setNoDelay().on('data', (chunk) => connection.receive(chunk))
      for (const event of ['error', 'close']) socket.on(event, () => connection.close())
      if (kafka.brokers[id].isDown) connection.close()
    })
  }
  const close = () => {
    for (const [id, server] of servers.entries()) [kafka.kill(id), server.close()]
  }
  return { kafka, close }
}
