import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { Decimal, sqlQuery, sqlTable } from 'tidemark'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { ByteWriter } from '../../../services/engine/bytes/writer.js'
import { locate } from '../../../services/formats/files/input.js'
import { createEncoder, openOutputs, planOutput } from '../../../services/formats/files/output.js'
import { type Connection, connect, connectTo, quoteIdentifier } from '../../../services/formats/sql/connection.js'
import { POSTGRES, type Postgres, startPostgres } from '../../support/postgres.js'
import { describeWith } from '../../support/programs.js'
import { EVERYTHING, Everything, fileWith, newFolder, read, record, write } from '../files/support.js'

const UP_TO = 'WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1) SELECT i FROM n'
const Count = record('Count', { userId: 'string', n: 'int' })

function behavesAlike(connection: string) {
  let db: Connection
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
    const query = "SELECT CAST($2 AS TEXT) AS a, CAST($1 AS BIGINT) AS b, CAST($3 AS BIGINT) AS c, '$4' AS d"
    expect(await db.query(query, [9007199254740993n, text, 5])).toEqual([
      { a: text, b: 9007199254740993n, c: 5, d: '$4' },
    ])
    await expect(db.query(query, [1])).rejects.toThrow(/parameters/)
    await expect(db.query('SELECT 1; SELECT 2')).rejects.toThrow(/one statement|multiple commands/)
    await expect(db.query('SELECT 1 AS a, 2 AS a')).rejects.toThrow(/two columns named a/)
  })

  test('a query is streamed, and can be left early or fail', async () => {
    for await (const rows of db.stream(UP_TO, [2_000_000_000], 2)) {
      expect(rows).toEqual([{ i: 1 }, { i: 2 }])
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
    await into(table, EVERYTHING, { schema: Everything })
    const { rows, bad } = await from(`SELECT * FROM ${quoteIdentifier(table)} ORDER BY day`, { schema: Everything })
    expect([rows, bad]).toEqual([EVERYTHING, []])
  })

  test('a table with data needs append or replace, and a failure leaves it as it was', async () => {
    await db.execute('CREATE TABLE counts (user_id TEXT PRIMARY KEY, n INTEGER)')
    const many = Array.from({ length: 2500 }, (_, n) => ({ userId: `u${n}`, n }))
    const totals = () => db.query('SELECT count(*) AS c, sum(n) AS s FROM counts')
    await into('counts', many)
    await expect(into('counts', [])).rejects.toThrow(/already holds data.*'append' or 'replace'/)
    await into('counts', [{ n: 1, userId: 'a' }, { userId: 'b' }], { ifExists: 'append', schema: null })
    await expect(into('counts', [...many, many[0]], { ifExists: 'replace' })).rejects.toThrow(/unique/i)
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
    await expect(outputs.commit()).rejects.toThrow(/check/i)
    expect(existsSync(binding)).toBe(false)
    await expect(db.query('SELECT * FROM made')).rejects.toThrow(/made/)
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

describe('SQLite', () => {
  beforeAll(
    () =>
      void vi.stubEnv('TIDEMARK_CONNECTION_MY_FILE_DB_FILE', fileWith('url', `sqlite:${join(newFolder(), 'a.db')}\n`)),
  )
  behavesAlike('my-file-db')
})

describeWith(POSTGRES, 'PostgreSQL', () => {
  let server: Postgres
  beforeAll(async () => {
    server = await startPostgres()
    vi.stubEnv('TIDEMARK_CONNECTION_PG', server.url)
  })
  afterAll(() => server.stop())
  describe('as any database', () => behavesAlike('pg'))

  test('values with no schema are exact', async () => {
    const query = `SELECT 5.840 AS d, timestamptz '2024-03-04 14:30:00.123456+01' AS t, date '2024-03-04' AS day,
      ARRAY[9007199254740993, NULL] AS longs, '{"a": 9007199254740993}'::jsonb AS j`
    expect((await read(undefined, { format: sqlQuery({ connection: 'pg', query }) })).rows).toEqual([
      {
        d: Decimal.from('5.840'),
        t: '2024-03-04T13:30:00.123456Z',
        day: '2024-03-04',
        longs: [9007199254740993n, null],
        j: { a: 9007199254740993n },
      },
    ])
  })

  test('a connection that is lost in mid-query is an error, not the end of the rows', async () => {
    const [reader, other] = [await connect('pg'), await connect('pg')]
    const [{ pid }] = await reader.query('SELECT pg_backend_pid() AS pid')
    const stream = reader.stream(UP_TO, [100], 2)
    await stream.next()
    await other.query('SELECT pg_terminate_backend($1, 10000)', [pid])
    await expect(stream.next()).rejects.toThrow(/terminat/i)
    await expect(reader.stream('SELECT 1').next()).rejects.toThrow(/connection pg/)
    await Promise.all([reader.close(), other.close()])
  })

  test('no message shows the password', async () => {
    const urls = ['nobody:hunter2@', 'test:1/hunter2@', 'test:hunter2#@'].map((user) =>
      server.url.replace('test@', user),
    )
    for (const url of [...urls, 'mysql:hunter2']) {
      const error = await connectTo(url, 'connection x').catch((thrown) => thrown)
      expect(error.message).toMatch(/connection x/)
      expect(`${error.stack} ${JSON.stringify(error)}`).not.toMatch(/hunter2/)
    }
  })
})

test('a connection that is not set names its variable, and a missing file is not made', async () => {
  await expect(connect('order-db')).rejects.toThrow(/TIDEMARK_CONNECTION_ORDER_DB/)
  await expect(connectTo(`sqlite:${join(newFolder(), 'none.db')}`, 'connection x')).rejects.toThrow(/there is no file/)
})
