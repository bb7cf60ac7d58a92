/** Sums with no rounding until the result, so that the order of the values cannot change it. */
import { Decimal } from '../values/decimal.js'
import type { Numeric } from '../values/numeric.js'

export interface ExactSum {
  count: number
  /** Doubles that do not overlap, least first, whose sum is exact (Shewchuk's expansion). */
  parts: number[]
  /** Doubles so large that adding them might overflow on the way. They are all whole. */
  huge: bigint
  /** Infinities and NaN. */
  unbounded: number
  longs: bigint | null
  decimals: Decimal | null
}

export const HUGE = 1e280
/** From here on, every double is whole. */
const NO_FRACTIONS = 2 ** 52

export function emptySum(): ExactSum {
  return { count: 0, parts: [], huge: 0n, unbounded: 0, longs: null, decimals: null }
}

/** Adds to the total without counting a value. */
export function addToSum(sum: ExactSum, value: Numeric): void {
  if (typeof value === 'bigint') sum.longs = (sum.longs ?? 0n) + value
  else if (typeof value !== 'number') sum.decimals = sum.decimals?.plus(value) ?? value
  else if (Math.abs(value) < HUGE) addPart(sum.parts, value)
  else if (Number.isFinite(value)) sum.huge += BigInt(value)
  else sum.unbounded += value
}

export function addPart(parts: number[], value: number): void {
  let total = value
  let kept = 0
  for (const part of parts) {
    const rounded = total + part
    const error = roundingError(total, part, rounded)
    if (error !== 0) parts[kept++] = error
    total = rounded
  }
  parts[kept] = total
  // Setting an array's length is slow even when it changes nothing.
  if (parts.length > kept + 1) parts.length = kept + 1
}

/** What `rounded`, which is `a + b` as a double, lost (Knuth's two-sum). */
export function roundingError(a: number, b: number, rounded: number): number {
  const fromB = rounded - a
  return a - (rounded - fromB) + (b - fromB)
}

export function mergeSums(into: ExactSum, from: ExactSum): ExactSum {
  into.count += from.count
  into.huge += from.huge
  for (const value of [...from.parts, from.unbounded, from.longs, from.decimals])
    if (value !== null) addToSum(into, value)
  return into
}

/** The nearest double to the parts' sum, ties to even. */
function roundParts(parts: readonly number[]): number {
  let total = 0
  for (let at = parts.length - 1; at >= 0; at--) {
    const rounded = total + parts[at]
    const error = roundingError(total, parts[at], rounded)
    total = rounded
    if (error === 0) continue
    // What looks like a tie is none if the smaller parts lean the same way.
    const beyond = total + 2 * error
    return at > 0 && Math.sign(parts[at - 1]) === Math.sign(error) && beyond - total === 2 * error ? beyond : total
  }
  return total
}

function roundWithHuge({ parts, huge }: ExactSum): number {
  const whole = parts.reduce((total, part) => total + BigInt(Math.trunc(part)), huge)
  const rest: number[] = []
  for (const part of parts) addPart(rest, part % 1)
  // In a large total the fractions can only break a tie, and an odd number is never one.
  if (Math.abs(Number(whole)) >= 2 ** 60)
    return Number(whole % 2n ? whole : whole + BigInt(Math.sign(roundParts(rest))))
  addPart(rest, Number(whole))
  addPart(rest, Number(whole - BigInt(Number(whole))))
  return roundParts(rest)
}

/** Every binary digit of a double, where `Decimal.from` gives the fewest that tell it from its neighbours. */
export function exactDecimal(value: number): Decimal {
  let [scaled, scale] = [value, 0]
  for (; !Number.isInteger(scaled); scale++) scaled *= 2
  return new Decimal(BigInt(scaled) * 5n ** BigInt(scale), scale)
}

const exactDoubles = ({ parts, huge }: ExactSum): Decimal =>
  parts.reduce((total, part) => total.plus(exactDecimal(part)), new Decimal(huge, 0))

/** The doubles' total, rounded once and taken as it prints, so that 0.1 adds one tenth and not its binary neighbour. */
function decimalOfDoubles(sum: ExactSum): Decimal {
  const rounded = roundParts(sum.parts)
  if (sum.huge === 0n && Math.abs(rounded) < NO_FRACTIONS) return Decimal.from(rounded)
  // The parts differ with the order of the values, so only their exact total may be cut at the point.
  const exact = exactDoubles(sum)
  const whole = new Decimal(exact.unscaled / 10n ** BigInt(exact.scale), 0)
  return whole.plus(Decimal.from(exact.minus(whole).toNumber()))
}

/** For a field whose whole numbers are bigints beyond 2^53. A total that smaller values could not reach is one of doubles. */
export function widenedTotalOf(sum: ExactSum): Numeric {
  const total = totalOf(sum)
  const size = typeof total === 'number' ? Math.abs(total) : 0
  if (!(size > Number.MAX_SAFE_INTEGER && size <= sum.count * 2 ** 53)) return total
  const exact = exactDoubles(sum)
  const unit = 10n ** BigInt(exact.scale)
  return exact.unscaled % unit === 0n ? exact.unscaled / unit : total
}

export function totalOf(sum: ExactSum): Numeric {
  if (sum.unbounded !== 0) return sum.unbounded
  if (sum.longs === null && sum.decimals === null) return sum.huge === 0n ? roundParts(sum.parts) : roundWithHuge(sum)
  if (!sum.parts.every(Number.isInteger)) {
    const total = decimalOfDoubles(sum).plus(new Decimal(sum.longs ?? 0n, 0))
    return sum.decimals?.plus(total) ?? total
  }
  const whole = sum.parts.reduce((total, part) => total + BigInt(part), sum.huge + (sum.longs ?? 0n))
  return sum.decimals?.plus(new Decimal(whole, 0)) ?? whole
}
