/**
 * Keeps each key's latest row, so that a new row can take back the one that it replaces. The latest is that of the one order of
 * records, and never that of their arrival. So a deleted key keeps its place in the order, and an earlier row cannot bring it back.
 */
import type { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'
import { joinKeyOf, type Key } from '../keys/keys.js'
import type { OperatorContext, PlacedRow } from '../operators/operator.js'
import type { LatestStep } from '../plan/steps.js'
import { compareOrders, copyOrder, NANOSECOND_LANES, type Order } from '../records/order.js'
import { type EntryCursor, REMOVAL, TRUNCATION } from '../runs/block.js'
import type { Note, SortedTable } from '../state/store.js'
import { isBeforeTruncation } from '../time/log-position.js'
import { latestRowBefore } from '../time/tombstone.js'
import { readText, readValue, writeText, writeValue } from '../values/codec.js'
import { isSamePacked, type PackedRow, PackedRows, unpack } from './packed-rows.js'
import type { TableLogic, TableScope } from './table-operator.js'

/** The last of a partition's tombstones in a table with a time, with the greatest of their times. */
type Tombstone = [lane: number, seq: number, time: number]

class Version implements Order {
  time = -Infinity
  lane = 0
  seq = 0
  rest = ''
  row: PackedRow | undefined
  tombstones: Tombstone[] | undefined
}

interface Truncation {
  readonly order: Order
  readonly moment: number
  /** The key from which stored rows are still to be deleted. */
  readonly from: Key | null
}

const HAS_ROW = 1
const HAS_REST = 2
const HAS_TOMBSTONES = 4

export class Latest implements TableLogic<true> {
  readonly canPause: boolean
  private readonly table: SortedTable
  private readonly packed: PackedRows
  private readonly truncation: Note<Truncation>
  private readonly keeps: boolean
  /** The key's entries as one. They come in order, so the last one wins. */
  private given = new Version()

  constructor(
    private readonly step: LatestStep,
    { state }: OperatorContext,
    private readonly scope: TableScope,
  ) {
    this.table = state.packed('rows', 'values')
    this.packed = new PackedRows(state)
    this.truncation = state.note('truncation')
    this.keeps = !scope.isOnlyMoment || step.eachRecord
    this.canPause = step.eachRecord
  }

  begin(): true {
    return true
  }

  take(_: true, entry: EntryCursor): boolean {
    if (entry.flags & TRUNCATION) {
      const last = this.truncation.get()
      if (last === undefined || isBeforeTruncation(last.order, entry))
        this.truncation.set({ order: copyOrder(entry), moment: this.scope.moment, from: '' })
      return true
    }
    const { given } = this
    const { time, lane, seq, rest, shape, reader, end } = entry
    if (latestRowBefore(rest) !== undefined) given.tombstones = withTombstone(given.tombstones, [lane, seq, time])
    else {
      given.time = time
      given.lane = lane
      given.seq = seq
      given.rest = rest
      given.row = entry.flags & REMOVAL ? undefined : { shape, reader, start: reader.at, end }
    }
    if (this.step.eachRecord) this.apply(entry)
    return true
  }

  end(): boolean {
    if (!this.step.eachRecord) this.apply()
    return true
  }

  private apply(record?: Order): void {
    const { given, scope } = this
    const { key } = scope
    if (given.time === -Infinity && given.tombstones === undefined) return
    this.given = new Version()
    const stored = this.keeps ? this.load(this.table.read(key)) : undefined
    let old = stored?.row
    const latest = stored !== undefined && compareOrders(stored, given) > 0 ? stored : given
    let { tombstones } = given
    for (const each of stored?.tombstones ?? []) tombstones = withTombstone(tombstones, each)
    latest.tombstones = tombstones
    if (tombstones?.some((each) => deletes(each, latest))) latest.row = undefined

    const truncation = this.truncation.get()
    if (truncation !== undefined) {
      const isGone = isBeforeTruncation(latest, truncation.order)
      // Record by record, a row from before this moment's truncation is seen, and goes at the moment's end.
      if (isGone && (record === undefined || truncation.from === null)) latest.row = undefined
      if (record && old && !isGone && isBeforeTruncation(stored as Version, truncation.order)) {
        scope.emit(unpack(old), null, key, truncation.order)
        old = undefined
      }
    }
    const { row } = latest
    const isSame = row === undefined || old === undefined ? row === old : isSamePacked(row, old)
    const [before, after] = isSame ? [] : [old && unpack(old), row && unpack(row)]
    if (this.keeps) this.table.write(key, latest, this.write)
    if (!isSame) scope.emit(before ?? null, after ?? null, key, record)
  }

  endMoment(next: number): boolean {
    const truncation = this.truncation.get()
    if (truncation === undefined || truncation.from === null || truncation.moment === next) return true
    const { scope, table } = this
    for (const [key, reader] of table.scan({ from: truncation.from })) {
      if (scope.mustPause()) {
        this.truncation.set({ ...truncation, from: key })
        return false
      }
      const stored = this.load(reader) as Version
      if (!isBeforeTruncation(stored, truncation.order)) continue
      const before = stored.row && unpack(stored.row)
      table.delete(key, (stored.row?.end ?? reader.at) - (stored.row?.start ?? reader.at))
      if (before) scope.emit(before, null, key, truncation.order)
    }
    this.truncation.set({ ...truncation, from: null })
    return true
  }

  *list(from: Key): Generator<PlacedRow> {
    for (const [key, reader] of this.table.scan({ from })) {
      const { row } = this.load(reader) as Version
      if (row) yield [key, key, unpack(row)]
    }
  }

  inspect(key: Key): unknown[] {
    const row = this.load(this.table.read(joinKeyOf(key)))?.row
    return row ? [unpack(row)] : []
  }

  private load(reader: ByteReader | undefined): Version | undefined {
    if (reader === undefined) return undefined
    const version = new Version()
    const flags = reader.byte()
    version.time = reader.double()
    version.lane = reader.varint()
    version.seq = reader.varint()
    if (flags & HAS_REST) version.rest = readText(reader)
    if (flags & HAS_TOMBSTONES) version.tombstones = readValue(reader) as Tombstone[]
    if (flags & HAS_ROW) version.row = this.packed.read(reader)
    return version
  }

  private readonly write = (out: ByteWriter, { time, lane, seq, rest, tombstones, row }: Version): void => {
    out.byte((row ? HAS_ROW : 0) | (rest ? HAS_REST : 0) | (tombstones ? HAS_TOMBSTONES : 0))
    out.double(time)
    out.varint(lane)
    out.varint(seq)
    if (rest) writeText(out, rest)
    if (tombstones) writeValue(out, tombstones)
    if (row) this.packed.write(out, row)
  }
}

function withTombstone(all: Tombstone[] = [], [lane, seq, time]: Tombstone): Tombstone[] {
  const [, lastSeq, lastTime] = all.find(([other]) => other === lane) ?? [lane, seq, time]
  return [...all.filter(([other]) => other !== lane), [lane, Math.max(seq, lastSeq), Math.max(time, lastTime)]]
}

/** In its own partition a tombstone goes by offset, and against another's rows by its timestamp. */
function deletes([lane, seq, time]: Tombstone, row: Order): boolean {
  return row.lane % NANOSECOND_LANES === lane ? seq > row.seq : compareOrders({ time, lane, seq, rest: '' }, row) > 0
}
