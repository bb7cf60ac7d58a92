/** Random values of every type, and the other program that writes and reads them. */
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import fc from 'fast-check'
import { decimal, record, timestamp } from './support.js'

interface Kind {
  readonly type: unknown
  /** A sink's type that holds every value too. */
  readonly wider?: unknown
  /** Each as its usual text, or made of such. */
  readonly values: fc.Arbitrary<any>
  /** One form for all the spellings of a value. */
  normal(value: any): unknown
}

const pad = (value: number, digits: number) => String(value).padStart(digits, '0')
const instants = (digits: number, from: string, until: string) =>
  fc
    .tuple(fc.date({ min: new Date(from), max: new Date(until), noInvalidDate: true }), fc.nat(10 ** digits - 1))
    .map(([date, fraction]) => `${date.toISOString().slice(0, 19)}.${pad(fraction, digits)}Z`)
const clock = (text: string) =>
  text
    .replace(/(Z|\+00:00)$/, '')
    .replace(/\.(\d*?)0*$/, '.$1')
    .replace(/\.$/, '')
const digits = (text: string) => {
  const [, whole, fraction = '', exponent = '0'] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text)!
  return BigInt(whole + fraction) * 10n ** BigInt(60 + Number(exponent) - fraction.length)
}
const texts = fc
  .array(fc.constantFrom(...'ab Z0"\',;|\t\n\\<&=-é€😀', '007', 'null', '1e3'), { maxLength: 6 })
  .map((parts) => parts.join(''))
const ints = fc.integer().map(String)
const millis = instants(3, '0001-01-02', '9999-12-30')
/** Text formats hold what is nested as JSON, and XML as children. */
const parts = (value: any): [string, any][] =>
  value === '' ? [] : (value.children ?? Object.entries(typeof value === 'string' ? JSON.parse(value) : value))
const byName = (normals: (name: string) => (value: any) => unknown) => (value: any) =>
  Object.fromEntries(parts(value).map(([name, item]) => [name, normals(name)(item)]))
const move = (name: string, at: unknown) => record(name, { cents: 'int', at })

export const KINDS: Record<string, Kind> = {
  int: { type: 'int', wider: 'long', values: ints, normal: digits },
  long: { type: 'long', values: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String), normal: digits },
  double: { type: 'double', values: fc.double({ noNaN: true, noDefaultInfinity: true }).map(String), normal: Number },
  float: {
    type: 'float',
    values: fc.float({ noNaN: true, noDefaultInfinity: true }).map(String),
    normal: (text) => Math.fround(Number(text)),
  },
  decimal: {
    type: decimal(30, 6),
    wider: decimal(38, 9),
    values: fc
      .tuple(fc.bigInt(-(10n ** 23n), 10n ** 23n), fc.nat(999_999))
      .map(([whole, fraction]) => `${whole}.${pad(fraction, 6)}`),
    normal: digits,
  },
  boolean: {
    type: 'boolean',
    values: fc.boolean().map(String),
    normal: (text) => ({ true: true, 1: true, false: false, 0: false })[text] ?? text,
  },
  text: { type: 'string', values: texts, normal: String },
  optional: { type: ['null', 'int'], values: fc.option(ints, { freq: 2 }), normal: digits },
  symbol: {
    type: { type: 'enum', name: 'Side', symbols: ['BUY', 'SELL'] },
    values: fc.constantFrom('BUY', 'SELL'),
    normal: String,
  },
  bytes: {
    type: 'bytes',
    values: fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes).toString('base64')),
    normal: String,
  },
  day: { type: { type: 'int', logicalType: 'date' }, values: millis.map((text) => text.slice(0, 10)), normal: String },
  clock: {
    type: { type: 'long', logicalType: 'time-micros' },
    values: instants(6, '2000-01-01', '2000-01-02').map((text) => text.slice(11, -1)),
    normal: clock,
  },
  millis: { type: timestamp('millis'), wider: timestamp('micros'), values: millis, normal: clock },
  micros: {
    type: timestamp('micros'),
    wider: timestamp('nanos'),
    values: instants(6, '1700-01-01', '2250-01-01'),
    normal: clock,
  },
  nanos: { type: timestamp('nanos'), values: instants(9, '1700-01-01', '2250-01-01'), normal: clock },
  list: {
    type: { type: 'array', items: timestamp('millis') },
    wider: { type: 'array', items: timestamp('micros') },
    values: fc.array(millis, { maxLength: 3 }),
    normal: (value) => parts(value).map(([, item]) => clock(item)),
  },
  map: {
    type: { type: 'map', values: 'string' },
    values: fc.dictionary(fc.constantFrom('a', 'b', 'cc'), texts),
    normal: byName(() => String),
  },
  inner: {
    type: move('Inner', timestamp('millis')),
    wider: move('Inner', timestamp('micros')),
    values: fc.record({ cents: ints, at: millis }),
    normal: byName((name) => (name === 'at' ? clock : String)),
  },
  either: {
    type: ['Paid', 'Repaid'].map((name) => move(name, timestamp('millis'))),
    wider: ['Paid', 'Repaid'].map((name) => move(name, timestamp('micros'))),
    values: fc.record({ $type: fc.constantFrom('Paid', 'Repaid'), cents: ints, at: millis }),
    normal: byName((name) => (name === 'at' ? clock : String)),
  },
}

export const schemaOf = (names: string[], side: 'type' | 'wider') =>
  record('Row', Object.fromEntries(names.map((name) => [name, KINDS[name][side] ?? KINDS[name].type])))

export const peer = (job: object) =>
  JSON.parse(
    execFileSync('python3', [join(import.meta.dirname, 'peer.py')], {
      input: JSON.stringify(job),
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
    }),
  )
