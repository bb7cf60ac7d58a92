/** Random values of every type, from each format into each other. Nothing of ours writes an input or reads an output. */
import { execFileSync } from 'node:child_process'
import { join } from 'node:path'
import { DuckDBInstance } from '@duckdb/node-api'
import fc from 'fast-check'
import Database from 'libsql'
import { csv, replay, schema, sqlQuery, sqlTable, topology } from 'tidemark'
import { expect, test, vi } from 'vitest'
import { describeWith } from '../support/programs.js'
import { decimal, newFolder, record, timestamp } from './support.js'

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

const KINDS: Record<string, Kind> = {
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
const FORMATS = ['csv', 'tsv', 'jsonl', 'json', 'xml', 'avro', 'db']
const isDelimited = (format: string) => /sv$/.test(format)
const schemaOf = (names: string[], side: 'type' | 'wider') =>
  record('Row', Object.fromEntries(names.map((name) => [name, KINDS[name][side] ?? KINDS[name].type])))

const peer = (job: object) =>
  JSON.parse(
    execFileSync('python3', [join(import.meta.dirname, 'peer.py')], {
      input: JSON.stringify(job),
      encoding: 'utf8',
      maxBuffer: 2 ** 28,
    }),
  )

interface Pair {
  readonly from: string
  readonly to: string
  readonly typedSource: boolean
  readonly typedSink: boolean
}

/** Gives the fields that arrived. One that is refused must be named with its row, and is then left out. */
async function carry({ from, to, typedSource, typedSink }: Pair, input: string, output: string): Promise<string[]> {
  // With no schema, XML cannot tell a list of one from its item, and has no empty list or map.
  const looseXml = (from === 'xml' && !typedSource) || (to === 'xml' && !typedSink)
  let names = Object.keys(KINDS).filter((name) => !(looseXml && /list|map/.test(name)))
  vi.stubEnv('TIDEMARK_CONNECTION_IN', `sqlite:${input}`)
  vi.stubEnv('TIDEMARK_CONNECTION_OUT', `sqlite:${output}`)
  if (to === 'db' && !typedSink)
    new Database(output).exec(`CREATE TABLE t (${Object.keys(KINDS).map((name) => `"${name}"`)})`)
  const format = csv({ guardFormulas: false })
  for (;;) {
    const job = topology('pair', (t: any) =>
      t
        .source('in', ...(typedSource ? [schema(schemaOf(Object.keys(KINDS), 'type'))] : []), {
          format: [format, sqlQuery({ connection: 'in', query: 'SELECT * FROM t' })],
        })
        .to('out', ...(typedSink ? [schema(schemaOf(names, 'wider'))] : []), {
          format: [format, sqlTable({ connection: 'out', table: 't' })],
        }),
    )
    try {
      await replay(job, { in: from === 'db' ? {} : { in: input }, out: to === 'db' ? {} : { out: output } })
      return names
    } catch (error) {
      const [, field] = /(?:line|record) \d+, (?:column|field) (\w+).*"sink:out"/s.exec(String(error)) ?? []
      if (!names.includes(field) || typedSource || from === 'avro') throw error
      names = names.filter((name) => name !== field)
    }
  }
}

describeWith(['fastavro'], 'every pair of formats', () => {
  test.each(FORMATS)('values from %s arrive equal, or are refused with their place', async (from) => {
    const folder = newFolder()
    const rows = fc.sample(
      fc.record(Object.fromEntries(Object.entries(KINDS).map(([name, { values }]) => [name, values]))),
      { seed: 17 + FORMATS.indexOf(from), numRuns: 40 },
    )
    const input = join(folder, `in.${from}`)
    peer({ write: [[input, schemaOf(Object.keys(KINDS), 'type'), rows]] })
    const pairs = FORMATS.flatMap((to) =>
      [0, 1, 2, 3].map((bits) => ({ from, to, typedSource: bits % 2 === 1, typedSink: bits > 1 })),
    ).filter(({ to, typedSink }) => typedSink || to !== 'avro')
    const runs: { pair: Pair; path: string; names: string[]; reader?: string; found?: any[] }[] = []
    for (const [index, pair] of pairs.entries()) {
      const path = join(folder, `${index}.${pair.to}`)
      runs.push({ pair, path, names: await carry(pair, input, path) })
    }

    const forPython = runs.filter(({ pair }) => !isDelimited(pair.to))
    const results = peer({ read: forPython.map(({ path }) => path) }).map((found, at) => ({ ...forPython[at], found }))
    const duck = await (
      await DuckDBInstance.create(':memory:', { threads: '1', autoinstall_known_extensions: 'false' })
    ).connect()
    for (const run of runs.filter(({ pair }) => isDelimited(pair.to) || pair.to === 'jsonl')) {
      // DuckDB reads a JSON fraction as a double, so there the decimals are left to Python.
      const names = run.names.filter((name) => run.pair.to !== 'jsonl' || name !== 'decimal')
      const query =
        run.pair.to === 'jsonl'
          ? `SELECT ${names.map((name) => `json->>'${name}' AS "${name}"`)} FROM read_ndjson_objects($1)`
          : `FROM read_csv($1, header = true, all_varchar = true, allow_quoted_nulls = false, quote = '"', escape = '"', delim = '${run.pair.to === 'csv' ? ',' : '\t'}')`
      results.push({ ...run, names, found: (await duck.runAndReadAll(query, [run.path])).getRowObjectsJS() })
    }

    for (const { pair, names, found } of results) {
      const plain = (row: any) => {
        const values = row.children ? Object.fromEntries(row.children) : row
        return Object.fromEntries(
          names.map((name) => {
            // With no schema, a cell has one spelling for null and for empty text.
            const isBlank =
              (values[name] ?? '') === '' &&
              (name === 'optional' || (isDelimited(pair.to) && !pair.typedSink && name === 'text'))
            return [name, isBlank ? null : KINDS[name].normal(values[name])]
          }),
        )
      }
      expect(names, JSON.stringify(pair)).toContain('text')
      expect(found.map(plain), JSON.stringify(pair)).toEqual(rows.map(plain))
    }
  })
})
