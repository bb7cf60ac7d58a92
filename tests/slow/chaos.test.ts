import { afterAll, expect, it } from 'vitest'
import { type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { INTERNAL_KINDS } from '../../services/stream/job/internal-topics.js'
import { runChaos } from '../chaos/chaos.js'
import { EVERY_FAULT } from '../chaos/faults.js'
import { describeKafka, kafkaTool } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'

describeKafka('chaos on three brokers', () => {
  let broker: KafkaBroker
  const kafka = useKafka(async () => {
    broker = await startKafka({ nodes: 3, separateController: true, fastCompaction: true })
    return broker.brokers
  })
  afterAll(() => broker?.stop())

  it('loses and doubles nothing, with every topic of its own on all three', { timeout: 3_600_000 }, async () => {
    const kinds = [...EVERY_FAULT, 'kill -9', 'cut connections', 'lose answers to commits'] as const
    await runChaos(kafka, { seed: 1, faults: 104, gapMs: 1600, workers: 3, nodes: broker.nodes, kinds })
    const described = await kafkaTool(kafka.brokers, 'TopicCommand', ['--describe', '--topic', 'chaos-.*'])
    expect(described.join().match(/ReplicationFactor: \d/g)).toEqual(
      Array(2 * INTERNAL_KINDS.length).fill('ReplicationFactor: 3'),
    )
  })
})
