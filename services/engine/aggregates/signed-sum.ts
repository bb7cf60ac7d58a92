/** An exact sum from which values can be taken back, and which then is the sum of the others in value and in type. */
import { Decimal } from '../values/decimal.js'
import type { Numeric } from '../values/numeric.js'
import { addPart, type ExactSum, HUGE } from './exact-sum.js'

export interface SignedSum {
  count: number
  readonly parts: number[]
  /** All but ordinary doubles, by their kind: how many there are, and their total in units of the last digit. */
  others: Map<string, [count: number, total: bigint]> | null
}

export const emptySignedSum = (): SignedSum => ({ count: 0, parts: [], others: null })

function addOthers(sum: SignedSum, kind: string, count: number, total: bigint): void {
  sum.others ??= new Map()
  const [had, before] = sum.others.get(kind) ?? [0, 0n]
  if (had + count === 0 && before + total === 0n) sum.others.delete(kind)
  else sum.others.set(kind, [had + count, before + total])
}

export function addSigned(sum: SignedSum, value: Numeric, weight: 1 | -1): void {
  sum.count += weight
  if (typeof value === 'number' && Math.abs(value) < HUGE) addPart(sum.parts, weight * value)
  else if (typeof value === 'bigint') addOthers(sum, 'long', weight, weight > 0 ? value : -value)
  else if (value instanceof Decimal) addOthers(sum, `scale ${value.scale}`, weight, BigInt(weight) * value.unscaled)
  else if (Number.isFinite(value)) addOthers(sum, 'huge', weight, BigInt(weight * value))
  else addOthers(sum, String(value), weight, 0n)
}

export function mergeSigned(into: SignedSum, from: SignedSum): SignedSum {
  into.count += from.count
  for (const part of from.parts) addPart(into.parts, part)
  for (const [kind, [count, total]] of from.others ?? []) addOthers(into, kind, count, total)
  return into
}

export function asExactSum({ count, parts, others }: SignedSum): ExactSum {
  const sum: ExactSum = { count, parts, huge: 0n, unbounded: 0, longs: null, decimals: null }
  for (const [kind, [, total]] of others ?? []) {
    if (kind === 'long') sum.longs = total
    else if (kind === 'huge') sum.huge = total
    else if (!kind.startsWith('scale ')) sum.unbounded += Number(kind)
    else sum.decimals = new Decimal(total, Number(kind.slice('scale '.length))).plus(sum.decimals ?? new Decimal(0n, 0))
  }
  return sum
}
