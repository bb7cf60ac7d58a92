/** What `candles` costs the worker and the broker at 200 records a second, which have no key and so cross the shuffle topic. */
import { setTimeout as sleep } from 'node:timers/promises'
import { kafkaClassPath, QUICK_JVM, run } from '../dev/kafka-jars.js'
import { singleObjectCodec } from '../dev/market-codecs.js'
import { START } from '../dev/market-data.js'
import { Fetcher, IdempotentProducer, Outbox, partitionsOf } from '../services/kafka/index.js'
import { cpuSecondsOf, Measured } from './process.js'
import { type Rig, untilRunning } from './rig.js'
import { CLOSING_MARK, createTopic, sum } from './topics.js'
import { SCALE } from './workload.js'

const RECORDS_A_SECOND = 200
const SEND_EVERY_MS = 50
const SYMBOLS = 997
const WARM_UP_MS = 10_000 * Math.min(1, SCALE)
const MEASURED_MS = Math.max(2000, 15_000 * SCALE)
const PATIENCE_MS = 60_000

export type LightLoadFigures = {
  readonly workerCores: number
  readonly brokerCores: number
  /** To every log but the input's, with those of the group and of transactions. */
  readonly bytesWrittenPerSecond: number
  readonly bytesWrittenPerByteRead: number
}

/** The size of each partition's log, from Kafka's own tool. */
async function logSizes(brokers: string): Promise<Map<string, number>> {
  const tool = ['-cp', await kafkaClassPath(), 'org.apache.kafka.tools.LogDirsCommand']
  const { stdout } = await run('java', [...QUICK_JVM, ...tool, '--describe', '--bootstrap-server', brokers])
  const logs = JSON.parse(stdout.slice(stdout.indexOf('{'))).brokers.flatMap((broker: any) => broker.logDirs)
  return new Map(logs.flatMap((log: any) => log.partitions).map(({ partition, size }: any) => [partition, size]))
}

/** The input has a partition for each task, as it has by default. */
export async function runLightLoad(rig: Rig, tasks: number): Promise<LightLoadFigures> {
  const { brokers, pid, cluster, admin } = await rig.kafka()
  if (pid === undefined) throw new Error("With BROKERS, give the id of the broker's process as BROKER_PID.")
  const appId = rig.newName('light-load')
  const input = await createTopic(admin, `${appId}-trades`, tasks)
  const output = await createTopic(admin, `${appId}-candles`)
  const wiring = { appId, sources: { trades: input.name }, sink: output.name }
  const worker = new Measured(await rig.runCommand({ topology: ['candles'], sink: 'candles' }, wiring))
  const [trade, candle] = [singleObjectCodec('trade'), singleObjectCodec('candle')]
  const producer = new IdempotentProducer(cluster)
  const fetcher = new Fetcher(cluster)
  const outbox = new Outbox()
  const add = (partition: number, symbol: string, ts: number): void =>
    outbox.partition(input, partition).add({ value: trade.encode({ symbol, ts, price: 1, size: 1 }) })
  let sent = 0
  let isFeeding = true

  // Event time lies in the past, since a closing record from the future would close nothing.
  const feed = async (): Promise<void> => {
    for (const startedAt = Date.now(); isFeeding; await sleep(SEND_EVERY_MS)) {
      for (const elapsed = Date.now() - startedAt; sent < (elapsed * RECORDS_A_SECOND) / 1000; sent++)
        add(sent % tasks, `S${sent % SYMBOLS}`, START + elapsed)
      await producer.send(outbox)
    }
  }

  const measure = async (): Promise<LightLoadFigures> => {
    await sleep(WARM_UP_MS)
    const [sizesBefore, sentBefore] = [await logSizes(brokers), sent]
    const cpu = () => [worker.pid, pid].map((each) => cpuSecondsOf(`/proc/${each}`))
    const cpuBefore = cpu()
    await sleep(MEASURED_MS)
    const [workerCores, brokerCores] = cpu().map(
      (seconds, index) => ((seconds - cpuBefore[index]) * 1000) / MEASURED_MS,
    )
    const sizes = [...(await logSizes(brokers))]
    const growth = (ofInput: boolean): number =>
      sum(
        sizes
          .filter(([name]) => name.startsWith(`${input.name}-`) === ofInput)
          .map(([name, size]) => Math.max(0, size - (sizesBefore.get(name) ?? 0))),
      )
    return {
      workerCores,
      brokerCores,
      bytesWrittenPerSecond: (growth(false) * RECORDS_A_SECOND) / (sent - sentBefore),
      bytesWrittenPerByteRead: growth(false) / growth(true),
    }
  }

  /** A job that did nothing would be the cheapest, so its candles must hold every trade. */
  const check = async (): Promise<void> => {
    for (let partition = 0; partition < tasks; partition++) add(partition, CLOSING_MARK, START + 86_400_000)
    await producer.send(outbox)
    const candles = fetcher.feed()
    for (const place of partitionsOf(output)) candles.add({ ...place, offset: 0 })
    let volume = 0
    for (const deadline = Date.now() + PATIENCE_MS; volume < sent && Date.now() < deadline; await candles.ready(100)) {
      for (let result = candles.take(); result; result = candles.take())
        while (result.records.next()) volume += candle.decode(result.records.value()).volume
    }
    if (volume !== sent) throw new Error(`${sent} trades were sent, and the candles hold ${volume}.`)
  }

  try {
    await untilRunning(worker, tasks)
    const measuring = measure().finally(() => {
      isFeeding = false
    })
    const [figures] = await Promise.all([measuring, feed()])
    await check()
    return figures
  } finally {
    fetcher.close()
    producer.close()
    await worker.stop('SIGTERM')
    await rig.cleanUp(appId)
  }
}
