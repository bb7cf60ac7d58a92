/** A union's value is plain, with no tag, so a writer finds its branch from the value. */
import { Decimal } from '../../engine/values/decimal.js'
import { fieldOf, fitScalar, isMapValue, isObject, misfit } from './fit.js'
import { type AvroType, isDecimal, nameOf, type RecordType, type ScalarType, type UnionType } from './types.js'

const NO = 0
/** It can be written, but would be read back as another kind of value, or without some of its fields. */
const LOOSELY = 1
const EXACTLY = 2

/** Looking any deeper to tell branches apart could take exponential time in a recursive schema. */
const LEVELS = 3

/** The first branch that holds the value exactly, or else the first that takes it. */
export function branchOf(union: UnionType, value: unknown): number {
  const { branches } = union
  // With one candidate, its own writer gives the better error.
  if (branches.length === 2 && value !== undefined) {
    const nullAt = branches[0].kind === 'null' ? 0 : branches[1].kind === 'null' ? 1 : -1
    if (nullAt >= 0) return value === null ? nullAt : 1 - nullAt
  }
  let loose = -1
  for (const [index, branch] of branches.entries()) {
    const fit = fitOf(branch, value, LEVELS)
    if (fit === EXACTLY) return index
    if (fit === LOOSELY && loose < 0) loose = index
  }
  if (loose < 0) throw misfit(nameOf(union), value)
  return loose
}

function fitOf(type: AvroType, value: unknown, levels: number): number {
  if (levels === 0) return EXACTLY
  switch (type.kind) {
    case 'union':
      return Math.max(...type.branches.map((branch) => fitOf(branch, value, levels)))
    case 'enum':
      return type.symbols.includes(value as string) ? EXACTLY : NO
    case 'array':
      return Array.isArray(value) ? fitOfAll(type.items, value, levels) : NO
    case 'map':
      return isMapValue(value) ? fitOfAll(type.items, Object.values(value), levels) : NO
    case 'record':
      return isMapValue(value) ? fitOfRecord(type, value, levels) : NO
    default:
      return fitOfScalar(type, value)
  }
}

function fitOfAll(type: AvroType, items: readonly unknown[], levels: number): number {
  return items.reduce((least: number, item) => least && Math.min(least, fitOf(type, item, levels - 1)), EXACTLY)
}

function fitOfRecord({ fields }: RecordType, row: Record<string, unknown>, levels: number): number {
  let least = Object.keys(row).every((key) => fields.some((field) => field.name === key)) ? EXACTLY : LOOSELY
  for (const { name, type, makeDefault } of fields) {
    const value = fieldOf(row, name)
    least = Math.min(least, value !== undefined ? fitOf(type, value, levels - 1) : makeDefault ? LOOSELY : NO)
    if (least === NO) break
  }
  return least
}

/** Spares the cost of an exception for each branch of another kind. */
function mayTake(type: ScalarType, value: unknown): boolean {
  if (type.kind === 'null' || value === null) return type.kind === 'null' && value === null
  if (type.kind === 'string' || type.kind === 'boolean') return typeof value === type.kind
  if (type.kind === 'bytes' || type.kind === 'fixed') return type.logical !== undefined || isObject(value)
  return typeof value === 'number' || typeof value === 'bigint'
}

function fitOfScalar(type: ScalarType, value: unknown): number {
  if (!mayTake(type, value)) return NO
  try {
    const fitted = fitScalar(type, value)
    if (type.kind === 'long')
      return type.big === (typeof value === 'bigint') && !Object.is(value, -0) ? EXACTLY : LOOSELY
    if (isDecimal(type))
      return value instanceof Decimal && value.scale === (fitted as Decimal).scale ? EXACTLY : LOOSELY
    return typeof value === 'object' || Object.is(fitted, value) ? EXACTLY : LOOSELY
  } catch {
    return NO
  }
}
