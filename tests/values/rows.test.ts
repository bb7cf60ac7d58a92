import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'libsql'
import { agg, avro, csv, Decimal, json, schema, sqlQuery, sqlTable, topology } from 'tidemark'
import { testDriver } from 'tidemark/testing'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { connect } from '../../services/formats/sql/connection.js'
import { POSTGRES, type Postgres, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'
import {
  avroLong,
  container,
  copying,
  decimal,
  lines,
  newFolder,
  record,
  replayed,
  resultOf,
  rowsLike,
  timestamp,
} from './support.js'

describe('a union of records', () => {
  const [Paid, Repaid] = ['bank.Paid', 'bank.Repaid'].map((name) => record(name, { cents: 'int' }))
  const Entry = rowsLike({ move: [Paid, Repaid] })
  const [paid, repaid] = [0, 1].map((branch) => Buffer.concat([avroLong(branch), avroLong(7)]))
  const moves = ['bank.Repaid', 'bank.Paid'].map(($type) => ({ $type, cents: 7 }))

  test.each(['avro', 'jsonl', 'csv', 'xml'])('keeps its branch through a keyed step and %s', async (extension) => {
    const define = (t) =>
      t
        .source('in', Entry)
        .groupBy()
        .mapGroups('all', (rows) => rows)
        .to('out', Entry)
    const written = await replayed(
      define,
      { 'in.avro': container(Entry.avro, repaid, paid) },
      { into: `o.${extension}` },
    )
    expect(await resultOf(copying(Entry), { [`in.${extension}`]: readFileSync(written.path) })).toEqual(
      moves.map((move) => ({ move })),
    )
  })

  test('may be the whole row, with a schema or none', async () => {
    const Either = schema([Paid, Repaid])
    const input = { 'in.avro': container([Paid, Repaid], repaid, paid) }
    expect(await resultOf(copying(), input)).toEqual(moves)
    const { path } = await replayed(copying(Either, Either), input, { into: 'o.avro' })
    expect(await resultOf(copying(Either), { 'in.avro': readFileSync(path) })).toEqual(moves)
    const counting = (t) =>
      t
        .source('in', Either)
        .groupBy('$type')
        .aggregate('kinds', { cents: agg.sum('cents') })
        .to('out')
    expect(await resultOf(counting, input)).toEqual(moves.toReversed())
    await expect(replayed(copying(Either, Either), input, { into: 'o.csv' })).rejects.toThrow(
      /is a union, which only Avro and JSON hold/,
    )
  })

  test('is refused where nothing tells which it is', async () => {
    const input = { 'in.jsonl': lines({ move: { cents: 7 } }) }
    await expect(resultOf(copying(Entry), input)).rejects.toThrow(
      /line 1, field move: could be bank.Paid or bank.Repaid/,
    )
    await expect(resultOf(copying(undefined, Entry), input)).rejects.toThrow(
      /line 1.*move: could be bank.Paid or bank.Repaid/,
    )
    expect(
      await resultOf(copying(undefined, Entry), { 'in.jsonl': lines({ move: { $type: 'Repaid', cents: 7 } }) }),
    ).toEqual([{ move: moves[0] }])
  })
})

describe('fields', () => {
  const optional = (fields: Record<string, any>, name = 'Person') => ({
    type: 'record' as const,
    name,
    fields: Object.entries(fields).map(([field, type]) => ({ name: field, type: ['null', type], default: null })),
  })
  const Person = schema(optional({ userId: 'int', town: 'string' }))
  const person = { userId: 4, town: 'Turku' }

  test.each([
    ["Connect's envelope", { schema: { type: 'struct', fields: [] }, payload: person }],
    ["Avro's wrapped unions", { userId: { int: 4 }, town: { string: 'Turku' } }],
    ['keys in another case', { USER_ID: 4, town: 'Turku', other: 1 }],
    ['numbers in quotes', { userId: '4', town: 'Turku' }],
  ])('are read from JSON with %s', async (_, row) => {
    expect(await resultOf(copying(Person), { 'in.jsonl': lines(row) })).toEqual([person])
  })

  test("an envelope's own schema gives the unit and the scale", async () => {
    const fields = [
      { field: 'at', type: 'int64', name: 'io.debezium.time.MicroTimestamp' },
      { field: 'due', type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '3' } },
    ]
    const row = {
      schema: { type: 'struct', fields },
      payload: { at: 86_400_000_000, due: Buffer.of(0xfe, 0x0c).toString('base64') },
    }
    expect(
      await resultOf(copying(rowsLike({ at: timestamp('millis'), due: decimal(9, 2) })), { 'in.jsonl': lines(row) }),
    ).toEqual([{ at: '1970-01-02T00:00:00.000Z', due: -0.5 }])
  })

  test.each([
    ['jsonl', lines({ id: 4, city: 'Turku' })],
    ['csv', 'id,city\n4,Turku\n'],
    ['xml', '<all><person><id>4</id></person></all>'],
  ])('a record of %s with none of them is refused', async (extension, content) => {
    await expect(resultOf(copying(Person), { [`in.${extension}`]: content })).rejects.toThrow(
      /has none of the (fields|columns) of Person/,
    )
  })

  test.each([
    [{ 'in.jsonl': lines({ userId: 4, city: 'Turku' }) }],
    [{ 'in.1.csv': 'user_id,town\n4,Turku\n', 'in.2.csv': 'user_id,city\n4,Turku\n' }],
    [{ 'in.xml': '<all><person><userId>4</userId></person></all>' }],
    [{ 'in.avro': container(record('Person', { userId: 'int' }), avroLong(4)) }],
  ])('one that took its default throughout is reported (%#)', async (files) => {
    expect((await replayed(copying(Person), files)).report.defaulted).toEqual([{ step: 'source:in', field: 'town' }])
  })

  test('one that no row has, and that has no default, fails the replay', async () => {
    const input = { 'in.jsonl': lines({ userId: 4 }, { userId: 5, age: null }) }
    const grouping = (field: string) => (t) =>
      t
        .source('in')
        .map((row) => row)
        .groupBy(field)
        .aggregate('by', { n: agg.count() })
        .to('out')
    await expect(resultOf(grouping('town'), input)).rejects.toThrow('No row of "by" has the field "town"')
    await expect(resultOf(copying(rowsLike({ userId: 'int', town: ['null', 'string'] })), input)).rejects.toThrow(
      'No row of "source:in" has the field "town"',
    )
    expect(await resultOf(grouping('age'), input)).toEqual([{ age: null, n: 2 }])
  })

  test.each([
    [[]],
    [
      [
        rowsLike({
          who: ['null', record('Who', { town: 'string', age: 'int' })],
          meta: record('Meta', { at: timestamp('micros') }),
        }),
      ],
    ],
  ])('a name with dots is a path (%#)', async (typed) => {
    const define = (t) =>
      t
        .source('in', ...typed, { time: 'meta.at' })
        .groupBy('who.town')
        .aggregate('by', { ages: agg.collect('who.age') })
        .to('out')
    const row = (who, day) => ({ who, meta: { at: `2025-01-0${day}` } })
    const input = {
      'in.jsonl': lines(row({ town: 'Turku', age: 9 }, 2), row(null, 1), row({ town: 'Turku', age: 8 }, 1)),
    }
    expect(await resultOf(define, input)).toEqual([
      { 'who.town': null, ages: [] },
      { 'who.town': 'Turku', ages: [8, 9] },
    ])
  })

  test("a symbol that an enum lacks is the enum's default", async () => {
    const Light = rowsLike({ n: 'int', is: { type: 'enum', name: 'Is', symbols: ['OTHER', 'RED'], default: 'OTHER' } })
    for (const input of [
      { 'in.csv': 'n,is\n1,Red\n1,TEAL\n' },
      { 'in.jsonl': lines({ n: 1, is: 'RED' }, { n: 1, is: 'TEAL' }) },
    ] as any[])
      expect((await resultOf(copying(Light), input)).map(({ is }) => is)).toEqual(['RED', 'OTHER'])
  })

  test('names that Java writes are read', async () => {
    const inner = { ...record('Outer$Inner', { größe: 'int' }), aliases: ['old-name'] }
    const writer = {
      ...record('Value', { a: inner, 'b-c': ['null', 'my-db.1st.Outer$Inner'] }),
      namespace: 'my-db.1st',
    }
    const input = { 'in.avro': container(writer, Buffer.concat([3, 1, 4].map(avroLong))) }
    expect(await resultOf(copying(), input)).toEqual([{ a: { größe: 3 }, 'b-c': { größe: 4 } }])
    const Own = schema({
      ...record('Value', { a: { ...record('Inner', { größe: 'long' }), aliases: ['Outer$Inner'] } }),
      namespace: 'my-db',
    })
    expect(await resultOf(copying(Own, Own), input)).toEqual([{ a: { größe: 3 } }])
  })
})

describe('joins', () => {
  const joining = (left: any[], right: any[]) => (t) =>
    t
      .source('in', ...left)
      .join('on-id', t.table('other', ...right, { key: 'id' }), { on: 'id', as: 'other' })
      .map(({ other }) => ({ name: other.name }))
      .to('out')
  const typed = (id) => [rowsLike({ id, name: 'string' })]
  const files = { 'in.csv': 'id,name\n12,x\n', 'other.csv': 'id,name\n12.00,twelve\n' }

  test.each([
    ['long', decimal(9, 2)],
    [decimal(5, 1), 'double'],
    ['int', decimal(9, 4)],
  ])('%j matches %j by value', async (left, right) => {
    expect(await resultOf(joining(typed(left), typed(right)), files)).toEqual([{ name: 'twelve' }])
  })

  test('keys whose types can never be equal are refused at the start', async () => {
    await expect(testDriver(topology('j', joining(typed('int'), typed('string'))))).rejects.toThrow(
      /"on-id" can match nothing: id is integer.*which is text/,
    )
    await expect(
      testDriver(topology('j', joining(typed(timestamp('millis')), typed(timestamp('micros'))))),
    ).rejects.toThrow(/can match nothing/)
  })

  test('text against numbers is refused when it is seen', async () => {
    const numbers = { 'in.csv': files['in.csv'], 'other.jsonl': lines({ id: 12, name: 'twelve' }) }
    const refusal = /"on-id".*id: is text, which never equals the other side's id, which is a number/
    await expect(resultOf(joining([], []), numbers)).rejects.toThrow(refusal)
    await expect(resultOf(joining([], typed('int')), numbers)).rejects.toThrow(refusal)
    const whole = (t) =>
      t
        .source('in')
        .join('on-id', t.source('other'), { on: ['name', 'id'], as: 'other' })
        .to('out')
    await expect(resultOf(whole, numbers)).rejects.toThrow(
      /id: is a number, which never equals the other side's id, which is text/,
    )
  })

  test.each(['true', 'TRUE', 't', 'yes', '1', 1])('a boolean against %j is refused, in any bucket', async (id) => {
    const input = { 'in.jsonl': lines({ id }) + ' '.repeat(8e6), 'other.jsonl': lines({ id: true, name: 'yes' }) }
    // The spaces make the input large enough for several buckets.
    await expect(resultOf(joining([], []), input, { memory: 2 ** 25 })).rejects.toThrow(
      /never equals the other side's id, which is a boolean/,
    )
  })

  test('bytes against text are refused', async () => {
    const driver = await testDriver(
      topology('j', (t: any) =>
        t
          .source('in')
          .map(() => ({ id: Buffer.of(1) }))
          .join('on-id', t.table('other', { key: 'id' }), { on: 'id', as: 'other' })
          .to('out'),
      ),
    )
    await driver.input('other').send({ id: 'AQ==' })
    await driver.input('in').send({ id: 1 })
    expect(driver.input('in').bad()[0].reason).toMatch(/is bytes, which never equals/)
  })

  test('live, it is refused also after a crash', async () => {
    const driver = await testDriver(topology('j', joining([], [])), { partitions: 3 })
    await driver.input('other').send({ id: 12, name: 'twelve' })
    await driver.crash()
    const refused = await driver
      .input('in')
      .send({ id: '12' })
      .then(() => driver.input('in').bad()[0].reason, String)
    expect(refused).toMatch(/is text, which never equals/)
  })
})

describe('digits', () => {
  test('JSON with no schema keeps every one, and is still a number where a double does', async () => {
    const text =
      '{"a":98765432109876543.21,"b":[0.30000000000000004,0.1000000000000000001],"c":123456789012345678901234567890}\n'
    expect((await replayed(copying(), { 'in.jsonl': text })).text).toBe(text)
    const kinds = (t) =>
      t
        .source('in')
        .map(({ b }) => ({ kinds: b.map((each) => each instanceof Decimal), sum: b[1] + 1 }))
        .to('out')
    expect(await resultOf(kinds, { 'in.jsonl': text })).toEqual([{ kinds: [false, true], sum: 1.1 }])
  })

  test('cells sum, rank and sort as the numbers that they spell, and typed text as text', async () => {
    const input = { 'in.csv': 'n,m\n80,x\n1200,x\n9007199254740993.5,x\n' }
    const sorting =
      (...typed) =>
      (t) =>
        t
          .source('in', ...typed)
          .groupBy()
          .mapGroups('sorted', (rows) => [{ all: rows.map(({ n }) => n.length) }], { sortBy: '-n' })
          .to('out')
    expect(await resultOf(sorting(), input)).toEqual([{ all: [18, 4, 2] }])
    expect(await resultOf(sorting(rowsLike({ n: 'string' })), input)).toEqual([{ all: [18, 2, 4] }])
    const close = { 'in.csv': 'n,m\n100000000000000000005,x\n100000000000000000010.5,x\n' }
    expect(await resultOf(sorting(), close)).toEqual([{ all: [23, 21] }])
    const summing = (t) =>
      t
        .source('in')
        .groupBy()
        .aggregate('all', { sum: agg.sum('n'), max: agg.max('n') })
        .to('out')
    expect((await replayed(summing, input)).text).toBe('{"sum":9007199254742273.5,"max":9007199254740993.5}\n')
  })
})

test.each([
  [() => csv({ seperator: ';' } as any), 'csv() has no option "seperator". Did you mean "separator"?'],
  [() => json({ timezone: 'UTC' } as any), 'json() has no option "timezone"'],
  [() => avro({ framming: 'bare' } as any), 'Did you mean "framing"?'],
  [() => sqlTable({ connection: 'a', table: 'b', ifexists: 'append' } as any), 'Did you mean "ifExists"?'],
  [() => csv({ dateOrder: 'dmy' as any }), '"day-first" or "month-first", not "dmy"'],
  [() => csv({ nulls: 'NA' as any }), 'is a list'],
])('a wrong option is refused (%#)', (make, message) => {
  expect(make).toThrow(message)
})

const querying = (connection: string, query: string, to?: any) =>
  copying(undefined, to, { format: sqlQuery({ connection, query }) })
const storing = (connection: string, type: unknown) => (t) =>
  t
    .source('in', rowsLike({ v: type }))
    .to('out', rowsLike({ v: type }), { format: sqlTable({ connection, table: 'narrow', ifExists: 'replace' }) })

test('SQLite gives whole text, a bad row for text that is not UTF-8, and keeps no rounded number', async () => {
  const folder = newFolder()
  const database = new Database(join(folder, 'a.db'))
  database.exec(`CREATE TABLE narrow (v NUMERIC); CREATE TABLE t (n, v);
    INSERT INTO t VALUES (1, CAST(x'6100e282ac' AS TEXT)), (3, CAST(x'61ff' AS TEXT)), (2, x'00ff'), (4, ''), (5, 1.5)`)
  database.close()
  vi.stubEnv('TIDEMARK_CONNECTION_LITE', `sqlite:${join(folder, 'a.db')}`)
  const rejects = join(folder, 'bad.jsonl')
  const rows = await resultOf(querying('lite', 'SELECT v FROM t ORDER BY n DESC; -- all'), {}, { rejects })
  expect(rows.map(({ v }) => v)).toEqual([1.5, '', 'AP8=', 'a\0€'])
  expect(readFileSync(rejects, 'utf8')).toMatch(/record 3, column v: is text that is not valid utf-8/)
  await expect(
    replayed(storing('lite', decimal(30, 2)), { 'in.csv': 'v\n1.25\n12345678901234567.89\n' }, { out: {} }),
  ).rejects.toThrow(/row 2, column v: .*would lose digits/)
})

describeWith(POSTGRES, 'PostgreSQL', () => {
  let server: Postgres
  beforeAll(async () => {
    server = await startPostgres()
    vi.stubEnv('TIDEMARK_CONNECTION_PG', server.url)
  })
  afterAll(() => server.stop())

  test("a query's types reach the sink and the join, and jsonb keeps its digits", async () => {
    const Out = rowsLike({ at: timestamp('millis'), day: { type: 'int', logicalType: 'date' } })
    expect(
      await resultOf(
        querying('pg', "SELECT timestamptz '2025-06-09 14:00:00.5+02' AS at, date '2025-06-09' AS day;", Out),
        {},
      ),
    ).toEqual([{ at: '2025-06-09T12:00:00.500Z', day: '2025-06-09' }])
    expect((await replayed(querying('pg', `SELECT '{"a":1.00000000000000000007}'::jsonb AS j`), {})).text).toBe(
      '{"j":{"a":1.00000000000000000007}}\n',
    )
    const joining =
      (...typed) =>
      (t) => {
        const table = t.table('db', { key: 'id', format: sqlQuery({ connection: 'pg', query: 'SELECT 12 AS id' }) })
        t.source('in', ...typed)
          .join('on-id', table, { on: 'id', as: 'other' })
          .to('out')
      }
    await expect(resultOf(joining(rowsLike({ id: 'string' })), { 'in.csv': 'id\n12\n' })).rejects.toThrow(
      /can match nothing/,
    )
    await expect(resultOf(joining(), { 'in.csv': 'id\n12\n' })).rejects.toThrow(/is text, which never equals/)
  })

  test.each([
    ['numeric(9,1)', decimal(9, 2), '1.50', '1.55'],
    ['timestamptz(0)', timestamp('millis'), '2025-06-09T12:00:01Z', '2025-06-09T12:00:01.5Z'],
    ['date', timestamp('millis'), '2025-06-09', '2025-06-09T12:00Z'],
  ])('a column of %s is not left to round', async (column, type, fits, rounded) => {
    const database = await connect('pg')
    await database.execute(`DROP TABLE IF EXISTS narrow; CREATE TABLE narrow (v ${column})`)
    await replayed(storing('pg', type), { 'in.csv': `v\n${fits}\n` }, { out: {} })
    await expect(replayed(storing('pg', type), { 'in.csv': `v\n${fits}\n${rounded}\n` }, { out: {} })).rejects.toThrow(
      /row 2, column v: .*would be rounded/,
    )
    expect(await database.query('SELECT count(*) AS n FROM narrow')).toEqual([{ n: 1 }])
    await database.close()
  })
})
