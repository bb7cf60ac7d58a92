/** The history's database, SQLite or PostgreSQL. Every write holds its one lock, so no two processes decide at once. */
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { messageOf, UsageError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { connectTo, type SqlConnection, type SqlError } from '../../formats/sql/connection.js'
import { ConnectionPool } from '../steps/connection-pool.js'
import { migrate } from './migrations.js'
import type { Sql } from './sql.js'

export interface RunHistory {
  /** For reading. */
  readonly sql: Sql
  /** One transaction, under the lock. */
  locked<T>(work: (sql: Sql) => Promise<T>): Promise<T>
  close(): Promise<void>
}

/** "tidemark" in ASCII. */
const ADVISORY_LOCK = 0x746964656d61726bn

const READERS = 3

const SESSION = {
  // A process that freezes or is cut off in mid-transaction must let go of the lock well within the others' leases.
  postgres:
    "set idle_in_transaction_session_timeout = '10s'; set statement_timeout = '60s'; set default_transaction_isolation = 'read committed'",
  sqlite: 'pragma journal_mode = wal',
}

export async function openHistory(stateDir: string, url: string | undefined): Promise<RunHistory> {
  const location = url ?? `sqlite:${fileIn(stateDir)}`
  async function open(): Promise<SqlConnection> {
    const connection = await connectTo(location, 'the run history', { create: true })
    await prepare(connection).catch(async (error) => {
      await connection.close()
      throw error
    })
    return connection
  }
  // A page of the console asks several things at once. SQLite answers them one after another in any case.
  const [reader, writer] = [
    new ConnectionPool(location.startsWith('sqlite:') ? 1 : READERS, open),
    new ConnectionPool(1, open),
  ]
  const history: RunHistory = {
    sql(parts, ...values) {
      const read = (): Promise<Row[]> => reader.use((connection) => tagOf(connection)(parts, ...values))
      // The first try may find that the connection was lost while it lay idle, and then so were the others.
      return read().catch(() => reader.close().then(read))
    },
    locked: (work) =>
      writer.use((connection) =>
        connection.transaction(async () => {
          if (connection.dialect === 'postgres')
            await connection.execute(`select pg_advisory_xact_lock(${ADVISORY_LOCK})`)
          return work(tagOf(connection))
        }),
      ),
    close: async () => void (await Promise.all([reader.close(), writer.close()])),
  }
  await history.locked(migrate).catch(async (error) => {
    await history.close()
    throw error
  })
  return history
}

/** Of two processes that switch a new SQLite file to WAL together, one is refused without the usual wait. */
async function prepare(connection: SqlConnection): Promise<void> {
  if (connection.dialect === 'mysql') throw new UsageError('The run history is kept in SQLite or PostgreSQL.')
  for (const deadline = Date.now() + 10_000; ; await setTimeout(20)) {
    try {
      return await connection.execute(SESSION[connection.dialect])
    } catch (error) {
      if ((error as SqlError).code !== 'SQLITE_BUSY' || Date.now() > deadline) throw error
    }
  }
}

function fileIn(stateDir: string): string {
  try {
    // Logs and parameters are for the owner's eyes.
    mkdirSync(stateDir, { recursive: true, mode: 0o700 })
  } catch (error) {
    throw new UsageError(`Cannot make the state directory: ${messageOf(error)}. Give another --state-dir.`)
  }
  return join(stateDir, 'history.db')
}

function tagOf(connection: SqlConnection): Sql {
  return (parts, ...values) =>
    connection.query(
      parts.reduce((text, part, index) => `${text}$${index}${part}`),
      // A program may print NUL, and an error or a cut may hold half a character. SQL text can hold neither.
      values.map((value) => (typeof value === 'string' ? value.replace(/\0|\p{Surrogate}/gu, '\uFFFD') : value)),
    )
}
