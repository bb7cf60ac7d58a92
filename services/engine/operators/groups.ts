/** Steps that work on a key's whole window, or whole bounded input, at once: a function over groups, and window joins. */
import { WINDOW_FIELDS } from '../aggregates/result-rows.js'
import { fieldReader } from '../generate.js'
import { holdsNull, type Key, keyOfValue } from '../keys.js'
import type { GroupsStep, JoinStep } from '../plan/steps.js'
import type { Row } from '../schema.js'
import { sortableCount } from '../sortable.js'
import { emptyList, isEmpty, type List, Lists } from '../state/lists.js'
import { windowMath } from '../time/window-math.js'
import type { FixedWindow } from '../time/windows.js'
import { typeAt } from '../types/value-type.js'
import { copyValue } from '../values/codec.js'
import { compareNumerics, isNumeric, type Numeric, spellsNumber, toNumeric } from '../values/numeric.js'
import { rowExtender } from '../values/shape.js'
import { asRow, refusePromise } from './failures.js'
import { joinRows } from './join-rows.js'
import { type ClosedWindow, closeWindow, type OpenWindows, openWindows } from './open-windows.js'
import type { OperatorContext } from './operator.js'
import type { OrderedLogic } from './ordered.js'

type Sides = List<Row>[]
type Logic = OrderedLogic<OpenWindows<Sides>>
type Close = (window: ClosedWindow<Sides>, emit: (row: Row) => void, nullKey: boolean) => void

function gathering(inputs: number, window: FixedWindow | undefined, lists: Lists<Row>, close: Close): Logic {
  const math = windowMath(window)
  return {
    onRecord(scope, row, _order, input) {
      for (const sides of openWindows(scope, math, () => Array.from({ length: inputs }, emptyList<Row>))) {
        lists.append(sides[input], math.overlaps ? copyValue(row) : row)
      }
    },

    onTimer(scope) {
      const { key, emitter } = scope
      const closed = closeWindow(scope, math)
      const cause = emitter.causeOfKey(key)
      let index = 0
      const emit = (row: Row): void =>
        emitter.emit(row, key, closed.time, emitter.orderMatters ? cause + sortableCount(index++) : '')
      close(closed, emit, holdsNull(key))
      for (const list of closed.gathered) lists.free(list)
    },

    describe: (open) => open.map(({ end, gathered }) => ({ end, rows: gathered.map((list) => lists.toArray(list)) })),
  }
}

export function wholeGroups(step: GroupsStep, { store, stage }: OperatorContext): Logic {
  const lists = new Lists<Row>(store, stage.id)
  const keyReaders = step.keys.map((fields) => fields.map(fieldReader))
  const sortBy = step.inputs.map((id) =>
    step.sortBy.map(({ field, sign }) => ({
      read: fieldReader(field),
      sign,
      isText: typeAt(stage.rowTypes.of(id), field)?.kind === 'text',
    })),
  )
  return gathering(step.inputs.length, step.window, lists, ({ start, end, gathered }, emit) => {
    const sides = gathered.map((list, side) => sorted(lists.toArray(list), sortBy[side]))
    const side = sides.findIndex((rows) => rows.length > 0)
    const group = Object.fromEntries(
      step.keys[0].map((name, at) => [name, keyReaders[side][at](sides[side][0]) ?? null]),
    )
    const results = step.apply(sides, step.window ? { ...group, windowStart: start, windowEnd: end } : group)
    refusePromise(results)
    for (const result of results) emit(asRow(result))
  })
}

interface SortField {
  readonly read: (row: Row) => unknown
  readonly sign: number
  /** By its schema. Text of no stated type sorts as the number that it spells, as `agg.max` reads it. */
  readonly isText: boolean
}

/** Stable, so rows that tie stay in event order. */
function sorted(rows: Row[], sortBy: readonly SortField[]): Row[] {
  if (sortBy.length === 0) return rows
  const ranked = rows.map((row) => ({ row, ranks: sortBy.map(({ read, isText }) => rankOf(read(row), isText)) }))
  ranked.sort((a, b) =>
    sortBy.reduce((found, { sign }, at) => found || sign * compareRanks(a.ranks[at], b.ranks[at]), 0),
  )
  return ranked.map(({ row }) => row)
}

type Rank = Numeric | Key | null

/** Keys would tell two longs apart only as far as a double does. */
function rankOf(value: unknown, isText: boolean): Rank {
  if (value === null || value === undefined) return null
  if (typeof value === 'string' && !isText && (value.trim() === '' || spellsNumber(value.trim())))
    return toNumeric(value, undefined)
  return isNumeric(value) ? value : keyOfValue(value)
}

/** Null comes first, then numbers, then the rest as keys sort. */
function compareRanks(a: Rank, b: Rank): number {
  if (a === b) return 0
  if (a === null || b === null) return a === null ? -1 : 1
  if (typeof a === 'string') return typeof b === 'string' && a < b ? -1 : 1
  return typeof b === 'string' ? -1 : compareNumerics(a, b)
}

export function windowJoin(step: JoinStep, window: FixedWindow | undefined, { store, stage }: OperatorContext): Logic {
  const lists = new Lists<Row>(store, stage.id)
  const rows = joinRows(step)
  const [withStart, withEnd] = WINDOW_FIELDS.map(rowExtender)
  return gathering(2, window, lists, ({ start, end, gathered: [lefts, rights] }, emitRow, nullKey) => {
    const emit = (row: Row): void => emitRow(window ? withEnd(withStart(row, start), end) : row)
    if (nullKey || isEmpty(lefts) || isEmpty(rights)) {
      if (step.gives.left) lists.scan(lefts, (left) => emit(rows.pair(left, null)))
      if (step.gives.right) lists.scan(rights, (right) => emit(rows.rightOnly(right)))
    } else if (step.gives.matches) {
      lists.scan(lefts, (left) => lists.scan(rights, (right) => emit(rows.pair(left, right))))
    }
  })
}
