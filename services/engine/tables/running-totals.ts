/** An aggregate of a stream with no window, live. Partial results are merged as bytes, so that a key is never an object. */
import { Columns } from '../aggregates/columns.js'
import { largeColumnsOf } from '../aggregates/large-columns.js'
import { Partials } from '../aggregates/partials.js'
import { ResultRows } from '../aggregates/result-rows.js'
import type { ByteWriter } from '../bytes/writer.js'
import type { Key } from '../keys/keys.js'
import type { OperatorContext } from '../operators/operator.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { END_OF_INPUT } from '../time/window-math.js'
import type { TableLogic, TableScope } from './table-operator.js'

interface Work {
  before: Row | null
  /** In the scratch partials, or -1 while the key has no result. */
  slot: number
  /** Of the entries that have been taken since its large columns were last stored. */
  bytes: number
}

const MOST_UNSETTLED_BYTES = 256 * 1024

export function runningTotals(step: AggregateStep, context: OperatorContext, scope: TableScope): TableLogic<Work> {
  const { aggregations } = step
  const columns = new Columns(aggregations, context.layouts)
  /** A value is its layout's number and a partial result. */
  const table = context.state.packed('results', 'values')
  const scratch = new Partials(aggregations, columns)
  const large = largeColumnsOf(aggregations, columns, context.state, true)
  const rows = new ResultRows(step)
  const work: Work = { before: null, slot: -1, bytes: 0 }
  // A count of all rows differs after any record, so a sink needs no old row to tell that.
  const needsOldRow =
    !context.feedsSinksAlone || !aggregations.some(({ kind, field, where }) => kind === 'count' && !field && !where)

  const load = (key: Key): number => {
    const stored = table.read(key)
    scratch.clear()
    return stored === undefined ? -1 : scratch.read(stored, stored.varint())
  }
  const write = (out: ByteWriter, slot: number): void => {
    out.varint(columns.number)
    scratch.write(slot, out)
  }
  const settle = (key: Key): void => {
    const states = scratch.statesOf(work.slot)
    if (states !== undefined) large?.settle(key, states)
    work.bytes = 0
  }
  const rowOf = (key: Key, slot: number): Row | null => {
    if (slot < 0) return null
    const complete =
      large && ((values: unknown[], from: number) => large.results(key, scratch.statesOf(slot), values, from))
    return rows.ofSlot(scratch, slot, key, -END_OF_INPUT, END_OF_INPUT, complete)
  }

  return {
    canPause: false,
    begin() {
      const slot = load(scope.key)
      work.before = needsOldRow ? rowOf(scope.key, slot) : null
      work.slot = work.before === null ? slot : load(scope.key)
      return work
    },
    take(_, { reader, lane, key, end }) {
      work.bytes += end - reader.at
      if (work.slot < 0) work.slot = scratch.read(reader, lane)
      else scratch.absorb(work.slot, reader, lane)
      if (work.bytes >= MOST_UNSETTLED_BYTES) settle(key)
      return true
    },
    end({ before, slot }) {
      const { key } = scope
      settle(key)
      table.write(key, slot, write)
      scope.emit(before, rowOf(key, slot), key)
      return true
    },
    *list(from) {
      for (const [key, stored] of table.scan({ from })) {
        scratch.clear()
        yield [key, key, rowOf(key, scratch.read(stored, stored.varint())) as Row]
      }
    },
    inspect: (key) => [rowOf(key, load(key)) ?? []].flat(),
  }
}
