// `make kafka`: a broker for the user's own trials, until Ctrl-C.
import { TidemarkError } from '../../services/engine/diagnostics/errors.js'
import { startKafka } from '../kafka-broker.js'
import { canStartKafka, KAFKA_NEEDS } from './needs.js'

if (!canStartKafka()) throw new TidemarkError(KAFKA_NEEDS)
console.log('Starting Apache Kafka. The first time, Maven fetches it.')
const { brokers } = await startKafka({ port: Number(process.argv[2] ?? 9092) })
console.log(`Kafka is at ${brokers}. Ctrl-C stops it and deletes its data.`)
setInterval(() => {}, 2 ** 30)
