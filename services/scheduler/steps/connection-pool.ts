import { type SqlConnection, SqlError } from '../../formats/sql/connection.js'

/** Lends up to `size` connections. They are opened when needed, so one that a database restart broke is replaced. */
export class ConnectionPool {
  readonly #idle: SqlConnection[] = []
  readonly #waiting: (() => void)[] = []
  #lent = 0

  constructor(
    private readonly size: number,
    private readonly open: () => Promise<SqlConnection>,
  ) {}

  async use<T>(work: (connection: SqlConnection) => Promise<T>): Promise<T> {
    if (this.#lent === this.size) await new Promise<void>((turn) => this.#waiting.push(turn))
    else this.#lent++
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
      const next = this.#waiting.shift()
      if (next) next()
      else this.#lent--
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#idle.splice(0).map((connection) => connection.close()))
  }
}
