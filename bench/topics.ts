/** Fills input topics and reads output topics. Values go through stock avsc and JSON, not through the codecs being measured. */
import { closeSync, openSync, writeFileSync } from 'node:fs'
import type avsc from 'avsc'
import { singleObjectCodec } from '../dev/market-codecs.js'
import { partitionOfText } from '../services/engine/keys/murmur2.js'
import {
  Admin,
  type Cluster,
  IdempotentProducer,
  Outbox,
  type OutputTopic,
  partitionsOf,
  type RecordCursor,
  readPartition,
} from '../services/kafka/index.js'
import { idOf } from './input-files.js'
import type { Input, Row, Workload } from './workload.js'

export const PARTITIONS = 4
/** The symbols of closing records begin with this, and their own results are not checked. */
export const CLOSING_MARK = '~'
/** As a producer that is tuned for throughput writes them. */
const BATCH_BYTES = 64 * 1024
/** A producer with no key stays with one partition for a batch. */
const UNKEYED_RUN = 400

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0)

export async function createTopic(admin: Admin, name: string, partitions = PARTITIONS): Promise<OutputTopic> {
  // Messages are dated by event time, so they would expire before they are read.
  await admin.createTopics([{ name, partitions, configs: { 'retention.ms': '-1' } }])
  return { ...(await admin.outputTopic(name, 'none')), maxMessageBytes: BATCH_BYTES }
}

/**
 * The name of an input's topic, which is filled unless the broker has all of it already. Then it is read instead, so that every
 * engine finds it in the page cache.
 */
export async function inputTopic(cluster: Cluster, input: Input): Promise<string> {
  const admin = new Admin(cluster)
  const { key, avro, closing, message } = input
  const name = `bench-input-${idOf(input, (row) => [row, key, avro, closing, message?.(row)])}`
  const [found] = await admin.describeTopics([name])
  if (found) {
    const held = sum(await admin.listOffsets(partitionsOf(found), 'highWatermark'))
    if (held === input.count + (closing ? PARTITIONS : 0)) {
      for (const place of partitionsOf(found)) for await (const _ of readPartition(cluster, { ...place, offset: 0 }));
      return name
    }
    await admin.deleteTopics([name])
  }
  await fill(cluster, await createTopic(admin, name), input)
  return name
}

async function fill(cluster: Cluster, topic: OutputTopic, input: Input): Promise<void> {
  const codec = input.avro && singleObjectCodec(input.avro)
  const producer = new IdempotentProducer(cluster)
  const outbox = new Outbox()
  const bytes = Buffer.alloc(BATCH_BYTES)
  codec?.header.copy(bytes)
  const add = (row: Row, partition: number): void => {
    const value = input.message ? input.message(row) : row
    const end =
      value === null
        ? 0
        : codec
          ? codec.type.encode(value, bytes, codec.header.length)
          : bytes.write(JSON.stringify(value))
    const keyEnd = input.key ? end + bytes.write(String(row[input.key]), end) : end
    outbox.partition(topic, partition).append(row.ts, input.key ? bytes : null, end, keyEnd, value && bytes, 0, end)
  }
  let count = 0
  for (const row of input.rows()) {
    const run = Math.floor(count++ / UNKEYED_RUN)
    add(row, input.key ? partitionOfText(String(row[input.key]), PARTITIONS) : run % PARTITIONS)
    if (outbox.byteCount > 2 ** 22) await producer.send(outbox)
  }
  for (let partition = 0; input.closing && partition < PARTITIONS; partition++) add(input.closing, partition)
  await producer.send(outbox)
  producer.close()
}

/** How results are written to a file: Avro as CSV, and JSON as the bytes that it came in, for which Latin-1 stands. */
function linesOf({ avro }: Workload): { ending: string; heading: string; lineOf(record: RecordCursor): string } {
  if (avro === undefined) {
    const lineOf = ({ bytes, valueStart, valueEnd }: RecordCursor) =>
      `${bytes.toString('latin1', valueStart, valueEnd)}\n`
    return { ending: 'jsonl', heading: '', lineOf }
  }
  const { header, type } = singleObjectCodec(avro)
  return {
    ending: 'csv',
    heading: `${(type as avsc.types.RecordType).fields.map(({ name }) => name)}\n`,
    lineOf({ bytes, valueStart }) {
      const row = type.decode(bytes, valueStart + header.length).value
      return row.symbol.startsWith(CLOSING_MARK) ? '' : `${Object.values(row)}\n`
    },
  }
}

/** Writes the committed results before `endOffsets` to a file, and gives each partition's last offset that holds one, or -1. */
export async function saveResults(
  cluster: Cluster,
  workload: Workload,
  topic: string,
  endOffsets: readonly number[],
  pathWithoutEnding: string,
): Promise<{ path: string; lastOffsets: number[] }> {
  const { ending, heading, lineOf } = linesOf(workload)
  const path = `${pathWithoutEnding}.${ending}`
  const file = openSync(path, 'w')
  const lastOffsets = endOffsets.map(() => -1)
  writeFileSync(file, heading)
  for (const [partition, endOffset] of endOffsets.entries()) {
    const table = new Map<string, string>()
    for await (const { records } of readPartition(cluster, { topic, partition, offset: 0, endOffset })) {
      let text = ''
      while (records.next()) {
        lastOffsets[partition] = records.offset
        const line = records.valueIsNull ? '' : lineOf(records)
        if (workload.isTable) table.set(records.bytes.toString('latin1', records.keyStart, records.keyEnd), line)
        else text += line
      }
      writeFileSync(file, text, 'latin1')
    }
    writeFileSync(file, [...table.values()].join(''), 'latin1')
  }
  closeSync(file)
  return { path, lastOffsets }
}
