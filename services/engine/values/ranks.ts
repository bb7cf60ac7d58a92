/** How values of any type rank: null first, then numbers by their value, then the rest as keys sort. */
import { shortAscii } from '../bytes/text.js'
import { type Key, keyOfValue } from '../keys/keys.js'
import { SORTABLE_NUMBER_LENGTH, sortableNumber, sortableText, writeSortableNumber } from '../keys/sortable.js'
import type { ValueType } from '../types/value-type.js'
import { Decimal } from './decimal.js'
import { compareNumerics, isNumeric, type Numeric, numberOfText, spellsNumber } from './numeric.js'
import { millisOfText } from './time-ranks.js'

export type Rank = Numeric | Key | null

/** Whether a field's values rank as the text that they are. A database's times are text only in how they are held. */
export function ranksAsText(type: ValueType | undefined): boolean {
  return type?.kind === 'text' && type.spells === undefined
}

/** Unless `isText`, text ranks as the number or the time that it spells. */
export function rankOf(value: unknown, isText: boolean): Rank {
  if (value === null || value === undefined) return null
  if (typeof value === 'string' && !isText) {
    const text = value.trim()
    if (text === '') return null
    return spellsNumber(text) ? numberOfText(text) : (millisOfText(text) ?? keyOfValue(value))
  }
  // Keys would tell two longs apart only as far as a double does.
  return isNumeric(value) ? value : keyOfValue(value)
}

export function compareRanks(a: Rank, b: Rank): number {
  if (a === b) return 0
  if (a === null || b === null) return a === null ? -1 : 1
  if (typeof a === 'string') return typeof b === 'string' && a < b ? -1 : 1
  return typeof b === 'string' ? -1 : compareNumerics(a, b)
}

/** A text that sorts as the rank does, or with a negative sign the other way. Equal numbers have one, and none begins another. */
export function sortableRank(rank: Rank, sign: number): string {
  if (typeof rank === 'number') return sortableNumberRank(rank, sign)
  const text = rank === null ? 'a' : typeof rank === 'string' ? `c${sortableText(rank)}` : `b${exactDigits(rank)}`
  return sign > 0 ? text : reversed(text)
}

const scratch = Buffer.alloc(SORTABLE_NUMBER_LENGTH + 2)
const [BEFORE_DIGITS, AFTER_DIGITS] = Buffer.from('b1')

/** The fast path of a number's rank, which makes one text and not a dozen. */
function sortableNumberRank(value: number, sign: number): string {
  scratch[0] = BEFORE_DIGITS
  writeSortableNumber(scratch, 1, value)
  scratch[scratch.length - 1] = AFTER_DIGITS
  for (let at = 0; sign < 0 && at < scratch.length; at++) {
    if (scratch[at] === 0x7f) return reversed(`b${exactDigits(value)}`)
    scratch[at] = 0x7f - scratch[at]
  }
  return shortAscii(scratch, 0, scratch.length) as string
}

/** The nearest double, and then in the same way what that leaves out. */
function exactDigits(value: Numeric): string {
  if (typeof value === 'number') return `${sortableNumber(value)}1`
  const nearest = Number(value)
  const rest = Number.isFinite(nearest) ? Decimal.from(value).minus(decimalOf(nearest)) : undefined
  if (rest === undefined || rest.toNumber() === 0) return exactDigits(nearest)
  return sortableNumber(nearest) + (rest.unscaled < 0n ? '0' : '2') + exactDigits(rest)
}

const decimalOf = (value: number): Decimal => Decimal.from(Number.isInteger(value) ? BigInt(value) : value)

/** Each character counts down from the greatest. One that is not ASCII has a NUL before it, so that ASCII stays ASCII. */
export function reversed(text: string): string {
  let result = ''
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    result += code < 0x7f ? String.fromCharCode(0x7f - code) : String.fromCharCode(0, 0xffff - code)
  }
  return result
}
