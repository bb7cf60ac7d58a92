/** The first rows of each group. All of a table's rows are kept in order, so that the next can move up when one goes. */
import { CountedItems, type LeadingItems, noLeadingItems } from '../aggregates/counted-items.js'
import { type Key, keyOfValues, valuesOfKey } from '../keys/keys.js'
import type { OperatorContext } from '../operators/operator.js'
import type { Stage } from '../plan/plan.js'
import type { TopStep } from '../plan/steps.js'
import { recordCause } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { typeAt } from '../types/value-type.js'
import { readValue, writeValue } from '../values/codec.js'
import { fieldReader } from '../values/codegen.js'
import { sameValue } from '../values/equality.js'
import { type Rank, rankOf, ranksAsText, sortableRank } from '../values/ranks.js'
import { rowExtender } from '../values/row-shape.js'
import { readChange } from './change-entries.js'
import type { TableLogic, TableScope } from './table-operator.js'

interface Work {
  readonly before: readonly Row[]
  readonly leaders: LeadingItems
}

/** Roughly, for the room that deleting them frees. */
const LEADER_BYTES = 100

type Ranked = Pick<TopStep, 'by' | 'inputs'>

function rankedFields({ by, inputs }: Ranked, rowTypes: Stage['rowTypes']): { read(row: Row): Rank; sign: number }[] {
  return by.map(({ field, sign }) => {
    const read = fieldReader(field)
    const isText = ranksAsText(typeAt(rowTypes.of(inputs[0]), field))
    return { read: (row) => rankOf(read(row), isText), sign }
  })
}

/** Throws BadValueError for a row with a field that has no rank. */
export function rankChecker(step: Ranked, rowTypes: Stage['rowTypes']): (row: Row) => void {
  const fields = rankedFields(step, rowTypes)
  return (row) => {
    for (const { read } of fields) read(row)
  }
}

/** Gives a text that sorts as the step ranks the row. It throws as `rankChecker` does. */
export function rankReader(step: Ranked, rowTypes: Stage['rowTypes']): (row: Row) => string {
  const fields = rankedFields(step, rowTypes)
  return (row) => {
    let rank = ''
    for (const { read, sign } of fields) rank += sortableRank(read(row), sign)
    return rank
  }
}

export function top(step: TopStep, { state, stage }: OperatorContext, scope: TableScope): TableLogic<Work> {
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
  const rankedKey = (key: Key, at: number): Key => keyOfValues([...valuesOfKey(key), at + 1])
  const rowsOf = ({ items }: LeadingItems): Row[] => items.map(([, row]) => row as Row)

  return {
    canPause: true,
    begin() {
      const leaders = load(scope.key)
      return { before: rowsOf(leaders), leaders }
    },
    take({ leaders }, entry) {
      if (!step.ofTable) {
        const row = entry.shape.read(entry.reader)
        const rank = readRank(row)
        if (leaders.items.length === count && rank > leaders.items[count - 1][0]) return true
        const name = rank + recordCause(entry)
        leaders.items.splice(leaders.items.findLastIndex(([other]) => other <= name) + 1, 0, [name, row])
        if (leaders.items.length > count) leaders.items.pop()
        return true
      }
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
      if (after.length === before.length && after.every((row, at) => row === before[at]) && !step.ofTable) return true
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
