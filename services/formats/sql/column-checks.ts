/** A database converts a value to its column's type, and says nothing. These find the exact values that it would change. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import { Decimal } from '../../engine/values/decimal.js'
import { isNumeric, numberOfText, spellsNumber } from '../../engine/values/numeric.js'
import { printsDouble } from '../avro/value-checks.js'
import { parseJson } from '../json/parse.js'
import { printJson } from '../json/print-any.js'
import { parseBigTimestamp } from '../text/parse-time.js'
import { formatTimestamp } from '../text/print.js'
import { parameterText } from './driver.js'
import { JsonScalar } from './json-scalars.js'

/** Gives the value to bind. Throws BadValueError, whose reason says how the column would change it. */
export type ColumnFit = (value: unknown) => unknown

/** Gives that reason, for a value as it is bound. */
type Check = (value: unknown) => string | undefined

const CLOCK = /(?:T|\b)(\d\d?:\d\d(?::\d\d)?)(?:\.(\d+))?/
const OFFSET = /:\d\d(?:\.\d+)? ?(?:UTC|GMT)?[+-]([\d:]+)/i
const YEAR_LAST = /^\s*(\d\d?)([-/.])(\d\d?)\2\d/
const STRING_OR_NUMBER = /"(?:\\.|[^"\\])*"|-?\d[\d.eE+-]*/g
const WIDEN = 'Round it first, or widen the column'

const digitsAfterPoint = (fraction = ''): number => fraction.replace(/0+$/, '').length

/** A double with a fraction is an approximation already, so any column may round it. Decimals are bound as text. */
function roundsNumber(type: string): ((value: unknown) => boolean) | undefined {
  const [, scale] = /^numeric\(\d+,(\d+)\)$/.exec(type) ?? []
  if (scale !== undefined) {
    return (value) =>
      typeof value === 'string' &&
      spellsNumber(value) &&
      digitsAfterPoint(String(Decimal.from(value)).split('.')[1]) > Number(scale)
  }
  if (type !== 'real' && type !== 'double precision') return undefined
  const [held, sureDigits] = type === 'real' ? [Math.fround, 6] : [Number, 15]
  return (value) => {
    if (typeof value === 'number' && (held(value) === value || !Number.isSafeInteger(value))) return false
    if (typeof value === 'string' ? value.length <= sureDigits || !spellsNumber(value) : !isNumeric(value)) return false
    if (typeof value === 'string' && String(held(Number(value))) === value) return false
    const exact = Decimal.from(value as string)
    // So many digits of a fraction are a double's, as a file spells it.
    const spellsDouble = exact.scale > 0 && String(exact.unscaled).replace(/^-|0+$/g, '').length > 15
    return !printsDouble(exact, spellsDouble ? Number(value) : held(Number(value)))
  }
}

/** Times are bound as text. */
function timeCheck(type: string, named: string): Check | undefined {
  const [time, precision = '6'] = /^time(?:stamp)?(?:\((\d)\))? with/.exec(type) ?? []
  if (time === undefined && type !== 'date') return undefined
  return (value) => {
    if (typeof value !== 'string') return undefined
    const [, first, , second] = (YEAR_LAST.exec(value) ?? []).map(Number)
    if (first <= 12 && second <= 12 && first !== second)
      return "may have the day or the month first. Read it with a schema, and set the format's dateOrder"
    const [, clock = '', fraction] = CLOCK.exec(value) ?? []
    const rounds = time ? digitsAfterPoint(fraction) > Number(precision) : /[1-9]/.test(clock + (fraction ?? ''))
    if (rounds) return `would be rounded by its type, ${named}. ${WIDEN}`
    return type.endsWith('without time zone') && /[1-9]/.test(OFFSET.exec(value)?.[1] ?? '')
      ? `would lose its offset to its type, ${named}. Read it with a schema, or give the column a time zone`
      : undefined
  }
}

function postgresCheck(type: string, named = type): Check | undefined {
  const rounds = roundsNumber(type)
  if (!rounds) return timeCheck(type, named)
  return (value) => (rounds(value) ? `would be rounded by its type, ${named}. ${WIDEN}` : undefined)
}

/** In a column that is not of text or blobs, SQLite makes a number of text that spells one, and keeps 15 digits of a fraction. */
function sqliteCheck(type: string): Check | undefined {
  if (!/INT/i.test(type) && /CHAR|CLOB|TEXT|BLOB|^$|^ANY$/i.test(type)) return undefined
  const isReal = !/INT/i.test(type) && /REAL|FLOA|DOUB/i.test(type)
  return (value) => {
    if (String(Number(value)) === value) return undefined
    const number = typeof value === 'string' && spellsNumber(value) ? numberOfText(value) : value
    const fits =
      typeof number === 'bigint'
        ? (isReal ? BigInt(Number(number)) : BigInt.asIntN(64, number)) === number
        : !(number instanceof Decimal)
    return fits && !(number !== value && /^0\d/.test(String(value)))
      ? undefined
      : `would lose digits to its type, ${type}. ${WIDEN}`
  }
}

/** With no schema an empty cell is empty text. In a column that is not for text, it can only mean null. */
function fitOf(check: Check | undefined, emptyIsNull: boolean): ColumnFit {
  return (value) => {
    if (value === '' && emptyIsNull) return null
    const reason = check?.(value)
    if (reason !== undefined) throw new BadValueError(`${value} ${reason}`)
    return value
  }
}

/** A list has waited as JSON, and PostgreSQL spells an array in another way. Text in that spelling passes as it is. */
function arrayFit(itemType: string): ColumnFit {
  const fit = fitOf(postgresCheck(itemType), false)
  const itemOf = (item: unknown): unknown => {
    if (item === null) return null
    if (/^jsonb?$/.test(itemType)) return printJson(item)
    if (Array.isArray(item)) return item.map(itemOf)
    if (itemType === 'bytea' && typeof item === 'string') return Buffer.from(item, 'base64')
    return fit(typeof item === 'object' ? parameterText(item) : item)
  }
  return (value) => {
    if (value === '') return null
    const isList = typeof value === 'string' && value.startsWith('[') && value.endsWith(']')
    if (!isList) return value
    // As text, a decimal keeps its scale, and is not taken for a double that may be rounded.
    const json = itemType.startsWith('numeric')
      ? value.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`))
      : value
    return (parseJson(json) as unknown[]).map(itemOf)
  }
}

export function postgresFit({ type, category }: SqlColumn): ColumnFit {
  if (type.endsWith('[]')) return arrayFit(type.slice(0, -2))
  // Booleans, times, numbers and intervals. Other categories have types of which empty text is a value.
  return fitOf(postgresCheck(type), /[BDNT]/.test(category ?? '') || /^(?:uuid|jsonb?)$/.test(type))
}

export function sqliteFit({ type }: SqlColumn): ColumnFit {
  return fitOf(sqliteCheck(type), /INT|REAL|FLOA|DOUB|NUMERIC|DECIMAL|DATE|TIME|BOOL/i.test(type))
}

const MYSQL_TYPES: readonly (readonly [own: RegExp, postgres: string])[] = [
  [/^decimal(\(\d+,\d+\)).*/, 'numeric$1'],
  [/^(?:float|double)(\(\d+,\d+\)).*/, 'numeric$1'],
  [/^float.*/, 'real'],
  [/^double.*/, 'double precision'],
  [/^(datetime|timestamp|time)$/, '$1(0)'],
  [/^(time\(\d\))$/, '$1 without time zone'],
  [/^timestamp(\(\d\))$/, 'timestamp$1 with time zone'],
  [/^datetime(\(\d\))$/, 'timestamp$1 without time zone'],
]

/** Whether MySQL's own JSON type, which keeps numbers as doubles and longs, would change one. */
function roundsInJson(value: unknown): boolean {
  if (typeof value === 'bigint') return value < -(2n ** 63n) || value >= 2n ** 64n
  if (value instanceof Decimal) return !printsDouble(value)
  return typeof value === 'object' && value !== null && Object.values(value).some(roundsInJson)
}

function nearestFloat(value: unknown): unknown {
  const float = Math.fround(typeof value === 'string' && !spellsNumber(value) ? Number.NaN : Number(value))
  return Number.isFinite(float) ? float : value
}

/** MySQL rounds a fraction into a whole column, and takes no `Z` after a time, and no `true` for its booleans. */
export function mysqlFit({ type, json }: SqlColumn): ColumnFit {
  if (type === 'json') {
    const rounds = (value: unknown): boolean => typeof value === 'string' && roundsInJson(parseJson(value))
    const fit = fitOf(
      (value) => (rounds(value) ? 'holds a number that its type, json, would round. Make the column text' : undefined),
      true,
    )
    return (value) => fit(parameterText(value))
  }
  if (/^(?:\w*int|bit|year)\b/.test(type)) {
    return (value) => {
      if (typeof value === 'string' && /^(?:true|false)$/i.test(value)) return value.toLowerCase() === 'true'
      const number = typeof value === 'string' && spellsNumber(value) ? numberOfText(value) : value
      if (number instanceof Decimal || (typeof number === 'number' && !Number.isInteger(number)))
        throw new BadValueError(`${value} would be rounded by its type, ${type}. ${WIDEN}`)
      return number === '' ? null : number
    }
  }
  const check = postgresCheck(
    MYSQL_TYPES.reduce((name, [own, postgres]) => name.replace(own, postgres), type),
    type,
  )
  // Such a column rounds to its scale, and then to its bits.
  const [, bits] = /^(float|double)\(/.exec(type) ?? []
  const checkBits = bits ? postgresCheck(bits === 'float' ? 'real' : 'double precision', type) : undefined
  const fit = fitOf((value) => check?.(value) ?? checkBits?.(value), check !== undefined || json === true)
  if (check === undefined) return (value) => fit(value instanceof Uint8Array ? value : parameterText(value))
  // The greatest float's usual digits are a little more than it, which MySQL refuses.
  if (type === 'float') return (value) => (fit(value) === null ? null : nearestFloat(value))
  if (!/^(?:date|timestamp)/.test(type)) return fit
  return (value) => {
    const time = fit(value)
    if (time === null) return null
    if (typeof time !== 'string' || /^-?\d{9,}$/.test(time))
      throw new BadValueError(`${time} is a number, which its type, ${type}, would misread. Give the field a time type`)
    return formatTimestamp(parseBigTimestamp(time, 'micros'), 'micros', true).slice(0, type === 'date' ? 10 : undefined)
  }
}

export function takingJsonScalars(fit: ColumnFit, { json }: SqlColumn): ColumnFit {
  return (value) => {
    if (!(value instanceof JsonScalar)) return fit(value)
    if (!json) return fit(parameterText(value.value))
    if (value.isCertain) return printJson(value.value)
    const doubt =
      value.value === null ? "null may be JSON's or SQL's" : 'text may be a JSON string or the text of a document'
    throw new BadValueError(
      `this ${doubt}: a query gave the first, and the steps since have not kept them apart. Select that column as text, as in doc::text`,
    )
  }
}

export interface SqlColumn {
  readonly name: string
  readonly type: string
  /** PostgreSQL's letter for the kind of the type. */
  readonly category?: string
  /** It holds JSON. */
  readonly json?: boolean
}
