import { expect, it } from 'vitest'
import { singleObjectCodec } from '../../dev/market-codecs.js'
import { startTidemark } from '../../dev/workers.js'
import { describeKafka, javaConsume, javaConsumeStable, javaProduce } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { setUpJob, until } from './support.js'

const Trade = singleObjectCodec('trade')
const Candle = singleObjectCodec('candle')
const NOON = Date.UTC(2024, 0, 2, 12)
const trade = (symbol: string, second: number, price: number, partition: number) => ({
  key: symbol,
  partition,
  value: Trade.encode({ symbol, ts: NOON + second * 1000, price, size: 10 }),
})
const candle = (symbol: string, minute: number, [open, high, low, close]: number[], volume: number) => {
  const windowStart = NOON + minute * 60_000
  return { symbol, windowStart, windowEnd: windowStart + 60_000, open, high, low, close, volume }
}

describeKafka('tidemark run candles', () => {
  const kafka = useKafka()

  it("publishes each candle as its window closes, from Java's records, and keeps the late and the bad", async () => {
    const job = await setUpJob(kafka, { trades: 2 }, { candles: 2 })
    const worker = job.spawn('candles')
    const produce = (...records: any[]) => javaProduce(kafka.brokers, job.topics.trades.name, records)
    const candles = async (consume = javaConsumeStable) =>
      (await consume(kafka.brokers, job.topics.candles.name))
        .map(({ value }) => Candle.decode(value))
        .sort((a, b) => a.windowStart - b.windowStart || a.symbol.localeCompare(b.symbol))

    await produce(
      ...[
        trade('IBM', 30, 3, 0),
        trade('IBM', 28, 2, 0),
        trade('IBM', 40, 9, 1),
        trade('AIG', 41, 5, 1),
        trade('IBM', 59, 4, 1),
      ],
      {
        partition: 0,
        value: Buffer.concat([
          Buffer.of(0x7f),
          Trade.encode({ symbol: 'SECRET', ts: 1, price: 1, size: 1 }).subarray(1),
        ]),
      },
      { partition: 0, key: 'gone', value: null },
      ...[trade('IBM', 65, 7, 0), trade('AIG', 66, 6, 1)],
    )
    const first = [candle('AIG', 0, [5, 5, 5, 5], 10), candle('IBM', 0, [2, 9, 2, 4], 40)]
    await until(candles).toEqual(first)

    await produce(trade('IBM', 50, 99, 0), trade('IBM', 125, 1, 0), trade('IBM', 125, 1, 1))
    await until(async () => (await candles()).length).toBe(4)
    expect(await worker.kill('SIGTERM')).toBe(0)
    expect(await candles(javaConsume)).toEqual([
      ...first,
      candle('AIG', 1, [6, 6, 6, 6], 10),
      candle('IBM', 1, [7, 7, 7, 7], 10),
    ])

    const [result] = await javaConsumeStable(kafka.brokers, job.topics.candles.name)
    expect(String(result.key)).toBe(Candle.decode(result.value).symbol)
    expect(result.headers.map(String)).toEqual([`tidemark.time,${NOON + 59_999}`])

    const late = await javaConsumeStable(kafka.brokers, `${job.appId}-late`)
    expect(late.map(({ value }) => Trade.decode(value).price)).toEqual([99])
    expect(late[0].headers.map(String)).toEqual(expect.arrayContaining(['tidemark.partition,0', 'tidemark.offset,5']))
    const bad = await javaConsumeStable(kafka.brokers, `${job.appId}-dead-letters`)
    expect(bad.map(({ value }) => value![0])).toEqual([0x7f])

    expect(worker.stderr).toContain('starts at the earliest offset')
    expect(worker.stderr).toContain('a grace of 6s would have admitted it')
    expect(worker.stderr).not.toContain('SECRET')
    expect(worker.logs().at(-1)).toMatchObject({ read: 12, late: 1, bad: 1, written: 4 })
  })

  it.each([
    [
      'a missing source',
      ['--in', 'trades=no-such-topic'],
      1,
      /Topic "no-such-topic" of source "trades" does not exist\. Create it/,
    ],
    ['a missing sink', ['--out', 'candles=no-such-topic'], 1, /Topic "no-such-topic" of sink "candles" does not exist/],
    ['an unknown source', ['--in', 'ticks=x'], 2, /has no source "ticks"\. Its sources: trades/],
    ['an unknown flag', ['--brokerz', 'x'], 2, /unknown option '--brokerz'/],
  ])('refuses %s in a few words', async (_, more, status, message) => {
    const worker = (await setUpJob(kafka, { trades: 1 }, { candles: 1 })).spawn('candles', ...more)
    expect(await worker.exited).toBe(status)
    expect(worker.stderr).toMatch(message)
    expect(worker.stderr).not.toMatch(/\n\s+at /)
  })

  it('says so when no broker answers', async () => {
    const { freePort } = await import('../../dev/kafka-broker.js')
    const worker = startTidemark(['run', 'candles', '--brokers', `127.0.0.1:${await freePort()}`, '--port', '0'])
    expect(await worker.exited).toBe(1)
    expect(worker.stderr).toMatch(/tidemark: .*127\.0\.0\.1.*--brokers/)
    expect(worker.stderr).not.toMatch(/\n\s+at /)
  })
})
