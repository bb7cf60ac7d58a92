import { join } from 'node:path'
import { Decimal, sqlQuery, sqlTable } from 'tidemark'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { connect, connectTo } from '../../../services/formats/sql/connection.js'
import { MARIADB } from '../../support/mysql.js'
import { POSTGRES, type Postgres, startPostgres } from '../../support/postgres.js'
import { describeWith } from '../../support/programs.js'
import { fileWith, newFolder, read, write } from '../files/support.js'
import { behavesAlike, UP_TO } from './alike.js'
import { behavesAsMysql } from './as-mysql.js'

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

  test('COPY names the row that it refuses, and goes by views, policies and identities', async () => {
    const db = await connect('pg')
    await db.execute(`CREATE TABLE base (id int GENERATED ALWAYS AS IDENTITY, n int, note text); CREATE TABLE plain (n int, note text);
      CREATE VIEW front AS SELECT n, note FROM plain`)
    const into = (table, rows) =>
      write(undefined, rows, { format: sqlTable({ connection: 'pg', table, ifExists: 'append' }) })
    const notes = ['\\.', '\\N', 'a\tb\r\n\\', '', null].map((note, n) => ({ n, note }))
    for (const table of ['front', 'base']) {
      await into(table, notes)
      expect(await db.query(`SELECT n, note FROM ${table}`)).toEqual(notes)
    }
    await expect(into('base', [{ id: 7 }])).rejects.toThrow(/non-DEFAULT value/)
    const many = Array.from({ length: 120_000 }, (_, n) => ({ n: n === 110_000 ? 'x' : n }))
    await expect(into('plain', many)).rejects.toThrow(
      /plain on connection pg, row 110001, column n: invalid input syntax/,
    )
    await db.close()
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

describeWith(MARIADB, 'MariaDB', () => behavesAsMysql())
