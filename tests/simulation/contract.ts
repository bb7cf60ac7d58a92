/** What the simulated cluster and Kafka must both do. Each fault of the simulation rests on some of it. */
import { expect, it, onTestFinished } from 'vitest'
import { Cluster } from '../../services/kafka/cluster.js'
import {
  FencedError,
  Fetcher,
  IdempotentProducer,
  LogTruncatedError,
  Outbox,
  type OutputTopic,
  TransactionalProducer,
} from '../../services/kafka/index.js'
import { fetchCall } from '../../services/kafka/protocol/fetch.js'
import { kafkajsCall } from '../../services/kafka/protocol/kafkajs.js'
import { metadataCall } from '../../services/kafka/protocol/metadata.js'
import {
  initProducerCall,
  NO_PRODUCER,
  type ProducerIdentity,
  produceCall,
} from '../../services/kafka/protocol/produce.js'
import type { Call } from '../../services/kafka/protocol/wire.js'
import { seal } from '../../services/kafka/records/batch.js'
import { uniqueName } from '../support/kafka.js'
import { outboxOf, PATIENTLY, startMember, type useKafka, valuesOf } from '../support/kafka-layer.js'
import { Errors } from './kafka/wire.js'

type Kafka = ReturnType<typeof useKafka>

const until = <T>(read: () => T | Promise<T>) => expect.poll(read, PATIENTLY)

/** Single requests to one broker, with their codes as they come. */
function raw(kafka: Kafka) {
  const send = <T>(address: string, call: Call<T>) => kafka.cluster.background.send(address, call)
  const leaderOf = ({ name }: OutputTopic) =>
    kafka.cluster.shared.retry(() => kafka.cluster.leaders.of({ topic: name, partition: 0 }, undefined, Date.now()))
  return {
    send,
    leaderOf,
    write: (topic: OutputTopic, ...values: string[]) =>
      new IdempotentProducer(kafka.cluster).send(outboxOf(topic, ...values)),
    end: async (topic: OutputTopic, kind: 'earliest' | 'highWatermark' | 'lastStable') =>
      (await kafka.admin.listOffsets([{ topic: topic.name, partition: 0 }], kind))[0],
    async fetch(topic: OutputTopic, offset: number, { epoch = -1, leaderEpoch = -1, address = '' } = {}) {
      const wanted = {
        topic: topic.name,
        topicId: topic.id,
        partition: 0,
        offset,
        epoch,
        leaderEpoch,
        maxBytes: 2 ** 20,
      }
      return (await send(address || (await leaderOf(topic)).address, fetchCall(true, [wanted], 0)))[0]!
    },
    async newProducer() {
      return send(kafka.cluster.anyBroker, initProducerCall(null, 60_000, NO_PRODUCER))
    },
    async produce(
      topic: OutputTopic,
      producer: ProducerIdentity,
      sequence: number,
      { timestamp = Date.now(), address = '' } = {},
    ) {
      const outbox = new Outbox()
      outbox.partition(topic, 0).add({ value: `number ${sequence}`, timestamp })
      const bytes = seal(outbox.drain()[0].batches[0], 'none', { ...producer, sequence, transactional: false })
      const to = address || (await leaderOf(topic)).address
      const [{ code, baseOffset }] = await send(to, produceCall(null, [{ topic: topic.name, partition: 0, bytes }]))
      return code === Errors.none ? { baseOffset } : { code }
    },
  }
}

export interface Levers {
  /** Lets the cleaner get at all that has been written. */
  compact(topic: OutputTopic): Promise<unknown>
  setQuota(clientId: string, bytesEachSecond: number | null): Promise<unknown>
}

export function contractOfOneBroker(kafka: Kafka, levers: Levers) {
  const { write, end, fetch, produce, newProducer } = raw(kafka)
  const values = async (topic: OutputTopic) => valuesOf(await kafka.read(topic))

  it('holds readers at an open transaction, gives each marker an offset, and hides what was aborted', async () => {
    const topic = await kafka.topic()
    await write(topic, 'plain')
    const aborted = await kafka.openTransaction(outboxOf(topic, 'aborted'))
    const committed = await kafka.openTransaction(outboxOf(topic, 'committed'))
    expect([await end(topic, 'lastStable'), await end(topic, 'highWatermark')]).toEqual([1, 3])
    expect(await fetch(topic, 1)).toMatchObject({
      code: 0,
      lastStableOffset: 1,
      highWatermark: 3,
      batches: Buffer.alloc(0),
    })
    await committed.commit()
    await aborted.abort()
    await until(() => end(topic, 'lastStable')).toBe(5)
    expect((await fetch(topic, 0)).aborted.map(({ firstOffset }) => firstOffset)).toEqual([1])
    expect(await values(topic)).toEqual(['plain', 'committed'])
  })

  it('fences the earlier holder of a transactional id, also between its transactions', async () => {
    const [topic, id] = [await kafka.topic(), uniqueName()]
    const earlier = await kafka.producer(id)
    await earlier.commit(outboxOf(topic, 'first'))
    const later = await kafka.producer(id)
    await expect(earlier.commit(outboxOf(topic, 'refused'))).rejects.toThrow(FencedError)
    await later.commit(outboxOf(topic, 'second'))
    expect(await values(topic)).toEqual(['first', 'second'])
  })

  it('aborts a transaction at its timeout, and fences its writer', async () => {
    const topic = await kafka.topic()
    const producer = new TransactionalProducer(kafka.cluster, {
      transactionalId: uniqueName(),
      transactionTimeoutMs: 1000,
    })
    await producer.fence()
    await producer.write(outboxOf(topic, 'too slow'))
    await until(() => end(topic, 'lastStable')).toBe(2)
    await expect(producer.commit(new Outbox())).rejects.toThrow(FencedError)
    expect(await values(topic)).toEqual([])
  })

  it('drops a repeated batch, and refuses one out of turn or dated hours ahead', async () => {
    const [topic, producer] = [await kafka.topic(), await newProducer()]
    const answers = []
    for (const sequence of [0, 1, 0, 5]) answers.push(await produce(topic, producer, sequence))
    answers.push(await produce(topic, producer, 2, { timestamp: Date.now() + 7_200_000 }))
    const [first, second] = [{ baseOffset: 0 }, { baseOffset: 1 }]
    expect(answers).toEqual([
      first,
      second,
      first,
      { code: Errors.outOfOrderSequence },
      { code: Errors.invalidTimestamp },
    ])
  })

  it('refuses offsets outside the log and epochs yet to come, and says where an epoch ends', async () => {
    const topic = await kafka.topic()
    for (const value of ['a', 'b', 'c']) await write(topic, value)
    await kafka.admin.deleteRecords([{ topic: topic.name, partition: 0, offset: 1 }])
    const answers = [
      await fetch(topic, 0),
      await fetch(topic, 9),
      await fetch(topic, 2, { epoch: 5 }),
      await fetch(topic, 2, { leaderEpoch: 5 }),
    ]
    expect(answers.map(({ code }) => code)).toEqual([1, 1, 1, Errors.unknownLeaderEpoch])
    expect(await fetch(topic, 9, { epoch: 0 })).toMatchObject({ code: 0, divergesAt: 3 })
    expect((await fetch(topic, 1, { epoch: 0 })).divergesAt).toBeUndefined()
    expect(await end(topic, 'earliest')).toBe(1)
  })

  it('compacts away earlier and aborted values, and keeps offsets and deletions', async () => {
    const topic = await kafka.topic(1, {
      'cleanup.policy': 'compact',
      'segment.ms': '1',
      'min.cleanable.dirty.ratio': '0',
    })
    const keyed = (...pairs: [string, string | null][]) => {
      const outbox = new Outbox()
      for (const [key, value] of pairs) outbox.partition(topic, 0).add({ key, value })
      return outbox
    }
    const producer = await kafka.producer()
    await producer.commit(keyed(['a', 'old'], ['b', 'kept'], ['c', 'old']))
    await producer.commit(keyed(['a', 'new'], ['c', null]))
    await (await kafka.openTransaction(keyed(['b', 'aborted']))).abort()
    const compacted = async () => {
      await levers.compact(topic)
      return (await kafka.read(topic)).flatMap(({ offset, key, value }) =>
        String(key) === 'filler' ? [] : `${offset} ${key} ${value}`,
      )
    }
    await until(compacted).toEqual(['1 b kept', '4 a new', '5 c null'])
  })

  it('takes a write past the quota, and then bars the connection', async () => {
    const [topic, clientId] = [await kafka.topic(), uniqueName()]
    const cluster = await Cluster.connect({ brokers: kafka.brokers.split(','), clientId })
    onTestFinished(async () => void (await Promise.all([cluster.close(), levers.setQuota(clientId, null)])))
    await levers.setQuota(clientId, 10_000)
    const throttleAfterOneMore = async () => {
      await new IdempotentProducer(cluster).send(outboxOf(topic, 'x'.repeat(150_000)))
      return cluster.throttledUntil - Date.now()
    }
    await until(throttleAfterOneMore).toBeGreaterThan(0)
    // 150 kB is 15 s of the quota, of which the window forgives 10 or 11.
    expect(cluster.throttledUntil - Date.now()).toBeLessThan(5500)
  })

  it('gives a static member its share back with no rebalance, and shares out that of one who goes silent', async () => {
    const group = uniqueName()
    const join = (name: string) => startMember(kafka.cluster, group, name, { sessionTimeoutMs: 3000 })
    const [a, b] = [join('a'), join('b')]
    await until(() => [a.owned(), b.owned()]).toEqual([
      [0, 2],
      [1, 3],
    ])
    const again = join('b')
    expect((await b.outcome).name).toBe('InstanceFencedError')
    await until(() => again.seen.assignments[0]).toMatchObject({
      inherited: true,
      generation: a.seen.assignments.at(-1)!.generation,
    })
    again.member.close()
    await until(a.owned).toEqual([0, 1, 2, 3])
    const { name: topic } = await kafka.topic()
    expect(await a.member.commitOffsets([{ topic, partition: 0, offset: 7, metadata: 'note' }])).toBe(true)
    expect(await again.member.commitOffsets([{ topic, partition: 0, offset: 9 }]).catch(() => false)).toBe(false)
    expect(await kafka.admin.fetchGroupOffsets(group)).toEqual([{ topic, partition: 0, offset: 7, metadata: 'note' }])
  })
}

export interface ClusterLevers {
  setCutOff(address: string, isCutOff: boolean): unknown
  /** A topic, and a way to have an election lose all that `write` adds to it. */
  fragileTopic(): Promise<{ topic: OutputTopic; lose(write: () => Promise<unknown>): Promise<void> }>
}

export function contractOfThreeBrokers(kafka: Kafka, levers: ClusterLevers) {
  const { send, leaderOf, write, end, fetch, produce, newProducer } = raw(kafka)

  it('has a deposed leader go on answering with its old log, and take no write', async () => {
    const [topic, producer] = [await kafka.topic(), await newProducer()]
    await write(topic, 'before')
    const { address, leaderEpoch } = await leaderOf(topic)
    onTestFinished(async () => void (await levers.setCutOff(address, false)))
    await levers.setCutOff(address, true)
    await until(async () => (await leaderOf(topic)).address).not.toBe(address)
    await write(topic, 'after')

    const { brokers, topics } = await send(address, metadataCall([topic.name]))
    expect([brokers.length, topics[0].partitions[0].leaderEpoch]).toEqual([3, leaderEpoch])
    expect(
      (await send((await leaderOf(topic)).address, metadataCall([]))).brokers.map((each) => each.address),
    ).not.toContain(address)
    const ask = { isolationLevel: 0, topics: [{ topic: topic.name, partitions: [{ partition: 0, timestamp: -1 }] }] }
    const listed = await send(address, await kafkajsCall<any>('ListOffsets', 3, ask))
    expect(listed.responses[0].partitions[0]).toMatchObject({ errorCode: 0, offset: '1' })
    expect(await fetch(topic, 1, { address, leaderEpoch })).toMatchObject({ code: 0, highWatermark: 1 })
    expect(await produce(topic, producer, 0, { address })).toEqual({ code: Errors.requestTimedOut })

    // Our client is not taken in, even when that broker is the only one that it is given.
    const misled = await Cluster.connect({ brokers: [address] })
    onTestFinished(() => misled.close())
    expect(valuesOf(await kafka.read(topic, 0, misled))).toEqual(['before', 'after'])
  })

  it('tells a reader where its log diverges after an unclean election, though the log has grown past it', async () => {
    const { topic, lose } = await levers.fragileTopic()
    await write(topic, 'kept')
    let position = { offset: 0, epoch: -1 }
    const fetcher = new Fetcher(kafka.cluster)
    onTestFinished(() => fetcher.close())
    const readOn = async () => {
      const feed = fetcher.feed()
      feed.add({ topic: topic.name, partition: 0, ...position })
      for (;;) {
        await feed.ready()
        const result = feed.take()
        if (result?.byteCount === 0) return feed.close()
        if (result) position = { offset: result.nextOffset, epoch: result.nextEpoch }
      }
    }
    await lose(async () => {
      await write(topic, 'lost', 'lost too')
      await readOn()
    })
    await write(topic, 'a', 'b', 'c')
    expect([position.offset, await end(topic, 'highWatermark')]).toEqual([3, 4])
    await expect(readOn()).rejects.toEqual(new LogTruncatedError({ topic: topic.name, partition: 0 }, 3, 1))
  })
}
