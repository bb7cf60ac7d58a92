/** The first rows of each group of a stream. No row is ever taken back, so one that has lost its place is not kept. */
import type { ByteReader } from '../bytes/reader.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { OperatorContext } from '../operators/operator.js'
import type { TopStep } from '../plan/steps.js'
import { compareOrders, type Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { readText, writeText } from '../values/codec.js'
import { rowExtender } from '../values/row-shape.js'
import { type PackedRow, PackedRows, pack, unpack } from './packed-rows.js'
import { rankedKey, rankReader } from './ranking.js'
import type { TableLogic, TableScope } from './table-operator.js'

/** It has its row in at least one of the two forms. Of equal ranks, the earlier record leads. */
interface Leader extends Order {
  readonly rank: string
  row: Row | undefined
  packed: PackedRow | undefined
}

const leads = (a: Leader, b: Leader): boolean => (a.rank === b.rank ? compareOrders(a, b) < 0 : a.rank < b.rank)

function rowOf(leader: Leader): Row {
  leader.row ??= unpack(leader.packed as PackedRow)
  return leader.row
}

function merged(one: readonly Leader[], other: readonly Leader[], count: number): Leader[] {
  const all: Leader[] = []
  for (let [a, b] = [0, 0]; all.length < count && (a < one.length || b < other.length); )
    all.push(b === other.length || (a < one.length && !leads(other[b], one[a])) ? one[a++] : other[b++])
  return all
}

/** Its work is the best of the key's entries so far, which meet the stored leaders only at the end. */
export function streamTop(step: TopStep, { state, stage }: OperatorContext, scope: TableScope): TableLogic<Leader[]> {
  const { count } = step
  const table = state.packed('leaders', 'values')
  const rows = new PackedRows(state)
  const readRank = rankReader(step, stage.rowTypes)
  const withRank = rowExtender('rank')
  const shown = (leader: Leader, at: number): Row => withRank(rowOf(leader), at + 1)

  function write(out: ByteWriter, leaders: readonly Leader[]): void {
    out.varint(leaders.length)
    for (const { rank, time, lane, seq, rest, row, packed } of leaders) {
      writeText(out, rank)
      out.double(time)
      out.varint(lane)
      out.varint(seq)
      writeText(out, rest)
      rows.write(out, packed ?? pack(row as Row))
    }
  }

  function load(reader: ByteReader | undefined): Leader[] {
    const leaders: Leader[] = []
    if (reader === undefined) return leaders
    for (let left = reader.varint(); left > 0; left--) {
      const rank = readText(reader)
      const time = reader.double()
      const lane = reader.varint()
      const seq = reader.varint()
      const rest = readText(reader)
      const packed = rows.read(reader)
      reader.at = packed.end
      leaders.push({ rank, time, lane, seq, rest, row: undefined, packed })
    }
    return leaders
  }

  return {
    canPause: true,
    begin: () => [],
    take(best, { time, lane, seq, rest, shape, reader, end }) {
      const packed = { shape, reader, start: reader.at, end }
      const row = shape.read(reader)
      const entrant: Leader = { rank: readRank(row), time, lane, seq, rest, row, packed }
      if (best.length === count && !leads(entrant, best[count - 1])) return true
      let at = Math.min(best.length, count - 1)
      for (; at > 0 && leads(entrant, best[at - 1]); at--) best[at] = best[at - 1]
      best[at] = entrant
      return true
    },
    makePlain(best) {
      for (const leader of best) leader.packed = undefined
    },
    end(best) {
      const { key, isOnlyMoment } = scope
      const before = isOnlyMoment ? [] : load(table.read(key))
      const after = before.length === 0 ? best : merged(before, best, count)
      let at = 0
      while (at < before.length && before[at] === after[at]) at++
      if (at === after.length) return true
      if (!isOnlyMoment) table.write(key, after, write)
      for (; at < after.length; at++)
        scope.emit(at < before.length ? shown(before[at], at) : null, shown(after[at], at), rankedKey(key, at))
      return true
    },
    *list(from) {
      for (const [key, reader] of table.scan({ from }))
        for (const [at, row] of load(reader).map(shown).entries()) yield [key, rankedKey(key, at), row]
    },
    inspect: (key) => load(table.read(key)).map(shown),
  }
}
