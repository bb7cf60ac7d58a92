import { agg, topology, tumbling } from 'tidemark'
import { it, type TestContext, vi } from 'vitest'
import { describeKafka } from '../support/kafka.js'
import { outboxOf, useKafka } from '../support/kafka-layer.js'
import { setUpJob } from './support.js'

vi.setConfig({ maxConcurrency: 8 })

const counts = (size: '1s' | '2s' = '1s') =>
  topology('counts', (t) => {
    t.source('events', { time: 'ts', grace: '0s' })
      .groupBy('key')
      .window(tumbling(size))
      .aggregate('n', { n: agg.count() })
      .to('counts')
  })
const at = (second: number) => ({ key: 'a', ts: second * 1000 })
const FOR_EVER = { 'retention.ms': '-1' }

describeKafka("a job's topics", () => {
  const kafka = useKafka()
  const setUp = (context: TestContext) => setUpJob(kafka, { events: 1 }, { counts: 1 }, context)

  async function running(context: TestContext) {
    const job = await setUp(context)
    await job.send('events', 0, at(0), at(1))
    const worker = await job.start(counts())
    await job.until(() => job.rows('counts')).toHaveLength(1)
    return { job, worker }
  }

  it.concurrent('that an administrator made are used, and those that it makes never expire', async (context) => {
    const job = await setUp(context)
    await kafka.admin.createTopics([
      { name: `${job.appId}-changelog`, partitions: 3, configs: { 'cleanup.policy': 'compact' } },
      { name: `${job.appId}-shuffle`, partitions: 3, configs: FOR_EVER },
      { name: `${job.appId}-job`, partitions: 1, configs: FOR_EVER },
    ])
    await job.send('events', 0, at(0), at(1))
    await (await job.start(counts(), { bounded: true })).done
    context.expect(await job.rows('counts')).toHaveLength(2)
    for (const kind of ['late', 'dead-letters'])
      context.expect(await kafka.admin.describeConfigs(`${job.appId}-${kind}`)).toMatchObject(FOR_EVER)
  })

  it.concurrent.for([
    ['changelog', 1, {}, 'cleanup.policy=delete, and the job needs cleanup.policy=compact'],
    ['changelog', 1, { 'cleanup.policy': 'compact,delete' }, 'cleanup.policy=compact,delete, and'],
    ['shuffle', 2, FOR_EVER, '2 partitions, and the job needs 1'],
    ['shuffle', 1, {}, 'retention.ms=604800000, and the job needs retention.ms=-1'],
    ['dead-letters', 1, { 'cleanup.policy': 'compact' }, 'cleanup.policy=compact, and'],
  ] as const)(
    'are refused by name: %s of %i partitions with %o',
    async ([kind, partitions, configs, flaw], context) => {
      const job = await setUp(context)
      await kafka.admin.createTopics([{ name: `${job.appId}-${kind}`, partitions, configs }])
      await context.expect((await job.start(counts())).done).rejects.toThrow(`Topic "${job.appId}-${kind}" has ${flaw}`)
    },
  )

  it.concurrent('stop it, naming the gap, when unread records were deleted', async (context) => {
    const { job, worker } = await running(context)
    await worker.finish()
    await job.send('events', 0, at(2), at(3), at(4))
    await kafka.admin.deleteRecords([{ topic: job.topics.events.name, partition: 0, offset: 5 }])
    await context
      .expect((await job.start(counts())).done)
      .rejects.toThrow(/partition 0 from offset [23].*Offsets [23] to 4 were deleted before they were read/)
    context.expect(await job.rows('counts')).toHaveLength(1)
  })

  it.concurrent('stop it, and its next start, when a source is made anew and refilled', async (context) => {
    const { job, worker } = await running(context)
    const { name } = job.topics.events
    worker.pause()
    await kafka.admin.deleteTopics([name])
    await kafka.admin.createTopics([{ name, partitions: 1 }])
    const refill = [2, 3, 4, 5, 6, 7].map((second) => JSON.stringify(at(second)))
    await (await kafka.producer()).commit(outboxOf(await kafka.admin.outputTopic(name), ...refill))
    worker.resume()
    await context.expect(worker.done).rejects.toThrow(`"${name}" was deleted and made anew`)
    await context.expect((await job.start(counts())).done).rejects.toThrow(`"${name}" was deleted and made anew`)
    context.expect(await job.rows('counts')).toHaveLength(1)
  })

  it.concurrent('refuse a worker that does not fit, which disturbs no other', async (context) => {
    const { job, worker } = await running(context)
    const refusals = [
      [counts('2s'), {}, /does not fit.*"n" cannot be kept/],
      [counts(), { bounded: true }, /does not fit.*live/],
      [counts(), { inputs: { events: (await kafka.topic()).name } }, /does not fit.*its topic was/],
      [counts(), { tasks: 2 }, /1 task/],
    ] as const
    for (const [plan, options, reason] of refusals)
      await context.expect((await job.start(plan, options)).done).rejects.toThrow(reason)
    await job.send('events', 0, at(2))
    await job.until(() => job.rows('counts')).toHaveLength(2)
    context.expect(worker.workers()).toMatchObject([{ rebalances: 1, tasks: [{ checkpoints: { failures: 0 } }] }])
  })
})
