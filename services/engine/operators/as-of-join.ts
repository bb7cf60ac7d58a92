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
  /** The time of the one timer that counts, which frees a row that is deleted or too old. */
  readonly timer: number
}

export function asOfJoin(step: JoinStep, { maxAge, ties }: Extract<JoinReach, { kind: 'asOf' }>): OrderedLogic<State> {
  const rows = joinRows(step)

  function update(scope: KeyScope<State>, row: Row | null): void {
    if (holdsNull(scope.key)) return
    const { time } = scope
    const old = scope.load()
    const earlier = old === undefined || ties === 'include' ? null : old.time === time ? old.before : old
    const before = earlier && { time: earlier.time, row: earlier.row }
    const due = row === null ? time : time + maxAge
    if (due < (old?.timer ?? Infinity)) scope.setTimer(due)
    scope.keep({ time, row, before, timer: Math.min(due, old?.timer ?? Infinity) })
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
      const state = scope.load()
      if (state?.timer !== scope.time) return
      const timer = state.row === null ? state.time : state.time + maxAge
      if (timer <= scope.time) return scope.clear()
      if (timer < Infinity) scope.setTimer(timer)
      scope.keep({ time: state.time, row: state.row, before: state.before, timer })
    },
  }
}
