import { randomBytes } from 'node:crypto'
import { expect, it } from 'vitest'
import { COMPRESSIONS } from '../../services/kafka/config.js'
import {
  FencedError,
  IdempotentProducer,
  maxRecordBytes,
  Outbox,
  OutcomeUnknownError,
  RecordTooLargeError,
  TransactionalProducer,
} from '../../services/kafka/index.js'
import { describeKafka, javaConsume, javaConsumeStable, kcatConsume, uniqueName } from '../support/kafka.js'
import { outboxOf, PATIENTLY, useKafka, valuesOf } from '../support/kafka-layer.js'
import { Api, type Fault } from '../support/kafka-proxy.js'
import { hasProgram } from '../support/programs.js'

describeKafka('producers', () => {
  const kafka = useKafka()
  const expectCommitted = (topic: { name: string }, values: string[]) =>
    expect.poll(async () => valuesOf(await javaConsumeStable(kafka.brokers, topic.name)), PATIENTLY).toEqual(values)

  it('writes keys, nulls, headers and times in every codec, as Java and librdkafka read them', async () => {
    const topic = await kafka.topic(COMPRESSIONS.length)
    const now = Date.now()
    const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))
    const records = [
      {
        key: everyByte,
        value: everyByte,
        timestamp: now,
        headers: [
          ['é', everyByte],
          ['n', null],
        ],
      },
      { key: null, value: Buffer.alloc(0), timestamp: now - 5, headers: [] },
      { key: Buffer.alloc(0), value: null, timestamp: 1, headers: [] },
      { key: Buffer.from('long'), value: Buffer.alloc(300_000, 'abc'), timestamp: now + 70, headers: [] },
    ] as const
    const outbox = new Outbox()
    for (const [partition, compression] of COMPRESSIONS.entries()) {
      for (const record of records) outbox.partition({ ...topic, compression }, partition).add(record)
    }
    const written = await (await kafka.producer()).commit(outbox)

    expect(written).toEqual(COMPRESSIONS.map((_, partition) => ({ topic: topic.name, partition, lastOffset: 3 })))
    const expected = COMPRESSIONS.flatMap((_, partition) =>
      records.map((record, offset) => ({ partition, offset, ...record })),
    )
    const asText = (value: unknown) =>
      JSON.stringify(value, ['partition', 'offset', 'timestamp', 'key', 'value', 'headers', 'data'])
    expect(asText(await javaConsume(kafka.brokers, topic.name))).toBe(asText(expected))
    if (hasProgram('kcat')) expect(asText(await kcatConsume(kafka.brokers, topic.name))).toBe(asText(expected))
    expect(asText(await kafka.read(topic))).toBe(asText(expected))
  })

  it('delivers three 400 kB records under a 1 MB limit, and the largest record that fits', async () => {
    const topic = await kafka.topic(1, { 'max.message.bytes': '1000000' })
    const values = [400_000, 400_000, 400_000, maxRecordBytes(topic) - 1].map((size) => randomBytes(size))
    await (await kafka.producer()).commit(outboxOf(topic, ...values))
    await expect.poll(async () => (await javaConsumeStable(kafka.brokers, topic.name)).length, PATIENTLY).toBe(4)
    const read = await javaConsumeStable(kafka.brokers, topic.name)
    expect(read.map(({ value }, index) => value!.equals(values[index]))).toEqual([true, true, true, true])
    expect(() => outboxOf(topic, randomBytes(1_000_000))).toThrow(RecordTooLargeError)
  })

  it('says why the broker refuses a batch', async () => {
    const topic = await kafka.topic(1, { 'max.message.bytes': '1000', 'cleanup.policy': 'compact' })
    const producer = await kafka.producer()
    const beforeTheLimitFell = { ...topic, maxMessageBytes: 1e6 }
    await expect(producer.commit(outboxOf(beforeTheLimitFell, randomBytes(5000)))).rejects.toThrow(RecordTooLargeError)
    await producer.fence()
    await expect(producer.commit(outboxOf(topic, 'no key'))).rejects.toThrow(/every record needs a key/)
  })

  it('lets an outbox be refilled while it commits', async () => {
    const topic = await kafka.topic()
    const producer = await kafka.producer()
    const outbox = new Outbox()
    const partition = outbox.partition(topic, 0)
    expect(await producer.commit(outbox)).toEqual([])
    partition.add({ value: 'first' })
    const committing = producer.commit(outbox)
    partition.add({ value: 'second' })
    expect(await committing).toMatchObject([{ lastOffset: 0 }])
    expect(await producer.commit(outbox)).toMatchObject([{ lastOffset: 2 }])
    await expectCommitted(topic, ['first', 'second'])
  })

  it.each([
    ['addPartitions', ['new']],
    ['produce', ['new']],
    ['endTransaction', ['new']],
    ['committed', ['old', 'new']],
  ])('a producer that is fenced at "%s" commits nothing more', async (at, expected) => {
    const topic = await kafka.topic()
    const transactionalId = uniqueName()
    const successor = new TransactionalProducer(kafka.cluster, { transactionalId })
    const onStep = async (step: string) => (step === at ? successor.fence() : undefined)
    const zombie = new TransactionalProducer(kafka.cluster, { transactionalId, onStep })
    await zombie.fence()
    if (at === 'committed') await zombie.commit(outboxOf(topic, 'old'))
    await expect(zombie.commit(outboxOf(topic, 'fenced'))).rejects.toThrow(FencedError)
    await expect(zombie.commit(outboxOf(topic, 'refused'))).rejects.toThrow(OutcomeUnknownError)
    await successor.commit(outboxOf(topic, 'new'))
    await expectCommitted(topic, expected)
  })

  it('after an abandoned commit, commits again only once it has fenced', async () => {
    const topic = await kafka.topic()
    const { proxy, cluster } = await kafka.proxied()
    const producer = await kafka.producer(uniqueName(), cluster)
    const giveUp = new AbortController()
    proxy.faultFor = (api) => {
      if (api !== Api.endTxn) return 'pass'
      giveUp.abort(new Error('given up'))
      return 'dropRequest'
    }
    await expect(producer.commit(outboxOf(topic, 'abandoned'), giveUp.signal)).rejects.toThrow('given up')
    proxy.faultFor = () => 'pass'
    await expect(producer.commit(outboxOf(topic, 'refused'))).rejects.toThrow(OutcomeUnknownError)
    await producer.fence()
    await producer.commit(outboxOf(topic, 'kept'))
    await expectCommitted(topic, ['kept'])
  })

  it.each<Fault>(['dropRequest', 'dropAnswer', 'halfAnswer'])('commits once when each step meets %s', async (fault) => {
    const topic = await kafka.topic(2)
    const { proxy, cluster } = await kafka.proxied()
    const asked = new Map<number, number>()
    proxy.faultFor = (api) => {
      asked.set(api, (asked.get(api) ?? 0) + 1)
      return [Api.produce, Api.initProducerId, Api.addPartitions, Api.endTxn].includes(api) && asked.get(api)! % 2
        ? fault
        : 'pass'
    }
    const producer = await kafka.producer(uniqueName(), cluster)
    expect(await producer.commit(outboxOf(topic, 'a', 'c'))).toMatchObject([{ lastOffset: 0 }, { lastOffset: 0 }])
    await producer.commit(outboxOf(topic, 'b', 'd'))
    expect(asked.get(Api.produce)).toBeGreaterThanOrEqual(4)
    await expectCommitted(topic, ['a', 'b', 'c', 'd'])
  })

  it('a commit request that arrives very late cannot commit the next transaction', async () => {
    const topic = await kafka.topic()
    const { proxy, cluster } = await kafka.proxied()
    let commits = 0
    proxy.faultFor = (api) => (api === Api.endTxn && commits++ === 0 ? 'hold' : 'pass')
    const onStep = async (step: string) => {
      if (step !== 'endTransaction' || commits === 0) return
      await proxy.release()
      throw new Error('crashed')
    }
    const producer = new TransactionalProducer(cluster, { transactionalId: uniqueName(), onStep })
    await producer.fence()
    await producer.commit(outboxOf(topic, 'committed'))
    await expect(producer.commit(outboxOf(topic, 'never committed'))).rejects.toThrow('crashed')
    await producer.fence()
    expect(valuesOf(await javaConsumeStable(kafka.brokers, topic.name))).toEqual(['committed'])
  })

  it('keeps overlapping idempotent sends in order and single, through lost answers', async () => {
    const topic = await kafka.topic()
    const { proxy, cluster } = await kafka.proxied()
    let sends = 0
    proxy.faultFor = (api) => (api === Api.produce && sends++ % 3 === 0 ? 'dropAnswer' : 'pass')
    const producer = new IdempotentProducer(cluster)
    const values = [...'abcdefgh']
    const written = await Promise.all(values.map((value) => producer.send(outboxOf(topic, value))))
    expect(written.map(([{ lastOffset }]) => lastOffset)).toEqual([0, 1, 2, 3, 4, 5, 6, 7])
    await expectCommitted(topic, values)
  })
})
