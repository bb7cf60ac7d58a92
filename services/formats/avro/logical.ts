/** The values of the logical types that are stored as bytes. */
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { MAX_DECIMAL_DIGITS } from '../../engine/types/logical-types.js'
import { Decimal } from '../../engine/values/decimal.js'
import { StrictTap } from './avsc.js'
import type { AvroDuration, ScalarType } from './types.js'

/** The value of a `bytes` or `fixed` type. Plain bytes are copied, so that a row never pins its whole batch. */
export function valueFromBytes({ logical }: ScalarType, bytes: Buffer, start: number, end: number): unknown {
  switch (logical?.name) {
    case 'decimal':
      return new Decimal(signedFrom(bytes, start, end), logical.scale)
    case 'big-decimal':
      return bigDecimalFrom(new StrictTap(bytes.subarray(start, end), 0))
    case 'uuid':
      return bytes.toString('hex', start, end).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
    case 'duration': {
      const [months, days, milliseconds] = [0, 4, 8].map((offset) => bytes.readUInt32LE(start + offset))
      return { months, days, milliseconds }
    }
    default:
      return Buffer.from(bytes.subarray(start, end))
  }
}

const MAX_DECIMAL_BYTES = Math.ceil((MAX_DECIMAL_DIGITS * Math.log2(10) + 1) / 8)

function tooManyDigits(): BadValueError {
  return new BadValueError(`is a decimal of more than ${MAX_DECIMAL_DIGITS} digits`)
}

export function signedFrom(bytes: Buffer, start: number, end: number): bigint {
  const length = end - start
  if (length === 0) throw new BadValueError('is a decimal with no digits')
  if (length > MAX_DECIMAL_BYTES) throw tooManyDigits()
  if (length <= 6) return BigInt(bytes.readIntBE(start, length))
  return BigInt.asIntN(length * 8, BigInt(`0x${bytes.toString('hex', start, end)}`))
}

function bigDecimalFrom(tap: StrictTap): Decimal {
  const digits = tap.readBytes()
  const scale = tap.readInt()
  if (Math.abs(scale) > MAX_DECIMAL_DIGITS) throw tooManyDigits()
  const unscaled = signedFrom(digits, 0, digits.length)
  return scale < 0 ? new Decimal(unscaled * 10n ** BigInt(-scale), 0) : new Decimal(unscaled, scale)
}

/** The reverse of `valueFromBytes`, for a value that `fitScalar` gave. */
export function valueToBytes({ logical, kind, avsc }: ScalarType, value: unknown): Buffer {
  switch (logical?.name) {
    case 'decimal':
      return signedTo((value as Decimal).unscaled, kind === 'fixed' ? avsc.size : undefined)
    case 'big-decimal': {
      const { unscaled, scale } = value as Decimal
      const digits = signedTo(unscaled)
      return Buffer.concat([smallVarint(digits.length), digits, smallVarint(scale)])
    }
    case 'uuid':
      return Buffer.from((value as string).replaceAll('-', ''), 'hex')
    case 'duration': {
      const { months, days, milliseconds } = value as AvroDuration
      const bytes = Buffer.alloc(12)
      for (const [index, part] of [months, days, milliseconds].entries()) bytes.writeUInt32LE(part, index * 4)
      return bytes
    }
    default:
      return value as Buffer
  }
}

/** For 0 to 8191, which the limit on digits keeps lengths and scales within. */
function smallVarint(value: number): Buffer {
  return value < 64 ? Buffer.of(value * 2) : Buffer.of(((value * 2) & 0x7f) | 0x80, value >> 6)
}

function signedTo(value: bigint, size = ((value < 0n ? ~value : value).toString(2).length >> 3) + 1): Buffer {
  const hex = BigInt.asUintN(size * 8, value).toString(16)
  return Buffer.from(hex.padStart(size * 2, '0'), 'hex')
}
