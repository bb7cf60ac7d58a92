// vitest's global set-up. Test files run in processes of their own, so they ask here for the one broker that they share,
// and a run in which none asks starts none.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'

export default async function setup() {
  let broker: Promise<KafkaBroker> | undefined
  const server = createServer((_, response) => {
    broker ??= startKafka({ fastCompaction: true })
    broker.then(
      ({ brokers }) => response.end(brokers),
      (error) => response.writeHead(500).end(String(error)),
    )
  }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  process.env.SHARED_KAFKA_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  return async () => {
    server.close()
    server.closeAllConnections()
    await (await broker?.catch(() => undefined))?.stop()
  }
}
