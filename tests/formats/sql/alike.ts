/** What every database must do alike. */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { sqlQuery, sqlTable } from 'tidemark'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { locate } from '../../../services/formats/files/input.js'
import { createEncoder, openOutputs, planOutput } from '../../../services/formats/files/output.js'
import { connect, quoteIdentifier, type SqlConnection } from '../../../services/formats/sql/connection.js'
import { EVERYTHING, Everything, newFolder, read, record, write } from '../files/support.js'

export const UP_TO = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) SELECT i FROM n'
const Count = record('Count', { userId: 'string', n: 'int' })

export function behavesAlike(connection: string) {
  let db: SqlConnection
  beforeAll(async () => {
    db = await connect(connection, { create: true })
  })
  afterAll(() => db.close())
  const into = (table, rows, { schema = Count, ...options }: any = {}) =>
    write(undefined, rows, { schema: schema ?? undefined, format: sqlTable({ connection, table, ...options }) })
  const from = (query, request = {}, params = []) =>
    read(undefined, { format: sqlQuery({ connection, query, params }), ...request })

  test('parameters are bound by number, and longs are exact', async () => {
    const text = "x'); DROP TABLE t; -- $1"
    const [string, long] = db.dialect === 'mysql' ? ['CHAR', 'SIGNED'] : ['TEXT', 'BIGINT']
    const query = `SELECT CAST($2 AS ${string}) AS a, CAST($1 AS ${long}) AS b, CAST($3 AS ${long}) AS c, '$4' AS d`
    expect(await db.query(query, [9007199254740993n, text, 5])).toEqual([
      { a: text, b: 9007199254740993n, c: 5, d: '$4' },
    ])
    await expect(db.query(query, [1])).rejects.toThrow(/parameters/)
    await expect(db.query('SELECT 1; SELECT 2')).rejects.toThrow(/one statement|multiple commands|near 'SELECT 2'/)
    await expect(db.query('SELECT 1 AS a, 2 AS a')).rejects.toThrow(/two columns named a/)
  })

  test('a query is streamed, and can be left early or fail', async () => {
    // MySQL works a recursive query out whole before it gives a row.
    const endless =
      db.dialect === 'mysql'
        ? `SELECT a.i * 0 + 1 AS i FROM ${[...'abc'].map((name) => `(${UP_TO}) ${name}`)}`
        : `SELECT 1 AS i FROM (${UP_TO}) a`
    for await (const rows of db.stream(endless, [db.dialect === 'mysql' ? 900 : 2_000_000_000], 2)) {
      expect(rows).toEqual([{ i: 1 }, { i: 1 }])
      await expect(db.query('SELECT 1')).rejects.toThrow(/still being read/)
      break
    }
    const sizes = []
    for (const last of [4, 5]) for await (const rows of db.stream(UP_TO, [last], 2)) sizes.push(rows.length)
    expect(sizes).toEqual([2, 2, 2, 2, 1])
    await expect(db.stream('SELECT * FROM nowhere').next()).rejects.toThrow(
      new RegExp(`connection ${connection}.*nowhere`),
    )
    expect(await db.query('SELECT 1 AS one')).toEqual([{ one: 1 }])
  })

  test('a transaction is whole or not at all, and an abandoned query holds no lock', async () => {
    await db.execute('CREATE TABLE whole (i INTEGER)')
    await db.transaction((tx) => tx.query(`INSERT INTO whole ${UP_TO}`, [500]))
    const other = await connect(connection)
    for await (const _ of other.stream('SELECT * FROM whole', [], 1)) break
    await db.query('DELETE FROM whole WHERE i > 1')
    const failing = db.transaction(async (tx) => {
      await tx.query('DELETE FROM whole')
      throw new Error('no')
    })
    await expect(failing).rejects.toThrow('no')
    expect(await other.query('SELECT * FROM whole')).toEqual([{ i: 1 }])
    await other.close()
  })

  test('every type comes back from a new table, whatever its name', async () => {
    const table = 'odd "name"; --'
    // MySQL has no infinity.
    const all = EVERYTHING.map((row) => (db.dialect === 'mysql' && row.size === -Infinity ? { ...row, size: -1 } : row))
    await into(table, all, { schema: Everything })
    const { rows, bad } = await from(`SELECT * FROM ${quoteIdentifier(table, db.dialect)} ORDER BY day`, {
      schema: Everything,
    })
    expect([rows, bad]).toEqual([all, []])
  })

  test('a table with data needs append or replace, and a failure leaves it as it was', async () => {
    await db.execute('CREATE TABLE counts (user_id VARCHAR(20) PRIMARY KEY, n INTEGER)')
    const many = Array.from({ length: 2500 }, (_, n) => ({ userId: `u${n}`, n }))
    const totals = () => db.query('SELECT count(*) AS c, CAST(sum(n) AS FLOAT) AS s FROM counts')
    await into('counts', many)
    await expect(into('counts', [])).rejects.toThrow(/already holds data.*'append' or 'replace'/)
    await into('counts', [{ n: 1, userId: 'a' }, { userId: 'b' }], { ifExists: 'append', schema: null })
    await expect(into('counts', [...many, many[0]], { ifExists: 'replace' })).rejects.toThrow(/unique|duplicate/i)
    await expect(into('counts', [{ cost: 1 }], { ifExists: 'replace', schema: null })).rejects.toThrow(
      /no column for the field cost/,
    )
    expect(await totals()).toEqual([{ c: 2502, s: 3123751 }])
    await into('counts', many.slice(0, 3), { ifExists: 'replace' })
    expect(await totals()).toEqual([{ c: 3, s: 3 }])
    await expect(into('absent', [], { schema: null })).rejects.toThrow(/does not exist/)
  })

  test('a table that refuses its rows keeps the other outputs from appearing', async () => {
    await db.execute('CREATE TABLE picky (user_id TEXT, n INTEGER CHECK (n > 1))')
    const binding = join(newFolder(), 'a.csv')
    const tables = ['made', 'picky'].map((table) => ({ format: sqlTable({ connection, table }) }))
    const plans = [{ binding }, ...tables].map((request) => planOutput({ ...request, schema: Count }))
    const outputs = await openOutputs(plans)
    for (const [index, plan] of plans.entries()) {
      const out = new ByteWriter()
      ;(await createEncoder(plan))({ userId: 'a', n: 1 }, out)
      outputs.writers[index].write(out.bytes, 0, out.length)
    }
    await expect(outputs.commit()).rejects.toThrow(/check|constraint/i)
    expect(existsSync(binding)).toBe(false)
    await expect(db.query('SELECT * FROM made')).rejects.toThrow(/made/)
  })

  test('an upsert updates by key, the last row winning, and keeps the other rows and columns', async () => {
    await db.execute(`CREATE TABLE stock (user_id VARCHAR(20), day INTEGER, n INTEGER CHECK (n >= 0), note VARCHAR(20),
      email VARCHAR(20) UNIQUE, PRIMARY KEY (day, user_id))`)
    await db.execute("INSERT INTO stock VALUES ('a', 1, 1, 'kept', 'a@'), ('b', 1, 2, 'kept', 'b@')")
    const upsert = (rows, upsertBy: unknown = ['userId', 'day'], more = {}) =>
      into('stock', rows, { schema: null, upsertBy, ...more })
    const all = async () =>
      (await db.query('SELECT user_id, day, n, note FROM stock WHERE day < 3 ORDER BY day, user_id')).map(Object.values)
    const many = Array.from({ length: 40_000 }, (_, n) => ({ userId: `u${n % 15_000}`, day: 3, n }))
    await upsert([
      { userId: 'a', day: 1, n: 5 },
      { userId: 'a', day: 2, n: 6 },
      { userId: 'a', day: 1, n: 7 },
      ...many,
      { userId: 'b', day: 1 },
    ])
    const after = [
      ['a', 1, 7, 'kept'],
      ['b', 1, 2, 'kept'],
      ['a', 2, 6, null],
    ]
    expect(await all()).toEqual(after)
    expect(await db.query('SELECT count(*) AS c, min(n) AS least FROM stock WHERE day = 3')).toEqual([
      { c: 15_000, least: 25_000 },
    ])

    const first = { userId: 'a', day: 1, n: 9 }
    await expect(upsert([first, ...many, { ...first, userId: 'b', n: -1 }])).rejects.toThrow(/check|constraint/i)
    await expect(upsert([first, { ...first, day: null }])).rejects.toThrow(/row 2, column day: the key is null/)
    await expect(upsert([first, { userId: 'a' }])).rejects.toThrow(/row 2, column day: the key is missing/)
    await expect(upsert([{ ...first, userId: 'c', email: 'a@' }])).rejects.toThrow(/unique/i)
    await expect(upsert([first], 'userId')).rejects.toThrow(/cannot be upserted by user_id. Give it a primary key/)
    expect(await all()).toEqual(after)
    await upsert([first, { ...first, n: 10 }], undefined, { ifExists: 'replace' })
    expect(await all()).toEqual([['a', 1, 10, null]])
  })

  test('an upsert makes a missing table with its key, and tells keys apart exactly', async () => {
    for (const n of [1, 2])
      await into(
        'latest',
        ['a', 'A', 'a '].map((userId) => ({ userId, n })),
        { upsertBy: 'userId' },
      )
    expect(await db.query('SELECT n FROM latest')).toEqual([{ n: 2 }, { n: 2 }, { n: 2 }])
    await expect(into('other', [], { upsertBy: 'id' })).rejects.toThrow(/upserted by id, which is not a field of Count/)
  })

  test('a row that does not fit the schema is a bad row', async () => {
    const { rows, bad, plan } = await from("SELECT 'a' AS user_id, 3000000000 AS n UNION ALL SELECT 'b', 2", {
      schema: Count,
    })
    expect(rows).toEqual([{ userId: 'b', n: 2 }])
    expect(bad[0].message).toMatch(/record 1, column n: "3000000000" is outside the range of an int/)
    expect(await locate(plan, 2)).toBe(`the query on connection ${connection}, record 2`)
    await expect(from('SELECT 1 AS n WHERE 1 = 0', { schema: Count })).rejects.toThrow(
      /no column userId. Its columns are n/,
    )
  })
}
