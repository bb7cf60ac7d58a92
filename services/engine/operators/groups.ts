/** Steps that work on a key's whole window, or whole bounded input, at once: a function over groups, and window joins. */
import { WINDOW_FIELDS } from '../aggregates/result-rows.js'
import { holdsNull } from '../keys/keys.js'
import { sortableCount, sortableNumber } from '../keys/sortable.js'
import type { GroupsStep, JoinStep } from '../plan/steps.js'
import type { Row } from '../records/schema.js'
import { emptyList, isEmpty, type List, type Lists, WALKED } from '../state/lists.js'
import { type RankedField, rankedFields } from '../tables/ranking.js'
import { windowMath } from '../time/window-math.js'
import type { FixedWindow } from '../time/windows.js'
import { copyValue } from '../values/codec.js'
import { fieldReader } from '../values/codegen.js'
import { compareRanks } from '../values/ranks.js'
import { rowExtender } from '../values/row-shape.js'
import { joinRows } from './join-rows.js'
import { type ClosedWindow, closingWindow, type OpenWindows, openWindows, removeClosed } from './open-windows.js'
import type { OperatorContext } from './operator.js'
import type { KeyScope, OrderedLogic } from './ordered.js'
import { asRow, refusePromise } from './step-errors.js'

type Sides = List<Row>[]

/** How far a window's closing has come. */
interface Progress {
  emitted: number
  /** Places in the two sides' lists. */
  readonly at: [left: number, right: number]
  isDone: boolean
}

type Open = (OpenWindows<Sides>[number] & { progress?: Progress })[]
type Logic = OrderedLogic<Open>
/** Returns false if it has paused. */
type Close = (
  window: ClosedWindow<Sides>,
  emit: (row: Row) => void,
  scope: KeyScope<Open>,
  at: Progress['at'],
) => boolean

export const sideName = (end: number, side: number): string => sortableNumber(end) + side

function gathering(inputs: number, window: FixedWindow | undefined, lists: Lists<Row>, close: Close): Logic {
  const math = windowMath(window)
  return {
    onRecord(scope, row, _order, input) {
      for (const { end, gathered } of openWindows(scope, math, () => Array.from({ length: inputs }, emptyList<Row>))) {
        const list = gathered[input]
        if (lists.append(list, math.overlaps ? copyValue(row) : row, scope.recordBytes))
          lists.cut(list, scope.key, sideName(end, input))
      }
    },

    onTimer(scope) {
      const { key, emitter } = scope
      const closing = closingWindow(scope, math)
      const [own] = scope.load() as Open
      own.progress ??= { emitted: 0, at: [0, 0], isDone: false }
      const { progress } = own
      const cause = emitter.causeOfKey(key)
      const emit = (row: Row): void =>
        emitter.emit(row, key, closing.time, emitter.orderMatters ? cause + sortableCount(progress.emitted++) : '')
      progress.isDone ||= close(closing, emit, scope, progress.at)
      if (!progress.isDone) return
      for (const list of closing.gathered) while (lists.freeChunk(list)) if (scope.mustPause()) return
      removeClosed(scope)
    },

    describe: (open) => open.map(({ end, gathered }) => ({ end, rows: gathered.map((list) => lists.shown(list)) })),
  }
}

export function wholeGroups(step: GroupsStep, { state, stage }: OperatorContext): Logic {
  const lists = state.lists<Row>('lists')
  const keyReaders = step.keys.map((fields) => fields.map(fieldReader))
  const sortBy = step.inputs.map((id) => rankedFields(step.sortBy, id, stage.rowTypes))
  return gathering(step.inputs.length, step.window, lists, ({ start, end, gathered }, emit) => {
    const sides = gathered.map((list, side) => sorted(lists.toArray(list), sortBy[side]))
    const side = sides.findIndex((rows) => rows.length > 0)
    const group = Object.fromEntries(
      step.keys[0].map((name, at) => [name, keyReaders[side][at](sides[side][0]) ?? null]),
    )
    const results = step.apply(sides, step.window ? { ...group, windowStart: start, windowEnd: end } : group)
    refusePromise(results)
    for (const result of results) emit(asRow(result))
    return true
  })
}

/** Stable, so rows that tie stay in event order. */
function sorted(rows: Row[], sortBy: readonly RankedField[]): Row[] {
  if (sortBy.length === 0) return rows
  const ranked = rows.map((row) => ({ row, ranks: sortBy.map(({ read }) => read(row)) }))
  ranked.sort((a, b) =>
    sortBy.reduce((found, { sign }, at) => found || sign * compareRanks(a.ranks[at], b.ranks[at]), 0),
  )
  return ranked.map(({ row }) => row)
}

export function windowJoin(step: JoinStep, window: FixedWindow | undefined, { state }: OperatorContext): Logic {
  const lists = state.lists<Row>('lists')
  const rows = joinRows(step)
  const [withStart, withEnd] = WINDOW_FIELDS.map(rowExtender)
  return gathering(2, window, lists, ({ start, end, gathered }, emitRow, scope, at) => {
    let hasEmitted = false
    /** Goes on through a side from where it paused. Returns whether it came to the end. */
    const walk = (side: number, visit: (row: Row) => boolean): boolean => {
      if (at[side] !== WALKED) at[side] = lists.walk(gathered[side], at[side], visit)
      return at[side] === WALKED
    }
    const emit = (row: Row): boolean => {
      if (hasEmitted && scope.mustPause()) return false
      hasEmitted = true
      emitRow(window ? withEnd(withStart(row, start), end) : row)
      return true
    }
    if (holdsNull(scope.key) || gathered.some(isEmpty)) {
      return (
        (!step.gives.left || walk(0, (left) => emit(rows.pair(left, null)))) &&
        (!step.gives.right || walk(1, (right) => emit(rows.rightOnly(right))))
      )
    }
    const pairAll = (left: Row): boolean => {
      if (!walk(1, (right) => emit(rows.pair(left, right)))) return false
      at[1] = 0
      return true
    }
    return !step.gives.matches || walk(0, pairAll)
  })
}
