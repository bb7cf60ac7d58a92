/** Aggregates that need their records in order: for the kind of window, for a function with no merge, or to give every version. */
import { Columns } from '../aggregates/columns.js'
import { AggregateFold, type Folded } from '../aggregates/fold.js'
import { largeColumnsOf } from '../aggregates/large-columns.js'
import type { Key } from '../keys/keys.js'
import { sortableCount } from '../keys/sortable.js'
import type { AggregateStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { END_OF_INPUT, windowMath } from '../time/window-math.js'
import type { FixedWindow } from '../time/windows.js'
import { closingWindow, type OpenWindows, openWindows, removeClosed } from './open-windows.js'
import type { OperatorContext } from './operator.js'
import type { KeyScope, OrderedLogic } from './ordered.js'
import { slidingWindows } from './sliding-windows.js'

export function orderedAggregate(step: AggregateStep, context: OperatorContext): OrderedLogic<unknown> {
  const { window, aggregations } = step
  if (window?.kind === 'sliding') return slidingWindows(step, window.size, context)
  const columns = new Columns(aggregations, context.layouts)
  const folding = new AggregateFold(step, columns, largeColumnsOf(aggregations, columns, context.state))
  switch (window?.kind) {
    case undefined:
      if (step.inEventTime) return everyVersion(folding)
      return context.isLasting ? atCheckpoints(folding) : fixedWindows(folding, undefined)
    case 'hopping':
    case 'calendar':
      return fixedWindows(folding, window)
    case 'session':
      return sessions(folding, window.gap)
    case 'count':
      return countWindows(folding, window.size, window.every)
  }
}

function emitForKey(scope: KeyScope<unknown>, row: Row, time: number): void {
  scope.emitter.emit(row, scope.key, time, scope.emitter.causeOfKey(scope.key))
}

function everyVersion(folding: AggregateFold): OrderedLogic<Folded> {
  return {
    onRecord(scope, row, order) {
      const { key, time, emitter } = scope
      const states = scope.load() ?? folding.init()
      folding.add(states, row, order, key)
      scope.keep(states)
      emitter.emit(folding.result(states, key), key, time, emitter.causeOfRecord(order))
    },
    describe: (states, key) => folding.result(states, key),
  }
}

function atCheckpoints(folding: AggregateFold): OrderedLogic<Folded> {
  const lastEmitted = new Map<Key, Row | null>()
  return {
    onRecord(scope, row, order) {
      const { key } = scope
      const known = scope.load()
      if (!lastEmitted.has(key)) lastEmitted.set(key, known === undefined ? null : folding.result(known, key))
      const states = known ?? folding.init()
      folding.add(states, row, order, key)
      scope.keep(states)
      scope.askForCheckpoint()
    },
    onCheckpoint(scope) {
      const { key, time, emitter } = scope
      const before = lastEmitted.get(key) ?? null
      lastEmitted.delete(key)
      emitter.change(before, folding.result(scope.load() as Folded, key), key, time, emitter.causeOfKey(key))
    },
    rowOf: (states, key) => folding.result(states, key),
    describe: (states, key) => folding.result(states, key),
  }
}

function fixedWindows(folding: AggregateFold, window: FixedWindow | undefined): OrderedLogic<OpenWindows<Folded>> {
  const math = windowMath(window)
  return {
    onRecord(scope, row, order) {
      for (const { gathered } of openWindows(scope, math, () => folding.init()))
        folding.add(gathered, row, order, scope.key)
    },
    onTimer(scope) {
      const { start, end, time, gathered } = closingWindow(scope, math)
      removeClosed(scope)
      emitForKey(scope, folding.close(gathered, scope.key, start, end), time)
    },
    describe: (open, key) => open.map(({ end, gathered }) => folding.result(gathered, key, math.startOf(end), end)),
  }
}

interface Session {
  readonly start: number
  end: number
  readonly states: Folded
}

/** A session has one timer at a time. If it has grown when that runs, the timer is set again. */
function sessions(folding: AggregateFold, gap: number): OrderedLogic<Session> {
  return {
    onRecord(scope, row, order) {
      let session = scope.load()
      if (session === undefined) {
        session = { start: scope.time, end: scope.time + gap, states: folding.init() }
        scope.setTimer(session.end)
      }
      session.end = scope.time + gap
      folding.add(session.states, row, order, scope.key)
      scope.keep(session)
    },
    onTimer(scope) {
      const { start, end, states } = scope.load() as Session
      if (end > scope.time) return scope.setTimer(end)
      scope.clear()
      emitForKey(scope, folding.close(states, scope.key, start, end), end)
    },
    describe: ({ start, end, states }, key) => folding.result(states, key, start, end),
  }
}

interface Counted {
  readonly open: { readonly start: number; count: number; readonly states: Folded }[]
  end: number
}

function countWindows(folding: AggregateFold, size: number, every: number): OrderedLogic<Counted> {
  return {
    closesAtEnd: true,
    onRecord(scope, row, order) {
      const { key, time, emitter } = scope
      const known = scope.load()
      if (known === undefined && scope.greatest < Infinity) scope.setTimer(END_OF_INPUT)
      const counted = known ?? { open: [], end: 0 }
      const { open } = counted
      if ((open.at(-1)?.count ?? every) === every)
        open.push({ start: Math.floor(time), count: 0, states: folding.init() })
      counted.end = Math.floor(time) + 1
      for (const window of open) {
        window.count++
        folding.add(window.states, row, order, key)
      }
      const [full] = open[0].count === size ? open.splice(0, 1) : []
      if (open.length === 0 && scope.greatest === Infinity) scope.clear()
      else scope.keep(counted)
      if (full)
        emitter.emit(folding.close(full.states, key, full.start, counted.end), key, time, emitter.causeOfRecord(order))
    },
    /** The end of bounded input closes the windows that are not full. */
    onTimer(scope) {
      const { key, emitter } = scope
      const { open, end } = scope.load() as Counted
      scope.clear()
      for (const [index, { start, states }] of open.entries()) {
        emitter.emit(
          folding.close(states, key, start, end),
          key,
          scope.greatest,
          emitter.causeOfKey(key) + sortableCount(index),
        )
      }
    },
    describe: ({ open, end }, key) => open.map(({ start, states }) => folding.result(states, key, start, end)),
  }
}
