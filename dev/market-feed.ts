// A steady, seeded stream of trades and quotes, a little out of order and never late.
import { setTimeout as sleep } from 'node:timers/promises'
import { type Cluster, IdempotentProducer, Outbox, type OutputTopic } from '../services/kafka/index.js'
import { singleObjectCodec } from './market-codecs.js'
import { Random } from './random.js'

export interface FeedOptions {
  readonly seed: number
  /** Of trades, and as many quotes. */
  readonly perSecond: number
  readonly symbols: number
  /** The event time between two trades. */
  readonly stepMs: number
  onRow?(kind: 'trades' | 'quotes', row: object): void
}

/** The symbol of the records that close every window at the end. They join nothing. */
export const CLOSING_SYMBOL = 'CLOSING'

const CODECS = { trades: singleObjectCodec('trade'), quotes: singleObjectCodec('quote') }
const KINDS = ['trades', 'quotes'] as const
const TICK_MS = 100
const DISORDER_MS = 3000

/** Starts writing. The function that it returns stops that, and moves time past all that was written. */
export function startFeed(
  cluster: Cluster,
  topics: Record<'trades' | 'quotes', OutputTopic>,
  { seed, perSecond, symbols, stepMs, onRow }: FeedOptions,
): () => Promise<void> {
  const random = new Random(seed)
  const producer = new IdempotentProducer(cluster)
  const outbox = new Outbox()
  let time = Date.UTC(2020, 0, 1)
  let stopping = false

  const add = (kind: 'trades' | 'quotes', partition: number, symbol: string, ts: number) => {
    const price = random.int(100, 99_999) / 100
    const row =
      kind === 'trades' ? { symbol, ts, price, size: random.int(1, 500) } : { symbol, ts, bid: price, ask: price + 1 }
    outbox.partition(topics[kind], partition).add({ key: symbol, value: CODECS[kind].encode(row) })
    if (symbol !== CLOSING_SYMBOL) onRow?.(kind, row)
  }

  const feeding = (async () => {
    while (!stopping) {
      const tick = sleep(TICK_MS)
      // No two trades share a time, so that first and last are the same in a file as in any partitions.
      const times = random.list((perSecond * TICK_MS) / 1000, () => (time += stepMs))
      const arrivals = times.map((ts) => ({ ts, at: ts + random.int(0, DISORDER_MS) })).sort((a, b) => a.at - b.at)
      for (const { ts } of arrivals) {
        for (const kind of KINDS)
          add(kind, random.int(0, topics[kind].partitions - 1), `S${random.int(1, symbols)}`, ts)
      }
      await Promise.all([producer.send(outbox), tick])
    }
  })()

  return async () => {
    stopping = true
    await feeding
    for (const [index, kind] of KINDS.entries()) {
      for (let partition = 0; partition < topics[kind].partitions; partition++)
        add(kind, partition, CLOSING_SYMBOL, time + (index + 1) * 3_600_000)
    }
    await producer.send(outbox)
    producer.close()
  }
}
