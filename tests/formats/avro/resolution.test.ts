import { deepStrictEqual } from 'node:assert'
import { BadValueError } from 'tidemark'
import { expect, test } from 'vitest'
import { generateDecoder } from '../../../services/formats/avro/fast-decoder.js'
import { parseSchema } from '../../../services/formats/avro/parse.js'
import { plainDecode } from '../../../services/formats/avro/plain.js'
import { resolve, whyUnreadable } from '../../../services/formats/avro/resolve.js'
import { decode, encode, field, hex, record } from './support.js'

const millis = { type: 'long', logicalType: 'timestamp-millis' }
const decimal = (precision: number, scale: number) => ({ type: 'bytes', logicalType: 'decimal', precision, scale })
const colours = (symbols: string[], more = {}) => ({ type: 'enum', name: 'Colour', symbols, ...more })
const why = (reader: any, writer: any) => whyUnreadable(parseSchema(reader), parseSchema(writer))

/** Through both decoders, since the generated one would otherwise hide behind the plain one. */
function read(reader: any, writer: any, value: unknown) {
  const [reading, bytes] = [resolve(parseSchema(reader), parseSchema(writer)), encode(writer, value)]
  const plain = plainDecode(reading, bytes, 0, bytes.length, { position: 0 })
  deepStrictEqual(generateDecoder(reading, { position: 0 })(bytes, 0, bytes.length), plain)
  return plain
}

test.each<[string, any, any, unknown, unknown]>([
  ['int to long', 'int', 'long', 7, 7n],
  ['int to double', 'int', 'double', -7, -7],
  ['long to double', 'long', 'double', 2n ** 60n, 2 ** 60],
  ['float to double', 'float', 'double', 0.5, 0.5],
  ['string to bytes', 'string', 'bytes', 'é', hex('c3a9')],
  ['bytes to string', 'bytes', 'string', hex('c3a9'), 'é'],
  ['long to a timestamp', 'long', millis, 5n, 5],
  ['a timestamp to a nullable one', millis, ['null', millis], 5, 5],
  ['the exact branch before one that promotes', 'long', ['double', 'long'], 9007199254740993n, 9007199254740993n],
  ['the first branch that promotes', 'int', ['null', 'string', 'long', 'double'], 1, 1n],
  ['branches in another order', ['string', 'null'], ['null', 'string'], null, null],
  [
    'an unknown symbol to the default',
    colours(['RED', 'TEAL']),
    colours(['OTHER', 'RED'], { default: 'OTHER' }),
    'TEAL',
    'OTHER',
  ],
  [
    'items and values',
    { type: 'array', items: { type: 'map', values: 'int' } },
    { type: 'array', items: { type: 'map', values: 'long' } },
    [{ a: 1 }],
    [{ a: 1n }],
  ],
  [
    'one more field, with a default',
    record({ a: 'int' }),
    record({ a: 'int', b: field(['null', millis], { default: null }) }),
    { a: 1 },
    { a: 1, b: null },
  ],
  [
    'fields dropped and reordered',
    record({ a: 'int', gone: record({ s: 'string' }, 'G'), b: 'int' }),
    record({ b: 'int', a: 'int' }),
    { a: 1, gone: { s: 'x' }, b: 2 },
    { b: 2, a: 1 },
  ],
  [
    'renamed by aliases',
    record({ a: 'int' }, 'x.Old'),
    { ...record({ b: field('int', { aliases: ['a'] }) }, 'y.New'), aliases: ['Old'] },
    { a: 1 },
    { b: 1 },
  ],
  ['another namespace', record({ a: 'int' }, 'x.R'), record({ a: 'int' }, 'y.R'), { a: 1 }, { a: 1 }],
  [
    'a recursive record',
    record({ n: 'int', next: ['null', 'R'] }),
    record({ next: ['null', 'R'], n: 'long' }),
    { n: 1, next: { n: 2, next: null } },
    { n: 1n, next: { n: 2n, next: null } },
  ],
])('%s', (_, writer, reader, value, expected) => {
  expect(read(reader, writer, value)).toStrictEqual(expected)
  expect(why(reader, writer)).toBeUndefined()
})

test.each<[any, any, unknown, string]>([
  ['long', 'int', 1, 'a was written as long, which cannot be read as int'],
  [millis, { type: 'long', logicalType: 'time-micros' }, 1, 'cannot be read as time-micros'],
  [record({}, 'Old'), record({}, 'New'), {}, 'add "Old" to the aliases of New'],
  [record({}, 'In'), record({ b: 'int' }, 'In'), {}, 'without the field b, which has no default'],
  [['null', 'string'], 'string', null, 'was written as null'],
  [colours(['RED', 'TEAL']), colours(['RED']), 'TEAL', 'the symbol TEAL'],
])('%j is not read as %j', (from, to, a, reason) => {
  const [writer, reader] = [record({ a: from }), record({ a: to })]
  expect(why(reader, writer)).toContain(reason)
  expect(() => decode(reader, encode(writer, { a }), writer)).toThrow(BadValueError)
  expect(() => decode(reader, encode(writer, { a }), writer)).toThrow(reason.replace(/^a /, 'a: '))
})

test('a branch or symbol that the reader lacks is no obstacle until the data uses it', () => {
  expect(read('string', ['null', 'string'], 'a')).toBe('a')
  expect(read(colours(['RED']), colours(['TEAL', 'RED']), 'RED')).toBe('RED')
})

test('a long that a double cannot hold is not rounded', () => {
  expect(() => decode('double', encode('long', 9007199254740993n), 'long')).toThrow(BadValueError)
})

test('each row has its own copy of a default', () => {
  const reader = record({ tags: field({ type: 'array', items: 'string' }, { default: ['a'] }) })
  decode(reader, Buffer.alloc(0), record({})).tags.push('b')
  expect(decode(reader, Buffer.alloc(0), record({}))).toEqual({ tags: ['a'] })
})

test('another unit or scale is converted where that loses nothing', () => {
  const micros = { type: 'long', logicalType: 'timestamp-micros' }
  const carried = (from: any, to: any, a: unknown) =>
    (decode(record({ a: to }), encode(record({ a: from }), { a }), record({ a: from })) as any).a
  expect(carried(millis, micros, 1709546401000)).toBe(1709546401000000)
  expect(carried(micros, millis, 253402300799000000n)).toBe(253402300799000)
  expect(String(carried(decimal(5, 2), decimal(6, 3), '1.25'))).toBe('1.250')
  expect(() => carried(micros, millis, 1709546401000001)).toThrow(/^a: .*finer than the field's unit, millis/)
  expect(() => carried(decimal(6, 3), decimal(5, 2), '1.255')).toThrow(/^a: .*more than 2 digits/)
})
