import { join } from 'node:path'
import { agg, sqlQuery, sqlTable } from 'tidemark'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { connect, type SqlConnection } from '../../services/formats/sql/connection.js'
import { POSTGRES, type Postgres, startPostgres } from '../support/postgres.js'
import { describeWith } from '../support/programs.js'
import { newFolder, replayed, resultOf, rowsLike, timestamp } from './support.js'

let db: SqlConnection
const table = (name: string) => ({ format: sqlTable({ connection: 'db', table: name, ifExists: 'replace' }) })
const query = (text: string) => ({ format: sqlQuery({ connection: 'db', query: text }) })
const fill = (name: string, files: Record<string, string>, options = {}) =>
  replayed((t) => t.source('in').to('out', table(name)), files, { out: {}, ...options })

async function emptyCellsAreNull() {
  await db.execute('CREATE TABLE sparse (n INTEGER, day DATE, note TEXT, id INTEGER)')
  await fill('sparse', { 'in.csv': 'n,day,note,id\n,,,1\n' })
  expect(await db.query('SELECT * FROM sparse')).toEqual([{ n: null, day: null, note: '', id: 1 }])
}

describe('SQLite', () => {
  let path: string
  beforeAll(async () => {
    path = join(newFolder(), 'a.db')
    vi.stubEnv('TIDEMARK_CONNECTION_DB', `sqlite:${path}`)
    db = await connect('db', { create: true })
  })
  afterAll(() => db.close())

  test('an empty cell is null in a column that is not for text', emptyCellsAreNull)

  test('no output replaces a database that the run reads or writes', async () => {
    await db.execute('CREATE TABLE kept (a INTEGER); INSERT INTO kept VALUES (1)')
    const reading = (t) => t.source('in', query('SELECT * FROM kept')).to('out')
    const refusal = /is the database of connection db/
    await expect(replayed(reading, {}, { out: { out: path }, outFormat: 'csv' })).rejects.toThrow(refusal)
    await expect(replayed(reading, {}, { rejects: `${path}-wal` })).rejects.toThrow(refusal)
    await expect(fill('kept', { 'in.csv': 'a\n2\n' }, { rejects: path })).rejects.toThrow(refusal)
    expect((await replayed(reading, {})).text).toBe('{"a":1}\n')
  })
})

describeWith(POSTGRES, 'PostgreSQL', () => {
  let server: Postgres
  beforeAll(async () => {
    server = await startPostgres()
    vi.stubEnv('TIDEMARK_CONNECTION_DB', server.url)
    db = await connect('db')
    await db.execute(
      'CREATE TABLE narrow (wall timestamp, day date, d float8, r real, cents numeric(9,2)[], at timestamptz)',
    )
  })
  afterAll(async () => {
    await db.close()
    await server.stop()
  })

  test('an empty cell is null in a column that is not for text', emptyCellsAreNull)

  test('arrays are copied from table to table', async () => {
    await db.execute(`CREATE TABLE lists AS SELECT ARRAY[9007199254740993, NULL] AS longs, '{{1,2},{3,4}}'::int[] AS grid,
      ARRAY['a "b"', '', 'NULL', NULL] AS texts, ARRAY['\\xdead'::bytea] AS blobs, ARRAY[1.10] AS prices,
      ARRAY['"1"'::jsonb, '[2]'] AS docs, ARRAY[now()] AS times, ARRAY[interval '1 day'] AS spans, '{}'::int[] AS none;
      CREATE TABLE copied (LIKE lists)`)
    await replayed((t) => t.source('in', query('SELECT * FROM lists')).to('out', table('copied')), {}, { out: {} })
    expect(await db.query('SELECT r::text FROM copied r')).toEqual(await db.query('SELECT r::text FROM lists r'))
  })

  describe('JSON columns', () => {
    const copied = async (steps: (rows: any) => any, select = '* FROM docs') => {
      await replayed((t) => steps(t.source('in', query(`SELECT ${select}`))).to('out', table('docs2')), {}, { out: {} })
      return db.query('SELECT id, b::text, j::text, d::text, t FROM docs2 ORDER BY id')
    }
    const texts = ['"123"', '"x"', '""', '"null"', '"{}"', '123', 'true', '[null]', null, 'null']
    const rows = texts.map((text, id) => ({ id, b: text, j: text, d: text, t: 'x' }))
    beforeAll(async () => {
      await db.execute(`CREATE DOMAIN doc AS jsonb; CREATE TABLE docs (id int, b jsonb, j json, d doc, t jsonb);
        CREATE TABLE docs2 (id int, b jsonb, j json, d doc, t text)`)
      for (const { id, b } of rows) await db.query(`INSERT INTO docs VALUES ($1, $2, $3, $4, '"x"')`, [id, b, b, b])
    })

    test.each<[string, (rows: any) => any]>([
      ['a copy', (all) => all],
      ['functions', (all) => all.filter(() => true).map((row) => ({ ...row }))],
    ])('keep their strings and both nulls through %s', async (_, steps) => {
      expect(await copied(steps)).toEqual(rows)
    })

    const shuffled = (all) =>
      all.groupBy('id').aggregate('a', Object.fromEntries([...'bjdt'].map((name) => [name, agg.first(name)])))
    const rebuilt = (all) => all.map(({ id, b, j, d, t }) => ({ id, b, j, d, t }))

    test('keep their strings through a shuffle', async () => {
      expect(await copied(shuffled, '* FROM docs WHERE id < 9')).toEqual(rows.slice(0, -1))
    })

    test.each([
      ['null', 'a shuffle', 'id IN (8, 9)', shuffled],
      ['null', 'a function that builds a row', 'id = 9', rebuilt],
      ['text', 'a function that builds a row', 'id = 0', rebuilt],
      ['text', 'a function that builds a row', 'id = 2', rebuilt],
    ])('refuse a %s that %s has put in doubt (%s)', async (what, _, which, steps) => {
      await expect(copied(steps, `* FROM docs WHERE ${which}`)).rejects.toThrow(
        new RegExp(`row 1, column b: this ${what} may be .*doc::text`),
      )
    })

    test('pass any step as text, or with nothing in doubt', async () => {
      const both = (all) => shuffled(rebuilt(all))
      expect(await copied(both, 'id, b::text, j::text, d::text, t FROM docs')).toEqual(rows)
      expect(await copied(both, '* FROM docs WHERE id BETWEEN 5 AND 8')).toEqual(rows.slice(5, 9))
    })

    test('keep their strings through schemas', async () => {
      const Doc = rowsLike({ id: 'int', b: ['null', 'string'] })
      const define = (t) => t.source('in', Doc, query('SELECT * FROM docs WHERE id < 9')).to('out', Doc, table('docs2'))
      await replayed(define, {}, { out: {} })
      expect((await db.query('SELECT b::text FROM docs2 ORDER BY id')).map(({ b }) => b)).toEqual(texts.slice(0, 9))
    })
  })

  test('a float is not joined to a real in silence', async () => {
    const Float = rowsLike({ k: 'float' })
    const define = (own: unknown[]) => (t) =>
      t
        .source('in', Float)
        .join('j', t.table('db', ...own, { key: 'k', ...query('SELECT 0.1::real AS k') }), { on: 'k', as: 'other' })
        .to('out')
    const input = { 'in.csv': 'k\n0.1\n' }
    await expect(replayed(define([]), input)).rejects.toThrow(
      /k: is a fraction that a float holds only rounded.*which is float/,
    )
    expect((await replayed(define([Float]), input)).report.sinks[0].written).toBe(1)
  })

  test.each([
    ['"wall":"2024-01-01T10:00:00+02:00"', /row 1, column wall: .* would lose its offset/],
    ['"day":"2024-01-01 10:00"', /would be rounded/],
    ['"day":"03/04/2024"', /the day or the month first/],
    ['"at":"3.4.24 10:00"', /the day or the month first/],
    ['"d":9007199254740993', /would be rounded/],
    ['"d":1234567890123456.7891', /would be rounded/],
    ['"r":16777217', /would be rounded/],
    ['"r":"9007199254740993"', /would be rounded/],
    ['"cents":[1.255]', /1.255 would be rounded/],
  ])('%s is refused by a column that would change it', async (entry, message) => {
    await expect(fill('narrow', { 'in.jsonl': `{${entry}}\n` })).rejects.toThrow(message)
  })

  const joining = (value: string, own?: object) => (t) =>
    t
      .source('in', own)
      .join('j', t.table('db', { key: 'k', ...query(`SELECT ${value} AS k`) }), { on: 'k', as: 'other' })
      .to('out')

  test.each([
    ['true', 't', undefined],
    ["'\\xdead'::bytea", '3q0=', undefined],
    ["timestamptz '2024-01-01 10:00Z'", '2024-01-01 10:00:00+00', '2024-01-01T10:00:00Z'],
    ["timestamptz '2024-01-01 10:00:00.5Z'", '2024-01-01T10:00:00.500Z', '2024-01-01T10:00:00.5Z'],
    ["timestamp '2024-01-01 10:00'", '2024-01-01 10:00:00', '2024-01-01T10:00:00'],
    ["date '2024-01-01'", '1/1/2024', '2024-01-01'],
    ["time '10:00'", '10:00', '10:00:00'],
  ])('a join of %s with the cell %s is refused', async (value, stray, same) => {
    const run = (cell: string) => replayed(joining(value), { 'in.csv': `k,n\n,1\n${cell},2\n` })
    await expect(run(stray)).rejects.toThrow(/k: is text.*, which never equals the other side's k/)
    expect((await run(same ?? '')).report.sinks[0].written).toBe(same ? 1 : 0)
  })

  test("a query's time fits a sink's schema after a function too", async () => {
    const Row = rowsLike({ at: timestamp('micros'), day: { type: 'int', logicalType: 'date' } })
    const times = query("SELECT timestamptz '2024-01-01 10:00:00.123456Z' AS at, date '2024-01-02' AS day")
    const mapped = (t) =>
      t
        .source('in', times)
        .map((row) => ({ ...row }))
        .to('out', Row)
    expect(await resultOf(mapped, {})).toEqual([{ at: '2024-01-01T10:00:00.123456Z', day: '2024-01-02' }])
  })

  test('a join of two kinds of time is refused at the start', async () => {
    await expect(replayed(joining('now()', query('SELECT current_date AS k')), {})).rejects.toThrow(/can match nothing/)
  })

  test("the greatest of a query's times is the latest, however many digits each has", async () => {
    const times = query("SELECT unnest(ARRAY['2024-01-01 10:00Z', '2024-01-01 10:00:00.5Z']::timestamptz[]) AS at")
    const latest = (t) =>
      t
        .source('in', times)
        .groupBy()
        .aggregate('a', { at: agg.max('at') })
        .to('out')
    expect((await replayed(latest, {})).text).toBe('{"at":"2024-01-01T10:00:00.5Z"}\n')
  })

  test('a large double or float passes in the digits that it is printed with', async () => {
    await fill('narrow', { 'in.csv': 'd,r\n235742921939770400000,33860990000000000\n' })
    expect(await db.query('SELECT d, r FROM narrow')).toEqual([{ d: 2.357429219397704e20, r: 3.386099e16 }])
  })

  test('what a column holds as it is passes', async () => {
    const row = 'wall,day,d,r,at\n2024-01-01 10:00+00,2024-01-01 00:00:00,0.10000000000000001,0.1,2024-01-01 10:00+02\n'
    await fill('narrow', { 'in.csv': row })
    expect(await db.query('SELECT wall, day, d, r, at FROM narrow')).toEqual([
      { wall: '2024-01-01T10:00:00', day: '2024-01-01', d: 0.1, r: 0.1, at: '2024-01-01T08:00:00Z' },
    ])
  })
})
