import { deepStrictEqual } from 'node:assert'
import { isUtf8 } from 'node:buffer'
import fc from 'fast-check'
import { expect, onTestFinished, test, vi } from 'vitest'
import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { parseSchema } from '../../../services/formats/avro/parse.js'
import { FlatScanner } from '../../../services/formats/json/flat.js'
import { Layouts } from '../../../services/formats/json/layouts.js'
import { firstOddByte } from '../../../services/formats/json/odd-bytes.js'
import { jsonPrinter } from '../../../services/formats/json/print.js'
import { printJson } from '../../../services/formats/json/print-any.js'
import { jsonBytesReader, jsonRowReader } from '../../../services/formats/json/read.js'
import { withRecurringKeys } from '../../../services/formats/json/recurring.js'
import { field, record } from '../avro/support.js'

const usual = {
  s: ['null', 'string'],
  d: field('double', { default: 1 }),
  i: field(['null', 'int'], { aliases: ['d', 'i-old'] }),
  t: ['null', { type: 'long', logicalType: 'timestamp-millis' }],
  b: ['boolean', 'null', 'string'],
}
const withDigits = {
  ...usual,
  l: ['null', 'long'],
  m: ['null', { type: 'bytes', logicalType: 'decimal', precision: 30, scale: 9 }],
}

const space = fc.constantFrom('', '', '', ' ', '\r\n\t')
const string = fc.oneof(fc.string(), fc.string({ unit: 'grapheme', maxLength: 3 })).map((text) => JSON.stringify(text))
const whole = fc.oneof(fc.integer(), fc.bigInt(-(2n ** 63n), 2n ** 63n)).map(String)
const fraction = fc.tuple(fc.bigInt(-(10n ** 9n), 10n ** 9n), fc.nat()).map((parts) => parts.join('.'))
const time = fc
  .date({ min: new Date(-1e13), max: new Date(1e13), noInvalidDate: true })
  .map((date) => date.toISOString())
const odd = fc.constantFrom(
  'null',
  'true',
  'false',
  '-0',
  '01',
  '1.',
  '-',
  '.5',
  '1e3',
  '{}',
  '[1]',
  '"12"',
  '""',
  'nul',
  '1.2.3',
  '"\\x"',
  '"a long way to \\u00e9\\/"',
  '"\\ud800"',
)
const VALUES: Record<string, fc.Arbitrary<string>> = {
  s: string,
  d: fc.oneof(fraction, fc.double().map(String)),
  i: fc.integer().map(String),
  t: fc.oneof(
    whole,
    time.map((iso) => `"${iso}"`),
    time.map((iso) => `"${iso.slice(0, 19)}"`),
  ),
  b: fc.constantFrom('true', 'false', '"true"'),
  'i-old': fc.integer().map(String),
  l: whole,
  m: fraction,
  other: fc.oneof(string, fraction),
  sé: string,
  '\\u0073': string,
  S: string,
}
const member = fc
  .constantFrom(...Object.keys(VALUES))
  .chain((key) =>
    fc.tuple(
      space,
      fc.constant(`"${key}"`),
      space,
      fc.constant(':'),
      space,
      fc.oneof({ arbitrary: VALUES[key], weight: 9 }, odd),
      space,
    ),
  )
  .map((parts) => parts.join(''))
const objects = fc
  .tuple(space, fc.array(member, { maxLength: 5 }), space)
  .map(([a, members, b]) => `${a}{${members}}${b}`)

function outcome(read: () => unknown) {
  try {
    return read()
  } catch (error) {
    return String(error)
  }
}

test.each([
  ['rounded', usual, {}],
  ['exact', withDigits, { zone: 'Asia/Kolkata' }],
])('rows read from bytes are those read from text, for good and damaged JSON (%s)', (_, fields, options) => {
  const type = parseSchema(record(fields)) as any
  const [fromBytes, fromText] = [jsonBytesReader(type, options), jsonRowReader(type, options)]
  const scanner = new FlatScanner([], Number)
  const damage = fc.option(fc.tuple(fc.nat(), fc.constantFrom(...Buffer.from('"{},:\\ 0.-\0'), 0xff), fc.nat(2)), {
    freq: 2,
  })
  let scanned = 0
  fc.assert(
    fc.property(objects, damage, fc.constantFrom('}', '"}', '1}', ':1}'), (text, damaged, after) => {
      const list = [...Buffer.from(text)]
      if (damaged?.[2] === 2) list.length = damaged[0] % list.length
      else if (damaged) list.splice(damaged[0] % list.length, damaged[2], damaged[1])
      const bytes = Buffer.from(list)
      const range = [Buffer.concat([Buffer.from('{'), bytes, Buffer.from(after)]), 1, bytes.length + 1] as const
      const expected = isUtf8(bytes) ? outcome(() => fromText(String(bytes))) : 'BadValueError: is not valid UTF-8'
      deepStrictEqual(
        outcome(() => fromBytes(...range)),
        expected,
      )
      if (outcome(() => scanner.scan(...range)) === true) scanned++
    }),
    { seed: 6, numRuns: 2500 },
  )
  expect(scanned).toBeGreaterThan(500)
})

test('the layout of one object reads others as the parser of text does', () => {
  const type = parseSchema(record(withDigits)) as any
  const near = fc.constantFrom('0', '-0.0', '00', '2147483648', '99999999999999.9', '123456789012345', '1.', '1e1', '-')
  const someValue = (key: string) => fc.oneof({ arbitrary: VALUES[key], weight: 6 }, near, odd)
  const pairs = fc
    .array(fc.constantFrom(...Object.keys(VALUES)), { minLength: 1, maxLength: 3 })
    .chain((keys) => fc.tuple(...keys.map((key) => fc.tuple(fc.constant(key), someValue(key), someValue(key)))))
  const scan = vi.spyOn(Layouts.prototype, 'scan')
  onTestFinished(() => scan.mockRestore())
  let fitted = 0
  fc.assert(
    fc.property(pairs, space, fc.option(fc.nat(), { freq: 2 }), fc.nat(3), (members, gap, place, damage) => {
      const [first, whole] = [1, 2].map((at) => `{${members.map((each) => `"${each[0]}":${gap}${each[at]}${gap}`)}}`)
      const cut = (place ?? 0) % whole.length
      const damaged = [whole, whole.slice(0, cut), `${whole}}`, `${whole.slice(0, cut)}7${whole.slice(cut + 1)}`]
      const bytes = Buffer.from(damaged[place === null ? 0 : damage])
      const [fromBytes, fromText] = [jsonBytesReader(type), jsonRowReader(type)]
      // A reader judges the unit of times by the first that it meets.
      outcome(() => fromText(first))
      for (let count = 0; count < 64; count++) outcome(() => fromBytes(Buffer.from(first), 0, Buffer.byteLength(first)))
      scan.mockClear()
      deepStrictEqual(
        outcome(() => fromBytes(Buffer.concat([bytes, Buffer.from('1"}')]), 0, bytes.length)),
        outcome(() => fromText(String(bytes))),
      )
      if (scan.mock.results[0].value) fitted++
    }),
    { seed: 8, numRuns: 1200 },
  )
  expect(fitted).toBeGreaterThan(60)
})

test('the end of the plain part of a string is found for every byte at every place', () => {
  for (let byte = 0; byte < 256; byte++) {
    const isOdd = byte < 0x20 || byte > 0x7f || '"\\'.includes(String.fromCharCode(byte))
    for (let place = 0; place < 19; place++) {
      const bytes = new Uint8Array(19).fill(0x20 + (place % 2)).fill(byte, place, place + 1)
      expect(firstOddByte(new DataView(bytes.buffer), 0, 19)).toBe(isOdd ? place : 19)
    }
  }
})

test('an object that is mostly keys or spaces is given no layout', () => {
  const bytes = Buffer.from(`{"a":${' '.repeat(9000)}1}`)
  const layouts = new Layouts([{ key: 'a' }])
  layouts.learn(bytes, 0, bytes.length, [[bytes.length - 2, bytes.length - 1, 0]])
  expect(layouts.scan(bytes, new DataView(bytes.buffer, bytes.byteOffset), 0, bytes.length, [])).toBe(false)
})

test('rows with no schema are read as from text, with their keys in order, whatever the row before had', () => {
  const fromText = jsonRowReader(undefined)
  const keys = fc.array(fc.constantFrom('a', 'A', 'é', '\\u0061', '7', '__proto__', '$type', ''), { maxLength: 4 })
  const values = fc.array(fc.oneof(string, whole, fraction, VALUES.d, odd), { minLength: 4, maxLength: 4 })
  const entriesOf = (read: () => object) => outcome(() => Object.entries(read()))
  let scanned = 0
  fc.assert(
    fc.property(keys, fc.option(keys, { freq: 2 }), values, space, (first, others, held, gap) => {
      let wasPlain = false
      const fromBytes = withRecurringKeys((bytes) => {
        wasPlain = true
        return fromText(String(bytes))
      })
      const read = (text: string) => fromBytes(Buffer.from(text), 0, Buffer.byteLength(text))
      read(`{${first.map((key) => `"${key}":1`)}}`)
      wasPlain = false
      const text = `{${(others ?? first).map((key, at) => `${gap}"${key}":${gap}${held[at]}`)}}`
      deepStrictEqual(
        entriesOf(() => read(text)),
        entriesOf(() => fromText(text)),
      )
      if (!wasPlain) scanned++
    }),
    { seed: 7, numRuns: 3000 },
  )
  expect(scanned).toBeGreaterThan(200)
})

test('a text of any length is printed as JSON.stringify prints it', () => {
  const odd = fc.constantFrom('', '', '"', '\\', '\n', '\x1f', '\x7f', 'é', '€', '😀', '\ud800')
  fc.assert(
    fc.property(fc.nat(50), odd, fc.nat(50), (before, character, after) => {
      const text = 'a'.repeat(before) + character + '~'.repeat(after)
      expect(printJson([text, 1])).toBe(JSON.stringify([text, 1]))
    }),
    { seed: 1, numRuns: 2000 },
  )
})

test('rows with no schema are printed as the plain writer prints them', () => {
  const print = jsonPrinter(undefined)
  const name = fc.constantFrom('a', 'é"\n', '0', '__proto__', 'constructor', '\ud800', '')
  const value = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.bigInt(), fc.double(), fc.constantFrom(undefined, new Map()))
  fc.assert(
    fc.property(fc.array(fc.tuple(name, value), { maxLength: 3 }), (fields) => {
      const [row, out] = [Object.fromEntries(fields), new ByteWriter(1)]
      const printed = outcome(() => {
        print(row, out)
        return String(out.take())
      })
      expect(printed).toBe(outcome(() => printJson(row)))
    }),
    { seed: 1, numRuns: 500 },
  )
})
