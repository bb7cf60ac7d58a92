import { agg, topology, tumbling } from 'tidemark'
import { expect, it } from 'vitest'
import { numberedPartitionsOf, withTopicChanges } from '../../services/stream/job/source-partitions.js'
import { audit, tidemark } from '../operations/support.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka, javaProduce, uniqueName } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { linesOf, project, topologyOf } from './support.js'

const NOON = Date.UTC(2024, 0, 2, 12)

it('keeps the numbers of partitions as topics join, grow and go', () => {
  const topic = (name: string, partitions: number, isGone?: boolean) => ({ name, id: name, partitions, at: 0, isGone })
  const joined = withTopicChanges(
    [topic('b', 2)],
    [topic('a', 1), topic('a', 1), topic('b', 3), topic('b', 2), topic('c', 1), topic('a', 1, true), topic('a', 2)],
  )
  expect(
    numberedPartitionsOf({ topic: '*', id: '*', joined }).map(
      ({ topic, partition, number }) => `${topic}${partition}=${number}`,
    ),
  ).toEqual(['b0=0', 'b1=1', 'b2=3', 'c0=4'])
})

describeKafka('a source with several topics', () => {
  const kafka = useKafka()
  const counting = topology('counting', (t) =>
    t
      .source('in', { time: 'ts', grace: '0s', idle: '1h', meta: 'kafka' })
      .groupBy('kafka.topic')
      .window(tumbling('10s'))
      .aggregate('counts', { n: agg.count() })
      .to('out'),
  )

  async function setUp() {
    const base = uniqueName('many')
    const job = await setUpJob(kafka, {}, { out: 1 })
    const create = (name: string, partitions = 1) => kafka.admin.createTopics([{ name: `${base}.${name}`, partitions }])
    const send = (name: string, partition: number, ...seconds: number[]) =>
      javaProduce(
        kafka.brokers,
        `${base}.${name}`,
        seconds.map((second) => ({ partition, value: JSON.stringify({ ts: NOON + second * 1000 }) })),
      )
    const counts = async () =>
      (await job.rows('out'))
        .map((row) => `${row['kafka.topic'].slice(base.length + 1)} ${(row.windowStart - NOON) / 1000} ${row.n}`)
        .sort()
    return { base, job, create, send, counts }
  }

  it('reads a topic that is created while it runs from its start, with nothing late, and through a restart', async () => {
    const { base, job, create, send, counts } = await setUp()
    const options = { inputs: { in: `${base}.*` }, tasks: 3 }
    await create('m')
    await send('m', 0, 1, 2, 11)
    const first = await job.start(counting, options)
    await until(counts).toEqual(['m 0 2'])
    // The old topic's time runs on at once, before any poll could have shown the new one.
    await create('a', 2)
    await send('m', 0, 12, 45, 46)
    await send('a', 0, 13, 14, 25)
    await send('a', 1, 15, 26)
    await until(counts).toEqual(['a 10 3', 'm 0 2', 'm 10 2'])
    await first.finish()

    await create('z')
    const second = await job.start(counting, options)
    await send('z', 0, 47, 50)
    for (const [name, partition] of [
      ['a', 0],
      ['a', 1],
      ['m', 0],
    ] as const)
      await send(name, partition, 50)
    await until(counts).toEqual(['a 10 3', 'a 20 2', 'm 0 2', 'm 10 2', 'm 40 2', 'z 40 1'])
    expect((await second.status()).partitions.map(({ topic, task }) => `${topic.slice(-1)}${task}`)).toEqual([
      'm0',
      'a1',
      'a2',
      'z0',
    ])
    await second.finish()
    expect(await audit(kafka, job.appId, counting)).toEqual({ out: '6 agree' })
    expect((await tidemark('late', 'list', '--brokers', kafka.brokers, '--app-id', job.appId)).stdout).toContain(
      'has 0 late records',
    )
  })

  it('starts with no topic, and goes on with one that is made anew', async () => {
    const { base, job, create, send, counts } = await setUp()
    const running = await job.start(counting, { inputs: { in: `/^${base}\\.[ab]$/` }, tasks: 2 })
    await until(running.tasks).toHaveLength(2)
    await create('a')
    await create('b')
    for (const name of ['a', 'b']) await send(name, 0, 1, 11)
    await until(counts).toEqual(['a 0 1', 'b 0 1'])
    await kafka.admin.deleteTopics([`${base}.b`])
    await create('b')
    for (const name of ['a', 'b']) await send(name, 0, 12, 21)
    await until(counts).toEqual(['a 0 1', 'a 10 2', 'b 0 1', 'b 10 2'])
    expect(running.said()).toContain(`Topic "${base}.b" was deleted`)
  })

  it('may take in more topics, and not fewer', async () => {
    const { base, job, create, send, counts } = await setUp()
    await Promise.all([create('b'), create('a')])
    await send('b', 0, 1, 11)
    const first = await job.start(counting, { inputs: { in: `${base}.b` } })
    await until(counts).toEqual(['b 0 1'])
    await first.finish()
    const second = await job.start(counting, { inputs: { in: [`${base}.a`, `${base}.b`] } })
    for (const name of ['a', 'b']) await send(name, 0, 12, 21)
    await until(counts).toEqual(['a 10 1', 'b 0 1', 'b 10 2'])
    await second.finish()
    const refusal = async (topics: string) => (await job.start(counting, { inputs: { in: topics } })).done
    await expect(refusal(`${base}.a`)).rejects.toThrow(`no longer reads topic "${base}.b"`)
    await expect(refusal(`${base}.*,${base}.c`)).rejects.toThrow(`"${base}.c" of source "in" does not exist`)
    await expect(refusal('*')).rejects.toThrow('both an input and an output')
  })

  it("may be a table, keyed by its messages' keys", async () => {
    const { base, job, create } = await setUp()
    const stock = topology('stock', (t) =>
      t
        .table<{ n: number }>('in', { key: 'kafka.key', meta: 'kafka' })
        .groupBy('kafka.topic')
        .aggregate('sums', { n: agg.sum('n') })
        .to('out'),
    )
    const put = (name: string, key: string, n: number | null) =>
      javaProduce(kafka.brokers, `${base}.${name}`, [{ key, value: n === null ? null : JSON.stringify({ n }) }])
    const sums = async () =>
      Object.fromEntries((await job.rows('out')).map((row) => [row['kafka.topic'].slice(-1), row.n]))
    await create('a', 2)
    await put('a', 'x', 1)
    await put('a', 'y', 2)
    const running = await job.start(stock, { inputs: { in: `${base}.*` } })
    await until(sums).toEqual({ a: 3 })
    await create('b')
    await put('b', 'z', 5)
    await put('a', 'x', null)
    await until(sums).toEqual({ a: 2, b: 5 })
    const { stdout } = await tidemark('status', '--brokers', kafka.brokers, '--app-id', job.appId)
    expect(stdout).toContain(`in (${base}.b)`)
    await running.finish()
  })

  it('is replayed whole, or tried on its latest records with nothing written', async () => {
    const { base, create } = await setUp()
    await Promise.all([create('a', 2), create('b')])
    const now = Date.now()
    const record = (n: number, partition: number) => ({ partition, timestamp: now + n, value: JSON.stringify({ n }) })
    await javaProduce(kafka.brokers, `${base}.a`, [record(1, 0), record(2, 0), record(6, 0), record(3, 1)])
    await javaProduce(kafka.brokers, `${base}.b`, [record(4, 0), record(5, 0), record(7, 0)])
    const here = project({ 'job.ts': topologyOf(`t.source('in', { topics: ['${base}.*'] }).to('${base}-out')`) })
    const replay = (...flags: string[]) => here.run('replay', 'job.ts', '--brokers', kafka.brokers, ...flags)
    expect(
      linesOf((await replay('--in', 'in=kafka:', '--out', `${base}-out=-`, '--out-format', 'jsonl')).stdout).map(
        ({ n }) => n,
      ),
    ).toEqual([1, 2, 6, 3, 4, 5, 7])
    expect((await replay('--sample', '3')).stdout).toBe(`\n${base}-out: 3 rows\nn\n6\n5\n7\n`)
    expect(await kafka.admin.describeTopics([`${base}-out`])).toEqual([undefined])
    await expect(replay('--sample', '3', '--out', `${base}-out=x.csv`)).rejects.toThrow('writes no results')
    expect((await replay('--sample', '3', '--rejects', 'bad.jsonl')).stdout).toContain('3 rows')
  })
})
