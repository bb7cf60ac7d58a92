/** Joins a record with its table's row as of the record's time. At equal times the table's rows have come first. */
import { holdsNull } from '../keys.js'
import type { Order } from '../order.js'
import { nanosOf } from '../order.js'
import type { JoinReach, JoinStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { joinRows } from './join-rows.js'
import type { KeyScope, OrderedLogic } from './ordered.js'

interface Version {
  readonly time: number
  /** Past the microsecond of its time, if any. */
  readonly nanos?: number
  /** Null once it is deleted. */
  readonly row: Row | null
}

interface State extends Version {
  /** The last version of an earlier time, where ties are excluded. */
  readonly before: Version | null
  /** The time of the one timer that counts, which frees a row that is deleted or too old. */
  readonly timer: number
}

function withNanos<V extends Version>(version: V, nanos = 0): V {
  return nanos === 0 ? version : { ...version, nanos }
}

function isAt({ time, nanos = 0 }: Version, order: Order): boolean {
  return time === order.time && nanos === nanosOf(order)
}

export function asOfJoin(step: JoinStep, { maxAge, ties }: Extract<JoinReach, { kind: 'asOf' }>): OrderedLogic<State> {
  const rows = joinRows(step)

  function update(scope: KeyScope<State>, row: Row | null, order: Order): void {
    if (holdsNull(scope.key)) return
    const { time } = scope
    const old = scope.load()
    const earlier = old === undefined || ties === 'include' ? null : isAt(old, order) ? old.before : old
    const before = earlier && withNanos({ time: earlier.time, row: earlier.row }, earlier.nanos)
    const due = row === null ? time : time + maxAge
    if (due < (old?.timer ?? Infinity)) scope.setTimer(due)
    scope.keep(withNanos({ time, row, before, timer: Math.min(due, old?.timer ?? Infinity) }, nanosOf(order)))
  }

  return {
    onRecord(scope, row, order, input) {
      if (input === 1) return update(scope, row, order)
      const { time, key, emitter } = scope
      const state = scope.load()
      const version = ties === 'exclude' && state !== undefined && isAt(state, order) ? state.before : state
      const age = version ? time - version.time : Infinity
      const match =
        version && (age < maxAge || (age === maxAge && nanosOf(order) <= (version.nanos ?? 0))) ? version.row : null
      if (match === null ? step.gives.left : step.gives.matches) {
        emitter.emit(rows.pair(row, match), key, time, emitter.causeOfRecord(order))
      }
    },

    onRemoval: (scope, order) => update(scope, null, order),

    onTimer(scope) {
      const state = scope.load()
      if (state?.timer !== scope.time) return
      const timer = state.row === null ? state.time : state.time + maxAge
      if (timer <= scope.time) return scope.clear()
      if (timer < Infinity) scope.setTimer(timer)
      scope.keep({ ...state, timer })
    },
  }
}
