import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, expect, it } from 'vitest'
import { type BrokerOptions, type KafkaBroker, startKafka } from '../../dev/kafka-broker.js'
import { COMPRESSIONS } from '../../services/kafka/config.js'
import {
  type Cluster,
  FencedError,
  Fetcher,
  IdempotentProducer,
  Outbox,
  OutcomeUnknownError,
  type OutputTopic,
  partitionsOf,
  TopicReplacedError,
} from '../../services/kafka/index.js'
import { describeKafka, javaConsume, uniqueName } from '../support/kafka.js'
import { outboxOf, PATIENTLY, startMember, useKafka, valuesOf } from '../support/kafka-layer.js'
import type { Fault } from '../support/kafka-proxy.js'

const LONG = 600_000

function useOwnKafka(options: BrokerOptions) {
  let broker: KafkaBroker
  const kafka = useKafka(async () => {
    broker = await startKafka(options)
    return broker.brokers
  })
  afterAll(() => broker?.stop())
  return { kafka, nodes: () => broker.nodes }
}

/**
 * Commits rounds 0, 1, 2... to every partition of one topic and writes them idempotently to another, while a feed and a
 * group member follow along. After `trouble`, Java's consumer and the feed must have each round once, in order.
 */
async function survive(
  kafka: ReturnType<typeof useKafka>,
  cluster: Cluster,
  trouble: (progress: () => Promise<void>) => Promise<void>,
) {
  const [topic, plain] = [await kafka.topic(6), await kafka.topic(3)]
  const roundOf = (output: OutputTopic, round: number) => {
    const outbox = new Outbox()
    const compression = COMPRESSIONS[round % COMPRESSIONS.length]
    for (const { partition } of partitionsOf(output)) {
      outbox.partition({ ...output, compression }, partition).add({ key: 'padding'.repeat(200), value: String(round) })
    }
    return outbox
  }
  const done = { commits: 0, sends: 0, stop: false }
  const producer = await kafka.producer(uniqueName(), cluster)
  const commit = async () => {
    try {
      await producer.commit(roundOf(topic, done.commits))
      done.commits++
    } catch (error) {
      if (!(error instanceof FencedError || error instanceof OutcomeUnknownError)) throw error
      await producer.fence()
      done.commits = (await kafka.read({ ...topic, partitions: 1 })).length
    }
  }
  const idempotent = new IdempotentProducer(cluster)
  const send = async () => {
    await idempotent.send(roundOf(plain, done.sends))
    done.sends++
  }
  const fetcher = new Fetcher(cluster)
  const feed = fetcher.feed()
  const followed = partitionsOf(topic).map((place): string[] => feed.add({ ...place, offset: 0 }) && [])
  const follow = () => {
    for (let result = feed.take(); result; result = feed.take()) {
      while (result.records.next()) followed[result.partition].push(String(result.records.value()))
    }
    return followed.flat().length
  }
  const { member, seen } = startMember(cluster, uniqueName(), 'a', { sessionTimeoutMs: 60_000 })
  const loops = [commit, send, follow].map(async (step) => {
    for (; !done.stop; await sleep(20)) await step()
  })
  const progress = async () => {
    const before = { ...done }
    await expect
      .poll(() => Math.min(followed[0].length - before.commits, done.sends - before.sends), PATIENTLY)
      .toBeGreaterThan(10)
    expect((await member.confirm()).partitions).toHaveLength(4)
  }
  const troubled = progress().then(() => trouble(progress))
  await Promise.all([...loops, troubled.finally(() => Object.assign(done, { stop: true }))])

  const rounds = (count: number, { partitions }: OutputTopic) =>
    Array(partitions)
      .fill(Array.from({ length: count }, (_, round) => String(round)))
      .flat()
  expect(valuesOf(await javaConsume(kafka.brokers, topic.name))).toEqual(rounds(done.commits, topic))
  expect(valuesOf(await javaConsume(kafka.brokers, plain.name))).toEqual(rounds(done.sends, plain))
  await expect.poll(follow, PATIENTLY).toBe(done.commits * topic.partitions)
  expect(followed.flat()).toEqual(rounds(done.commits, topic))
  expect(seen.lost).toBe(0)
  fetcher.close()
}

describeKafka('three nodes', () => {
  const { kafka, nodes } = useOwnKafka({ nodes: 3 })

  it("gives new topics the cluster's replication", async () => {
    expect(await kafka.admin.describeConfigs((await kafka.topic()).name)).toMatchObject({ 'min.insync.replicas': '2' })
  })

  // Killing each node in turn kills every leader and coordinator at least once.
  it('loses and doubles nothing while each node in turn is killed, and then one is frozen', { timeout: LONG }, () =>
    survive(kafka, kafka.cluster, async (progress) => {
      for (const node of nodes()) {
        await node.kill()
        await progress()
        await node.restart()
        await progress()
      }
      process.kill(nodes()[0].pid, 'SIGSTOP')
      await progress()
      process.kill(nodes()[0].pid, 'SIGCONT')
      await progress()
    }),
  )
})

describeKafka('Kafka 3.0.0', () => {
  const { kafka, nodes } = useOwnKafka({ version: '3.0.0' })

  it('loses and doubles nothing across a kill and restart', { timeout: LONG }, () =>
    survive(kafka, kafka.cluster, async (progress) => {
      await nodes()[0].kill()
      await expect.poll(() => kafka.cluster.connected, PATIENTLY).toBe(false)
      await nodes()[0].restart()
      await progress()
    }),
  )

  it('loses and doubles nothing while one request in ten is cut', { timeout: LONG }, async () => {
    const { proxy, cluster } = await kafka.proxied()
    const faults: Fault[] = ['dropRequest', 'dropAnswer', 'halfAnswer', 'hold']
    let seed = 1
    await survive(kafka, cluster, async (progress) => {
      proxy.faultFor = () => {
        seed = (seed * 48_271) % 2_147_483_647
        return faults[seed % 40] ?? 'pass'
      }
      for (let round = 0; round < 15; round++) {
        await progress()
        await proxy.release()
      }
    })
  })

  it('fences, filters, trims and keeps a static member', async () => {
    const topic = await kafka.topic()
    const open = await kafka.openTransaction(outboxOf(topic, 'aborted'))
    await (await open.abort()).commit(outboxOf(topic, 'kept'))
    await expect(open.commit()).rejects.toThrow(FencedError)
    expect(valuesOf(await kafka.read(topic))).toEqual(['kept'])
    await kafka.admin.deleteRecords([{ ...partitionsOf(topic)[0], offset: 1 }])
    await expect(kafka.read(topic)).rejects.toMatchObject({ name: 'OffsetOutOfRangeError', earliest: 1 })

    const group = uniqueName()
    const first = startMember(kafka.cluster, group, 'a')
    await first.member.confirm()
    first.member.close()
    const { member } = startMember(kafka.cluster, group, 'a')
    expect(await member.confirm()).toMatchObject({ generation: 1, inherited: true })
    member.rebalance()
    expect(await member.confirm()).toMatchObject({ generation: 2, inherited: false })
    expect(await member.commitOffsets([{ topic: topic.name, partition: 0, offset: 3 }])).toBe(true)
    await member.leave()
    expect(await kafka.admin.fetchGroupOffsets(group)).toMatchObject([{ offset: 3 }])
    await kafka.admin.deleteGroup(group)
  })

  it('gives no record of a topic made anew, though it cannot fetch by id', async () => {
    const topic = await kafka.topic()
    const send = (output: OutputTopic, ...values: string[]) =>
      new IdempotentProducer(kafka.cluster).send(outboxOf(output, ...values))
    const { cluster } = await kafka.proxied()
    const partition = new Fetcher(cluster).feed().add({ ...partitionsOf(topic)[0], offset: 0 })
    await send(topic, 'a')
    await expect.poll(() => partition.take()?.nextOffset, PATIENTLY).toBe(1)
    partition.pause()
    await sleep(1000)
    await kafka.admin.deleteTopics([topic.name])
    await kafka.admin.createTopics([{ name: topic.name }])
    await send(await kafka.admin.outputTopic(topic.name), 'x', 'y')
    partition.resume()
    const nextRecords = async () => {
      while (!partition.take()?.byteCount) await sleep(20)
    }
    await expect(nextRecords()).rejects.toThrow(TopicReplacedError)
  })
})
