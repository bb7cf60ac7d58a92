import { setTimeout as sleep } from 'node:timers/promises'
import { expect, it, onTestFinished } from 'vitest'
import { partitionOfBytes } from '../../services/engine/keys/murmur2.js'
import { COMPRESSIONS } from '../../services/kafka/config.js'
import {
  type FetchBuffer,
  Fetcher,
  type FetchResult,
  IdempotentProducer,
  Outbox,
  type OutputTopic,
  readPartition,
  TopicMissingError,
  TopicReplacedError,
} from '../../services/kafka/index.js'
import { describeKafka, javaConsumeStable, javaProduce, kcatProduce } from '../support/kafka.js'
import { outboxOf, PATIENTLY, useKafka, valuesOf } from '../support/kafka-layer.js'
import { Api } from '../support/kafka-proxy.js'
import { describeWith } from '../support/programs.js'

async function nextResult(
  feed: FetchBuffer,
  wanted: (result: FetchResult) => boolean = () => true,
): Promise<FetchResult> {
  for (;;) {
    await feed.ready()
    const result = feed.take()
    if (result && wanted(result)) return result
  }
}

async function nextValues(feed: FetchBuffer, count: number): Promise<string[]> {
  const values: string[] = []
  while (values.length < count) {
    const { records } = await nextResult(feed)
    while (records.next()) values.push(String(records.value()))
  }
  return values
}

describeKafka('reading', () => {
  const kafka = useKafka()
  const write = (topic: OutputTopic, ...values: (string | Buffer)[]) =>
    new IdempotentProducer(kafka.cluster).send(outboxOf(topic, ...values))
  const newFetcher = (cluster = kafka.cluster) => {
    const fetcher = new Fetcher(cluster)
    onTestFinished(() => fetcher.close())
    return fetcher
  }
  const start = (topic: OutputTopic, partition = 0) => ({ topic: topic.name, partition, offset: 0 })

  it("reads every codec as Java writes it, and puts keys where Java's producer does", async () => {
    const topic = await kafka.topic(7)
    const records = Array.from({ length: 400 }, (_, index) => ({
      key: Buffer.from(Array.from({ length: index % 23 }, (_, at) => index * 37 + at * 101)),
      value: `${index} `.repeat(index % 50 === 0 ? 60_000 : 5),
      timestamp: Date.now() - index * 1000,
      headers: [['h', String(index)]] as const,
    }))
    await javaProduce(kafka.brokers, topic.name, records, COMPRESSIONS)

    const read = await kafka.read(topic)
    expect(read).toHaveLength(records.length * COMPRESSIONS.length)
    for (const { key, value, timestamp, headers, partition } of read) {
      const sent = records[Number(String(headers[0][1]))]
      expect([key!.equals(sent.key), String(value) === sent.value, timestamp]).toEqual([true, true, sent.timestamp])
      expect(partitionOfBytes(key!, 0, key!.length, 7)).toBe(partition)
    }
  })

  describeWith(['kcat'], 'from kcat', () => {
    it.each(COMPRESSIONS)('reads %s as librdkafka writes it', async (compression) => {
      const topic = await kafka.topic()
      const binary = Buffer.of(0, 10, 255, 44)
      const records = [{ key: binary, value: binary }, { key: 'gone', value: null }, { value: 'text '.repeat(60_000) }]
      await kcatProduce(kafka.brokers, topic.name, records, { compression, headers: { from: 'kcat' } })
      const headers = [['from', Buffer.from('kcat')]]
      const read = await kafka.read(topic)
      expect(read).toMatchObject([
        { key: binary, value: binary, headers },
        { key: Buffer.from('gone'), value: null },
        { key: null },
      ])
      expect(String(read[2].value)).toBe(records[2].value)
    })
  })

  it("gives the broker's time on a topic that stamps records as they arrive", async () => {
    const topic = await kafka.topic(1, { 'message.timestamp.type': 'LogAppendTime' })
    const outbox = new Outbox()
    for (const timestamp of [5, 9]) outbox.partition(topic, 0).add({ value: 'x', timestamp })
    await new IdempotentProducer(kafka.cluster).send(outbox)
    expect(await kafka.read(topic)).toEqual(await javaConsumeStable(kafka.brokers, topic.name))
  })

  it('leaves out overlapping aborted transactions, even with a key that looks like a marker', async () => {
    const topic = await kafka.topic()
    const posingAsMarker = outboxOf(topic, 'aborted 1')
    posingAsMarker.partition(topic, 0).add({ key: Buffer.alloc(4), value: 'aborted 2' })
    posingAsMarker.partition(topic, 0).add({ value: Buffer.alloc(1_000_000, 'aborted 3') })
    const first = await kafka.openTransaction(posingAsMarker)
    const second = await kafka.openTransaction(outboxOf(topic, 'aborted 4'))
    const third = await kafka.openTransaction(outboxOf(topic, 'kept 1'))
    await write(topic, 'kept 2')
    await (await second.abort()).commit(outboxOf(topic, 'kept 3'))
    await third.commit()
    await (await first.abort()).commit(outboxOf(topic, 'kept 4'))

    const read = await kafka.read(topic)
    expect(valuesOf(read)).toEqual(['kept 1', 'kept 2', 'kept 3', 'kept 4'])
    await expect.poll(() => javaConsumeStable(kafka.brokers, topic.name), PATIENTLY).toEqual(read)
    for (let offset = 1; offset <= read[3].offset; offset++) {
      expect(await kafka.read(topic, offset)).toEqual(read.filter((record) => record.offset >= offset))
    }
  })

  it('waits out an open transaction below the high watermark, and ends on an empty log or a marker', async () => {
    const topic = await kafka.topic()
    expect(await kafka.read(topic)).toEqual([])
    const open = await kafka.openTransaction(outboxOf(topic, 'slow'))
    await write(topic, 'quick')
    const reading = kafka.read(topic)
    expect(await Promise.race([reading, sleep(200, 'waiting')])).toBe('waiting')
    await open.commit()
    expect(valuesOf(await reading)).toEqual(['slow', 'quick'])
    expect(valuesOf(await kafka.read(topic))).toEqual(['slow', 'quick'])
  })

  it('starts and stops inside a batch', async () => {
    const topic = await kafka.topic()
    await write(topic, ...'abcde')
    const seen = []
    for await (const { records, nextOffset } of readPartition(kafka.cluster, {
      ...start(topic),
      offset: 1,
      endOffset: 3,
    })) {
      while (records.next()) seen.push(String(records.value()))
      seen.push(nextOffset)
    }
    expect(seen).toEqual(['b', 'c', 3])
  })

  it('reads across compacted gaps and emptied batches', async () => {
    const compacting = { 'segment.ms': '50', 'min.cleanable.dirty.ratio': '0', 'delete.retention.ms': '50' }
    const topic = await kafka.topic(1, { 'cleanup.policy': 'compact', ...compacting })
    const put = async (producer: { commit(outbox: Outbox): unknown }, entries: Record<string, string | null>) => {
      const outbox = new Outbox()
      for (const [key, value] of Object.entries(entries)) outbox.partition(topic, 0).add({ key, value })
      await producer.commit(outbox)
    }
    // The cleaner keeps a producer's last batch, emptied, for its sequence number.
    await put(await kafka.producer(), { a: 'old', b: 'old' })
    const producer = await kafka.producer()
    await put(producer, { a: 'older', c: 'kept', d: 'old' })
    await put(producer, { a: 'new', b: null, d: null })
    const compacted = async () => {
      await put(producer, { filler: 'filler' })
      return valuesOf(await kafka.read(topic)).filter((value) => value !== 'filler')
    }
    await expect.poll(compacted, { ...PATIENTLY, interval: 100 }).toEqual(['kept', 'new'])
  })

  it('reports a fetch that found nothing, with when it was sent', async () => {
    const topic = await kafka.topic()
    await write(topic, 'a')
    const feed = newFetcher().feed()
    const before = Date.now()
    feed.add(start(topic))
    const empty = await nextResult(feed, (result) => result.byteCount === 0)
    expect(empty).toMatchObject({ nextOffset: 1, highWatermark: 1, lastStableOffset: 1 })
    expect(empty.asOf).toBeGreaterThanOrEqual(before)
    expect(empty.records.next()).toBe(false)
  })

  it('stops fetching for a feed that is not read, while others go on', async () => {
    const topic = await kafka.topic(2)
    const [slow, quick] = [0, 1].map(() => ({ ...topic, compression: 'none' as const }))
    const outbox = new Outbox()
    for (let index = 0; index < 8; index++) {
      outbox.partition(slow, 0).add({ value: Buffer.alloc(900_000, index) })
      outbox.partition(quick, 1).add({ value: Buffer.alloc(900_000, index) })
    }
    await new IdempotentProducer(kafka.cluster).send(outbox)
    const fetcher = newFetcher()
    const [unread, read] = [fetcher.feed(), fetcher.feed()]
    unread.add(start(topic, 0))
    read.add(start(topic, 1))
    await nextValues(read, 8)
    const waiting = []
    for (let result = unread.take(); result; result = unread.take()) waiting.push(result.nextOffset)
    expect(waiting).toEqual([1, 2])
    expect((await nextValues(unread, 6)).map((value) => value.charCodeAt(0))).toEqual([2, 3, 4, 5, 6, 7])
  })

  it('serves a new partition while a long poll for another is still out', async () => {
    const topic = await kafka.topic(2)
    await new IdempotentProducer(kafka.cluster).send(outboxOf({ ...topic, partitions: 1 }, 'waiting'))
    const { proxy, cluster } = await kafka.proxied()
    let fetches = 0
    proxy.faultFor = (api) => (api === Api.fetch && fetches++ === 0 ? 'silence' : 'pass')
    const fetcher = newFetcher(cluster)
    const [idle, added] = [fetcher.feed(), fetcher.feed()]
    idle.add(start(topic, 1))
    await expect.poll(() => fetches, PATIENTLY).toBe(1)
    added.add(start(topic, 0))
    expect(await nextValues(added, 1)).toEqual(['waiting'])
    expect(cluster.connected).toBe(true)
    expect(idle.take()).toBeUndefined()
  })

  it('pauses, resumes and removes, and lets two feeds read one partition', async () => {
    const topic = await kafka.topic()
    const fetcher = newFetcher()
    const [feed, witness] = [fetcher.feed(), fetcher.feed()]
    const partition = feed.add(start(topic))
    witness.add(start(topic))
    partition.pause()
    await write(topic, 'a')
    expect(await nextValues(witness, 1)).toEqual(['a'])
    expect(feed.take()).toBeUndefined()
    partition.resume()
    expect(await nextValues(feed, 1)).toEqual(['a'])
    partition.remove()
    await write(topic, 'b')
    expect(await nextValues(witness, 1)).toEqual(['b'])
    expect(feed.take()).toBeUndefined()
  })

  it('loses and repeats nothing when answers are cut in half', async () => {
    const topic = await kafka.topic()
    const values = [...'abcd'].map((letter) => letter.repeat(700_000))
    await write({ ...topic, compression: 'none' }, ...values)
    const { proxy, cluster } = await kafka.proxied()
    let fetches = 0
    proxy.faultFor = (api) => (api === Api.fetch && fetches++ % 2 === 0 ? 'halfAnswer' : 'pass')
    expect(valuesOf(await kafka.read(topic, 0, cluster)).join() === values.join()).toBe(true)
  })

  it('stops at an offset outside the log, and names the range', async () => {
    const topic = await kafka.topic()
    await write(topic, ...'abcde')
    await kafka.admin.deleteRecords([{ ...start(topic), offset: 3 }])
    const range = { name: 'OffsetOutOfRangeError', earliest: 3, end: 5 }
    await expect(kafka.read(topic, 1)).rejects.toMatchObject({ ...range, offset: 1 })
    await expect(kafka.read(topic, 1)).rejects.toThrow('Offsets 1 to 2 were deleted')
    await expect(kafka.read(topic, 9)).rejects.toMatchObject({ ...range, offset: 9 })
    const feed = newFetcher().feed()
    feed.add({ ...start(topic), offset: 9 })
    await expect(nextResult(feed)).rejects.toMatchObject(range)
  })

  it('stops only the feeds whose topic was deleted, or made anew and refilled', async () => {
    const topics = await Promise.all([kafka.topic(), kafka.topic(), kafka.topic()])
    const [deleted, replaced, healthy] = topics
    const producer = await kafka.producer()
    const fetcher = newFetcher()
    const feeds = topics.map(() => fetcher.feed())
    const partitions = topics.map((topic, index) => feeds[index].add(start(topic)))
    for (const topic of topics) await write(topic, 'a')
    for (const feed of feeds) await nextValues(feed, 1)
    partitions[1].pause()
    await kafka.admin.deleteTopics([deleted.name, replaced.name])
    await kafka.admin.createTopics([{ name: replaced.name }])
    await javaProduce(kafka.brokers, replaced.name, [{ value: 'x' }, { value: 'y' }])
    partitions[1].resume()
    await Promise.all([
      expect(nextValues(feeds[0], 1)).rejects.toThrow(TopicMissingError),
      expect(nextValues(feeds[1], 1)).rejects.toThrow(TopicReplacedError),
      expect(producer.commit(outboxOf(deleted, 'b'))).rejects.toThrow(TopicMissingError),
    ])
    await write(healthy, 'b')
    expect(await nextValues(feeds[2], 1)).toEqual(['b'])
  })
})
