/** The connections that one run's steps use: by name, or as `sqlite:PATH`, which holds no secret. */
import { randomUUID } from 'node:crypto'
import { open, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { deserialize, serialize } from 'node:v8'
import { UsageError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { connect, connectTo, type SqlConnection } from '../../formats/sql/connection.js'
import type { RowBatch } from '../../formats/sql/driver.js'
import { onAbort } from '../time/clock.js'
import { ConnectionPool } from './connection-pool.js'

const CONNECTIONS_EACH = 8

function openConnection(name: string, create: boolean): Promise<SqlConnection> {
  if (name.startsWith('sqlite:')) return connectTo(name, name, { create })
  if (!name.includes(':')) return connect(name)
  throw new UsageError('A connection is a name or sqlite:PATH. Put any other URL in TIDEMARK_CONNECTION_<NAME>.')
}

export class Databases {
  readonly #pools = new Map<string, ConnectionPool>()

  query<R>(name: string, sql: string, values: readonly unknown[]): Promise<R[]> {
    const pool = this.#pools.get(name) ?? new ConnectionPool(CONNECTIONS_EACH, () => openConnection(name, true))
    this.#pools.set(name, pool)
    return pool.use((connection) => connection.query<R>(sql, values))
  }

  stream(name: string, sql: string, values: readonly unknown[], signal: AbortSignal): AsyncGenerator<Row[]> {
    return reading(name, signal, (connection) => {
      const batches = connection.stream(sql, values)
      return connection.dialect === 'sqlite' ? readAhead(batches) : batches
    })
  }

  /** With each row's values in the order of the columns. */
  batches(name: string, sql: string, values: readonly unknown[], signal: AbortSignal): AsyncGenerator<RowBatch> {
    return reading(name, signal, (connection) => connection.batches(sql, values))
  }

  async close(): Promise<void> {
    await Promise.all([...this.#pools.values()].map((pool) => pool.close()))
  }
}

async function* reading<T>(
  name: string,
  signal: AbortSignal,
  read: (connection: SqlConnection) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const connection = await openConnection(name, false)
  // Closing is what ends the wait for a slow query.
  const stopListening = onAbort(signal, () => void connection.close())
  try {
    yield* read(connection)
  } finally {
    stopListening()
    await connection.close()
  }
}

/** A SQLite query that is being read locks writers out, the step's own among them. So its rows go to a file first. */
async function* readAhead(batches: AsyncIterable<Row[]>): AsyncGenerator<Row[]> {
  const path = join(tmpdir(), `tidemark-${randomUUID()}`)
  const file = await open(path, 'wx+', 0o600)
  try {
    // With no name it goes when it is closed, however that happens.
    await rm(path)
    const sizes: number[] = []
    for await (const batch of batches) {
      const bytes = serialize(batch)
      await file.appendFile(bytes)
      sizes.push(bytes.length)
    }
    let position = 0
    for (const size of sizes) {
      yield deserialize((await file.read(Buffer.allocUnsafe(size), 0, size, position)).buffer)
      position += size
    }
  } finally {
    await file.close()
  }
}
