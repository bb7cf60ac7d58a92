/** From the moment that a record is handed to a producer until its result can be read as committed, at a steady rate. */
import { setTimeout as sleep } from 'node:timers/promises'
import { singleObjectCodec } from '../dev/market-codecs.js'
import { Fetcher, IdempotentProducer, Outbox, partitionsOf } from '../services/kafka/index.js'
import { cpuSecondsOf, Measured } from './process.js'
import { type Rig, untilRunning } from './rig.js'
import { createTopic, PARTITIONS } from './topics.js'
import { shapeTopology } from './workloads/market.js'

const RECORDS_A_MILLISECOND = 10
const WARM_UP_MS = 5000
const MEASURED_MS = 10_000
const SEND_EVERY_MS = 5
const SYMBOLS = 997
const SCRAPES = 200

export type LatencyFigures = {
  readonly p50: number
  readonly p99: number
  /** The CPU time that one request for /metrics takes the job, in milliseconds. */
  readonly scrapeMs: number
}

export async function runLatency(rig: Rig, shape: 'stateless' | 'shuffled'): Promise<LatencyFigures> {
  const { cluster, admin } = await rig.kafka()
  const appId = rig.newName('latency')
  const [input, table, output] = await Promise.all(
    ['trades', 'quotes', 'results'].map((name) => createTopic(admin, `${appId}-${name}`)),
  )
  const sources = { trades: input.name, ...(shape === 'shuffled' && { quotes: table.name }) }
  const job = { topology: shapeTopology(shape), sink: 'results' }
  const running = new Measured(await rig.runCommand(job, { appId, sources, sink: output.name }))
  const { header, type, encode } = singleObjectCodec('trade')
  const producer = new IdempotentProducer(cluster)
  const fetcher = new Fetcher(cluster)
  const total = (WARM_UP_MS + MEASURED_MS) * RECORDS_A_MILLISECOND

  const produce = async (): Promise<void> => {
    const outbox = new Outbox()
    const startedAt = Date.now()
    for (let sent = 0; sent < total; await sleep(SEND_EVERY_MS)) {
      const ts = Date.now()
      for (; sent < Math.min(total, (ts - startedAt) * RECORDS_A_MILLISECOND); sent++) {
        outbox
          .partition(input, sent % PARTITIONS)
          .add({ value: encode({ symbol: `S${sent % SYMBOLS}`, ts, price: 1, size: sent }) })
      }
      await producer.send(outbox)
    }
  }

  const consume = async (): Promise<number[]> => {
    const delays: number[] = []
    const seen = new Set<number>()
    const feed = fetcher.feed()
    for (const place of partitionsOf(output)) feed.add({ ...place, offset: 0 })
    for (
      const deadline = AbortSignal.timeout(4 * (WARM_UP_MS + MEASURED_MS));
      seen.size < total;
      await feed.ready(10, deadline)
    ) {
      for (let result = feed.take(); result; result = feed.take()) {
        const { records } = result
        for (const now = Date.now(); records.next(); ) {
          const { ts, size } = type.decode(records.bytes, records.valueStart + header.length).value
          if (seen.has(size)) throw new Error(`Record ${size} came out twice.`)
          if (seen.add(size) && size >= WARM_UP_MS * RECORDS_A_MILLISECOND) delays.push(now - ts)
        }
      }
    }
    return delays.sort((a, b) => a - b)
  }

  try {
    await untilRunning(running, PARTITIONS)
    const url = /"url":"(.*?)"/.exec(running.output)![1]
    const [delays] = await Promise.all([consume(), produce()])
    const before = cpuSecondsOf(`/proc/${running.pid}`)
    for (let count = 0; count < SCRAPES; count++) await (await fetch(`${url}/metrics`)).text()
    const scrapeMs = ((cpuSecondsOf(`/proc/${running.pid}`) - before) * 1000) / SCRAPES
    return { p50: delays[Math.floor(delays.length * 0.5)], p99: delays[Math.floor(delays.length * 0.99)], scrapeMs }
  } finally {
    fetcher.close()
    producer.close()
    await running.stop('SIGTERM')
    await rig.cleanUp(appId)
  }
}
