import { crc32 } from '@node-rs/crc32'
import { agg, json, type Schema, schema, topology, tumbling } from 'tidemark'
import { it, vi } from 'vitest'
import { describeKafka, javaConsumeStable, javaProduce } from '../support/kafka.js'
import { outboxOf, useKafka } from '../support/kafka-layer.js'
import { Api } from '../support/kafka-proxy.js'
import { MockRegistry } from '../support/registry-mock.js'
import { proxyFor, scratch, setUpJob } from './support.js'

vi.setConfig({ maxConcurrency: 8 })

const record = (fields: Record<string, any>): Schema<any> =>
  schema({ type: 'record', name: 'Row', fields: Object.entries(fields).map(([name, type]) => ({ name, type })) })
const TIMED = { time: 'ts', grace: '0s', closeAfterQuiet: false } as const
const copying = (from?: Schema<any>) =>
  topology('copy', (t) => void (from ? t.source('events', from) : t.source('events')).to('copies'))
const framed = (id: number, ...bytes: number[]) => Buffer.of(0, 0, 0, 0, id, ...bytes)

describeKafka('input', () => {
  const kafka = useKafka()

  it.concurrent('that is bad a hundred times in a row stops the job, also across a restart', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 }, context)
    const bad = (count: number) => Array(count).fill('{oops')
    await job.send('events', 0, ...bad(99), { n: 1 }, ...bad(60))
    const first = await job.start(copying())
    await job.until(() => first.total('bad')).toBe(159)
    await first.finish()
    await job.send('events', 0, ...bad(40), { n: 2 })
    await context
      .expect((await job.start(copying())).done)
      .rejects.toThrow(/100 records in a row are bad, the last at offset 200 of partition 0.*--max-bad-in-a-row 0/s)
    await job.start(copying(), { maxBadInARow: 0 })
    await job.until(() => job.rows('copies')).toEqual([{ n: 1 }, { n: 2 }])
    await job.until(() => javaConsumeStable(kafka.brokers, `${job.appId}-dead-letters`)).toHaveLength(199)
  })

  it.concurrent.for([
    ['Give --registry URL', framed(1, 2)],
    ['Give the source format: json()', '{"n":1}'],
  ] as const)('of another format stops the job with "%s", and makes no dead letter', async ([hint, value], context) => {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 }, context)
    await (await kafka.producer()).commit(outboxOf(job.topics.events, ...Array(100).fill(value)))
    await context.expect((await job.start(copying(record({ n: 'int' })))).done).rejects.toThrow(hint)
    context.expect(await javaConsumeStable(kafka.brokers, `${job.appId}-dead-letters`)).toHaveLength(0)
  })

  it.concurrent('waits for a registry that is down, and is one group under two schema ids', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { totals: 1 }, context)
    const registry = await MockRegistry.start()
    context.onTestFinished(() => registry.stop())
    const Key = record({ key: 'int' })
    const [old, wider] = [Key, record({ extra: 'int', key: 'int' })].map(({ avro }) => registry.add('events', avro))
    const counting = topology('count', (t) => {
      t.source('events', Key).groupBy('key').aggregate('n', { n: agg.count() }).to('totals', { format: json() })
    })
    const worker = await job.start(counting, { registry: { url: registry.url, register: true }, tasks: 3 })
    const producer = await kafka.producer()
    await producer.commit(outboxOf(job.topics.events, framed(old, 14)))
    await job.until(() => job.rows('totals')).toEqual([{ key: 7, n: 1 }])

    registry.outage = 503
    await producer.commit(outboxOf(job.topics.events, framed(wider, 2, 14), framed(old, 14)))
    await job.until(() => registry.requests.filter((each) => each.endsWith(`/${wider}`)).length).toBeGreaterThan(2)
    registry.outage = undefined
    await job.until(async () => (await job.rows('totals')).at(-1)).toEqual({ key: 7, n: 3 })
    context.expect(await worker.finish()).toMatchObject({ read: 3, bad: 0 })
  })

  it.concurrent('treats each kind of null by its own rule', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { totals: 1 }, context)
    const rows = [{ key: null, ts: 1, v: 5 }, { key: null, ts: 2, v: null }, { key: 'a', ts: null, v: 1 }, null, '']
    await job.send('events', 0, ...rows, { key: 'a', ts: 1000, v: 1 })
    const sums = topology('sums', (t) => {
      t.source('events', TIMED)
        .groupBy('key')
        .window(tumbling('1s'))
        .aggregate('sums', { n: agg.count(), mean: agg.avg('v') })
        .to('totals')
    })
    const worker = await job.start(sums)
    await job.until(() => job.rows('totals')).toMatchObject([{ key: null, n: 2, mean: 5 }])
    await job.until(() => worker.partitions()).toMatchObject([{ read: 6, admitted: 3, null: 1, bad: 2, late: 0 }])
    const dead = await javaConsumeStable(kafka.brokers, `${job.appId}-dead-letters`)
    context.expect(dead.map(({ headers }) => String(new Map(headers).get('tidemark.offset')))).toEqual(['2', '4'])
  })

  it.concurrent('joins a key that murmur2 and CRC-32 put in different partitions', async (context) => {
    const job = await setUpJob(kafka, { left: 4, right: 4 }, { pairs: 1 }, context)
    const keys = ['a', 'b', 'c', 'd', 'e', 'f']
    const records = keys.map((key) => ({ key, value: JSON.stringify({ key, ts: 1 }) }))
    await javaProduce(kafka.brokers, job.topics.left.name, records)
    const byCrc = records.map((record) => ({ ...record, partition: crc32(record.key) % 4 }))
    await javaProduce(kafka.brokers, job.topics.right.name, byCrc)
    const placesIn = async (name: 'left' | 'right') =>
      (await kafka.read(job.topics[name])).map(({ key, partition }) => `${key} ${partition}`).sort()
    context.expect(await placesIn('left')).not.toEqual(await placesIn('right'))
    const joining = topology('pairs', (t) => {
      t.source('left', TIMED)
        .leftJoin('pairs', t.source('right', TIMED), { on: 'key', as: 'right', within: ['0s', '0s'] })
        .to('pairs')
    })
    await (await job.start(joining, { bounded: true })).done
    context.expect((await job.rows('pairs')).map(({ right }) => right?.key).sort()).toEqual(keys)
  })

  it.concurrent.for([
    ['a table', TIMED],
    ['reference data', {}],
  ] as const)('is joined with %s whose row can be read only later', async ([, time], context) => {
    const job = await setUpJob(kafka, { orders: 1, rates: 1 }, { priced: 1 }, context)
    const rates = [
      { key: 'a', ts: 1, rate: 5 },
      { key: 'z', ts: 1000, rate: 0 },
    ]
    const open = await kafka.openTransaction(outboxOf(job.topics.rates, ...rates.map((row) => JSON.stringify(row))))
    await job.send('orders', 0, { key: 'a', ts: 100 }, { key: 'z', ts: 1000 })
    const pricing = topology('priced', (t) => {
      t.source('orders', TIMED)
        .leftJoin('priced', t.table('rates', { key: 'key', ...time }), { on: 'key', as: 'found' })
        .to('priced')
    })
    const worker = await job.start(pricing)
    await job
      .until(async () => (await worker.status().catch(() => undefined))?.partitions[0].position)
      .toBeGreaterThan(1)
    await open.commit()
    await job.until(async () => (await job.rows('priced'))[0]).toMatchObject({ key: 'a', found: { rate: 5 } })
  })

  it.concurrent("is not late when one partition's fetches stall for longer than idle", async (context) => {
    const job = await setUpJob(kafka, { events: 2 }, { counts: 1 }, context)
    const { proxy, through } = await proxyFor(kafka, context)
    const counts = topology('counts', (t) => {
      t.source('events', { ...TIMED, idle: '1s' })
        .groupBy('key')
        .window(tumbling('10s'))
        .aggregate('n', { n: agg.count() })
        .to('counts')
    })
    const [free, stalled] = [await job.start(counts), await job.start(counts, through)]
    await job.until(() => [free.tasks().length, stalled.tasks().length]).toEqual([1, 1])
    let firstDrop = Infinity
    proxy.faultFor = (api) => {
      if (api !== Api.fetch) return 'pass'
      firstDrop = Math.min(firstDrop, Date.now())
      return 'dropRequest'
    }
    proxy.cutAll()
    for (const partition of [0, 1]) await job.send('events', partition, { key: 'a', ts: 1 }, { key: 'a', ts: 50_000 })
    await job.until(() => free.total('read') === 2 && Date.now() > firstDrop + 4000).toBe(true)
    context.expect(await job.rows('counts')).toEqual([])
    proxy.faultFor = () => 'pass'
    await job.until(() => job.rows('counts')).toMatchObject([{ windowStart: 0, n: 2 }])
  })

  it.concurrent('keeps longs and decimals exact through a shuffle and a restore to an empty disk', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { totals: 1 }, context)
    const Event = record({ id: 'long', amount: { type: 'bytes', logicalType: 'decimal', precision: 9, scale: 2 } })
    const sums = topology('sums', (t) => {
      t.source('events', Event, { format: json() })
        .groupBy('id')
        .aggregate('sums', { ids: agg.sum('id'), amount: agg.sum('amount') })
        .to('totals')
    })
    const latest = async () =>
      Object.fromEntries((await kafka.read(job.topics.totals)).map(({ key, value }) => [key, String(value)]))
    for (const [round, amount] of ['5.84', '-0.01', '1.28'].entries()) {
      const ids = ['9007199254740993', '-4503599627370497']
      await job.send('events', 0, ...ids.map((id) => `{"id":${id},"amount":${amount}}`))
      const worker = await job.start(sums, { tasks: 2, stateDir: scratch(context) })
      await job.until(() => kafka.read(job.topics.totals)).toHaveLength(2 * (round + 1))
      await worker.finish()
    }
    const text = await latest()
    context.expect(Object.keys(text).sort()).toEqual(['-4503599627370497', '9007199254740993'])
    context
      .expect(text['9007199254740993'])
      .toMatch(/^{"id":9007199254740993,"ids":27021597764222979,"amount":"?7.11"?}$/)
    context.expect(text['-4503599627370497']).toMatch(/"ids":-13510798882111491,"amount":"?7.11"?}$/)
  })

  it.concurrent('gives three 400 kB results to one partition under a 1 MB limit', async (context) => {
    const job = await setUpJob(kafka, { events: 1 }, { copies: 1 }, context)
    const rows = ['a', 'b', 'c'].map((letter) => ({ text: letter.repeat(400_000) }))
    await job.send('events', 0, ...rows)
    await job.start(copying())
    await job.until(async () => JSON.stringify(await job.rows('copies')) === JSON.stringify(rows)).toBe(true)
  })
})
