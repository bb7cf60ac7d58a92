import { BadValueError, Decimal, UsageError } from 'tidemark'
import { describe, expect, test } from 'vitest'
import { AvroDecoder } from '../../../services/formats/avro/codec.js'
import { parseSchema, parseWriterSchema } from '../../../services/formats/avro/parse.js'
import { schemaFromText, schemaToText } from '../../../services/formats/avro/schema-text.js'
import { decode, encode, field, hex, record } from './support.js'

const money = { type: 'bytes', logicalType: 'decimal', precision: 5, scale: 2 }
const linked = record({ next: ['null', 'R'] })

test.each([
  ['long', 9007199254740993n, '8280808080808020'],
  ['long', -4503599627370497n, '8180808080808010'],
  ['long', -(2n ** 63n), 'ffffffffffffffffff01'],
  [{ type: 'long', tsType: 'number' }, -4503599627370497, '8180808080808010'],
  ['int', -(2 ** 31), 'ffffffff0f'],
  [money, Decimal.from('5.84'), '04 0248'],
  [money, Decimal.from('-0.01'), '02 ff'],
  [money, Decimal.from('1.28'), '04 0080'],
  [money, Decimal.from('-1.28'), '02 80'],
  [{ ...money, type: 'fixed', name: 'F', size: 3 }, Decimal.from('-0.01'), 'ffffff'],
  [{ type: 'bytes', logicalType: 'big-decimal' }, Decimal.from('5.84'), '08 04 0248 04'],
  [['null', { type: 'long', logicalType: 'timestamp-millis' }], -1, '02 01'],
  [{ type: 'long', logicalType: 'timestamp-nanos' }, 1n, '02'],
  [{ type: 'int', logicalType: 'timestamp-millis' }, 1, '02'],
  [{ ...money, scale: 9 }, hex('01'), '02 01'],
  ['string', '\ufeff\ufffd', '0c efbbbf efbfbd'],
])('%j holds %s exactly', (type, value, bytes) => {
  expect(encode(type, value)).toEqual(hex(bytes))
  expect(decode(type, hex(bytes))).toStrictEqual(value)
})

describe('a writer', () => {
  const order = record({ lines: { type: 'array', items: record({ n: ['null', 'int'] }, 'Line') } })

  test.each([
    ['long', 2 ** 53, 'Use a bigint'],
    ['long', 2n ** 63n, 'long'],
    ['long', '1', 'is text'],
    ['int', 1.5, 'int'],
    ['int', 2 ** 31, 'int'],
    ['double', 9007199254740993n, 'double'],
    ['float', 1e39, 'float'],
    ['string', undefined, 'is missing'],
    [['null', 'string'], undefined, 'is missing'],
    ['string', null, 'is null'],
    ['string', '\ud800', 'surrogate'],
    [money, '1.234', 'more than 2 digits after the point'],
    [money, 1000, 'more digits than decimal(5, 2)'],
    [{ type: 'enum', name: 'E', symbols: ['A'] }, 'toString', 'not a symbol'],
    [{ type: 'fixed', name: 'F', size: 2 }, hex('00'), 'has 1 bytes'],
    [{ type: 'map', values: 'int' }, new Map([['a', 1]]), 'map'],
  ])('of %j refuses %s', (type, value, reason) => {
    const write = () => encode(record({ x: type }), { x: value })
    expect(write).toThrow(BadValueError)
    expect(write).toThrow(/^x: /)
    expect(write).toThrow(reason)
  })

  test('names the whole path', () => {
    expect(() => encode(order, { lines: [{ n: 1 }, { n: 0.5 }] })).toThrow(/^lines\[1\]\.n: "0.5"/)
  })

  test('takes either kind of long, fills in defaults and ignores other fields', () => {
    const type = record({ a: 'long', b: 'int', c: field(money, { default: '\u0002H' }) })
    expect(decode(type, encode(type, { a: 1, b: 2n, more: 3 }))).toEqual({ a: 1n, b: 2, c: Decimal.from('5.84') })
  })

  test('picks the branch of a union that loses nothing', () => {
    const [small, large] = [record({ x: 'int' }, 'Small'), record({ x: 'int', y: 'int' }, 'Large')]
    const branch = (union: unknown[], value: unknown) => encode(union, value)[0] / 2
    expect(branch([small, large], { x: 1, y: 2 })).toBe(1)
    expect(branch([small, record({ x: 'string' }, 'Text')], { x: 'a' })).toBe(1)
    expect([0.5, 0.1].map((value) => branch(['float', 'double'], value))).toEqual([0, 1])
    expect([1n, 1].map((value) => branch(['double', 'long'], value))).toEqual([1, 0])
    expect([1, 2 ** 40].map((value) => branch(['int', 'long'], value))).toEqual([0, 1])
  })
})

describe('a reader', () => {
  test('holds longs as numbers when told to, within range', () => {
    const bySetting = {
      ...record({ a: { type: 'array', items: 'long' }, b: field('long', { tsType: 'bigint' }) }),
      'tidemark.longs': 'number',
    }
    expect(decode(bySetting, encode(bySetting, { a: [1n], b: 2 }))).toEqual({ a: [1], b: 2n })
    expect(() => decode(bySetting, encode(bySetting, { a: [2n ** 53n], b: 2 }))).toThrow(
      /^a\[0\]: "9007199254740992" is too large/,
    )
    expect(schemaToText(bySetting)).not.toContain('tidemark')
  })

  test.each([
    ['an int past 32 bits', 'int', 'ffffffff1f', 'out of range'],
    ['a long past 64 bits', 'long', 'ffffffffffffffffff03', 'out of range'],
    ['a boolean of 2', 'boolean', '02', 'neither 0 nor 1'],
    ['text that is not UTF-8', record({ s: 'string' }), '04 c328', 's: is not valid UTF-8'],
    ['a truncated value', 'double', '000000', 'ends in the middle'],
    ['trailing bytes', 'int', '0200', 'left over'],
    ['a count of a billion with no items', { type: 'array', items: 'boolean' }, 'feffffff07', 'ends in the middle'],
    ['a billion nulls', { type: 'array', items: 'null' }, 'feffffff07 00', 'take no bytes'],
    ['a billion entries with no keys', { type: 'map', values: 'null' }, 'feffffff07', 'ends in the middle'],
    ['endless nesting', linked, '02'.repeat(100_000), 'more than 100 levels'],
  ])('refuses %s', (_, type, bytes, reason) => {
    expect(() => decode(type, hex(bytes))).toThrow(BadValueError)
    expect(() => decode(type, hex(bytes))).toThrow(reason)
  })

  test('reads blocks that state their size', () => {
    expect(decode({ type: 'array', items: 'int' }, hex('03 04 0204 02 06 00'))).toEqual([1, 2, 3])
  })

  test('keeps a __proto__ key as a key', () => {
    const type = { type: 'map', values: record({ admin: 'boolean' }) }
    const map = decode(type, encode(type, JSON.parse('{"__proto__": {"admin": true}}')))
    expect([Object.keys(map), map.admin]).toEqual([['__proto__'], undefined])
  })

  test('keeps only the wanted fields, and still checks the bounds of the others', () => {
    const type = parseSchema(record({ a: 'string', b: 'int', c: 'string' }))
    const decoder = new AvroDecoder(type, type, ['b'])
    expect(decoder.decode(hex('0261 0e 0262'))).toEqual({ b: 7 })
    expect(() => decoder.decode(hex('0261 0e 0462'))).toThrow('ends in the middle')
  })
})

test('what is written within the limits can be read, and nothing past them is written', () => {
  const nested = (depth: number): unknown => ({ next: depth === 1 ? null : nested(depth - 1) })
  expect(decode(linked, encode(linked, nested(100)))).toEqual(nested(100))
  expect(() => encode(linked, nested(101))).toThrow('more than 100 levels')
  expect(() => decode(linked, hex(`${'02'.repeat(100)}00`))).toThrow('more than 100 levels')
  const [decimal, nines] = [{ type: 'bytes', logicalType: 'big-decimal' }, '9'.repeat(1000)]
  expect(String(decode(decimal, encode(decimal, nines)))).toBe(nines)
  expect(() => encode(decimal, `${nines}9`)).toThrow('more digits')
  expect(() => decode(money, encode('bytes', Buffer.alloc(417, 1)))).toThrow('more than 1000 digits')
  expect(() => encode('bytes', Buffer.alloc(2 ** 24))).toThrow('16 MiB')
  const huge = Buffer.concat([hex('80808010'), Buffer.alloc(2 ** 24)])
  expect(() => decode('bytes', huge)).toThrow('16 MiB')
  expect(() => new AvroDecoder(parseSchema('bytes')).next(huge, 0, huge.length)).toThrow('16 MiB')
})

describe('a schema', () => {
  const doubling = (depth: number): any =>
    depth === 0 ? record({}, 'T0') : record({ a: doubling(depth - 1), b: `T${depth - 1}` }, `T${depth}`)

  test.each([
    ['an unknown type', record({ a: 'integer' })],
    ['code for a name', record({ 'a;process.exit()': 'int' })],
    ['code for a type name', record({}, 'R(){};process.exit();function X')],
    ['a field named __proto__', { type: 'record', name: 'R', fields: [{ name: '__proto__', type: 'int' }] }],
    ['a field with no type', { type: 'record', name: 'R', fields: [{ name: 'a' }] }],
    ['a default of another type', record({ a: field('int', { default: 'x' }) })],
    ['a record that must hold itself', record({ a: 'R' })],
    ['2^40 values in no bytes', doubling(40)],
  ])('with %s is refused', (_, json) => {
    expect(() => parseSchema(json)).toThrow(UsageError)
  })

  test("may have a union's default in any branch, and a writer's may have a wrong one", () => {
    expect(encode(record({ a: field(['string', 'null'], { default: null }) }), {})).toEqual(hex('02'))
    expect(parseWriterSchema(record({ a: field('int', { default: null }) })).kind).toBe('record')
  })

  test('keeps a default beyond 2^53, as plain JSON', () => {
    const text = '{"type":"record","name":"R","fields":[{"name":"a","type":"long","default":9223372036854775807}]}'
    const json = JSON.parse(JSON.stringify(schemaFromText(text)))
    expect(decode(json, encode(json, {}))).toEqual({ a: 2n ** 63n - 1n })
    expect(schemaToText(json)).toBe(text)
  })
})
