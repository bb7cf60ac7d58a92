/** The records of a dump, as they wait in the spill. */

import { SORTABLE_NUMBER_LENGTH, sortableNumber } from '../../engine/keys/sortable.js'
import { fileLane, partitionLane, Stamp } from '../../engine/records/order.js'
import type { EntryCursor } from '../../engine/runs/block.js'
import { tableTime } from '../../engine/time/table-order.js'
import { readValue, writeValue } from '../../engine/values/codec.js'
import { CONFLUENT_BYTES, isConfluent, isSingleObject, SINGLE_OBJECT_BYTES } from '../../formats/messages/framing.js'
import { type KeptFields, withTombstone } from '../../formats/messages/message-fields.js'
import type { RecordCursor } from '../../kafka/index.js'
import { originOf } from '../../kafka/records/origin.js'
import type { Spill } from '../../store/spill.js'
import { Sorter } from '../merge-blocks.js'

/**
 * The first two put loaded records first, in their files' order, and are the orders in which a live job takes records.
 *
 * - `partitions`: partition by partition, which breaks ties among records that have a time.
 * - `timestamps`: merged by Kafka timestamp, for records that have none.
 * - `latest`: by key, and only each key's last row.
 */
export type DumpOrder = 'partitions' | 'timestamps' | 'latest'

export interface HeldRecord {
  readonly partition: number
  readonly offset: number
  /** As a table with no time has it, so it never goes back within a partition. */
  readonly timestamp: number
  readonly isTombstone: boolean
  /** Its key, headers and place, if they are to be kept. */
  readonly kept: KeptFields | undefined
  /** Only for a table, whose rows may lack their key. */
  readonly key: Buffer | null
  readonly bytes: Buffer
  readonly start: number
  readonly end: number
}

/** Bytes that only look like a header must not cost a request each. */
const MOST_SAMPLES = 1000

export class HeldRecords {
  count = 0
  tombstones = 0
  /** Those that are noted in the rows that they delete. It is known once they are drained. */
  notedTombstones = 0
  /** Counted for the order `latest` alone. */
  keyed = 0
  private keepsFields = false
  private readonly sorter: Sorter
  private readonly stamp = new Stamp()
  private readonly byHeader = new Map<string, Buffer>()
  private readonly ids = new Set<string>()
  /** By partition. */
  private readonly latestTimestamps: number[] = []
  private header: Buffer = Buffer.alloc(0)

  constructor(
    private readonly order: DumpOrder,
    private readonly spill: Spill,
    private readonly keepsKeys = false,
  ) {
    this.sorter = new Sorter(spill)
  }

  /** A value for each schema that was written with, oldest first: by registry id, or else as they were met. */
  get samples(): Buffer[] {
    const idOf = (value: Buffer): number => (isConfluent(value, 0, value.length) ? value.readInt32BE(1) : 0)
    return [...this.byHeader.values()].sort((a, b) => idOf(a) - idOf(b))
  }

  add(partition: number, record: RecordCursor, kept?: KeptFields): void {
    const { order, stamp } = this
    const { bytes, valueStart, valueEnd, valueIsNull, offset, timestamp } = record
    this.count++
    if (valueIsNull) this.tombstones++
    else this.sample(bytes, valueStart, valueEnd)
    const origin = order === 'latest' ? undefined : originOf(record)
    stamp.time = order === 'timestamps' && !origin ? timestamp : 0
    stamp.lane = origin ? fileLane(0, origin.file) : partitionLane(0, partition)
    stamp.seq = origin ? origin.row : offset
    const hasKey = order === 'latest' && !record.keyIsNull
    if (hasKey) this.keyed++
    const key = hasKey ? `k${bytes.toString('latin1', record.keyStart, record.keyEnd)}` : ''
    this.keepsFields = kept !== undefined
    this.latestTimestamps[partition] = tableTime(
      this.latestTimestamps[partition] ?? -Infinity,
      timestamp,
      originOf(record) !== undefined,
    )
    const held = {
      partition,
      offset,
      timestamp: this.latestTimestamps[partition],
      isTombstone: valueIsNull,
      kept,
      key: this.keepsKeys ? record.key() : null,
      bytes,
      start: valueStart,
      end: valueEnd,
    }
    hold(this.sorter, stamp, key, held)
  }

  /** Tombstones are left out. With kept fields, each is noted in the row that it deletes. */
  async drain(visit: (record: HeldRecord) => void, rest: () => Promise<void>): Promise<void> {
    const give = (record: HeldRecord | undefined): void => {
      if (record && !record.isTombstone) visit(record)
    }
    if (this.order !== 'latest') {
      const goesByKey = this.keepsFields && (this.tombstones > 0 || this.keepsKeys)
      const sorter = goesByKey ? await this.withHistoriesOfKeys(rest) : this.sorter
      return sorter.drain((entry) => give(recordOf(entry)), rest)
    }
    // Within a partition the last offset wins, as in compaction. A key that moved has a later timestamp in its new one.
    let key: string | undefined
    let last: HeldRecord | undefined
    let elsewhere: HeldRecord | undefined
    const winner = (): HeldRecord | undefined =>
      elsewhere && last && elsewhere.timestamp > last.timestamp ? elsewhere : last
    await this.sorter.drain((entry) => {
      const record = recordOf(entry)
      if (entry.key !== key) {
        give(winner())
        elsewhere = undefined
      } else if (record.partition !== last?.partition) elsewhere = winner()
      key = entry.key
      last = record
    }, rest)
    give(winner())
  }

  /**
   * Notes each tombstone in its row, and merges the partitions by time if a key's rows would otherwise be out of order. It sorts by
   * key and back again, since the keys may not fit in memory.
   */
  private async withHistoriesOfKeys(rest: () => Promise<void>): Promise<Sorter> {
    const [byKey, inOrder] = [new Sorter(this.spill), new Sorter(this.spill)]
    const place = Object.assign(new Stamp(), { time: 0, lane: 0, seq: 0 })
    // Within a key they go by offset, as in compaction. A key can be in several partitions, which then go by timestamp.
    await this.sorter.drain((entry) => {
      const record = recordOf(entry)
      const key = record.kept?.keyBytes ?? record.kept?.key ?? null
      const order = [record.timestamp, record.partition, record.offset].map(sortableNumber).join('')
      place.seq++
      hold(byKey, place, `${key === null ? '' : `k${Buffer.from(key).toString('hex')}`} ${order}`, record)
    }, rest)
    let last: { readonly record: HeldRecord; readonly key: string; readonly seq: number } | undefined
    let previous = { key: '', seq: 0 }
    let hasMovedKey = false
    const pass = (tombstone?: KeptFields): void => {
      if (last === undefined) return
      const { record } = last
      place.seq = last.seq
      const kept = tombstone && withTombstone(record.kept as KeptFields, tombstone)
      if (kept) this.notedTombstones++
      hold(inOrder, place, '', kept ? { ...record, kept } : record)
    }
    await byKey.drain((entry) => {
      const [record, key] = [recordOf(entry), entry.key.slice(0, -3 * SORTABLE_NUMBER_LENGTH)]
      pass(record.isTombstone && key === last?.key && key.startsWith('k') ? record.kept : undefined)
      hasMovedKey ||= key === previous.key && key.startsWith('k') && entry.seq < previous.seq
      previous = { key, seq: entry.seq }
      last = record.isTombstone ? undefined : { record, ...previous }
    }, rest)
    pass()
    return hasMovedKey && this.order === 'partitions' ? this.byTime(inOrder, rest) : inOrder
  }

  private async byTime(records: Sorter, rest: () => Promise<void>): Promise<Sorter> {
    const [merged, place] = [new Sorter(this.spill), new Stamp()]
    await records.drain((entry) => {
      const record = recordOf(entry)
      hold(
        merged,
        Object.assign(place, { time: record.timestamp, lane: record.partition, seq: record.offset }),
        '',
        record,
      )
    }, rest)
    return merged
  }

  private sample(bytes: Buffer, start: number, end: number): void {
    const length = isConfluent(bytes, start, end)
      ? CONFLUENT_BYTES + indexBytesAt(bytes, start + CONFLUENT_BYTES, end)
      : isSingleObject(bytes, start, end)
        ? SINGLE_OBJECT_BYTES
        : 0
    let same = 0
    while (same < length && bytes[start + same] === this.header[same]) same++
    if ((same === length && (length === 0 || length === this.header.length)) || this.ids.size === MOST_SAMPLES) return
    this.header = Buffer.from(bytes.subarray(start, start + length))
    const name = this.header.toString('hex')
    this.ids.add(this.header[0] === 0 ? name.slice(0, 2 * CONFLUENT_BYTES) : name)
    if (!this.byHeader.has(name)) this.byHeader.set(name, Buffer.from(bytes.subarray(start, end)))
  }
}

/** One Protobuf schema holds several messages, and two bytes after its id name any outermost one but the first. */
const indexBytesAt = (bytes: Buffer, at: number, end: number): number => (at + 2 <= end && bytes[at] === 2 ? 2 : 0)

function hold(sorter: Sorter, order: Stamp, key: string, record: HeldRecord): void {
  const out = sorter.entries.open(order, key, 0)
  out.varint(record.partition)
  out.varint(record.offset)
  out.double(record.timestamp)
  out.byte(Number(record.isTombstone))
  writeValue(out, record.kept)
  writeValue(out, record.key)
  out.append(record.bytes, record.start, record.end)
  sorter.close()
}

function recordOf({ reader, end }: EntryCursor): HeldRecord {
  const partition = reader.varint()
  const offset = reader.varint()
  const timestamp = reader.double()
  const isTombstone = reader.byte() === 1
  const kept = readValue(reader) as KeptFields | undefined
  const key = readValue(reader) as Buffer | null
  return { partition, offset, timestamp, isTombstone, kept, key, bytes: reader.bytes, start: reader.at, end }
}
