// What a Node team starts from: kafkajs and avsc as they come, decoding each record and doing nothing with it.
import { readFileSync } from 'node:fs'
import avsc from 'avsc'
import kafkajs from 'kafkajs'

const [brokers, groupId, topic] = process.argv.slice(2)
const SINGLE_OBJECT_HEADER = 10
const Trade = avsc.Type.forSchema(JSON.parse(readFileSync('schemas/trade.avsc', 'utf8')))
const consumer = new kafkajs.Kafka({ brokers: [brokers], logLevel: kafkajs.logLevel.ERROR }).consumer({ groupId })
await consumer.subscribe({ topic, fromBeginning: true })
await consumer.run({
  eachBatch: async ({ batch }) => {
    for (const { value } of batch.messages) Trade.decode(value, SINGLE_OBJECT_HEADER)
  },
})
