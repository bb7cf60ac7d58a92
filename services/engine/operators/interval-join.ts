/** Joins a left row with the right rows from `lower` to `upper` after it. Each side keeps its rows while a match can come. */
import { holdsNull } from '../keys/keys.js'
import type { JoinStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { emptyList, isEmpty, type List } from '../state/lists.js'
import { joinRows } from './join-rows.js'
import type { OperatorContext } from './operator.js'
import type { KeyScope, OrderedLogic } from './ordered.js'
import { PartnerTimes } from './partner-times.js'

/** It is taken apart by index, which spares the iterator. */
type Kept = [time: number, row: Row, cause: string, matched: boolean]

interface State {
  readonly sides: [left: List<Kept>, right: List<Kept>]
  /** The time of the one timer that counts. */
  timer: number
  /** By side: its rows up to this time have been matched by a later record, which thus need not visit them to say so. */
  matched?: [left: number, right: number]
  /** The place in the other side from which a record that has paused goes on. */
  resume?: number
}

/** Rows that only need freeing wait this much longer for it, so that a busy key seldom sets a timer. Many keys are never seen again, so a new one waits less. */
const FREEING_SLACK = 10_000
/** Times may have fractions, which a sum rounds. */
const SPARE_MS = 1

export function intervalJoin(
  step: JoinStep,
  { lower, upper }: { readonly lower: number; readonly upper: number },
  context: OperatorContext,
): OrderedLogic<State> {
  const lists = context.state.lists<Kept>('lists')
  const rows = joinRows(step)
  const keptFor = [upper, -lower]
  const givesUnmatched = [step.gives.left, step.gives.right]
  const freedAfter = keptFor.map((span, side) => span + (givesUnmatched[side] ? 0 : FREEING_SLACK))

  const firstSlack = Math.min(FREEING_SLACK, Math.max(...keptFor))
  const firstFreedAfter = keptFor.map((span, side) => span + (givesUnmatched[side] ? 0 : firstSlack))

  // A replay has all its records at once, and their keys would fill every place.
  const partners = context.mode === 'live' ? new PartnerTimes() : undefined
  let knowsOfRestored = false

  /** True only if all that the record could meet has arrived, and nothing of that is from this time on. */
  function meetsNoneSince(scope: KeyScope<State>, side: number, since: number): boolean {
    if (partners === undefined || givesUnmatched[side] || scope.time + keptFor[side] >= scope.watermark) return false
    // Rows that were restored are no later than the timers that will free them.
    if (!knowsOfRestored) partners.assumeAnyUpTo(scope.greatestWaitingTime())
    knowsOfRestored = true
    return partners.hasNone(1 - side, scope.key, since, scope.time + Math.max(0, keptFor[side]) + SPARE_MS)
  }

  function emitUnmatched(
    scope: KeyScope<State>,
    side: number,
    { 0: time, 1: row, 2: cause, 3: matched }: Kept,
    matchedUpTo = -Infinity,
  ): void {
    if (matched || !givesUnmatched[side] || time <= matchedUpTo) return
    // A row joined with itself is on both sides with one cause.
    scope.emitter.emit(side === 0 ? rows.pair(row, null) : rows.rightOnly(row), scope.key, time, `${cause}${side}`)
  }

  /** A timer runs after the records of its time, so it also ends the rows whose last chance that was. False if it has paused. */
  function expire(scope: KeyScope<State>, state: State, inclusive: boolean): boolean {
    for (let side = 0; side < 2; side++) {
      const list = state.sides[side]
      for (let kept = lists.oldest(list); kept !== undefined; kept = lists.oldest(list)) {
        const lastChance = kept[0] + keptFor[side]
        if (inclusive ? lastChance > scope.time : lastChance >= scope.time) break
        lists.dropOldest(list)
        emitUnmatched(scope, side, kept, state.matched?.[side])
        if (list.chunks !== null && scope.mustPause()) return false
      }
    }
    return true
  }

  function emitPair({ key, emitter }: KeyScope<State>, side: number, record: Kept, kept: Kept): void {
    const left = side === 0 ? record : kept
    const right = side === 0 ? kept : record
    emitter.emit(rows.pair(left[1], right[1]), key, record[0], emitter.orderMatters ? left[2] + right[2] : '')
  }

  /** Emits a record's matches up to the time `youngest`. False if it has paused. */
  function pair(scope: KeyScope<State>, state: State, side: number, record: Kept, youngest: number): boolean {
    const { chunks, tail, start } = state.sides[1 - side]
    if (chunks !== null) return pairWithMany(scope, state, side, record, youngest)
    for (let at = start; at < tail.length && (tail[at] as Kept)[0] <= youngest; at++)
      emitPair(scope, side, record, tail[at] as Kept)
    return true
  }

  function pairWithMany(scope: KeyScope<State>, state: State, side: number, record: Kept, youngest: number): boolean {
    const others = state.sides[1 - side]
    let hasEmitted = false
    let isPaused = false
    const at = lists.walk(others, state.resume ?? 0, (kept) => {
      if (kept[0] > youngest) return false
      isPaused = hasEmitted && scope.mustPause()
      if (isPaused) return false
      hasEmitted = true
      emitPair(scope, side, record, kept)
      return true
    })
    if (isPaused) state.resume = at
    else if (state.resume !== undefined) state.resume = undefined
    return !isPaused
  }

  function dueOfOldest(state: State, side: number): number {
    return (lists.oldest(state.sides[side])?.[0] ?? Infinity) + freedAfter[side]
  }

  function wakeAt(scope: KeyScope<State>, state: State, due: number): void {
    if (due >= state.timer) return
    state.timer = due
    scope.setTimer(due)
  }

  return {
    delay: step.gives.left || step.gives.right ? Math.max(0, upper, -lower) : 0,

    onBlock: (block) => partners?.note(block),

    passesOver: (scope, side) => meetsNoneSince(scope, side, scope.time - keptFor[1 - side] - SPARE_MS),

    onRecord(scope, row, order, side) {
      const { time, key, emitter } = scope
      const cause = emitter.causeOfRecord(order)
      const record: Kept = [time, row, cause, false]
      if (holdsNull(key)) return emitUnmatched(scope, side, record)

      const state = scope.load() ?? { sides: [emptyList(), emptyList()], timer: Infinity }
      if (!expire(scope, state, false)) return scope.keep(state)
      const other = 1 - side
      // Rows that are too old have just expired; with bounds on one side of zero, others are still too young.
      const youngest = time + Math.min(0, keptFor[side])
      record[3] = (lists.oldest(state.sides[other])?.[0] ?? Infinity) <= youngest
      if (record[3] && step.gives.matches && !pair(scope, state, side, record, youngest)) return scope.keep(state)
      if (record[3] && givesUnmatched[other]) {
        state.matched ??= [-Infinity, -Infinity]
        state.matched[other] = youngest
      }
      // A row that only its own instant can match is not kept once that is over. An outer join keeps it for its place among the results.
      const hasChance = keptFor[side] > 0 || (keptFor[side] === 0 && (givesUnmatched[side] || !scope.isLastOfItsTime()))
      if (hasChance && !meetsNoneSince(scope, side, time)) {
        const list = state.sides[side]
        if (lists.append(list, record, scope.recordBytes)) lists.cut(list, key, String(side))
        wakeAt(scope, state, time + (state.timer === Infinity ? firstFreedAfter : freedAfter)[side])
        scope.keep(state)
      } else {
        emitUnmatched(scope, side, record)
        // Every state that is kept has a timer, which will clear it.
        if (state.timer < Infinity) scope.keep(state)
      }
    },

    onTimer(scope) {
      const state = scope.load()
      if (state?.timer !== scope.time) return
      if (!expire(scope, state, true)) return scope.keep(state)
      state.timer = Infinity
      wakeAt(scope, state, Math.min(dueOfOldest(state, 0), dueOfOldest(state, 1)))
      if (isEmpty(state.sides[0]) && isEmpty(state.sides[1])) scope.clear()
      else scope.keep(state)
    },

    describe({ sides }) {
      const [left, right] = sides.map((list) => lists.shown(list).map(([time, row]) => ({ time, row })))
      return { left, right }
    },
  }
}
