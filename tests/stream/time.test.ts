import { agg, topology, tumbling } from 'tidemark'
import { expect, it } from 'vitest'
import { describeKafka, kafkaTool } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { setUpJob, until } from './support.js'

const counts = (options: object = {}) =>
  topology('counts', (t) => {
    t.source('events', { time: 'ts', grace: '0s', idle: '1s', ...options })
      .groupBy('key')
      .window(tumbling('10s'))
      .aggregate('n', { n: agg.count() })
      .to('counts')
  })
const at = (second: number, key = 'a') => ({ key, ts: second * 1000 })
const brief = (rows: any[]) => rows.map(({ key, windowStart, n }) => `${key} ${windowStart / 1000} ${n}`).sort()

describeKafka('time in a live run', () => {
  const kafka = useKafka()

  it('passes a partition that stays empty, and a task that has none', async () => {
    const job = await setUpJob(kafka, { events: 2 }, { counts: 1 })
    const worker = await job.start(counts(), { tasks: 3 })
    await job.send('events', 0, at(1), at(2, 'b'), at(3), at(11))
    await until(async () => brief(await job.rows('counts'))).toEqual(['a 0 2', 'b 0 1'])
    expect((await worker.status()).partitions.map(({ lag }) => lag)).toEqual([0, 0])
    expect(await worker.state('n', ['a'])).toMatchObject({ entries: [{ key: 'a', windowStart: 10_000, n: 1 }] })
  })

  it('makes nothing late when history is loaded after a wait on empty topics', async () => {
    const job = await setUpJob(kafka, { events: 2 }, { counts: 1 })
    const worker = await job.start(counts({ idle: '3s' }))
    await until(() => worker.partitions().map(({ quiet }) => quiet)).toEqual([true, true])
    expect(worker.partitions().map(({ watermark }) => watermark)).toEqual([null, null])
    worker.pause()
    await until(() => worker.workers()[0].paused).toBe(true)
    await job.send('events', 0, at(1), at(50))
    await job.send('events', 1, at(2), at(50))
    worker.resume()
    await until(async () => brief(await job.rows('counts'))).toEqual(['a 0 2'])
    expect(await worker.finish()).toMatchObject({ read: 4, late: 0 })
  })

  it('counts the records after one that is dated a day ahead', async () => {
    const job = await setUpJob(kafka, { events: 1 }, { counts: 1 })
    const now = Date.now() / 1000
    await job.send('events', 0, at(now), at(now + 86_400))
    const worker = await job.start(counts({ grace: '1m' }))
    await until(() => worker.logs.some(({ msg }) => /ahead of their Kafka timestamps/.test(msg))).toBe(true)
    await job.send('events', 0, ...Array.from({ length: 10 }, () => at(now)))
    await until(() => worker.total('admitted')).toBe(12)
  })

  it('closes the last window with closeAfterQuiet, and otherwise says why it is open', async () => {
    const [closing, waiting] = await Promise.all([0, 1].map(() => setUpJob(kafka, { events: 1 }, { counts: 1 })))
    await Promise.all([closing, waiting].map((job) => job.send('events', 0, at(9))))
    await closing.start(counts({ closeAfterQuiet: '1s' }))
    const worker = await waiting.start(counts())
    await until(async () => brief(await closing.rows('counts'))).toEqual(['a 0 1'])
    await until(() => worker.logs.map(({ msg }) => msg).join()).toMatch(
      /held back by partition 0 .* All input is quiet.*closeAfterQuiet/,
    )
    expect(await waiting.rows('counts')).toEqual([])

    // An idle job writes nothing.
    const places = ['changelog', 'shuffle'].map((kind) => ({ topic: `${waiting.appId}-${kind}`, partition: 0 }))
    const ends = await kafka.admin.listOffsets(places, 'highWatermark')
    const { advancedAt } = worker.workers()[0]
    await until(() => worker.workers()[0].advancedAt).toBeGreaterThan(advancedAt + 1000)
    expect(await kafka.admin.listOffsets(places, 'highWatermark')).toEqual(ends)
  })

  it('keeps totals whole when a source grows from 3 to 6 partitions', async () => {
    const job = await setUpJob(kafka, { events: 3 }, { counts: 1 })
    const worker = await job.start(counts({ idle: '1h' }))
    for (const partition of [0, 1, 2]) await job.send('events', partition, at(1))
    await until(() => worker.total('read')).toBe(3)
    await kafkaTool(kafka.brokers, 'TopicCommand', ['--alter', '--topic', job.topics.events.name, '--partitions', '6'])
    for (const partition of [3, 4, 5, 0, 1, 2]) await job.send('events', partition, at(2), at(20))
    await until(async () => brief(await job.rows('counts'))).toEqual(['a 0 9'])
  })
})
