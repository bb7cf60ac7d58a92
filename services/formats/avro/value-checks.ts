/// <reference lib="es2024.string" />
/** What a writer takes for each type. Every format writes through these, so all of them refuse the same values. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { MAX_DECIMAL_DIGITS } from '../../engine/types/logical-types.js'
import { Decimal } from '../../engine/values/decimal.js'
import { isNumeric } from '../../engine/values/numeric.js'
import { type AvroDuration, type EnumType, nameOf, type ScalarType } from './types.js'

export function misfit(expected: string, value: unknown): BadValueError {
  if (value === undefined) return new BadValueError('is missing, and the schema gives it no default')
  if (value === null) return new BadValueError(`is null, and the schema wants ${expected}`)
  if (typeof value !== 'object' || value instanceof Decimal) {
    // The value is shown in quotes, whatever its type.
    const what =
      typeof value === 'string' ? 'is text, which does' : expected === 'string' ? 'is not text, so it does' : 'does'
    return new BadValueError(`${what} not fit the schema's ${expected}`, undefined, String(value))
  }
  return new BadValueError(`is ${Array.isArray(value) ? 'an array' : 'an object'}, and the schema wants ${expected}`)
}

/** Puts a field's name, or an item's `[index]`, before the path of an error from within it. */
export function within(step: string, error: unknown): unknown {
  if (!(error instanceof BadValueError)) return error
  const { reason, field, shown } = error
  return new BadValueError(reason, field ? `${step}${field.startsWith('[') ? '' : '.'}${field}` : step, shown)
}

export function inField<T>(step: string, work: () => T): T {
  try {
    return work()
  } catch (error) {
    throw within(step, error)
  }
}

/** Stands for a map's key in a path: the key is part of the record, and paths are logged. */
export const MAP_ENTRY = '[*]'

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** A Map or a Date has no keys of its own, and would be written as an empty map. */
export function isMapValue(value: unknown): value is Record<string, unknown> {
  return isObject(value) && !(value instanceof Decimal) && Object.prototype.toString.call(value) === '[object Object]'
}

/** A row's field. One named `constructor` or `valueOf` is missing unless the row itself has it. */
export function fieldOf(row: Record<string, unknown>, name: string): unknown {
  return name in Object.prototype && !Object.hasOwn(row, name) ? undefined : row[name]
}

export function setEntry(map: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== '__proto__') map[key] = value
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true })
}

export function fitInt(value: unknown): number {
  const number = typeof value === 'bigint' ? Number(value) : value
  if (typeof number === 'number' && (number | 0) === number) return number | 0
  throw misfit('int', value)
}

export function fitLong(value: unknown): number | bigint {
  if (Number.isSafeInteger(value)) return (value as number) + 0
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return value
  if (!Number.isInteger(value)) throw misfit('long', value)
  throw new BadValueError('is beyond 2^53, where a number is not exact. Use a bigint', undefined, String(value))
}

/** A long that the schema holds as a number. */
export function longAsNumber(value: number | bigint, widens = false): number | bigint {
  if (Number.isSafeInteger(Number(value))) return Number(value)
  if (widens) return value
  throw new BadValueError(
    'is too large to hold exactly as a number. Give the field "tsType": "bigint"',
    undefined,
    String(value),
  )
}

export function fitDouble(value: unknown): number {
  if (typeof value === 'number') return value
  if (typeof value === 'bigint' && Number.isFinite(Number(value)) && BigInt(Number(value)) === value)
    return Number(value)
  if (value instanceof Decimal && printsDouble(value)) return value.toNumber()
  throw misfit('double', value)
}

/** Whether a double, printed to as many digits, gives it back, as with C's `%.17g`. */
export function printsDouble(value: Decimal, double = value.toNumber()): boolean {
  const digits = String(value.unscaled).replace(/^-|0+$/g, '').length || 1
  return digits <= 100 && Number.isFinite(double) && Decimal.from(double.toPrecision(digits)).compare(value) === 0
}

/** A double is rounded to 32 bits, which is what choosing a float means, but never to infinity. An exact value keeps its digits. */
export function fitFloat(value: unknown): number {
  const float = isNumeric(value) ? Math.fround(Number(value)) : undefined
  if (float === undefined || !(Number.isFinite(float) || Object.is(float, value))) throw misfit('float', value)
  if (typeof value === 'number' || floatKeeps(Decimal.from(value as Decimal), float)) return float
  throw new BadValueError(
    'has more digits than a float holds. Make the field a double, or convert the value to a number first',
    undefined,
    String(value),
  )
}

function floatKeeps(exact: Decimal, float: number): boolean {
  if (exact.unscaled % 10n ** BigInt(exact.scale) === 0n)
    return Number.isInteger(float) && Decimal.from(BigInt(float)).compare(exact) === 0
  // So many digits of a fraction are a double's, as JSON with no schema spells it.
  const spellsDouble = String(exact.unscaled).replace(/^-|0+$/g, '').length > 15
  return printsDouble(exact, float) || (spellsDouble && printsDouble(exact))
}

export function fitString(value: unknown): string {
  if (typeof value !== 'string') throw misfit('string', value)
  if (!value.isWellFormed()) throw new BadValueError('holds half of a surrogate pair, which UTF-8 cannot store')
  return value
}

export function symbolIndex(type: EnumType, value: unknown): number {
  const index = type.symbols.indexOf(value as string)
  if (index >= 0) return index
  if (typeof value !== 'string') throw misfit(nameOf(type), value)
  throw new BadValueError(`is not a symbol of ${type.avsc.name}`, undefined, value)
}

/** A symbol that is read. One that the enum lacks is its default, as in Avro's resolution. */
export function symbolRead(type: EnumType, value: unknown): string {
  const isNew = typeof value === 'string' && !type.symbols.includes(value)
  if (!isNew || type.fallback === undefined) return type.symbols[symbolIndex(type, value)]
  // The default must not hide a symbol in another letter case.
  return type.symbols.find((symbol) => symbol.toLowerCase() === value.toLowerCase()) ?? type.fallback
}

function fitDecimal(type: ScalarType, value: unknown): Decimal {
  if (!(value instanceof Decimal) && !['string', 'number', 'bigint'].includes(typeof value))
    throw misfit(nameOf(type), value)
  const given = Decimal.from(value as Decimal)
  const { precision, scale } =
    type.logical?.name === 'decimal'
      ? type.logical
      : { precision: MAX_DECIMAL_DIGITS, scale: Math.min(given.scale, MAX_DECIMAL_DIGITS) }
  const decimal = given.withScale(scale)
  if (String(decimal.unscaled).replace('-', '').length <= precision) return decimal
  throw new BadValueError(`has more digits than ${nameOf(type)} holds`, undefined, given.toString())
}

const UUID = /^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/i

function fitBytes(type: ScalarType, value: unknown): unknown {
  const logical = type.logical?.name
  if (logical === 'decimal' || logical === 'big-decimal') return fitDecimal(type, value)
  if (logical === 'uuid' && typeof value === 'string' && UUID.test(value)) return value.toLowerCase()
  if (logical === 'duration' && isObject(value)) {
    const { months, days, milliseconds } = value as unknown as AvroDuration
    const parts = [months, days, milliseconds]
    if (parts.every((part) => typeof part === 'number' && part >>> 0 === part)) return { months, days, milliseconds }
  }
  if (logical || !(value instanceof Uint8Array)) throw misfit(nameOf(type), value)
  if (type.kind === 'fixed' && value.length !== type.avsc.size) {
    throw new BadValueError(`has ${value.length} bytes, and ${type.avsc.name} has ${type.avsc.size}`)
  }
  return Buffer.from(value.buffer, value.byteOffset, value.length)
}

/** The value as it will be stored, or a BadValueError. A long stays the kind that it was given as. */
export function fitScalar(type: ScalarType, value: unknown): unknown {
  switch (type.kind) {
    case 'null':
    case 'boolean':
      if (type.kind === 'null' ? value === null : typeof value === 'boolean') return value
      throw misfit(type.kind, value)
    case 'int':
      return fitInt(value)
    case 'long':
      return fitLong(value)
    case 'float':
      return fitFloat(value)
    case 'double':
      return fitDouble(value)
    case 'string':
      return fitString(value)
    case 'bytes':
    case 'fixed':
      return fitBytes(type, value)
  }
}

/** The value as a reader of the type would get it back. */
export function heldScalar(type: ScalarType, value: unknown): unknown {
  const fitted = fitScalar(type, value)
  if (type.kind !== 'long') return fitted
  return type.big ? BigInt(fitted as number) : longAsNumber(fitted as number, type.widens)
}
