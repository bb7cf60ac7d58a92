/** The first rows of each group of a table. All its rows are kept in order, so that the next can move up when one goes. */
import { CountedItems, type LeadingItems, noLeadingItems } from '../aggregates/counted-items.js'
import type { Key } from '../keys/keys.js'
import type { OperatorContext } from '../operators/operator.js'
import type { TopStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { readValue, writeValue } from '../values/codec.js'
import { sameValue } from '../values/equality.js'
import { rowExtender } from '../values/row-shape.js'
import { readChange } from './change-entries.js'
import { rankedKey, rankReader } from './ranking.js'
import type { TableLogic, TableScope } from './table-operator.js'

interface Work {
  readonly before: readonly Row[]
  readonly leaders: LeadingItems
}

/** Roughly, for the room that deleting them frees. */
const LEADER_BYTES = 100

export function tableTop(step: TopStep, { state, stage }: OperatorContext, scope: TableScope): TableLogic<Work> {
  const { count } = step
  const table = state.packed('leaders', 'values')
  const maps = state.maps<[number, unknown]>('rows')
  const readRank = rankReader(step, stage.rowTypes)
  const withRank = rowExtender('rank')
  const itemsOf = (owner: Key): CountedItems => new CountedItems(maps, { owner, prefix: 'r' })
  const load = (key: Key): LeadingItems => {
    const reader = table.read(key)
    return reader ? (readValue(reader) as LeadingItems) : noLeadingItems()
  }
  const rowsOf = ({ items }: LeadingItems): Row[] => items.map(([, row]) => row as Row)

  return {
    canPause: true,
    begin() {
      const leaders = load(scope.key)
      return { before: rowsOf(leaders), leaders }
    },
    take({ leaders }, entry) {
      const [before, after] = readChange(entry)
      const items = itemsOf(entry.key)
      if (before !== null) items.changeAmong(leaders, count, readRank(before) + entry.rest, [-1])
      if (after === null) return true
      const name = readRank(after) + entry.rest
      // Where no row can go, one that is behind the leaders never moves up.
      if (!scope.isOnlyMoment || leaders.upTo === null || name < leaders.upTo)
        items.changeAmong(leaders, count, name, [1, after])
      return true
    },
    end({ before, leaders }) {
      const { key } = scope
      const after = itemsOf(key).first(leaders, count) as Row[]
      if (after.length > 0) table.write(key, leaders, writeValue)
      else table.delete(key, before.length * LEADER_BYTES)
      for (let at = 0; at < Math.max(before.length, after.length); at++) {
        if (sameValue(before[at], after[at])) continue
        const [was, is] = [before[at], after[at]].map((row) => (row ? withRank(row, at + 1) : null))
        scope.emit(was, is, rankedKey(key, at))
      }
      return true
    },
    *list(from) {
      for (const [key, reader] of table.scan({ from }))
        for (const [at, row] of rowsOf(readValue(reader) as LeadingItems).entries())
          yield [key, rankedKey(key, at), withRank(row, at + 1)]
    },
    inspect: (key) => rowsOf(load(key)).map((row, at) => withRank(row, at + 1)),
  }
}
