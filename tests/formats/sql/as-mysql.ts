/** What MariaDB and MySQL must both do. */
import { setTimeout as sleep } from 'node:timers/promises'
import { Decimal, sqlQuery, sqlTable } from 'tidemark'
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest'
import { connect, connectTo, type SqlConnection } from '../../../services/formats/sql/connection.js'
import { queryWithin } from '../../../services/scheduler/steps/key-ranges.js'
import { type Mysql, startMysql } from '../../support/mysql.js'
import { read, write } from '../files/support.js'
import { behavesAlike, UP_TO } from './alike.js'

export function behavesAsMysql(mysqld?: () => Promise<string>): void {
  let server: Mysql
  let db: SqlConnection
  beforeAll(async () => {
    server = await startMysql(await mysqld?.())
    vi.stubEnv('TIDEMARK_CONNECTION_MY', server.url)
    db = await connect('my')
    await db.execute(`CREATE TABLE kinds (id bigint unsigned, d decimal(30, 3), f float, wall datetime(6), at timestamp(3) NULL, day date,
      clock time(6), ok boolean, bits bit(9), doc json, raw varbinary(4), note varchar(3), whole datetime)`)
  })
  afterAll(async () => {
    await db?.close()
    await server?.stop()
  })
  describe('as any database', () => behavesAlike('my'))
  const into = (table: string, rows) =>
    write(undefined, rows, { format: sqlTable({ connection: 'my', table, ifExists: 'replace' }) })

  test('values with no schema are exact, both ways', async () => {
    const row = {
      ...{ id: 2n ** 64n - 1n, d: Decimal.from('123456789012345678901234.840'), f: 0.1234567 },
      ...{
        wall: '2024-03-04T13:30:00.000012',
        at: '2024-03-04T13:30:00.12Z',
        day: '2024-03-04',
        clock: '01:02:03.004',
      },
      ...{
        ok: 1,
        bits: 257,
        doc: { a: 9007199254740993n },
        raw: Buffer.of(255, 0),
        note: '😀é',
        whole: '2024-03-10T00:00:00',
      },
    }
    await into('kinds', [{ ...row, at: '2024-03-04T15:30:00.120+02:00', ok: 'true' }])
    expect(
      (await read(undefined, { format: sqlQuery({ connection: 'my', query: 'SELECT * FROM kinds' }) })).rows,
    ).toEqual([row])
    expect(
      await db.query('SELECT UNIX_TIMESTAMP(at) AS s FROM kinds WHERE at = $1 LIMIT $2', [new Date(row.at), 1]),
    ).toEqual([{ s: Decimal.from('1709559000.120') }])
  })

  test.each([
    [{ id: 1.5 }, /column id: 1.5 would be rounded/],
    [{ id: '1.5' }, /column id: 1.5 would be rounded/],
    [{ id: -1 }, /row 1: Out of range value for column 'id'/],
    [{ d: '1.2345' }, /column d: 1.2345 would be rounded by its type, decimal/],
    [{ f: 16777217 }, /column f: 16777217 would be rounded by its type, float/],
    [{ f: '16777217' }, /column f: 16777217 would be rounded/],
    [{ f: Decimal.from('1234567.89') }, /column f: 1234567.89 would be rounded/],
    [{ f: Number.NaN }, /row 1/],
    [{ whole: '2024-01-01T10:00:00.5Z' }, /column whole: .* would be rounded by its type, datetime/],
    [{ whole: 20240101 }, /column whole: 20240101 is a number/],
    [{ wall: '2024-01-01T10:00:00+02:00' }, /would lose its offset/],
    [{ day: '03/04/2024' }, /the day or the month first/],
    [{ note: 'four' }, /row 1: Data too long for column 'note'/],
    [{ doc: '{' }, /JSON|CONSTRAINT/],
  ])('%j is refused by a column that would change it', async (row, message) => {
    await expect(into('kinds', [row])).rejects.toThrow(message)
  })

  test('a float takes what it gives back, and rounds only a fraction of a double', async () => {
    await db.execute('CREATE TABLE floats (f float, scaled float(20, 2))')
    await into(
      'floats',
      [16777216, '1e10', '1234.56', 1 / 3].map((f) => ({ f, scaled: null })),
    )
    expect((await db.query<any>('SELECT f + 0e0 AS f FROM floats')).map(({ f }) => f)).toEqual(
      [16777216, 1e10, 1234.56, 1 / 3].map(Math.fround),
    )
    await expect(into('floats', [{ scaled: 16777217 }])).rejects.toThrow('rounded by its type, float(20,2)')
  })

  test('a table that cannot undo a failed run is refused', async () => {
    await db.execute('CREATE TABLE old (n int) ENGINE = MyISAM')
    await expect(into('old', [])).rejects.toThrow(/engine MyISAM, which cannot undo/)
  })

  test('a query resumes after a key, which may be a time', async () => {
    await db.execute(
      "CREATE TABLE steps (at timestamp(3) NULL); INSERT INTO steps VALUES ('2024-01-02'), ('2024-01-01 00:00:00.5'), ('2024-01-01')",
    )
    const after = '2024-01-01T00:00:00.5Z'
    expect(await db.query(...queryWithin('SELECT * FROM steps;', [], 'at', { after, firstRow: 1 }, 'mysql'))).toEqual([
      { at: '2024-01-02T00:00:00Z' },
    ])
  })

  test('a connection that is lost or closed in mid-query is an error, not the end of the rows', async () => {
    const reader = await connect('my')
    const [{ id }] = await reader.query('SELECT CONNECTION_ID() AS id')
    const stream = reader.stream(`SELECT a.i FROM (${UP_TO}) a, (${UP_TO}) b, (${UP_TO}) c`, [900])
    await stream.next()
    await db.execute(`KILL ${id}`)
    const rest = async () => {
      for await (const _ of stream);
    }
    await expect(rest()).rejects.toThrow(/connection my/)
    await expect(reader.query('SELECT 1')).rejects.toThrow(/connection my/)
    const sleeper = await connect('my')
    const sleeping = expect(sleeper.stream('SELECT SLEEP(600)').next()).rejects.toThrow(/closed/)
    const asleep = async () => (await db.query('SHOW PROCESSLIST')).some(({ State }) => State === 'User sleep')
    while (!(await asleep())) await sleep(10)
    await Promise.all([sleeper.close(), reader.close(), sleeping])
    await expect.poll(asleep, { timeout: 30_000 }).toBe(false)
  })

  test('TLS is used as the URL asks, and no message shows the password', async () => {
    const cipher = async (options: string) => {
      const connection = await connectTo(server.url + options, 'connection x')
      const [{ Value }] = await connection.query("SHOW STATUS LIKE 'Ssl_cipher'")
      await connection.close()
      return Value
    }
    expect(await cipher('?ssl-mode=DISABLED')).toBe('')
    expect(Boolean(await cipher(''))).toBe(mysqld !== undefined)
    await expect(cipher('?ssl=true')).rejects.toThrow(/takes only the options/)
    if (mysqld) {
      expect(await cipher(`?ssl-ca=${server.authority}`)).toMatch(/AES|CHACHA/)
      const named = `${server.url.replace('127.0.0.1', 'localhost')}?ssl-mode=VERIFY_IDENTITY&ssl-ca=${server.authority}`
      await expect(connectTo(named, 'connection x')).rejects.toThrow(/does not match/)
    } else await expect(cipher('?ssl-mode=REQUIRED')).rejects.toThrow(/does not support secure/)
    const error = await connectTo(server.url.replace('root@', 'root:hunter2@'), 'connection x').catch(
      (thrown) => thrown,
    )
    expect(error.message).toMatch(/connection x: Access denied/)
    expect(`${error.stack} ${JSON.stringify(error)}`).not.toMatch(/hunter2/)
  })
}
