import { BadValueError, Decimal } from 'tidemark'
import { expect, test } from 'vitest'
import { parseSchema } from '../../../services/formats/avro/parse.js'
import { jsonPrinter } from '../../../services/formats/json/print.js'
import { jsonRowReader } from '../../../services/formats/json/read.js'
import { field, hex, record, written } from '../avro/support.js'

const logical = (type: string, logicalType: string) => ({ type, logicalType })
const millis = logical('long', 'timestamp-millis')
const money = { ...logical('bytes', 'decimal'), precision: 25, scale: 2 }

const typeOf = (type: any) => (type ? (parseSchema(record({ x: type })) as any) : undefined)
const read = (type: any, text: string) => jsonRowReader(typeOf(type))(`{"x":${text}}`).x
const print = (type: any, x: unknown) => String(written((out) => jsonPrinter(typeOf(type))({ x }, out))).slice(5, -1)

test.each<[any, string, unknown]>([
  ['long', '9007199254740993', 9007199254740993n],
  ['long', '-4503599627370497', -4503599627370497n],
  [undefined, '9007199254740993', 9007199254740993n],
  [undefined, '-4503599627370497', -4503599627370497],
  [
    undefined,
    '[0.30000000000000004,{"__proto__":-9007199254740993}]',
    [0.30000000000000004, { ['__proto__']: -9007199254740993n }],
  ],
  [money, '5.84', Decimal.from('5.84')],
  [money, '-0.01', Decimal.from('-0.01')],
  [money, '12345678901234567890.10', Decimal.from('12345678901234567890.10')],
  ['float', '0.1', Math.fround(0.1)],
  ['double', '"NaN"', Number.NaN],
  ['double', '"-Infinity"', Number.NEGATIVE_INFINITY],
  [['null', millis], '"1969-12-31T23:59:59.999Z"', -1],
  [logical('long', 'timestamp-nanos'), '"2024-03-04T13:30:00.000000001Z"', 1709559000000000001n],
  [logical('long', 'local-timestamp-millis'), '"1970-01-01T00:00:00.001"', 1],
  [logical('int', 'date'), '"1970-01-03"', 2],
  [logical('int', 'time-millis'), '"00:01:00.000"', 60_000],
  ['bytes', '"/wA="', hex('ff00')],
  [['long', 'string'], '"007"', '007'],
  [['float', 'double'], '0.1', 0.1],
  [
    [record({ a: 'int' }, 'A'), record({ a: 'int', b: 'int' }, 'B')],
    '{"$type":"B","a":1,"b":2}',
    { $type: 'B', a: 1, b: 2 },
  ],
])('%j: %s is read and printed exactly', (type, text, value) => {
  expect(read(type, text)).toStrictEqual(value)
  expect(print(type, value)).toBe(text)
})

test.each<[any, string, unknown]>([
  [millis, '1381152600000', 1381152600000],
  [millis, '"2013-10-07 09:30:00-04:00"', 1381152600000],
  ['long', '"9007199254740993"', 9007199254740993n],
  ['long', '1e18', 10n ** 18n],
  [money, '"1.28"', Decimal.from('1.28')],
  [money, '1e-2', Decimal.from('0.01')],
])('%j also reads %s', (type, text, value) => {
  expect(read(type, text)).toStrictEqual(value)
})

test.each<[any, string]>([
  ['long', '1.5'],
  ['long', '9223372036854775808'],
  [{ type: 'long', tsType: 'number' }, '9007199254740993'],
  ['int', '2147483648'],
  ['double', '1e999'],
  ['double', '"1.5 kg"'],
  ['string', '7'],
  ['string', 'null'],
  ['bytes', '"not base64"'],
  [money, '0.001'],
  [millis, '"yesterday"'],
  [millis, '"2024-03-04T13:30:00.0001Z"'],
  [['null', 'string'], '{"int":7}'],
  [record({}, 'In'), '[]'],
])('%j refuses %s and names the field', (type, text) => {
  expect(() => read(type, text)).toThrow(BadValueError)
  expect(() => read(type, text)).toThrow(/^x: /)
})

test('a missing field takes its default, or null if it may be, and is otherwise an error', () => {
  const reader = jsonRowReader(
    parseSchema(record({ a: field('long', { default: 1 }), valueOf: ['null', 'int'], c: 'int' })) as any,
  )
  expect(reader('{"c":3,"more":4}')).toEqual({ a: 1n, valueOf: null, c: 3 })
  expect(() => reader('{}')).toThrow('c: is missing')
})

test('a renamed field is found under its alias', () => {
  const reader = jsonRowReader(parseSchema(record({ id: field('int', { aliases: ['user-id'], default: 0 }) })) as any)
  expect(['{"user-id":1}', '{"user-id":1,"id":2}'].map(reader)).toEqual([{ id: 1 }, { id: 2 }])
})

test('with no schema, nothing is printed as null or {} that is something else', () => {
  expect(print(undefined, [Number.NaN, Decimal.from('1.10'), new Date(0), hex('ff')])).toBe(
    '["NaN",1.10,"1970-01-01T00:00:00.000Z","/w=="]',
  )
  for (const value of [new Map([[1, 2]]), new Set([1]), () => 1, new Date(Number.NaN)]) {
    expect(() => print(undefined, value)).toThrow(/^x: .* JSON cannot hold/)
  }
})

test('what is not one JSON object is refused, with a reason that holds none of it', () => {
  for (const text of ['{"secret": nope}', '["secret"]', '"secret"', '{"secret":1}{}']) {
    expect(() => jsonRowReader(undefined)(text)).toThrow(
      expect.objectContaining({ redacted: expect.not.stringContaining('secret') }),
    )
  }
  expect(() => read(undefined, '1e999')).toThrow('too large')
})

test('nesting and size have limits, and a cycle meets them', () => {
  const cycle: any = {}
  cycle.self = cycle
  expect(() => print(undefined, cycle)).toThrow('100 levels')
  expect(() => read(undefined, `${'['.repeat(100_000)}${']'.repeat(100_000)}`)).toThrow('100 levels')
  expect(() => read('string', `"${'a'.repeat(2 ** 24)}"`)).toThrow('16 MiB')
  expect(read(undefined, `[9007199254740993,"${'\\"'.repeat(1_000_000)}"]`)).toHaveLength(2)
})

test('a bad value deep in a recursive union is refused without trying every path to it', () => {
  const union = ['null', record({ next: ['null', 'A', record({ next: ['null', 'A', 'B'] }, 'B')] }, 'A')]
  expect(() => read(union, `${'{"next":'.repeat(90)}7${'}'.repeat(90)}`)).toThrow(BadValueError)
})
