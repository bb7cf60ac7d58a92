/** The rows of a load, as messages that wait in the spill in the order in which they will be sent. */

import { ByteWriter } from '../../engine/bytes/writer.js'
import { BadValueError, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import { Stamp } from '../../engine/records/order.js'
import type { Row } from '../../engine/records/schema.js'
import { REMOVAL } from '../../engine/runs/block.js'
import { eventTimeReader } from '../../engine/time/event-time.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { UNKNOWN } from '../../engine/types/value-type.js'
import { readValue, writeValue } from '../../engine/values/codec.js'
import { fieldReader } from '../../engine/values/codegen.js'
import { rowSpeller } from '../../formats/conversion/rows.js'
import type { OutputWriter } from '../../formats/files/output.js'
import { headersKeptIn, type KeptFields, keptFieldsReader } from '../../formats/messages/message-fields.js'
import { eventTimeParser } from '../../formats/text/parse-time.js'
import { timeOptionsOf } from '../../formats/value-rules.js'
import { encodeHeaders, type Header } from '../../kafka/index.js'
import type { Spill } from '../../store/spill.js'
import { type FileSource, type NumberedSplit, placeOfRow, readFiles } from '../connectors/file-source.js'
import type { Rejected } from '../connectors/ports.js'
import { checkRejected } from '../max-rejected.js'
import { Sorter } from '../merge-blocks.js'
import type { Transfer } from './transfer.js'

export interface Staging {
  /** The fields of the messages' key. */
  readonly key: readonly string[]
  /** They were asked for by name, and so replace a key that the message field has kept. */
  readonly replacesKeys?: boolean
  /** A field that holds a time or a number. */
  readonly sortBy?: string
  /** The message field was asked for by name, so files without it are a mistake. */
  readonly needsMeta?: boolean
  /** Each row gives only a key, which is sent with no value. */
  readonly asTombstones?: boolean
  /** The topic is compacted, and so takes no message without a key. */
  readonly needsKeys?: boolean
}

/** The value follows the key. */
export interface StagedMessage {
  readonly bytes: Buffer
  readonly hasKey: boolean
  readonly hasValue: boolean
  readonly keyStart: number
  readonly keyEnd: number
  readonly end: number
  readonly file: number
  readonly row: number
  /** What the row's message field says. */
  readonly kept: Restored | undefined
}

interface Restored extends Pick<KeptFields, 'partition' | 'timestamp'> {
  readonly headers: readonly Header[]
}

export class StagedRows {
  /** Of the messages, the tombstones included. */
  count = 0
  tombstones = 0
  rejected = 0
  /** How many the rows' message fields show their topic to have had. */
  partitions: number | undefined
  /** The least of their timestamps. */
  oldest = Infinity
  /** The first key that was made from a row's fields. */
  firstMadeKey: Buffer | undefined
  private hadMeta = false
  private readonly sorter: Sorter
  private largest: { readonly size: number; readonly split: NumberedSplit; readonly row: number } | undefined

  constructor(
    private readonly request: Transfer & Staging,
    spill: Spill,
  ) {
    this.sorter = new Sorter(spill)
    const { schema, key, sortBy } = request
    const names = schema?.fields.map(({ name }) => name)
    const unknown = [...key, sortBy].find((field) => field !== undefined && names?.includes(field) === false)
    if (unknown) throw new UsageError(`The schema has no field "${unknown}". Its fields: ${names?.join(', ')}.`)
  }

  async read(source: FileSource, rejects: OutputWriter | undefined): Promise<void> {
    const { topic, control, onProgress, meta, needsMeta } = this.request
    const stage = await this.stager(source.type)
    let firstError: string | undefined
    const reject = (record: Rejected): void => {
      const line = Buffer.from(`${JSON.stringify({ source: topic, ...record })}\n`)
      rejects?.write(line, 0, line.length)
      this.rejected++
      firstError ??= record.error
    }
    let done = 0
    const progress = (bytes: number): Promise<void> => {
      done += bytes
      onProgress({ phase: 'reading', fraction: source.bytes ? done / source.bytes : null, read: this.count })
      return control.pass()
    }
    for (const split of await source.splits(Infinity)) {
      const push = (row: Row, position: number): void => {
        const size = stage(row, split.file, position)
        if (size > (this.largest?.size ?? 0)) this.largest = { size, split, row: position }
      }
      await readFiles(split, push, { reject: rejects && reject, progress, wanted: undefined })
    }
    checkRejected(
      topic,
      { read: this.rows + this.rejected, rejected: this.rejected, firstError },
      this.request.maxRejected,
    )
    if (needsMeta && this.count > 0 && !this.hadMeta) {
      throw new UsageError(
        `No row has the field "${meta}", so every message would lack its key and headers. Give --meta the name that the dump was given, or leave it out.`,
      )
    }
  }

  /** Those that were read and not rejected. */
  get rows(): number {
    return this.request.asTombstones ? this.count : this.count - this.tombstones
  }

  async refuseLargerThan(limit: number): Promise<void> {
    if (this.largest === undefined || this.largest.size <= limit) return
    const { size, split, row } = this.largest
    throw new TidemarkError(
      `${await placeOfRow(split.split, row)}: the row takes ${size} bytes, and topic "${this.request.topic}" takes ${limit}. ` +
        'Make the row smaller, or load a topic with a greater max.message.bytes.',
    )
  }

  drain(visit: (message: StagedMessage) => void, rest: () => Promise<void>): Promise<void> {
    // A row and its tombstone have neighbouring places, which only a load with tombstones needs to show.
    const step = this.tombstones > 0 ? 1 : 2
    return this.sorter.drain(({ reader, end, lane: file, seq, flags }) => {
      const kept = readValue(reader) as Restored | undefined
      const keySize = reader.varint()
      const keyEnd = reader.at + Math.max(0, keySize - 1)
      const [hasKey, hasValue, row] = [keySize > 0, (flags & REMOVAL) === 0, seq / step]
      visit({ bytes: reader.bytes, hasKey, hasValue, keyStart: reader.at, keyEnd, end, file, row, kept })
    }, rest)
  }

  /** What it gives adds a row, and returns its message's size. */
  private async stager(type: ValueType = UNKNOWN): Promise<(row: Row, file: number, position: number) => number> {
    const { codecs, topic, schema, messageFormat, key, replacesKeys, sortBy, meta, asTombstones, needsKeys } =
      this.request
    const keptIn = meta === undefined ? undefined : keptFieldsReader(meta, schema !== undefined)
    const speller = rowSpeller(type)
    const spell = speller && ((row: Row): Row => speller(row, Number.NaN))
    const encoder = await codecs.encoder(topic, { schema, format: messageFormat, spell }, key)
    const timeOf = eventTimeReader(
      { time: sortBy, schema: schema && { avro: schema } },
      eventTimeParser(timeOptionsOf(this.request.fileFormat ? [this.request.fileFormat] : [])),
    )
    const readers = key.map(fieldReader)
    const message = new ByteWriter()
    const order = new Stamp()
    const latest = new Map<number | null, number>()
    /** Partitions may become one, so they are merged by time. Each keeps its own order. */
    const restoredTime = (kept: KeptFields | undefined): number => {
      if (kept === undefined) return 0
      latest.set(kept.partition, Math.max(latest.get(kept.partition) ?? 0, kept.timestamp ?? 0))
      return latest.get(kept.partition) as number
    }
    /** Gives the message's size. */
    const stage = (restored: Restored | undefined, keySize: number, end: number, flags = 0): number => {
      this.oldest = Math.min(this.oldest, restored?.timestamp ?? Infinity)
      if (typeof restored?.partition === 'number')
        this.partitions = Math.max(this.partitions ?? 0, restored.partition + 1)
      const out = this.sorter.entries.open(order, '', flags)
      writeValue(out, restored)
      out.varint(keySize)
      out.append(message.bytes, 0, end)
      this.sorter.close()
      this.count++
      return end + (restored ? encodeHeaders(restored.headers).length : 0)
    }
    return (row, file, position) => {
      const values = readers.map((read) => read(row))
      const kept = keptIn?.(row)
      // A table's key may have been in the message's key alone.
      const makesKey = replacesKeys && values.every((value) => (value ?? null) !== null)
      const keepsKey = key.length === 0 || (!makesKey && (kept?.keyBytes ?? kept?.key ?? null) !== null)
      if (!keepsKey && values.includes(undefined))
        throw new BadValueError('is missing, and is a key', key[values.indexOf(undefined)])
      order.time = timeOf?.(row) ?? restoredTime(kept)
      order.lane = file
      order.seq = 2 * position
      message.length = 0
      if (meta !== undefined && row[meta]) this.hadMeta = true
      const ownKey = keepsKey ? (kept?.keyBytes ?? kept?.key ?? null) : null
      if (ownKey !== null) message.append(Buffer.from(ownKey))
      const keySize = ownKey !== null || encoder.encodeKey(values, message) ? message.length + 1 : 0
      if (!keepsKey) this.firstMadeKey ??= Buffer.from(message.bytes.subarray(0, message.length))
      if (keySize === 0 && (needsKeys || asTombstones))
        throw new BadValueError(
          `has no key, which ${asTombstones ? 'a tombstone' : 'a compacted topic'} needs. Name its fields with --key`,
        )
      if (!asTombstones) encoder.encode(meta === undefined ? row : { ...row, [meta]: undefined }, message)
      // A key that is made anew picks its own partition.
      const restored = kept && {
        headers: headersKeptIn(kept),
        partition: keepsKey ? kept.partition : null,
        timestamp: kept.timestamp,
      }
      if ([kept, kept?.tombstone].some((each) => Math.min(each?.partition ?? 0, each?.timestamp ?? 0) < 0))
        throw new BadValueError('has a negative partition or timestamp', meta)
      const size = asTombstones ? 0 : stage(restored, keySize, message.length)
      const tombstone = asTombstones ? undefined : kept?.tombstone
      if (!asTombstones && !tombstone) return size
      const after = tombstone && {
        partition: keepsKey ? (tombstone.partition ?? restored?.partition ?? null) : null,
        headers: tombstone.headerList.map(({ name, value }): Header => [name, value]),
        timestamp: tombstone.timestamp,
      }
      order.seq++
      this.tombstones++
      return Math.max(size, stage(after ?? restored, keySize, Math.max(0, keySize - 1), REMOVAL))
    }
  }
}
