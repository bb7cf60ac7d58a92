import { Semaphore } from '../../engine/concurrency/semaphore.js'
import { type SqlConnection, SqlError } from '../../formats/sql/connection.js'

/** Lends up to `size` connections. They are opened when needed, so one that a database restart broke is replaced. */
export class ConnectionPool {
  readonly #idle: SqlConnection[] = []
  readonly #lent: Semaphore

  constructor(
    size: number,
    private readonly open: () => Promise<SqlConnection>,
  ) {
    this.#lent = new Semaphore(size)
  }

  use<T>(work: (connection: SqlConnection) => Promise<T>): Promise<T> {
    return this.#lent.run(() => this.#lend(work))
  }

  async #lend<T>(work: (connection: SqlConnection) => Promise<T>): Promise<T> {
    let connection: SqlConnection | undefined
    try {
      connection = this.#idle.pop() ?? (await this.open())
      return await work(connection)
    } catch (error) {
      if (error instanceof SqlError) {
        await connection?.close()
        connection = undefined
      }
      throw error
    } finally {
      if (connection) this.#idle.push(connection)
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map((connection) => connection.close()))
  }
}
