/**
 * How the producers of a topic spell and place their keys. Kafka deletes a row only for a tombstone with the same bytes in the same
 * partition, so one that is made another way leaves the row there for every later reader.
 */
import { isUtf8 } from 'node:buffer'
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

const OPENINGS = Object.entries({ '{"': 'a JSON object', '"': 'JSON text', 'Struct{': "Kafka Connect's Struct" })

function spellingOf(key: Buffer): string {
  if (key[0] === 0 || !isUtf8(key)) return 'bytes'
  const start = key.toString('latin1', 0, 7)
  return OPENINGS.find(([opening]) => start.startsWith(opening))?.[1] ?? 'plain text'
}

export class TopicKeys {
  private readonly spellings = new Set<string>()
  private isPlacedOtherwise = false
  private last: KeyedValue | undefined

  constructor(private readonly topic: TopicDescription) {}

  note({ bytes, keyStart, keyEnd, valueIsNull, valueStart, valueEnd, place }: RecordCursor): void {
    if (keyStart === keyEnd || valueIsNull) return
    this.last = { key: bytes.subarray(keyStart, keyEnd), value: bytes.subarray(valueStart, valueEnd) }
    this.spellings.add(spellingOf(this.last.key))
    this.isPlacedOtherwise ||= place.partition !== partitionOfBytes(bytes, keyStart, keyEnd, this.topic.partitions)
  }

  /** `key` is one of those that the load has made from its rows' fields. */
  async refuseStrayTombstones(key: Buffer | undefined, load: Transfer & Staging): Promise<void> {
    const reason = key && this.last && (await this.mismatch(spellingOf(key), this.last, load))
    if (reason === undefined) return
    throw new UsageError(
      `Topic "${this.topic.name}" ${reason}, so these tombstones would miss its rows. ` +
        'Dump it with --latest --meta kafka, keep the rows to delete, and load those with --meta kafka --tombstones and no --key.',
    )
  }

  private async mismatch(own: string, row: KeyedValue, load: Transfer & Staging): Promise<string | undefined> {
    if (!this.spellings.has(own))
      return `has keys that are ${[...this.spellings].join(' or ')}, where --key makes ${own}`
    const made = await keyMadeOf(row.value, load)
    if (made && !made.equals(row.key)) return `has keys that are not just the value of ${load.key.join(', ')}`
    return this.isPlacedOtherwise ? "has keys in other partitions than Java's producer picks" : undefined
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
