import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { replay } from 'tidemark'
import { expect, it } from 'vitest'
import { scratch, until } from '../stream/support.js'
import { describeKafka, javaConsumeStable, uniqueName } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import sales from './sales.js'
import { at, SALES, sale, setUpSales, sumsOf, tidemark } from './support.js'

it('replays files from and until event times, with the whole of each window that ends between them', async () => {
  const [input, sums, totals] = ['sales', 'sums', 'totals'].map((name) => join(scratch(), `${name}.jsonl`))
  writeFileSync(input, Array.from({ length: 50 }, (_, second) => JSON.stringify(sale(second))).join('\n'))
  const centsIn = (path: string) => readFileSync(path, 'utf8').match(/(?<="cents":)\d+/g)
  const options = { in: { sales: input }, out: { sums, totals }, params: { parts: 'sums,totals' } }
  await replay(sales, { ...options, from: at(5), until: at(35) })
  expect([centsIn(sums), centsIn(totals)]).toEqual([['10', '10', '10'], ['30']])
  await replay(sales, { ...options, from: at(10), until: at(40) })
  expect([centsIn(sums), centsIn(totals)]).toEqual([['10', '10', '10'], ['30']])
  await expect(replay(sales, { ...options, from: at(5), until: at(5) })).rejects.toThrow('--from must be earlier')
})

describeKafka('reprocessing', () => {
  const kafka = useKafka()

  it('gives the same records from a replay of a topic as from a live job that starts in the window before', async () => {
    const job = await setUpSales(kafka)
    await job.trade(0, 45)
    const worker = await job.run({}, { from: at(15) })
    await until(job.sums).toEqual(
      sumsOf(
        job.sent.filter(({ ts }) => ts >= at(20)),
        40,
      ),
    )
    await worker.finish()
    await expect((await job.run({}, { from: at(16) })).done).rejects.toThrow('--from is for a new job')

    const again = await kafka.topic(2)
    const input = ['--brokers', kafka.brokers, '--in', `sales=kafka:${job.topics.sales.name}`]
    const range = ['--from', '2024-01-02T12:00:20Z', '--until', '2024-01-02T12:00:44Z']
    const run = (...more: string[]) =>
      tidemark('replay', SALES, ...input, '--out', `sums=kafka:${again.name}`, ...range, ...more)
    expect(await run('--threads', '2')).toMatchObject({ status: 0 })
    const recordsOf = async (topic: string) =>
      (await javaConsumeStable(kafka.brokers, topic))
        .map(({ partition, key, value, headers }) => `${partition} ${key} ${value} ${headers}`)
        .sort()
    expect(await recordsOf(again.name)).toEqual(await recordsOf(job.topics.sums.name))
    expect(await run()).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('already holds records. To add to them, give --append'),
    })
    expect((await run('--append')).status).toBe(0)
    expect(await kafka.read(again)).toHaveLength(12)
  })

  it('writes nothing when a record is bad, unless it may be set aside', async () => {
    const job = await setUpSales(kafka, 1)
    await job.send('sales', 0, sale(1), 'not JSON')
    const [topic, rejects] = [uniqueName(), join(scratch(), 'rejects.jsonl')]
    const options = {
      ...{ kafka: job.options.kafka, params: { parts: 'copies' } },
      ...{ in: { sales: `kafka:${job.topics.sales.name}` }, out: { copies: `kafka:${topic}` } },
    }
    await expect(replay(sales, options)).rejects.toThrow(/^Offset 1 of topic .* partition 0: /)
    expect(await kafka.admin.describeTopics([topic])).toEqual([undefined])
    await replay(sales, { ...options, rejects })
    expect(atob(JSON.parse(readFileSync(rejects, 'utf8')).raw)).toBe('not JSON')
    expect((await javaConsumeStable(kafka.brokers, topic)).map(({ value }) => JSON.parse(String(value)))).toEqual([
      sale(1),
    ])
  })
})
