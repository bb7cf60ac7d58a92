/**
 * How the producers of a topic spell and place their keys. Kafka replaces or deletes a row only for a message with the same bytes in
 * the same partition, so one that is made another way leaves the row there for every later reader.
 */
import { isUtf8 } from 'node:buffer'
import { crc32 } from '@node-rs/crc32'
import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, UsageError } from '../../engine/diagnostics/errors.js'
import { partitionOfBytes } from '../../engine/keys/murmur2.js'
import { fieldReader } from '../../engine/values/codegen.js'
import { SchemaNeeded } from '../../formats/messages/codecs.js'
import type { RecordCursor, TopicDescription } from '../../kafka/index.js'
import type { Staging } from './load-rows.js'
import type { Transfer } from './transfer.js'

interface KeyedValue {
  readonly key: Buffer
  readonly value: Buffer
}

export type Partitioner = (bytes: Buffer, start: number, end: number, partitions: number) => number

/** The default of librdkafka, and so of Confluent's clients for Python, Go and .NET. */
const byChecksum: Partitioner = (bytes, start, end, partitions) => crc32(bytes.subarray(start, end)) % partitions

const OPENINGS = Object.entries({ '{"': 'a JSON object', '"': 'JSON text', 'Struct{': "Kafka Connect's Struct" })

function spellingOf(key: Buffer): string {
  if (key[0] === 0 || !isUtf8(key)) return 'bytes'
  const start = key.toString('latin1', 0, 7)
  return OPENINGS.find(([opening]) => start.startsWith(opening))?.[1] ?? 'plain text'
}

export class TopicKeys {
  private readonly spellings = new Set<string>()
  /** Those that fit every key so far. */
  private partitioners: readonly Partitioner[] = [partitionOfBytes, byChecksum]
  private last: KeyedValue | undefined

  constructor(private readonly topic: TopicDescription) {}

  note({ bytes, keyStart, keyEnd, valueIsNull, valueStart, valueEnd, place }: RecordCursor): void {
    if (keyStart === keyEnd || valueIsNull) return
    this.last = { key: bytes.subarray(keyStart, keyEnd), value: bytes.subarray(valueStart, valueEnd) }
    this.spellings.add(spellingOf(this.last.key))
    const fits = (pick: Partitioner): boolean =>
      pick(bytes, keyStart, keyEnd, this.topic.partitions) === place.partition
    if (!this.partitioners.every(fits)) this.partitioners = this.partitioners.filter(fits)
  }

  get partitioner(): Partitioner | undefined {
    return this.partitioners[0]
  }

  /** `key` is one of those that the load has made from its rows' fields. */
  async refuseStrayKeys(key: Buffer | undefined, load: Transfer & Staging, isCompacted: boolean): Promise<void> {
    const mustMeet = load.asTombstones || isCompacted
    // Elsewhere, a key that was asked for by name harms no row.
    if (key === undefined || this.last === undefined || (load.replacesKeys && !mustMeet)) return
    const misplaced = mustMeet && this.partitioner === undefined
    const reason =
      (await this.misspelling(spellingOf(key), this.last, load)) ??
      (misplaced ? "has keys in other partitions than Java's or librdkafka's producer picks" : undefined)
    if (reason === undefined) return
    throw new UsageError(
      load.asTombstones
        ? `Topic "${this.topic.name}" ${reason}, so these tombstones would miss its rows. ` +
            'Dump it with --latest --meta kafka, keep the rows to delete, and load those with --meta kafka --tombstones and no --key.'
        : `Topic "${this.topic.name}" ${reason}, so these rows would not replace its own. ` +
            'For Avro keys, give --like a source with format: avro({ key }). Otherwise dump it with --latest --meta kafka, edit the rows, and load those with --meta kafka and no --key.',
    )
  }

  private async misspelling(own: string, row: KeyedValue, load: Transfer & Staging): Promise<string | undefined> {
    if (!this.spellings.has(own))
      return `has keys that are ${[...this.spellings].join(' or ')}, where this load makes ${own}`
    const made = await keyMadeOf(row.value, load)
    return made && !made.equals(row.key) ? `has keys that are not just the value of ${load.key.join(', ')}` : undefined
  }
}

/** Undefined if the value cannot be read, or lacks a key field. */
async function keyMadeOf(value: Buffer, load: Transfer & Staging): Promise<Buffer | undefined> {
  const { codecs, topic, schema, messageFormat: format, key } = load
  const decoder = codecs.decoder({ schema, format }, undefined, topic)
  try {
    const row = decoder.decode(value, 0, value.length)
    const values = key.map((field) => fieldReader(field)(row) ?? null)
    const out = new ByteWriter()
    const { encodeKey } = await codecs.encoder(topic, { schema, format }, key)
    return !values.includes(null) && encodeKey(values, out) ? out.take() : undefined
  } catch (error) {
    if (error instanceof BadValueError) return undefined
    if (!(error instanceof SchemaNeeded)) throw error
    await decoder.learn(error)
    return keyMadeOf(value, load)
  }
}
