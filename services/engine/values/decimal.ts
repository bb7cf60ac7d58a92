import { BadValueError } from '../errors.js'

const MAX_EXPONENT = 1000

/** An exact decimal number, `unscaled` × 10^-`scale`: the value of Avro's `decimal` type. */
export class Decimal {
  constructor(
    readonly unscaled: bigint,
    readonly scale: number,
  ) {}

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

  /** The same number with `scale` digits after the point. Throws if that would drop a digit other than zero. */
  withScale(scale: number): Decimal {
    if (scale === this.scale) return this
    const factor = 10n ** BigInt(Math.abs(scale - this.scale))
    if (scale > this.scale) return new Decimal(this.unscaled * factor, scale)
    if (this.unscaled % factor !== 0n) {
      throw new BadValueError(`has more than ${scale} digits after the point`, undefined, this.toString())
    }
    return new Decimal(this.unscaled / factor, scale)
  }

  /** Rounds to `scale` digits after the point, halves away from zero. */
  round(scale: number): Decimal {
    if (scale >= this.scale) return this.withScale(scale)
    const factor = 10n ** BigInt(this.scale - scale)
    const half = this.unscaled < 0n ? -factor / 2n : factor / 2n
    return new Decimal((this.unscaled + half) / factor, scale)
  }

  plus(other: Decimal): Decimal {
    const scale = Math.max(this.scale, other.scale)
    return new Decimal(this.withScale(scale).unscaled + other.withScale(scale).unscaled, scale)
  }

  minus(other: Decimal): Decimal {
    return this.plus(new Decimal(-other.unscaled, other.scale))
  }

  times(other: Decimal): Decimal {
    return new Decimal(this.unscaled * other.unscaled, this.scale + other.scale)
  }

  /** Negative, zero or positive as this is less than, equal to or greater than `other`. */
  compare(other: Decimal): number {
    return Math.sign(Number(this.minus(other).unscaled))
  }

  /** The nearest double. */
  toNumber(): number {
    return Number(this.toString())
  }

  /** Operators such as `+` and `<` work on the nearest double, and not on the text. */
  valueOf(): number {
    return this.toNumber()
  }

  toString(): string {
    const negative = this.unscaled < 0n
    const digits = String(negative ? -this.unscaled : this.unscaled).padStart(this.scale + 1, '0')
    const point = digits.length - this.scale
    return `${negative ? '-' : ''}${digits.slice(0, point)}${this.scale > 0 ? '.' : ''}${digits.slice(point)}`
  }

  toJSON(): string {
    return this.toString()
  }
}
