/** An aggregate of a table. A group's state and its changes have their columns by id, so an upgrade can remove or reorder them. */
import { Columns } from '../aggregates/columns.js'
import { CountedItems } from '../aggregates/counted-items.js'
import type { TableColumn } from '../aggregates/table-columns.js'
import { type Key, valuesOfKey } from '../keys/keys.js'
import { sortableCount } from '../keys/sortable.js'
import type { OperatorContext } from '../operators/operator.js'
import type { TableAggregateStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { readValue, writeValue } from '../values/codec.js'
import { rowMaker } from '../values/codegen.js'
import { NOT_REPEATABLE } from './change-entries.js'
import type { TableLogic, TableScope } from './table-operator.js'

/** A group's state, or a change to it: its number of rows, and a part for each column's id. */
export type Group = [rows: number, columns: unknown[]]

interface Work {
  readonly before: Row | null
  readonly group: Group
}

/** Roughly, for the room that deleting one frees. */
const GROUP_BYTES = 60

export function tableAggregate(
  step: TableAggregateStep,
  { state, layouts }: OperatorContext,
  scope: TableScope,
): TableLogic<Work> {
  const groups = state.packed('groups', 'values')
  const maps = state.maps<[number, unknown]>('items')
  const { present, number: layout } = new Columns(step.aggregations, layouts)
  const columns = present.map(({ id }, at) => ({ id, column: step.aggregations[at].onTable as TableColumn }))
  const makeRow = rowMaker([...step.keys[0], ...step.columns])
  const itemsOf = (owner: Key, id: number): CountedItems => new CountedItems(maps, { owner, prefix: sortableCount(id) })

  const load = (key: Key): Group | undefined => {
    const reader = groups.read(key)
    return reader && (readValue(reader) as Group)
  }
  const rowOf = (key: Key, [, states]: Group): Row =>
    makeRow([...valuesOfKey(key), ...columns.map(({ id, column }) => column.result(states[id], itemsOf(key, id)))])

  const dropRemovedColumns = (states: unknown[]): void => {
    for (const [id, held] of states.entries()) {
      if (held === undefined || columns.some((column) => column.id === id)) continue
      itemsOf(scope.key, id).clear()
      states[id] = undefined
    }
  }

  return {
    canPause: true,
    begin() {
      const group = scope.isOnlyMoment ? undefined : load(scope.key)
      if (group !== undefined && layout > 0) dropRemovedColumns(group[1])
      if (group !== undefined) return { before: rowOf(scope.key, group), group }
      const states: unknown[] = []
      for (const { id, column } of columns) states[id] = column.init()
      return { before: null, group: [0, states] }
    },
    take({ group }, { key, reader }) {
      const [rows, changes] = readValue(reader) as Group
      const [, states] = group
      group[0] += rows
      for (const { id, column } of columns) states[id] = column.apply(states[id], changes[id], itemsOf(key, id))
      return true
    },
    end({ before, group }) {
      const { key } = scope
      if (group[0] < 0) throw new Error(`it was to take back a row that it never had. ${NOT_REPEATABLE}`)
      const after = group[0] === 0 ? null : rowOf(key, group)
      if (after !== null && !scope.isOnlyMoment) groups.write(key, group, writeValue)
      else if (before !== null) groups.delete(key, GROUP_BYTES)
      scope.emit(before, after, key)
      return true
    },
    *list(from) {
      for (const [key, reader] of groups.scan({ from })) yield [key, key, rowOf(key, readValue(reader) as Group)]
    },
    inspect(key) {
      const group = load(key)
      return group ? [rowOf(key, group)] : []
    },
  }
}
