import { expect, it } from 'vitest'
import { until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { at, type Edit, setUpSales, sumsOf, tidemark } from './support.js'

describeKafka('tidemark status and reset', () => {
  const kafka = useKafka()

  it('shows what holds time back, also once the offsets of a stopped job are gone', async () => {
    const job = await setUpSales(kafka)
    const worker = await job.run()
    await job.trade(0, 11)
    await job.send('sales', 0, { shop: 'a', ts: at(30), cents: 1 })
    await until(async () => (await worker.status()).partitions.map(({ watermark }) => watermark)).toEqual([
      at(30),
      at(10),
    ])
    const { stdout } = await tidemark('status', ...job.which)
    expect(stdout).toContain('(live, generation 1, 2 tasks) has 1 worker.')
    expect(stdout).toMatch(/^sales +1 +1 +3[34] +[01] +2024-01-02T12:00:10Z .*holds time back$/m)
    expect(await tidemark('reset', ...job.which, '--delete', '--yes')).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('still has workers'),
    })

    await worker.finish()
    await kafka.admin.deleteGroup(job.appId)
    expect(JSON.parse((await tidemark('status', ...job.which, '--json')).stdout)).toMatchObject({
      workers: [],
      partitions: [
        { watermark: at(30), holdsTimeBack: false },
        { watermark: at(10), holdsTimeBack: true },
      ],
    })
  })

  it('is the way out when retention has removed unread records, and starts over with no old state', async () => {
    const edit: Edit = { parts: ['sums', 'totals'] }
    const job = await setUpSales(kafka, 1, edit.parts)
    const first = await job.run(edit)
    await job.trade(0, 15)
    await job.untilSums(10)
    await first.finish()
    await job.trade(15, 41)
    await kafka.admin.deleteRecords([{ topic: job.topics.sales.name, partition: 0, offset: 60 }])
    await expect((await job.run(edit)).done).rejects.toThrow(/deleted before they were read.*tidemark skip/)

    const reset = (...more: string[]) => tidemark('reset', ...job.which, '--to', '2024-01-02T12:00:25Z', ...more)
    const doubling = await reset('--yes')
    expect(doubling).toMatchObject({ status: 1, stderr: expect.stringContaining('add --append') })
    expect(doubling.stdout).toContain('The state of these steps is dropped: sum, total.')
    expect(await reset('--append')).toMatchObject({ status: 1, stderr: expect.stringContaining('add --yes') })
    expect(await kafka.read(await kafka.admin.outputTopic(`${job.appId}-job`))).toHaveLength(1)
    expect((await reset('--append', '--yes')).status).toBe(0)

    await job.run(edit)
    const whole = job.sent.filter(({ ts }) => ts < at(10) || ts >= at(30))
    await until(job.sums).toEqual(sumsOf(whole, 40))
    await until(async () => (await job.rows('totals')).at(-1)).toMatchObject({ cents: (16 * (25 + 40)) / 2, first: 25 })
    await until(() => job.audit(edit)).toEqual({ sums: '3 agree', totals: '3 agree' })
  })

  it("deletes a job's own topics, and no others", async () => {
    const job = await setUpSales(kafka, 1)
    const neighbour = await job.run({}, { appId: `${job.appId}-eu` })
    const worker = await job.run()
    await job.trade(0, 1)
    for (const each of [worker, neighbour]) await until(() => each.total('read')).toBe(3)
    await worker.finish()
    expect((await tidemark('reset', ...job.which, '--delete', '--yes')).status).toBe(0)

    const existing = async (names: string[]) => (await kafka.admin.describeTopics(names)).filter(Boolean).length
    const own = (appId: string) =>
      ['job', 'changelog', 'shuffle', 'dead-letters', 'late', 'retries'].map((name) => `${appId}-${name}`)
    expect(await existing(own(job.appId))).toBe(0)
    expect(await existing([...own(`${job.appId}-eu`), job.topics.sales.name, job.topics.sums.name])).toBe(8)
    expect(await kafka.admin.fetchGroupOffsets(job.appId)).toEqual([])
  })
})
