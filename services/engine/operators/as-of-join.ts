/** Joins a record with its table's row as of the record's time. At equal times the table's rows have come first. */
import { holdsNull } from '../keys/keys.js'
import type { JoinReach, JoinStep } from '../plan/steps.js'
import { NANOSECOND_LANES, nanosOf, type Order } from '../records/order.js'
import type { Row } from '../records/schema.js'
import { SECOND_INPUT } from '../runs/block.js'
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

/** One that a row before it in its partition is dated after. It takes the time of the latest such row, and deletes it. */
interface Tombstone extends Place {
  readonly until: number
}

const precedes = (a: Partial<Place>, b: Partial<Place>): boolean => a.lane === b.lane && Number(a.seq) < Number(b.seq)

interface State extends Version, Partial<Place> {
  readonly tombstones?: readonly Tombstone[]
  /** The last version of an earlier time, where ties are excluded. */
  readonly before: Version | null
  /** The time of the one timer that counts, which frees a row that is deleted or too old. */
  readonly timer: number
}

/** Of the key's rows that came before a tombstone in its partition. None is later than `bound`. */
function latestWaitingRow(scope: KeyScope<State>, tombstone: Place, bound: number): number {
  let latest = scope.time
  scope.lookAhead(bound, ({ flags, lane, seq, rest, time }) => {
    const isRow = flags & SECOND_INPUT && latestRowBefore(rest) === undefined
    if (isRow && precedes({ lane: lane % NANOSECOND_LANES, seq }, tombstone)) latest = Math.max(latest, time)
  })
  return latest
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
    const bound = given === null ? latestRowBefore(order.rest) : undefined
    let tombstones = old?.tombstones?.filter(({ until }) => until >= time)
    if (bound !== undefined) {
      const until = bound > time ? latestWaitingRow(scope, place, bound) : time
      if (until > time) tombstones = [...(tombstones ?? []), { ...place, until }]
      if (until > time || (old?.row && precedes(place, old))) {
        keep(scope, { time, row: null, before: null, timer: Infinity, ...old, tombstones })
        return
      }
    }
    const earlier = old === undefined || ties === 'include' ? null : isAt(old, order) ? old.before : old
    const before = earlier && withNanos({ time: earlier.time, row: earlier.row }, earlier.nanos)
    const row = tombstones?.some((each) => each.until === time && precedes(place, each)) ? null : given
    const state = { time, row, before, lane: place.lane, seq: place.seq, tombstones, timer: old?.timer ?? Infinity }
    keep(scope, withNanos(state, nanosOf(order)))
  }

  function keep(scope: KeyScope<State>, state: State): void {
    const due = dueOf(state)
    if (due < state.timer) scope.setTimer(due)
    scope.keep(due < state.timer ? { ...state, timer: due } : state)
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
