import { afterAll, describe } from 'vitest'
import { IdempotentProducer, Outbox } from '../../services/kafka/index.js'
import { describeKafka, setProducerQuota } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { contractOfOneBroker, contractOfThreeBrokers } from './contract.js'
import { listen } from './kafka/listen.js'

describe('the simulated cluster', () => {
  let simulated: Awaited<ReturnType<typeof listen>>
  const kafka = useKafka(async () => {
    simulated = await listen(3)
    return simulated.kafka.addresses.join()
  })
  afterAll(() => simulated.close())

  contractOfOneBroker(kafka, {
    compact: async ({ name }) => simulated.kafka.log(name).compact(Infinity),
    setQuota: async (_, rate) => Object.assign(simulated.kafka, { quota: rate ?? Infinity }),
  })
  contractOfThreeBrokers(kafka, {
    setCutOff: (address, isCutOff) =>
      simulated.kafka[isCutOff ? 'cutOff' : 'mend'](simulated.kafka.addresses.indexOf(address)),
    async fragileTopic() {
      const topic = await kafka.topic()
      const lose = async (write: () => Promise<unknown>) => {
        const { end } = simulated.kafka.log(topic.name)
        await write()
        simulated.kafka.truncate(topic.name, 0, end)
      }
      return { topic, lose }
    },
  })
})

// Three real brokers are among the slow tests.
describeKafka('Kafka', () => {
  const kafka = useKafka()
  contractOfOneBroker(kafka, {
    compact(topic) {
      const outbox = new Outbox()
      outbox.partition(topic, 0).add({ key: 'filler', value: 'rolls the segment' })
      return new IdempotentProducer(kafka.cluster).send(outbox)
    },
    setQuota: (clientId, rate) => setProducerQuota(kafka.brokers, clientId, rate),
  })
})
