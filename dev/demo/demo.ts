// `make demo`: the same trades, live on Kafka and replayed from a file, give the same candles.
import { randomBytes } from 'node:crypto'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { kafkaConfigOf } from '../../services/cli/flags/kafka.js'
import { TidemarkError } from '../../services/engine/diagnostics/errors.js'
import {
  Admin,
  Cluster,
  Fetcher,
  IdempotentProducer,
  Outbox,
  type OutputTopic,
  partitionsOf,
} from '../../services/kafka/index.js'
import { INTERNAL_KINDS, internalTopic } from '../../services/stream/job/internal-topics.js'
import { startKafka } from '../kafka-broker.js'
import { singleObjectCodec } from '../market-codecs.js'
import { type TradeRow, writeCsv } from '../market-data.js'
import { Random } from '../random.js'
import { runTidemark, type Started, startTidemark } from '../workers.js'
import { canStartKafka, KAFKA_NEEDS } from './needs.js'

const SYMBOLS = ['ACME', 'GLOBEX', 'INITECH', 'UMBRA']
const MINUTES = Number(process.env.MINUTES || 12)
/** A minute of trading is fed each second. */
const SPEED_UP = 60
const TRADE_EVERY_MS = 50
const PATIENCE_MS = 120_000
/** The trades run on past the last whole minute, by more than the grace, so that it closes. */
const END = Math.floor(Date.now() / 60_000 - 1) * 60_000
const [FIRST, LAST] = [END - MINUTES * 60_000, END + 10_000]

const scratch = mkdtempSync(join(tmpdir(), 'tidemark-demo-'))
const interrupted = new AbortController()
const { signal } = interrupted
for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interrupted.abort())
const say = (text: string): void => console.log(`\n${text}`)

function generateTrades(): TradeRow[] {
  const random = new Random(7)
  const cents = SYMBOLS.map(() => random.int(2000, 30_000))
  return random.list((LAST - FIRST) / TRADE_EVERY_MS, (row) => {
    const at = row % SYMBOLS.length
    cents[at] += random.int(-4, 4)
    return {
      symbol: SYMBOLS[at],
      ts: FIRST + row * TRADE_EVERY_MS,
      price: cents[at] / 100,
      size: random.int(1, 9) * 100,
    }
  })
}

function showCandle({ symbol, windowStart, open, high, low, close, volume }: any): void {
  const prices = Object.entries({ open, high, low, close }).map(
    ([name, price]) => `${name} ${price.toFixed(2).padStart(6)}`,
  )
  console.log(
    `  ${new Date(windowStart).toISOString().slice(11, 16)}  ${symbol.padEnd(8)} ${prices.join('  ')}  volume ${volume}`,
  )
}

async function feed(cluster: Cluster, topic: OutputTopic, trades: readonly TradeRow[]): Promise<void> {
  const { encode } = singleObjectCodec('trade')
  const producer = new IdempotentProducer(cluster)
  const outbox = new Outbox()
  const startedAt = Date.now()
  for (const trade of trades) {
    outbox
      .partition(topic, SYMBOLS.indexOf(trade.symbol) % topic.partitions)
      .add({ key: trade.symbol, value: encode(trade) })
    if ((trade.ts - FIRST) % 3000 !== 0) continue
    await producer.send(outbox, signal)
    await sleep(Math.max(0, startedAt + (trade.ts - FIRST) / SPEED_UP - Date.now()), undefined, { signal })
  }
  await producer.send(outbox, signal)
}

async function watch(cluster: Cluster, topic: OutputTopic, stillRuns: () => void): Promise<void> {
  const { decode } = singleObjectCodec('candle')
  const candles = new Fetcher(cluster).feed()
  for (const place of partitionsOf(topic)) candles.add({ ...place, offset: 0 })
  for (let seen = 0; seen < MINUTES * SYMBOLS.length; stillRuns()) {
    await candles.ready(200, signal)
    for (const result = candles.take(); result?.records.next(); seen++) showCandle(decode(result.records.value()))
  }
}

/** Gives the candles that the job committed, as JSON lines. */
async function runLive(brokers: string, trades: readonly TradeRow[]): Promise<string> {
  const appId = `tidemark-demo-${randomBytes(4).toString('hex')}`
  const names = [`${appId}-trades`, `${appId}-candles`]
  const cluster = await Cluster.connect(kafkaConfigOf({ brokers }))
  const admin = new Admin(cluster)
  let job: Started | undefined
  try {
    await admin.createTopics(names.map((name) => ({ name, partitions: 2 })))
    const [input, output] = await Promise.all(names.map((name) => admin.outputTopic(name)))
    const args = [
      'run',
      'candles',
      '--brokers',
      brokers,
      '--app-id',
      appId,
      '--in',
      `trades=${input.name}`,
      '--out',
      `candles=${output.name}`,
    ]
    say(`$ tidemark ${args.join(' ')}`)
    const worker = startTidemark([...args, '--state-dir', scratch])
    job = worker
    let deadline = Date.now() + PATIENCE_MS + (LAST - FIRST) / SPEED_UP
    void worker.exited.then(() => {
      deadline = 0
    })
    const stillRuns = (): void => {
      if (Date.now() > deadline) throw new TidemarkError(`The job did not give its candles:\n${worker.stderr}`)
    }
    const logged = (field: string) =>
      worker.logs().find((entry) => Array.isArray(entry[field]) || typeof entry[field] === 'string')?.[field]
    for (; !logged('url') || !logged('tasks'); stillRuns()) await sleep(100, undefined, { signal })
    say(`The console is at ${logged('url')} while this runs; make demo MINUTES=300 runs longer.`)
    say(`Feeding ${MINUTES} minutes of trades, a minute a second. Each candle arrives as its window closes:\n`)
    await Promise.all([feed(cluster, input, trades), watch(cluster, output, stillRuns)])
    await worker.kill('SIGTERM')
    return (await runTidemark(['dump', output.name, '--schema', 'schemas/candle.avsc', '--brokers', brokers])).stdout
  } finally {
    await job?.kill('SIGTERM')
    await admin.deleteTopics(
      [...names, ...INTERNAL_KINDS.map((kind) => internalTopic(appId, kind))],
      AbortSignal.timeout(PATIENCE_MS),
    )
    await admin.deleteGroup(appId).finally(() => cluster.close())
  }
}

async function onKafka(trades: readonly TradeRow[]): Promise<string | undefined> {
  if (process.env.KAFKA_BROKERS) return runLive(process.env.KAFKA_BROKERS, trades)
  if (!canStartKafka()) return undefined
  say('Starting Apache Kafka on loopback. The first time, Maven fetches it.')
  const kafka = await startKafka()
  return runLive(kafka.brokers, trades).finally(() => kafka.stop())
}

try {
  const trades = generateTrades()
  const live = await onKafka(trades)

  say('$ tidemark replay candles --in trades=trades.csv --out candles=candles.jsonl')
  writeCsv(join(scratch, 'trades.csv'), trades)
  const replay = await runTidemark(
    ['replay', 'candles', '--in', 'trades=trades.csv', '--out', 'candles=candles.jsonl'],
    { cwd: scratch },
  )
  console.log(replay.stderr.trimEnd())
  // The end of a file closes the last minute too, which on Kafka is still open.
  const linesOf = (text: string): string[] =>
    text.split('\n').filter((line) => line && Date.parse(JSON.parse(line).windowEnd) <= END)
  const replayed = linesOf(readFileSync(join(scratch, 'candles.jsonl'), 'utf8'))

  if (live === undefined) {
    for (const line of replayed.slice(0, 2 * SYMBOLS.length)) showCandle(JSON.parse(line))
    say(`That was the replay half. ${KAFKA_NEEDS} Or set KAFKA_BROKERS to a cluster of your own.`)
  } else if (String(linesOf(live).sort()) === String(replayed.sort())) {
    say(
      `Live and replay agree on all ${replayed.length} candles of the ${MINUTES} closed minutes. Everything that the demo made is deleted.`,
    )
  } else throw new TidemarkError('Live and replay gave different candles.')
} catch (error) {
  if (!signal.aborted) throw error
  process.exitCode = 130
} finally {
  rmSync(scratch, { recursive: true, force: true })
}
