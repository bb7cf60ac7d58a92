/** Joins a record with its table's row as of the record's time. At equal times the table's rows have come first. */
import { holdsNull } from '../keys.js'
import type { JoinReach, JoinStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { joinRows } from './join-rows.js'
import type { KeyScope, OrderedLogic } from './ordered.js'

interface Version {
  readonly time: number
  /** Null once it is deleted. */
  readonly row: Row | null
}

interface State extends Version {
  /** The last version of an earlier time, where ties are excluded. */
  readonly before: Version | null
}

export function asOfJoin(step: JoinStep, { maxAge, ties }: Extract<JoinReach, { kind: 'asOf' }>): OrderedLogic<State> {
  const rows = joinRows(step)

  function update(scope: KeyScope<State>, row: Row | null): void {
    if (holdsNull(scope.key)) return
    const { time } = scope
    const old = ties === 'exclude' ? scope.load() : undefined
    const before = old === undefined ? null : old.time === time ? old.before : { time: old.time, row: old.row }
    scope.keep({ time, row, before })
    if (row === null) scope.setTimer(time)
  }

  return {
    onRecord(scope, row, order, input) {
      if (input === 1) return update(scope, row)
      const { time, key, emitter } = scope
      const state = scope.load()
      const version = ties === 'exclude' && state?.time === time ? state.before : state
      const match = version && time - version.time <= maxAge ? version.row : null
      if (match === null ? step.gives.left : step.gives.matches) {
        emitter.emit(rows.pair(row, match), key, time, emitter.causeOfRecord(order))
      }
    },

    onRemoval: (scope) => update(scope, null),

    onTimer(scope) {
      if (scope.load()?.row === null) scope.clear()
    },
  }
}
