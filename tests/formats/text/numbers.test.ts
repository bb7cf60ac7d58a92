import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import {
  parseBoolean,
  parseDecimal,
  parseDouble,
  parseInt32,
  parseLong,
  provenMark,
} from '../../../services/formats/text/parse-number.js'
import { formatFloat32, writeNumber } from '../../../services/formats/text/print.js'
import { scanDouble, scanInteger } from '../../../services/formats/text/scan.js'

const runs = { seed: 5, numRuns: 5000 }
const scanned = (scan, text) => scan(Buffer.from(`9${text}9`), 1, text.length + 1)
const shortDecimals = fc
  .tuple(fc.oneof(fc.integer(), fc.maxSafeInteger(), fc.nat(2000)), fc.nat(9))
  .map(([digits, scale]) => Number(`${digits}e-${scale}`))

describe('numbers from text', () => {
  test('doubles are what Number gives, from bytes and from strings', () => {
    fc.assert(
      fc.property(fc.stringMatching(/^-?\d{1,12}(\.\d{1,9})?$/), (text) => {
        expect(parseDouble(text)).toBe(Number(text))
        expect(scanned(scanDouble, text)).toBe(text.replace(/\D/g, '').length > 15 ? Number.NaN : Number(text))
      }),
      runs,
    )
  })

  test('the scanners take nothing that the parsers read otherwise', () => {
    fc.assert(
      fc.property(fc.stringMatching(/^[-0-9.e/: ]{0,6}$|^-?900719925474099\d$/), (text) => {
        if (!Number.isNaN(scanned(scanDouble, text))) expect(scanned(scanDouble, text)).toBe(parseDouble(text))
        if (!Number.isNaN(scanned(scanInteger, text))) expect(scanned(scanInteger, text)).toBe(Number(parseLong(text)))
      }),
      runs,
    )
  })

  test.each([
    ['1,234.5', 1234.5],
    ['1.234,5', 1234.5],
    ['1\u00a0234,5', 1234.5],
    ["1'234.5", 1234.5],
    ['12,34,567', 1234567],
    ['12,5', 12.5],
    ['0,125', 0.125],
    ['1.234', 1.234],
    [' 1.5E3 ', 1500],
    ['−2', -2],
    ['(2.5)', -2.5],
    ['2.5-', -2.5],
    ['１２．５', 12.5],
    ['-inf', Number.NEGATIVE_INFINITY],
  ])('%s is %d', (text, value) => expect(parseDouble(text)).toBe(value))

  test.each(['', '-', '.', '0x10', '12 kg', '1,2,3', '--1', '#N/A', '1e999', '10²', '1 2'])('%j is refused', (text) => {
    expect(() => parseDouble(text)).toThrow(/not a number|too large/)
  })

  test('1,234 is refused until the mark is known', () => {
    expect(() => parseDouble('1,234')).toThrow(/ambiguous.*decimal/)
    expect(() => parseDouble('1.234', { usualMark: ',' })).toThrow(/ambiguous/)
    expect(() => parseInt32('1.000')).toThrow(/ambiguous/)
    expect(() => parseDouble('1.5', { decimal: ',' })).toThrow(/decimal mark ","/)
    expect(parseDouble('1,234', { usualMark: ',' })).toBe(1.234)
    expect(parseDouble('1,234', { decimal: '.' })).toBe(1234)
    expect(parseInt32('1.000', { decimal: ',' })).toBe(1000)
    expect(['1,234', '12', '1,5', '1.25', 'x'].map(provenMark)).toEqual([undefined, undefined, ',', '.', undefined])
  })

  test('whole numbers and decimals are exact or refused', () => {
    expect(parseLong('9007199254740993')).toBe(9007199254740993n)
    expect(parseLong('-4503599627370497.0')).toBe(-4503599627370497n)
    expect(parseDecimal('-0,01').toString()).toBe('-0.01')
    expect(() => parseLong('9223372036854775808')).toThrow(/range of a long/)
    expect(() => parseLong('1.5')).toThrow(/not a whole number/)

    expect(() => parseInt32('2147483648')).toThrow(/range of an int/)
  })

  test('booleans', () => {
    expect(['TRUE', 'no', '1', 'f'].map(parseBoolean)).toEqual([true, false, true, false])
    expect(() => parseBoolean('2')).toThrow(/neither/)
  })
})

describe('numbers as text', () => {
  test('a double is written as String writes it, but for the sign of zero', () => {
    const nearRoundWholes = fc
      .tuple(fc.integer({ min: -90_071_992, max: 90_071_992 }), fc.integer({ min: -2, max: 2 }))
      .map(([high, off]) => high * 1e8 + off)
    fc.assert(
      fc.property(fc.oneof(fc.double(), shortDecimals, nearRoundWholes), (value) => {
        const out = new ByteWriter(1)
        writeNumber(out, value)
        expect(out.take().toString()).toBe(Object.is(value, -0) ? '-0' : String(value))
      }),
      runs,
    )
  })

  test('a float is written briefly and comes back', () => {
    expect(formatFloat32(Math.fround(0.1))).toBe('0.1')
    fc.assert(
      fc.property(fc.float(), (value) => {
        expect(Math.fround(Number(formatFloat32(value)))).toBe(value)
      }),
      runs,
    )
  })
})
