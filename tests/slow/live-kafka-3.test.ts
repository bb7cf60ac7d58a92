import { afterAll, it } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { runChaos } from '../chaos/chaos.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'

describeKafka('jobs on Kafka 3.0.0', () => {
  let broker: KafkaBroker
  const kafka = useKafka(async () => {
    broker = await startKafka({ version: '3.0.0', fastCompaction: true })
    return broker.brokers
  })
  afterAll(() => broker?.stop())

  it('lose and double nothing', { timeout: 900_000 }, () =>
    runChaos(kafka, {
      seed: 3,
      faults: 15,
      gapMs: 1200,
      workers: 2,
      nodes: [],
      kinds: ['kill -9', 'stop and wipe', 'scale down and up', 'cut connections', 'lose answers to commits'],
    }),
  )
})
