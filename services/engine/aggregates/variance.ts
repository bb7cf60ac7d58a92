/**
 * A sample's variance from the exact sums of its values and of their squares. Nothing is rounded until the result, so order
 * cannot change it, values that are close together lose no digits, and a row can be taken back without a trace.
 */
import { Decimal } from '../values/decimal.js'
import { type Numeric, toNumeric } from '../values/numeric.js'
import type { Accumulator } from './accumulators.js'
import type { Aggregation } from './aggregation.js'
import { addPart, exactDecimal } from './exact-sum.js'
import type { TableColumn } from './table-columns.js'

/** Doubles whose sum is exact, and the sum of what they cannot hold. */
type Total = [parts: number[], rest: Decimal | null]

interface Moments {
  count: number
  /** How many values are infinite or NaN. */
  unbounded: number
  readonly sum: Total
  readonly squares: Total
}

const noMoments = (): Moments => ({ count: 0, unbounded: 0, sum: [[], null], squares: [[], null] })

/** Between these, a square is exactly the sum of two doubles. */
const [LEAST, GREATEST] = [1e-100, 1e100]
/** Cuts a double into two halves whose products are exact (Veltkamp). */
const SPLITTER = 2 ** 27 + 1

function addRest(total: Total, value: Decimal | null): void {
  if (value !== null) total[1] = total[1]?.plus(value) ?? value
}

function add(moments: Moments, given: Numeric | null, weight: number): Moments {
  if (given === null) return moments
  moments.count += weight
  const value = typeof given === 'bigint' && Number.isSafeInteger(Number(given)) ? Number(given) : given
  if (typeof value === 'number' && Math.abs(value) < GREATEST && (Math.abs(value) > LEAST || value === 0)) {
    const scaled = SPLITTER * value
    const high = scaled - (scaled - value)
    const low = value - high
    const square = value * value
    const lost = high * high - square + 2 * high * low + low * low
    addPart(moments.sum[0], weight * value)
    addPart(moments.squares[0], weight * square)
    if (lost !== 0) addPart(moments.squares[0], weight * lost)
  } else if (typeof value === 'number' && !Number.isFinite(value)) moments.unbounded += weight
  else {
    const exact =
      typeof value === 'number' ? exactDecimal(value) : typeof value === 'bigint' ? new Decimal(value, 0) : value
    const weighted = weight > 0 ? exact : new Decimal(-exact.unscaled, exact.scale)
    addRest(moments.sum, weighted)
    addRest(moments.squares, weighted.times(exact))
  }
  return moments
}

function merge(into: Moments, from: Moments): Moments {
  into.count += from.count
  into.unbounded += from.unbounded
  for (const name of ['sum', 'squares'] as const) {
    for (const part of from[name][0]) addPart(into[name][0], part)
    addRest(into[name], from[name][1])
  }
  return into
}

const exactly = ([parts, rest]: Total): Decimal =>
  parts.reduce((total, part) => total.plus(exactDecimal(part)), rest ?? new Decimal(0n, 0))

const bitsOf = (value: bigint): number => value.toString(2).length

/** `finish` is given the variance as a double times four to a power, as it may be too large for one where its root is not. */
function resultOf(
  { count, unbounded, sum, squares }: Moments,
  finish: (scaled: number, fours: number) => number,
): number | null {
  if (count < 2) return null
  if (unbounded > 0) return Number.NaN
  const total = exactly(sum)
  const { unscaled, scale } = exactly(squares)
    .times(new Decimal(BigInt(count), 0))
    .minus(total.times(total))
  if (unscaled === 0n) return 0
  const divisor = BigInt(count) * BigInt(count - 1) * 10n ** BigInt(scale)
  const fours = Math.floor((bitsOf(unscaled) - bitsOf(divisor)) / 2)
  const shift = BigInt(64 - 2 * fours)
  const [above, below] = shift >= 0n ? [unscaled << shift, divisor] : [unscaled, divisor << -shift]
  // A remainder sets the last bit, so that the quotient is rounded as the exact one would be.
  return finish(Number((above / below) | (above % below === 0n ? 0n : 1n)) / 2 ** 64, fours)
}

function spread(
  field: string,
  finish: (scaled: number, fours: number) => number,
): Pick<Aggregation, 'accumulator' | 'onTable'> {
  const result = (moments: Moments): number | null => resultOf(moments, finish)
  const note = (moments: Moments, value: unknown, weight: number): Moments =>
    add(moments, toNumeric(value, field), weight)
  const accumulator: Accumulator<Moments> = {
    valueBytes: 0,
    init: noMoments,
    add: (moments, value) => note(moments, value, 1),
    merge,
    result,
  }
  const onTable: TableColumn<Moments, Moments> = {
    grows: false,
    noChange: noMoments,
    note,
    init: noMoments,
    apply: merge,
    result,
  }
  return { accumulator, onTable }
}

export const variance = (field: string): ReturnType<typeof spread> =>
  spread(field, (scaled, fours) => scaled * 2 ** fours * 2 ** fours)

export const stddev = (field: string): ReturnType<typeof spread> =>
  spread(field, (scaled, fours) => Math.sqrt(scaled) * 2 ** fours)
