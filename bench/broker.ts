/** The benchmark's broker. */
import kafkajs from 'kafkajs'
import { type KafkaBroker, startKafka } from '../dev/kafka-broker.js'

export const stockClient = (brokers: string): kafkajs.Kafka =>
  new kafkajs.Kafka({ brokers: brokers.split(','), logLevel: kafkajs.logLevel.NOTHING, retry: { retries: 10 } })

export async function startBroker(port?: number): Promise<KafkaBroker> {
  // A finished run's topics go soon, so that the next run does not wait while they are written to the disk. The broker also looks for
  // such topics at this interval, and at 0 that takes a twentieth of a core.
  const broker = await startKafka({ port, tunedFor: 'throughput', settings: { 'log.segment.delete.delay.ms': 500 } })
  // A new broker makes its coordinators' topics when they are first asked for, and no engine should pay for that.
  const client = stockClient(broker.brokers)
  const [producer, admin] = [client.producer({ transactionalId: 'bench-warm-up' }), client.admin()]
  await producer.connect()
  await (await producer.transaction()).abort()
  await admin.describeGroups(['bench-warm-up'])
  await Promise.all([producer.disconnect(), admin.disconnect()])
  return broker
}
