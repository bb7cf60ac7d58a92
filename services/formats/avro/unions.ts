/** A union's value is plain, so a writer finds its branch from the value. One of several records says which it is. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { TYPE_FIELD } from '../../engine/types/value-type.js'
import { Decimal } from '../../engine/values/decimal.js'
import { isNumeric } from '../../engine/values/numeric.js'
import { unqualified } from './names.js'
import {
  type AvroType,
  fullNameOf,
  hasSeveralRecords,
  isDecimal,
  nameOf,
  type RecordType,
  type ScalarType,
  type UnionType,
} from './types.js'
import { fieldOf, fitScalar, isMapValue, isObject, misfit } from './value-checks.js'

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
  const named = branchNamedBy(union, value)
  if (named >= 0) return named
  const fits = branches.map((branch) => fitOf(branch, value, LEVELS))
  const best = Math.max(NO, ...fits)
  if (best === NO) throw misfit(nameOf(union), value)
  refuseTie(branches.filter((_, index) => fits[index] === best))
  return fits.indexOf(best)
}

/** The branch that a record names in `$type`, by its full name or by its own. -1 if it names none. */
export function branchNamedBy(union: UnionType, value: unknown): number {
  const tag = isObject(value) ? value[TYPE_FIELD] : undefined
  if (typeof tag !== 'string' || !hasSeveralRecords(union)) return -1
  const names = union.branches.map((branch) => (branch.kind === 'record' ? fullNameOf(branch) : ''))
  if (names.includes(tag)) return names.indexOf(tag)
  const own = names.map(unqualified)
  const index = own.indexOf(unqualified(tag))
  if (index >= 0 && index === own.lastIndexOf(own[index]) && names[index] !== '') return index
  if (union.branches.some(({ kind }) => kind === 'map')) return -1
  throw new BadValueError(`does not name one of ${names.filter(Boolean).join(', ')}`, TYPE_FIELD, tag)
}

/** Taking the first of two records that fit as well would make a refund a charge. */
export function refuseTie(best: readonly AvroType[]): void {
  if (best.length < 2 || best.some(({ kind }) => kind !== 'record')) return
  throw new BadValueError(`could be ${best.map(fullNameOf).join(' or ')}. Say which, in its field ${TYPE_FIELD}`)
}

/** A branch's value as the union's. */
export function tagged(union: UnionType, branch: AvroType, value: unknown): unknown {
  return branch.kind === 'record' && hasSeveralRecords(union)
    ? { [TYPE_FIELD]: fullNameOf(branch), ...(value as object) }
    : value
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
  let least = Object.keys(row).every((key) => key === TYPE_FIELD || fields.some((field) => field.name === key))
    ? EXACTLY
    : LOOSELY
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
  return isNumeric(value)
}

function fitOfScalar(type: ScalarType, value: unknown): number {
  if (!mayTake(type, value)) return NO
  try {
    const fitted = fitScalar(type, value)
    if (type.kind === 'long')
      return type.big === (typeof value === 'bigint') && !Object.is(value, -0) ? EXACTLY : LOOSELY
    if (isDecimal(type))
      return value instanceof Decimal && value.scale === (fitted as Decimal).scale ? EXACTLY : LOOSELY
    return (typeof value === 'object' && !(value instanceof Decimal)) || Object.is(fitted, value) ? EXACTLY : LOOSELY
  } catch {
    return NO
  }
}
