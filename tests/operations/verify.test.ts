import { agg, session, topology, tumbling } from 'tidemark'
import { expect, it } from 'vitest'
import { singleObjectCodec } from '../../dev/market-codecs.js'
import { Outbox, type OutputTopic } from '../../services/kafka/index.js'
import { createArena, Spill } from '../../services/store/spill.js'
import { OffsetList } from '../../services/verify/offset-list.js'
import { setUpJob, until } from '../stream/support.js'
import { describeKafka } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import type { Sale } from './sales.js'
import { at, audit, type Edit, sale, setUpSales, tidemark } from './support.js'

it('finds offsets in a list that has gone to a file', () => {
  const spill = new Spill(createArena(0))
  const list = new OffsetList(spill)
  const all = Array.from({ length: 9000 }, (_, offset) => offset)
  for (const offset of all) if (offset % 3 === 1) list.add(offset)
  expect(all.filter((offset) => list.has(offset))).toEqual(all.filter((offset) => offset % 3 === 1))
  spill.close()
})

describeKafka('tidemark verify', () => {
  const kafka = useKafka()
  const write = async (topic: OutputTopic, ...records: any[]) => {
    const outbox = new Outbox()
    for (const { partition = 0, key, value, time } of records) {
      const headers = time === undefined ? [] : [['tidemark.time', Buffer.from(String(time))] as const]
      outbox.partition(topic, partition).add({ key, value, headers })
    }
    await (await kafka.producer()).commit(outbox)
  }

  it('passes a job with late and bad records while it runs, and tells forged, doubled and stale rows', async () => {
    const edit: Edit = { parts: ['sums', 'totals', 'copies'], strict: true }
    const job = await setUpSales(kafka, 2, edit.parts)
    const worker = await job.run(edit)
    await job.trade(0, 21)
    await job.send('sales', 0, sale(3, 1000), sale(21, -1), 'not JSON', null)
    await job.untilSums(20)

    let second = 21
    let trading = true
    const traded = (async () => {
      while (trading) await job.trade(second, ++second)
    })()
    try {
      for (let round = 0; round < 3; round++)
        expect(Object.values(await job.audit(edit)).join()).not.toMatch(/\d (missing|extra|different)/)
    } finally {
      trading = false
      await traded
    }
    const windows = Math.floor((second - 1) / 10)
    const healthy = { sums: `${3 * windows} agree`, totals: '3 agree', copies: `${job.sent.length + 1} agree` }
    await until(() => job.audit(edit)).toEqual(healthy)
    expect(await worker.finish()).toMatchObject({ late: 1, bad: 2 })

    const [sum] = await kafka.read(job.topics.sums)
    const [total] = await kafka.read(job.topics.totals)
    const row = JSON.parse(String(sum.value))
    await write(
      job.topics.sums,
      { ...sum, time: row.windowEnd - 1 },
      { key: 'z', value: JSON.stringify({ ...row, shop: 'z' }), time: row.windowEnd - 1 },
      { key: 'z', value: JSON.stringify({ ...row, shop: 'z' }), time: at(1e6) },
    )
    await write(job.topics.totals, { ...total, value: '{"cents":0}', time: at(0) })
    await write(job.topics.copies, { value: JSON.stringify(sale(0, 0)) })
    expect(await job.audit(edit)).toEqual({
      sums: `${healthy.sums}, 3 extra`,
      totals: '2 agree, 1 different',
      copies: `${healthy.copies}, 1 extra`,
    })
  })

  it('prints the row that is missing and the one that differs, in Avro, and exits 1', async () => {
    const [Trade, Candle] = [singleObjectCodec('trade'), singleObjectCodec('candle')]
    const job = await setUpJob(kafka, { trades: 1 }, { candles: 1 })
    const trade = (symbol: string, second: number) => ({
      value: Trade.encode({ symbol, ts: at(second), price: 2, size: 5 }),
    })
    await write(job.topics.trades, trade('A', 1), trade('B', 2), trade('A', 70))
    const { default: candles } = await import('../../topologies/candles.js')
    const worker = await job.start(candles)
    await until(async () => (await kafka.read(job.topics.candles)).length).toBe(2)
    await worker.finish()
    const verify = () => tidemark('verify', 'candles', '--brokers', kafka.brokers, '--app-id', job.appId)
    expect(await verify()).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('2 rows agree. Checked: event times before 2024-01-02T12:01:59.999Z.'),
    })

    // No single record can be taken out of a topic, so it is made anew with the wrong rows, and the job told of it.
    const [first] = await kafka.read(job.topics.candles)
    const { name } = job.topics.candles
    await kafka.admin.deleteTopics([name])
    await kafka.admin.createTopics([{ name, partitions: 1 }])
    const anew = await kafka.admin.outputTopic(name)
    await write(anew, { key: 'A', value: Candle.encode({ ...Candle.decode(first.value), high: 3 }), time: at(60) - 1 })
    const jobTopic = await kafka.admin.outputTopic(`${job.appId}-job`)
    const record = JSON.parse(String((await kafka.read(jobTopic))[0].value))
    record.sinks.candles.id = anew.id
    await write(jobTopic, { value: JSON.stringify({ ...record, generation: 2 }) })

    const { status, stdout } = await verify()
    expect(status).toBe(1)
    expect(stdout).toContain('0 rows agree, 1 missing, 1 different.')
    expect(stdout).toMatch(/missing: 2024-01-02T12:00:59.999Z, key "B"\n +replay: \{"symbol":"B"/)
    expect(stdout).toMatch(/different: .* key "A", partition 0, offset 0\n +replay: .*"high":2.*\n +topic: .*"high":3/)
  })

  it('compares what retention has left, of the input and of the results', async () => {
    const job = await setUpSales(kafka, 1)
    const worker = await job.run()
    await job.trade(0, 41)
    await job.untilSums(40)
    await worker.finish()
    const trim = ({ name: topic }: OutputTopic, partition: number, offset: number) =>
      kafka.admin.deleteRecords([{ topic, partition, offset }])
    await trim(job.topics.sales, 0, 3 * 15)
    expect(await job.audit()).toEqual({ sums: '6 agree' })
    const { partition, offset } = (await kafka.read(job.topics.sums)).find(({ value }) =>
      String(value).includes(`"windowStart":${at(20)}`),
    )!
    await trim(job.topics.sums, partition, offset + 1)
    expect(await job.audit()).toEqual({ sums: '5 agree' })
  })

  it('follows joins, lookups, sessions, timers and early results, and calls nothing', async () => {
    let calls = 0
    const shapes = topology('shapes', (t) => {
      const sales = t.source<Sale>('sales', { time: 'ts', grace: '0s', closeAfterQuiet: false })
      const shops = t.table<{ shop: string; town: string }, 'shop'>('shops', { key: 'shop' })
      const n = { n: agg.count() }
      sales.leftJoin('town', shops, { on: 'shop', as: 'at' }).to('placed')
      sales
        .antiJoin(
          'alone',
          sales.filter(({ cents }) => cents > 1),
          { on: 'shop', within: ['0s', '2s'] },
        )
        .to('alone')
      sales.groupBy('shop').window(session('3s')).aggregate('visit', n).to('visits')
      sales.groupBy('shop').window(tumbling('10s'), { early: true }).aggregate('soon', n).to('soon')
      sales
        .groupBy('shop')
        .process('tick', {
          onRecord: ({ ts }, ctx) => ctx.setTimer('tick', ts + 1500),
          onTimer(_, ctx) {
            ctx.emit({ time: ctx.time })
            ctx.setTimer('tick', ctx.time + 1500)
          },
        })
        .to('ticks')
      sales.call('ask', async () => ++calls, { as: 'answer' }).to('asked')
    })
    const job = await setUpJob(
      kafka,
      { sales: 1, shops: 1 },
      { placed: 1, alone: 1, visits: 1, soon: 1, ticks: 1, asked: 1 },
    )
    await job.send('shops', 0, { shop: 'a', town: 'Ayr' })
    const worker = await job.start(shapes)
    await job.send('sales', 0, sale(0), sale(1, 5), sale(8))
    await until(() => job.rows('soon')).toHaveLength(1)
    await job.send('sales', 0, sale(9), sale(15), sale(2))
    const expected = {
      ...{ placed: '6 agree', alone: '2 agree', visits: '2 agree', soon: '1 agree', ticks: '7 agree' },
      asked: 'it depends on a call to another system',
    }
    await until(() => audit(kafka, job.appId, shapes)).toEqual(expected)
    expect(calls).toBe(6)

    await job.send('shops', 0, { shop: 'a', town: 'Bath' })
    await until(() => worker.total('read')).toBe(8)
    await worker.finish()
    expect(await audit(kafka, job.appId, shapes)).toEqual({
      ...expected,
      placed: 'source "shops" changed while the job ran',
    })
  })

  it('compares all of a bounded run, and refuses a topology that the job does not run', async () => {
    const edit: Edit = { parts: ['sums', 'totals'] }
    const job = await setUpSales(kafka, 2, edit.parts)
    await job.trade(0, 15)
    await (await job.run(edit, { bounded: true })).done
    expect(await job.audit(edit)).toEqual({ sums: '6 agree', totals: '3 agree' })
    await expect(job.audit({ ...edit, size: '5s' })).rejects.toThrow('This is not the topology that job')
  })
})
