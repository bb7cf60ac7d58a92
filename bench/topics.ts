/** Fills input topics and reads output topics. Values go through stock avsc, not through the codecs being measured. */
import { closeSync, openSync, writeFileSync } from 'node:fs'
import type avsc from 'avsc'
import { singleObjectCodec } from '../dev/market-codecs.js'
import { START } from '../dev/market-data.js'
import { partitionOfText } from '../services/engine/keys/murmur2.js'
import {
  Admin,
  type Cluster,
  IdempotentProducer,
  Outbox,
  type OutputTopic,
  readPartition,
} from '../services/kafka/index.js'
import type { BenchJob } from './jobs.js'

export const PARTITIONS = 4
/** As a producer that is tuned for throughput writes them. */
const BATCH_BYTES = 64 * 1024
/** A producer with no key stays with one partition for a batch. */
const UNKEYED_RUN = 400
/** Each partition ends with a record of such a symbol, a day later, which closes every window in every engine. */
const LAST_SYMBOL = '~'

export async function createTopic(admin: Admin, name: string): Promise<OutputTopic> {
  // Kafka Streams dates its results by event time, so they would expire before they are checked.
  await admin.createTopics([{ name, partitions: PARTITIONS, configs: { 'retention.ms': '-1' } }])
  return { ...(await admin.outputTopic(name, 'none')), maxMessageBytes: BATCH_BYTES }
}

export async function fillTopic(
  cluster: Cluster,
  name: string,
  source: 'trades' | 'quotes',
  rows: Iterable<{ symbol: string }>,
  keyed: boolean,
): Promise<void> {
  const topic = await createTopic(new Admin(cluster), name)
  const { header, type } = singleObjectCodec(source === 'trades' ? 'trade' : 'quote')
  const producer = new IdempotentProducer(cluster)
  const outbox = new Outbox()
  const bytes = Buffer.concat([header], 256)
  const add = (row: { symbol: string }, partition: number): void => {
    const end = type.encode(row, bytes, header.length)
    const keyEnd = end + bytes.write(row.symbol, end, 'latin1')
    outbox.partition(topic, partition).append(Date.now(), keyed ? bytes : null, end, keyEnd, bytes, 0, end)
  }
  let count = 0
  for (const row of rows) {
    add(row, keyed ? partitionOfText(row.symbol, PARTITIONS) : Math.floor(count++ / UNKEYED_RUN) % PARTITIONS)
    if (outbox.byteCount > 2 ** 22) await producer.send(outbox)
  }
  for (let partition = 0; partition < PARTITIONS; partition++) {
    const last = { symbol: `${LAST_SYMBOL}${source}`, ts: START + 86_400_000, price: 1, size: 100, bid: 1, ask: 1 }
    add(last, partition)
  }
  await producer.send(outbox)
  producer.close()
}

/** Writes a topic's committed rows to a CSV file. */
export async function saveTopic(
  cluster: Cluster,
  topic: string,
  schema: BenchJob['schema'],
  path: string,
): Promise<void> {
  const { header, type } = singleObjectCodec(schema)
  const file = openSync(path, 'w')
  writeFileSync(file, `${(type as avsc.types.RecordType).fields.map(({ name }) => name)}\n`)
  for (let partition = 0; partition < PARTITIONS; partition++) {
    const [endOffset] = await new Admin(cluster).listOffsets([{ topic, partition }], 'lastStable')
    for await (const { records } of readPartition(cluster, { topic, partition, offset: 0, endOffset })) {
      let text = ''
      while (records.next()) {
        const row = type.decode(records.bytes, records.valueStart + header.length).value
        if (!row.symbol.startsWith(LAST_SYMBOL)) text += `${Object.values(row)}\n`
      }
      writeFileSync(file, text)
    }
  }
  closeSync(file)
}
