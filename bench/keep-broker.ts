/** `make bench-kafka`: a broker that outlives a benchmark, so that the next one finds its input topics filled. */
import { startBroker } from './broker.js'

const { brokers, nodes } = await startBroker(Number(process.argv[2] ?? 9092))
console.log(`Run make bench BROKERS=${brokers} BROKER_PID=${nodes[0].pid}. Ctrl-C stops Kafka and deletes its data.`)
setInterval(() => {}, 2 ** 30)
