/** At each time that a key has a record, the aggregate of its records in the `size` that ends there. */
import { AggregateFold } from '../aggregates/fold.js'
import { canMove, MovingResults } from '../aggregates/moving-results.js'
import { Partials } from '../aggregates/partials.js'
import { ResultRows } from '../aggregates/result-rows.js'
import type { Key } from '../keys/keys.js'
import type { AggregateStep } from '../plan/steps.js'
import { copyOrder, type Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { emptyList, isEmpty, type List } from '../state/lists.js'
import type { OperatorContext } from './operator.js'
import type { OrderedLogic } from './ordered.js'

interface Recent {
  readonly records: List<[order: Order, row: Row]>
  latest: number
}

const MANY_ROWS = 24

const isLong = ({ chunks, tail, start }: Recent['records']): boolean =>
  chunks !== null || tail.length - start >= MANY_ROWS

export function slidingWindows(step: AggregateStep, size: number, { state }: OperatorContext): OrderedLogic<Recent> {
  const { aggregations } = step
  const lists = state.lists<[Order, Row]>('lists')
  const folding = new AggregateFold(step)
  const rows = new ResultRows(step)
  const scratch = new Partials(aggregations)
  /** For long windows only. Each goes when its key's state leaves memory. */
  const moving = new WeakMap<Recent, MovingResults>()
  const tooLarge = new WeakSet<Recent>()
  const moves = canMove(aggregations)

  function resultOf(recent: Recent, key: Key, end: number): Row {
    const { records } = recent
    let results = moving.get(recent)
    if (results === undefined && isLong(records) && moves && !tooLarge.has(recent)) {
      results = new MovingResults(aggregations, (visit) => lists.walk(records, 0, visit))
      if (results.isTooLarge) tooLarge.add(recent)
      else moving.set(recent, results)
    }
    if (results?.isTooLarge === false) return rows.ofSlot(scratch, results.mergeInto(scratch), key, end - size, end)
    const states = folding.init()
    lists.walk(records, 0, ([order, row]) => {
      folding.add(states, row, order, key)
      return true
    })
    return folding.result(states, key, end - size, end)
  }

  return {
    onRecord(scope, row, order) {
      const known = scope.load()
      const recent = known ?? { records: emptyList(), latest: scope.time }
      if (known === undefined) scope.setTimer(scope.time + size, 'free')
      // The result waits for the other records of its time.
      if (known?.latest !== scope.time) scope.setTimer(scope.time, 'emit')
      recent.latest = scope.time
      if (lists.append(recent.records, [copyOrder(order), row], scope.recordBytes))
        lists.cut(recent.records, scope.key, '')
      moving.get(recent)?.add(row, order)
      scope.keep(recent)
    },
    onTimer(scope, id) {
      const { key, time, emitter } = scope
      const recent = scope.load() as Recent
      const { records } = recent
      while ((lists.oldest(records)?.[0].time ?? Infinity) + size <= time) {
        lists.dropOldest(records)
        if (moving.get(recent)?.dropOldest() === false) moving.delete(recent)
      }
      if (isEmpty(records)) return scope.clear()
      scope.keep(recent)
      if (id === 'free') return scope.setTimer(recent.latest + size, 'free')
      emitter.emit(resultOf(recent, key, Math.floor(time) + 1), key, time, emitter.causeOfKey(key))
    },
    describe: ({ records }) => lists.shown(records).map(([{ time }, row]) => ({ time, row })),
  }
}
