import { expect, it } from 'vitest'
import {
  Admin,
  Cluster,
  IdempotentProducer,
  Outbox,
  partitionsOf,
  TopicMissingError,
} from '../../services/kafka/index.js'
import { describeKafka, uniqueName } from '../support/kafka.js'
import { outboxOf, useKafka } from '../support/kafka-layer.js'

describeKafka('admin', () => {
  const kafka = useKafka()

  it('lets several workers create the same topics at once', async () => {
    const wanted = [
      { name: uniqueName(), partitions: 3, configs: { 'cleanup.policy': 'compact' } },
      { name: uniqueName() },
    ]
    const clusters = await Promise.all([1, 2, 3].map(() => Cluster.connect({ brokers: [kafka.brokers] })))
    const results = await Promise.all(clusters.map((cluster) => new Admin(cluster).createTopics(wanted)))
    for (const cluster of clusters) cluster.close()
    expect(results[0]).toMatchObject([{ partitions: 3 }, { partitions: 1 }])
    expect(results).toEqual([results[0], results[0], results[0]])
    expect(await kafka.admin.describeConfigs(wanted[0].name)).toMatchObject({ 'cleanup.policy': 'compact' })
  })

  it('does without the settings that it only wishes for, if they are refused', async () => {
    const configs = { 'cleanup.policy': 'compact' }
    const [granted, refused] = ['600000', '-5'].map((value) => ({
      name: uniqueName(),
      configs,
      wishes: { 'segment.ms': value },
    }))
    await kafka.admin.createTopics([granted, refused])
    expect(await kafka.admin.describeConfigs(granted.name)).toMatchObject({ ...configs, ...granted.wishes })
    expect(await kafka.admin.describeConfigs(refused.name)).toMatchObject(configs)
    await expect(
      kafka.admin.createTopics([{ ...granted, name: uniqueName(), configs: refused.wishes }]),
    ).rejects.toThrow('segment.ms')
  })

  it('tells missing topics from others, and a new topic of an old name by its id', async () => {
    const { name, id } = await kafka.topic(2)
    expect(await kafka.admin.describeTopics(['absent', name])).toEqual([undefined, { name, id, partitions: 2 }])
    await kafka.admin.deleteTopics([name, 'absent'])
    await expect(kafka.admin.outputTopic(name)).rejects.toThrow(TopicMissingError)
    const [again] = await kafka.admin.createTopics([{ name }])
    expect(again.id).not.toBe(id)
  })

  it('says what is wrong with a name or a setting', async () => {
    await expect(kafka.admin.createTopics([{ name: 'a b' }])).rejects.toThrow(`"a b" cannot be a topic's name`)
    await expect(kafka.topic(1, { 'retention.ms': 'soon' })).rejects.toThrow(/create topic "test-.*retention\.ms/)
  })

  it('lists offsets of each kind, and trims', async () => {
    const topic = await kafka.topic(2)
    const places = partitionsOf(topic)
    const now = Date.now()
    const outbox = new Outbox()
    for (const age of [30, 20, 10]) outbox.partition(topic, 0).add({ value: 'x', timestamp: now - age })
    await new IdempotentProducer(kafka.cluster).send(outbox)
    const open = await kafka.openTransaction(outboxOf(topic, 'open'))
    await kafka.admin.deleteRecords([{ ...places[0], offset: 1 }])
    expect(await kafka.admin.listOffsets(places, 'earliest')).toEqual([1, 0])
    expect(await kafka.admin.listOffsets(places, 'highWatermark')).toEqual([4, 0])
    expect(await kafka.admin.listOffsets(places, 'lastStable')).toEqual([3, 0])
    expect(await kafka.admin.listOffsets(places, { time: now - 15 })).toEqual([2, 0])
    expect(await kafka.admin.listOffsets(places, { time: now + 1e6 })).toEqual([3, 0])
    await open.commit()
  })
})
