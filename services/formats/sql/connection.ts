/**
 * Named connections to PostgreSQL, MySQL, MariaDB and SQLite, which behave alike. Parameters are `$1`, `$2` and so on, and are bound.
 * Values are exact: an integer is a number, or a bigint beyond 2^53; a `numeric` is a Decimal; a time is ISO 8601 text.
 */
import { BadValueError, messageOf, TidemarkError, UsageError } from '../../engine/diagnostics/errors.js'
import type { Row } from '../../engine/records/schema.js'
import { setEntry, within } from '../avro/value-checks.js'
import { secretFrom } from '../secrets.js'
import type { Dialect, Driver, RowBatch } from './driver.js'

/** The database refused a statement, or could not be reached. */
export class SqlError extends TidemarkError {
  override name = 'SqlError'

  constructor(
    message: string,
    /** The driver's: `23505`, `SQLITE_BUSY`, `ECONNREFUSED`. */
    readonly code: string | undefined,
    /** PostgreSQL's context, such as the line of a `COPY`. It may hold a value. */
    readonly where?: string,
  ) {
    super(message)
  }
}

export function variableOf(name: string): string {
  return `TIDEMARK_CONNECTION_${name.toUpperCase().replace(/[^A-Z\d]/g, '_')}`
}

/** From the connection's variable, or the file that it names with `_FILE` added. It is a secret: never log it. */
export function connectionUrl(name: string): string | undefined {
  return secretFrom(variableOf(name))
}

function sqlitePathIn(url: string): string | undefined {
  return /^sqlite:(?:\/\/)?(.+)$/s.exec(url)?.[1]
}

/** The files that hold a connection's data, if it is SQLite's. Committed rows may be in the log alone. */
export function filesOf(name: string): string[] {
  const path = sqlitePathIn(connectionUrl(name) ?? '')
  return path === undefined ? [] : ['', '-wal', '-shm', '-journal'].map((suffix) => path + suffix)
}

export interface SqlConnectOptions {
  /** Makes a SQLite file that is missing. */
  readonly create?: boolean
}

export async function connect(name: string, options: SqlConnectOptions = {}): Promise<SqlConnection> {
  const url = connectionUrl(name)
  if (url !== undefined) return connectTo(url, `connection ${name}`, options)
  throw new UsageError(
    `The connection ${name} is not set. Put a URL such as postgres://user:password@host/database, mysql://… or sqlite:data.db in ${variableOf(name)}, or in a file that ${variableOf(name)}_FILE names.`,
  )
}

export function dialectOf(url: string): Dialect | undefined {
  if (sqlitePathIn(url) !== undefined) return 'sqlite'
  return /^postgres(?:ql)?:\/\//.test(url) ? 'postgres' : /^(?:mysql|mariadb):\/\//.test(url) ? 'mysql' : undefined
}

const OPENERS: Readonly<Record<Dialect, (url: string, create: boolean) => Promise<Driver>>> = {
  postgres: async (url) => (await import('./postgres.js')).openPostgres(url),
  mysql: async (url) => (await import('./mysql.js')).openMysql(url),
  sqlite: async (url, create) => (await import('./sqlite.js')).openSqlite(sqlitePathIn(url) as string, create),
}

/** `label` stands for the URL in messages. */
export async function connectTo(
  url: string,
  label: string,
  { create = false }: SqlConnectOptions = {},
): Promise<SqlConnection> {
  const dialect = dialectOf(url)
  if (dialect === undefined || (dialect !== 'sqlite' && !isWellFormed(url))) {
    throw new UsageError(
      `The URL of ${label} must be postgres://user:password@host/database, or the same with mysql or mariadb, with any special character in the password percent-encoded, or sqlite:PATH.`,
    )
  }
  try {
    return new SqlConnection(await OPENERS[dialect](url, create), label)
  } catch (error) {
    throw failure(`Cannot open ${label}`, error)
  }
}

/** After a bare `/`, `?` or `#` in a password, the rest of it would be taken for a host or a database, and be shown. */
function isWellFormed(url: string): boolean {
  const [, authority, path] = /^\w+:\/\/([^/?#]*)([^?]*)/.exec(url) ?? []
  return !path.includes('@') && URL.canParse(`postgres://${authority.replace(/@$/, '@host')}`)
}

function failure(what: string, error: unknown): TidemarkError {
  if (error instanceof TidemarkError) return error
  const { code, where } = error as { code?: string; where?: string }
  return new SqlError(`${what}: ${messageOf(error) || code}`, code, where)
}

export function quoteIdentifier(name: string, dialect?: Dialect): string {
  if (name === '' || name.includes('\0'))
    throw new UsageError(`${JSON.stringify(name)} cannot name a table or a column.`)
  const quote = dialect === 'mysql' ? '`' : '"'
  return quote + name.replaceAll(quote, quote + quote) + quote
}

/** `table` or `schema.table`. */
export function quoteTable(name: string, dialect?: Dialect): string {
  return name
    .split('.')
    .map((part) => quoteIdentifier(part, dialect))
    .join('.')
}

export function rowsOf({ columns, rows }: RowBatch): Row[] {
  const repeated = columns.find((name, index) => columns.indexOf(name) !== index)
  if (repeated !== undefined)
    throw new TidemarkError(`The query gives two columns named ${repeated}. Rename one with AS.`)
  return rows.map((values) => {
    const unreadable = values.findIndex((value) => value instanceof BadValueError)
    if (unreadable >= 0) throw within(columns[unreadable], values[unreadable])
    const row: Row = {}
    for (let index = 0; index < columns.length; index++) setEntry(row, columns[index], values[index])
    return row
  })
}

/** One session. It runs one statement, stream or transaction at a time: open another for work that overlaps. */
export class SqlConnection {
  readonly dialect: Dialect
  private streaming = false

  constructor(
    private readonly driver: Driver,
    private readonly label: string,
  ) {
    this.dialect = driver.dialect
  }

  /** One statement, and all its rows. */
  async query<Result = Row>(sql: string, params: readonly unknown[] = []): Promise<Result[]> {
    return rowsOf(await this.attempt(() => this.driver.query(sql, params))) as Result[]
  }

  /** Any number of statements, with no parameters. */
  async execute(script: string): Promise<void> {
    await this.attempt(() => this.driver.execute(script))
  }

  /** PostgreSQL's `COPY … FROM STDIN`, with all of its input. */
  async copy(statement: string, text: string): Promise<void> {
    await this.attempt(() => (this.driver as Required<Driver>).copy(statement, text))
  }

  /** A query's rows, `size` at a time and never none, in flat memory. Leaving the loop ends the query. */
  async *stream<Result = Row>(sql: string, params: readonly unknown[] = [], size = 1000): AsyncGenerator<Result[]> {
    for await (const batch of this.batches(sql, params, size))
      if (batch.rows.length > 0) yield rowsOf(batch) as Result[]
  }

  /** As `stream`, but by position, and with at least one batch, so that the columns are known even with no rows. */
  async *batches(sql: string, params: readonly unknown[] = [], size = 1000): AsyncGenerator<RowBatch> {
    this.mustBeIdle()
    this.streaming = true
    try {
      yield* this.driver.batches(sql, params, size)
    } catch (error) {
      throw this.refusal(error)
    } finally {
      this.streaming = false
    }
  }

  /** Starts a transaction that `COMMIT` ends, and closing undoes. On SQLite it takes the write lock at once. */
  begin(): Promise<void> {
    return this.execute(this.dialect === 'sqlite' ? 'BEGIN IMMEDIATE' : 'BEGIN')
  }

  /** Commits if `work` succeeds, and rolls back if it throws. */
  async transaction<Result>(work: (connection: SqlConnection) => Promise<Result>): Promise<Result> {
    await this.begin()
    try {
      const result = await work(this)
      await this.execute('COMMIT')
      return result
    } catch (error) {
      // If this fails too, the database has already ended the transaction.
      await this.execute('ROLLBACK').catch(() => {})
      throw error
    }
  }

  /** On a server, this also fails a statement that is being waited for. It does not throw. */
  close(): Promise<void> {
    return this.driver.close().catch(() => {})
  }

  private mustBeIdle(): void {
    if (this.streaming)
      throw new TidemarkError(`A query is still being read on ${this.label}. Open another connection.`)
  }

  private async attempt<Result>(work: () => Promise<Result>): Promise<Result> {
    this.mustBeIdle()
    try {
      return await work()
    } catch (error) {
      throw this.refusal(error)
    }
  }

  private refusal(error: unknown): TidemarkError {
    return failure(`A statement failed on ${this.label}`, error)
  }
}
