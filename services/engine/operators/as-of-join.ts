/** Joins a record with its table's row as of the record's time. At equal times the table's rows have come first. */
import { holdsNull } from '../keys.js'
import { NANOSECOND_LANES, nanosOf, type Order } from '../order.js'
import type { JoinReach, JoinStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { latestRowBefore } from '../time/tombstone.js'
import { joinRows } from './join-rows.js'
import type { KeyScope, OrderedLogic } from './ordered.js'

interface Version {
  readonly time: number
  /** Past the microsecond of its time, if any. */
  readonly nanos?: number
  /** Null once it is deleted. */
  readonly row: Row | null
}

/** A record's partition and offset. */
type Place = Pick<Order, 'lane' | 'seq'>

/** It also deletes the rows before it in its partition that are dated after it, which come until this time. */
interface Tombstone extends Place {
  readonly until: number
}

const precedes = (a: Partial<Place>, b: Partial<Place>): boolean => a.lane === b.lane && Number(a.seq) < Number(b.seq)

interface State extends Version, Partial<Place> {
  /** At most one for each partition. */
  readonly tombstones?: readonly Tombstone[]
  /** The last version of an earlier time, where ties are excluded. */
  readonly before: Version | null
  /** The time of the one timer that counts, which frees a row that is deleted or too old. */
  readonly timer: number
}

/** The tombstones that still count once one more has come. */
function withTombstone(old: readonly Tombstone[], added: Tombstone, now: number): Tombstone[] {
  const isCovered = old.some((each) => precedes(added, each))
  const all = isCovered ? old : [...old.filter(({ lane }) => lane !== added.lane), added]
  return all.filter(({ until }) => until >= now)
}

function withNanos<V extends Version>(version: V, nanos = 0): V {
  return nanos === 0 ? version : { ...version, nanos }
}

function isAt({ time, nanos = 0 }: Version, order: Order): boolean {
  return time === order.time && nanos === nanosOf(order)
}

export function asOfJoin(step: JoinStep, { maxAge, ties }: Extract<JoinReach, { kind: 'asOf' }>): OrderedLogic<State> {
  const rows = joinRows(step)

  const dueOf = ({ time, row, tombstones }: Omit<State, 'timer'>): number => {
    const due = row === null ? time : time + maxAge
    return tombstones === undefined ? due : Math.max(due, ...tombstones.map(({ until }) => until))
  }

  function update(scope: KeyScope<State>, given: Row | null, order: Order): void {
    if (holdsNull(scope.key)) return
    const { time } = scope
    const place = { lane: order.lane % NANOSECOND_LANES, seq: order.seq }
    const old = scope.load()
    const until = given === null ? latestRowBefore(order.rest) : undefined
    const tombstones =
      until === undefined ? old?.tombstones : withTombstone(old?.tombstones ?? [], { ...place, until }, time)
    if (until !== undefined && old?.row && precedes(place, old)) {
      scope.keep({ ...old, tombstones })
      return
    }
    const earlier = old === undefined || ties === 'include' ? null : isAt(old, order) ? old.before : old
    const before = earlier && withNanos({ time: earlier.time, row: earlier.row }, earlier.nanos)
    const row = tombstones?.some((tombstone) => precedes(place, tombstone)) ? null : given
    const state = { time, row, before, lane: place.lane, seq: place.seq, tombstones, timer: old?.timer ?? Infinity }
    const due = dueOf(state)
    if (due < state.timer) {
      scope.setTimer(due)
      state.timer = due
    }
    scope.keep(withNanos(state, nanosOf(order)))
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
      const timer = dueOf(state)
      if (timer <= scope.time) return scope.clear()
      if (timer < Infinity) scope.setTimer(timer)
      scope.keep({ ...state, timer })
    },
  }
}
