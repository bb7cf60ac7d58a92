// `tidemark run` between Confluent's own producer and deserializer, with a real registry that goes away for a minute.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest'
import { setUpJob, until } from '../stream/support.js'
import { javaConsumeStable } from '../support/kafka.js'
import { useKafka } from '../support/kafka-layer.js'
import { describeWith } from '../support/programs.js'
import { type Registry, startRegistry } from '../support/registry.js'
import { withConfluentClient } from '../support/registry-python.js'

const OUTAGE_MS = 60_000
const TRADE = JSON.parse(readFileSync(new URL('../../schemas/trade.avsc', import.meta.url), 'utf8'))
const [symbol, ts, price, size] = TRADE.fields

const PRELUDE = `
from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
client = SchemaRegistryClient({'url': given['url']})
by_topic = {'subject.name.strategy.type': 'TOPIC'}
context = SerializationContext(given['topic'], MessageField.VALUE)
`
const PRODUCE = `${PRELUDE}
serialize = AvroSerializer(client, json.dumps(given['schema']), conf=by_topic)
producer = Producer({'bootstrap.servers': given['brokers']})
for row in given['rows']: producer.produce(given['topic'], serialize(row, context), row['symbol'])
result = producer.flush()`
const DECODE = `${PRELUDE}
rows = [AvroDeserializer(client, conf=by_topic)(bytes.fromhex(each), context) for each in given['values']]
result = [[row[name] for name in ('open', 'close', 'volume')] for row in rows]`

/** A way to the registry that can be shut. */
async function gateTo(url: string) {
  const target = new URL(url)
  const sockets = new Set<Socket>()
  const server = createServer((client) => {
    if (gate.isShut) return void client.destroy()
    const upstream = connect(Number(target.port), '127.0.0.1')
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}))
    client.pipe(upstream).pipe(client)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const gate = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}${target.pathname}`,
    isShut: false,
    shut() {
      gate.isShut = true
      for (const socket of sockets) socket.destroy()
    },
  }
  onTestFinished(() => void server.close())
  return gate
}

describeWith(['java', 'mvn', 'python3'], 'a job with Apicurio', () => {
  const kafka = useKafka()
  let registry: Registry
  beforeAll(async () => {
    registry = await startRegistry()
  }, 1_200_000)
  afterAll(() => registry?.stop())

  it("follows its writers' schemas as they change, and waits out an outage", { timeout: 600_000 }, async () => {
    const job = await setUpJob(kafka, { trades: 1 }, { candles: 1 })
    const { url } = registry
    const produce = async (fields: object[], ...rows: [second: number, price: number][]) => {
      const trades = rows.map(([second, price]) => ({ symbol: 'IBM', venue: 'N', ts: second * 1000, price, size: 10 }))
      const given = { url, brokers: kafka.brokers, topic: job.topics.trades.name, schema: { ...TRADE, fields } }
      expect(await withConfluentClient(PRODUCE, { ...given, rows: trades })).toBe(0)
    }
    const results = () => javaConsumeStable(kafka.brokers, job.topics.candles.name)
    const gate = await gateTo(url)
    const worker = job.spawn('candles', '--registry', gate.url)

    await produce(TRADE.fields, [1, 1.5], [2, 2.5], [70, 3.5])
    await until(results).toHaveLength(1)
    await produce([{ name: 'venue', type: 'string', default: '' }, ...TRADE.fields], [71, 4.5], [130, 5.5])
    await until(results).toHaveLength(2)

    gate.shut()
    await produce([size, { ...price, type: 'float' }, ts, symbol], [131, 6.5], [190, 7.5])
    await sleep(OUTAGE_MS)
    expect(await results()).toHaveLength(2)
    expect(worker.stderr).toMatch(/"level":"warn".*registry/i)
    gate.isShut = false
    await until(results).toHaveLength(3)

    expect(await worker.kill('SIGTERM')).toBe(0)
    expect(worker.logs().at(-1)).toMatchObject({ read: 7, bad: 0, late: 0 })
    const values = (await results()).map(({ value }) => value!.toString('hex'))
    expect(await withConfluentClient(DECODE, { url, topic: job.topics.candles.name, values })).toEqual([
      [1.5, 2.5, 20],
      [3.5, 4.5, 20],
      [5.5, 6.5, 20],
    ])
  })
})
