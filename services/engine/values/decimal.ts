import { BadValueError } from '../diagnostics/errors.js'

const MAX_EXPONENT = 1000

/**
 * An exact decimal number, `unscaled` × 10^-`scale`: the value of Avro's `decimal` type.
 *
 * @example
 * const total = Decimal.from('19.99').times(3) // 59.97
 */
export class Decimal {
  constructor(
    readonly unscaled: bigint,
    readonly scale: number,
  ) {}

  /**
   * Makes a decimal of text or a number. It throws a BadValueError for anything that is not a decimal number.
   *
   * @example
   * const price = Decimal.from('19.99')
   */
  static from(value: string | number | bigint | Decimal): Decimal {
    if (value instanceof Decimal) return value
    const text = String(value)
    const [, sign, whole = '', fraction = '', exponent = '0'] =
      /^([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(text) ?? []
    if (whole + fraction === '' || Math.abs(Number(exponent)) > MAX_EXPONENT) {
      throw new BadValueError('is not a decimal number', undefined, text)
    }
    const scale = fraction.length - Number(exponent)
    const unscaled = BigInt(`${sign}${whole}${fraction}`)
    return scale < 0 ? new Decimal(unscaled * 10n ** BigInt(-scale), 0) : new Decimal(unscaled, scale)
  }

  /**
   * The same number with `scale` digits after the point. Throws if that would drop a digit other than zero.
   *
   * @example
   * Decimal.from('1.5').withScale(2) // 1.50
   */
  withScale(scale: number): Decimal {
    if (scale === this.scale) return this
    const factor = 10n ** BigInt(Math.abs(scale - this.scale))
    if (scale > this.scale) return new Decimal(this.unscaled * factor, scale)
    if (this.unscaled % factor !== 0n) {
      throw new BadValueError(`has more than ${scale} digits after the point`, undefined, this.toString())
    }
    return new Decimal(this.unscaled / factor, scale)
  }

  /**
   * Rounds to `scale` digits after the point, halves away from zero.
   *
   * @example
   * Decimal.from('2.345').round(2) // 2.35
   */
  round(scale: number): Decimal {
    if (scale >= this.scale) return this.withScale(scale)
    const factor = 10n ** BigInt(this.scale - scale)
    const half = this.unscaled < 0n ? -factor / 2n : factor / 2n
    return new Decimal((this.unscaled + half) / factor, scale)
  }

  /**
   * The exact sum.
   *
   * @example
   * Decimal.from('0.1').plus(Decimal.from('0.2')) // 0.3
   */
  plus(addend: Decimal | string | number | bigint): Decimal {
    const other = Decimal.from(addend)
    const scale = Math.max(this.scale, other.scale)
    return new Decimal(this.withScale(scale).unscaled + other.withScale(scale).unscaled, scale)
  }

  /**
   * The exact difference.
   *
   * @example
   * Decimal.from('1.00').minus(Decimal.from('0.01')) // 0.99
   */
  minus(subtrahend: Decimal | string | number | bigint): Decimal {
    const other = Decimal.from(subtrahend)
    return this.plus(new Decimal(-other.unscaled, other.scale))
  }

  /**
   * The exact product, with as many digits after the point as both have together.
   *
   * @example
   * Decimal.from('19.99').times(Decimal.from('0.2')) // 3.998
   */
  times(factor: Decimal | string | number | bigint): Decimal {
    const other = Decimal.from(factor)
    return new Decimal(this.unscaled * other.unscaled, this.scale + other.scale)
  }

  /**
   * Negative, zero or positive as this is less than, equal to or greater than `other`.
   *
   * @example
   * Decimal.from('1.50').compare(Decimal.from('1.5')) // 0
   */
  compare(other: Decimal | string | number | bigint): number {
    return Math.sign(Number(this.minus(other).unscaled))
  }

  /**
   * The nearest double.
   *
   * @example
   * Decimal.from('1.50').toNumber() // 1.5
   */
  toNumber(): number {
    return Number(this.toString())
  }

  /**
   * Operators such as `+` and `<` work on the nearest double, and not on the text.
   *
   * @example
   * Decimal.from('9') < Decimal.from('10') // true
   */
  valueOf(): number {
    return this.toNumber()
  }

  /**
   * The number with all its digits, and no exponent.
   *
   * @example
   * Decimal.from('1.50').toString() // '1.50'
   */
  toString(): string {
    const negative = this.unscaled < 0n
    const digits = String(negative ? -this.unscaled : this.unscaled).padStart(this.scale + 1, '0')
    const point = digits.length - this.scale
    return `${negative ? '-' : ''}${digits.slice(0, point)}${this.scale > 0 ? '.' : ''}${digits.slice(point)}`
  }

  /**
   * In JSON a decimal is text, so that no digit is lost.
   *
   * @example
   * JSON.stringify({ price: Decimal.from('1.50') }) // '{"price":"1.50"}'
   */
  toJSON(): string {
    return this.toString()
  }
}
