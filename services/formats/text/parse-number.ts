/** Numbers and booleans from text, in every spelling that has one meaning. Each function throws BadValueError. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { Decimal } from '../../engine/values/decimal.js'
import { LONGEST_NUMBER } from '../../engine/values/numeric.js'

export type DecimalMark = '.' | ','

export interface NumberOptions {
  /** The decimal mark, as the user stated it. The other of the two then separates thousands. */
  readonly decimal?: DecimalMark
  /** Where none is stated, the mark that is read as decimal in `1.234` or `1,234`. The other is refused there. */
  readonly usualMark?: DecimalMark | 'neither'
}

const PLAIN = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i
const EITHER_WAY = /^[1-9]\d{0,2}([.,])\d{3}$/
const WITH_MARK: Readonly<Record<DecimalMark, RegExp>> = {
  '.': /^(\d*|[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:[ '’]\d{3})+))(?:\.(\d*))?(e[+-]?\d+)?$/i,
  ',': /^(\d*|[1-9]\d{0,2}(?:(?:\.\d{3})+|(?:[ '’]\d{3})+))(?:,(\d+))?(e[+-]?\d+)?$/i,
}

/** One sign such as `$` or `€`, before the digits or after them. */
const CURRENCY = /^([+\-(]?)\p{Sc} ?(?=[+\-(.,\d])|(?<=\d) ?\p{Sc}([-)]?)$/u

function refuse(reason: string, text: string): never {
  throw new BadValueError(reason, undefined, text)
}

/** Splits off the sign, which accountants also write after the digits or as brackets. */
function signed(text: string): [sign: string, digits: string] {
  const tidy = text
    .trim()
    .replace(/[\uff0b-\uff19]/g, (wide) => wide.normalize('NFKC'))
    .replace(/\s/g, ' ')
    .replaceAll('−', '-')
    .replace(CURRENCY, '$1$2')
  const negative = /^-(.*)$|^(.*)-$|^\((.*)\)$/.exec(tidy)
  return negative ? ['-', negative[1] ?? negative[2] ?? negative[3]] : ['', tidy.replace(/^\+/, '')]
}

function readWith(mark: DecimalMark, digits: string): string | undefined {
  const [, whole = '', fraction = '', exponent = ''] = WITH_MARK[mark].exec(digits) ?? []
  return whole + fraction === '' ? undefined : `${whole.replace(/\D/g, '')}.${fraction}${exponent}`
}

/** The number as `Number` and `Decimal.from` read it. */
function canonical(text: string, { decimal, usualMark = '.' }: NumberOptions, whole = false): string {
  if (text.length > LONGEST_NUMBER) refuse('is not a number', text)
  if (!whole && (decimal ?? usualMark) === '.' && PLAIN.test(text)) return text
  const [sign, digits] = signed(text)
  const doubtful = decimal ? undefined : EITHER_WAY.exec(digits)?.[1]
  if (doubtful && (whole || doubtful !== usualMark)) {
    refuse(
      `is ambiguous, as "${doubtful}" may mark decimals or thousands: set the format's decimal to '.' or ','`,
      text,
    )
  }
  const read = decimal
    ? readWith(decimal, digits)
    : (readWith(usualMark === ',' ? ',' : '.', digits) ?? readWith(usualMark === ',' ? '.' : ',', digits))
  return sign + (read ?? refuse(`is not a number${decimal ? ` with the decimal mark "${decimal}"` : ''}`, text))
}

/** The mark that can only be this number's decimal mark, if there is one. */
export function provenMark(text: string): DecimalMark | undefined {
  if (text.length > LONGEST_NUMBER) return undefined
  const [, digits] = signed(text)
  const withPoint = readWith('.', digits) !== undefined
  return withPoint === (readWith(',', digits) !== undefined) ? undefined : withPoint ? '.' : ','
}

/** The same, or `either` for a number whose value depends on the mark. */
export function markShownBy(text: string): DecimalMark | 'either' | undefined {
  if (!/[.,]/.test(text) || text.length > LONGEST_NUMBER) return undefined
  return EITHER_WAY.test(signed(text)[1]) ? 'either' : provenMark(text)
}

export function parseDouble(text: string, options: NumberOptions = {}): number {
  const [, sign, word] = /^([+-]?)(nan|inf|infinity)$/i.exec(text.trim()) ?? []
  if (word) return word.toLowerCase() === 'nan' ? Number.NaN : Number(`${sign}Infinity`)
  const value = Number(canonical(text, options))
  return Number.isFinite(value) ? value : refuse('is too large for a double', text)
}

export function parseFloat32(text: string, options: NumberOptions = {}): number {
  const value = parseDouble(text, options)
  const float = Math.fround(value)
  return Number.isFinite(float) || !Number.isFinite(value) ? float : refuse('is too large for a float', text)
}

export function parseDecimal(text: string, options: NumberOptions = {}): Decimal {
  return Decimal.from(canonical(text, options))
}

/** A whole number of 64 bits. `12.0` and `1.2e3` are whole. */
export function parseLong(text: string, options: NumberOptions = {}): bigint {
  const value = /^-?\d{1,19}$/.test(text) ? BigInt(text) : wholeOf(text, options)
  return BigInt.asIntN(64, value) === value ? value : refuse('is outside the range of a long', text)
}

function wholeOf(text: string, options: NumberOptions): bigint {
  const { unscaled, scale } = Decimal.from(canonical(text, options, true))
  const one = 10n ** BigInt(scale)
  return unscaled % one === 0n ? unscaled / one : refuse('is not a whole number', text)
}

export function parseInt32(text: string, options: NumberOptions = {}): number {
  if (/^\d{1,9}$/.test(text)) return Number(text)
  const value = Number(parseLong(text, options))
  return (value | 0) === value ? value : refuse('is outside the range of an int. Make the field a long', text)
}

export function parseBoolean(text: string): boolean {
  const word = text.trim()
  if (/^(?:true|t|yes|y|1)$/i.test(word)) return true
  return /^(?:false|f|no|n|0)$/i.test(word) ? false : refuse('is neither true nor false', text)
}
