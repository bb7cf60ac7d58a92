/**
 * How the producers of a topic spell and place their keys. Kafka deletes a row only for a tombstone with the same bytes in the same
 * partition, so one that is made another way leaves the row there for every later reader.
 */
import { isUtf8 } from 'node:buffer'
import { UsageError } from '../../engine/diagnostics/errors.js'
import { partitionOfBytes } from '../../engine/keys/murmur2.js'
import type { RecordCursor, TopicDescription } from '../../kafka/index.js'

const OPENINGS = Object.entries({ '{"': 'a JSON object', '"': 'JSON text', 'Struct{': "Kafka Connect's Struct" })

function spellingOf(key: Buffer): string {
  if (key[0] === 0 || !isUtf8(key)) return 'bytes'
  const start = key.toString('latin1', 0, 7)
  return OPENINGS.find(([opening]) => start.startsWith(opening))?.[1] ?? 'plain text'
}

export class TopicKeys {
  private readonly spellings = new Set<string>()
  private isPlacedOtherwise = false

  constructor(private readonly topic: TopicDescription) {}

  note({ bytes, keyStart, keyEnd, valueIsNull, place }: RecordCursor): void {
    if (keyStart === keyEnd || valueIsNull) return
    this.spellings.add(spellingOf(bytes.subarray(keyStart, keyEnd)))
    this.isPlacedOtherwise ||= place.partition !== partitionOfBytes(bytes, keyStart, keyEnd, this.topic.partitions)
  }

  /** `key` is one of those that the load has made from its rows' fields. */
  refuseStrayTombstones(key: Buffer | undefined): void {
    if (key === undefined || this.spellings.size === 0) return
    const own = spellingOf(key)
    if (this.spellings.has(own) && !this.isPlacedOtherwise) return
    const reason = this.spellings.has(own)
      ? "has keys in other partitions than Java's producer picks"
      : `has keys that are ${[...this.spellings].join(' or ')}, where --key makes ${own}`
    throw new UsageError(
      `Topic "${this.topic.name}" ${reason}, so these tombstones would miss its rows. ` +
        'Dump it with --latest --meta kafka, keep the rows to delete, and load those with --meta kafka --tombstones and no --key.',
    )
  }
}
