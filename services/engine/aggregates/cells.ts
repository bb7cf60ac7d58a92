/**
 * The fast path of the common aggregates: a few doubles in a typed array, with no object for each group. Whatever they
 * cannot hold exactly (a bigint, a decimal, a third part of a sum) is refused, and goes to the plain accumulator instead.
 */
import type { Order } from '../records/order.js'
import type { Placed } from './accumulators.js'
import type { Aggregation } from './aggregation.js'
import { addToSum, type ExactSum, emptySum, HUGE, roundingError } from './exact-sum.js'

export interface Cells {
  readonly initial: readonly number[]
  /** Its aggregate reads text as the number that it spells. */
  readonly readsText?: boolean
  /** False, with nothing changed, if the value does not fit. */
  add(cells: Float64Array, at: number, value: unknown, order: Order): boolean
  /** False, with nothing changed, if the other's cells do not fit. */
  merge(cells: Float64Array, at: number, other: Float64Array, from: number): boolean
  result(cells: Float64Array, at: number): unknown
  /** The same as a state of the plain accumulator. */
  toPlain(cells: Float64Array, at: number): unknown
}

const count: Cells = {
  initial: [0],
  add(cells, at) {
    cells[at]++
    return true
  },
  merge(cells, at, other, from) {
    cells[at] += other[from]
    return true
  },
  result: (cells, at) => cells[at],
  toPlain: (cells, at) => cells[at],
}

/** Cells: high part, low part, count. */
function addToParts(cells: Float64Array, at: number, value: number, lowValue: number, values: number): boolean {
  const high = cells[at] + value
  const lost = roundingError(cells[at], value, high)
  const middle = cells[at + 1] + lost
  const low = middle + lowValue
  if (!(Math.abs(high) < HUGE && Math.abs(value) < HUGE)) return false
  if (roundingError(cells[at + 1], lost, middle) !== 0 || roundingError(middle, lowValue, low) !== 0) return false
  cells[at] = high
  cells[at + 1] = low
  cells[at + 2] += values
  return true
}

/** The usual case with whole numbers, in which the addition loses nothing. It is small enough to be inlined. */
function addExactly(cells: Float64Array, at: number, value: number): boolean {
  const high = cells[at] + value
  if (high - cells[at] !== value || high - value !== cells[at] || !(Math.abs(high) + Math.abs(value) < HUGE))
    return false
  cells[at] = high
  cells[at + 2]++
  return true
}

const sum: Cells = {
  initial: [0, 0, 0],
  readsText: true,
  add: (cells, at, value) =>
    typeof value === 'number' && (addExactly(cells, at, value) || addToParts(cells, at, value, 0, 1)),
  merge: (cells, at, other, from) => addToParts(cells, at, other[from], other[from + 1], other[from + 2]),
  result: (cells, at) => (cells[at + 2] === 0 ? null : cells[at] + cells[at + 1]),
  toPlain(cells, at): ExactSum {
    const plain = emptySum()
    addToSum(plain, cells[at])
    addToSum(plain, cells[at + 1])
    plain.count = cells[at + 2]
    return plain
  },
}

const avg: Cells = {
  ...sum,
  result: (cells, at) => (cells[at + 2] === 0 ? null : (cells[at] + cells[at + 1]) / cells[at + 2]),
}

const finiteOrNull = (cells: Float64Array, at: number): number | null => (Number.isFinite(cells[at]) ? cells[at] : null)

// The pairs below are written out: closures of one function would share their type feedback, and not be inlined.
const min: Cells = {
  initial: [Infinity],
  readsText: true,
  add(cells, at, value) {
    if (!Number.isFinite(value)) return false
    cells[at] = Math.min(cells[at], value as number)
    return true
  },
  merge(cells, at, other, from) {
    cells[at] = Math.min(cells[at], other[from])
    return true
  },
  result: finiteOrNull,
  toPlain: finiteOrNull,
}

const max: Cells = {
  ...min,
  initial: [-Infinity],
  add(cells, at, value) {
    if (!Number.isFinite(value)) return false
    cells[at] = Math.max(cells[at], value as number)
    return true
  },
  merge(cells, at, other, from) {
    cells[at] = Math.max(cells[at], other[from])
    return true
  },
}

/** Cells: time, lane, seq, value. Positive if the given order is after theirs. */
function after(cells: Float64Array, at: number, time: number, lane: number, seq: number): number {
  return time !== cells[at] ? time - cells[at] : lane !== cells[at + 1] ? lane - cells[at + 1] : seq - cells[at + 2]
}

function keep(cells: Float64Array, at: number, time: number, lane: number, seq: number, value: number): void {
  cells[at] = time
  cells[at + 1] = lane
  cells[at + 2] = seq
  cells[at + 3] = value
}

const first: Cells = {
  initial: [Infinity, 0, 0, 0],
  add(cells, at, value, { time, lane, seq, rest }) {
    if (typeof value !== 'number' || rest !== '') return false
    if (after(cells, at, time, lane, seq) < 0) keep(cells, at, time, lane, seq, value)
    return true
  },
  merge(cells, at, other, from) {
    if (after(cells, at, other[from], other[from + 1], other[from + 2]) < 0) {
      keep(cells, at, other[from], other[from + 1], other[from + 2], other[from + 3])
    }
    return true
  },
  result: (cells, at) => (Number.isFinite(cells[at]) ? cells[at + 3] : null),
  toPlain: (cells, at): Placed | null =>
    Number.isFinite(cells[at])
      ? { time: cells[at], lane: cells[at + 1], seq: cells[at + 2], rest: '', value: cells[at + 3] }
      : null,
}

const last: Cells = {
  ...first,
  initial: [-Infinity, 0, 0, 0],
  add(cells, at, value, { time, lane, seq, rest }) {
    if (typeof value !== 'number' || rest !== '') return false
    if (after(cells, at, time, lane, seq) > 0) keep(cells, at, time, lane, seq, value)
    return true
  },
  merge(cells, at, other, from) {
    if (after(cells, at, other[from], other[from + 1], other[from + 2]) > 0) {
      keep(cells, at, other[from], other[from + 1], other[from + 2], other[from + 3])
    }
    return true
  },
}

/** By the aggregation's kind. Their layout is part of the stored format. */
export const CELLS: ReadonlyMap<string, Cells> = new Map(Object.entries({ count, sum, avg, min, max, first, last }))

/** Whether a sum beyond 2^53 is rounded depends on its field's type, which the accumulator knows. */
export function cellsOf({ kind, accumulator }: Aggregation): Cells | undefined {
  if (kind !== 'sum') return CELLS.get(kind)
  const result = (cells: Float64Array, at: number): unknown =>
    Math.abs(cells[at] + cells[at + 1]) <= Number.MAX_SAFE_INTEGER
      ? sum.result(cells, at)
      : accumulator.result(sum.toPlain(cells, at))
  return { ...sum, result }
}
