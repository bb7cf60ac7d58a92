import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { TextDecoder } from 'node:util'
import Database from 'libsql'
import { BadValueError } from '../../engine/diagnostics/errors.js'
import { exactInteger } from '../../engine/values/numeric.js'
import { type Driver, parameterText } from './driver.js'

const BUSY_TIMEOUT_MS = 10_000
const CACHED_STATEMENTS = 100

/** Quotes and comments, in which nothing counts; parameters; and any other character that is not a space. */
const TOKENS = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[\s\S]*?\*\/|[$?]\d+|\w[\w$]*|\S/g

/**
 * libsql numbers `$2` and `$1` in the order that it meets them, makes a missing parameter null, and ignores a second
 * statement. This gives the statement with `?2` and `?1`, and the count of its parameters.
 */
function translated(sql: string): { text: string; count: number } {
  let count = 0
  let ended = false
  const text = sql.replace(TOKENS, (token) => {
    if (token.startsWith('--') || token.startsWith('/*')) return token
    if (ended && token !== ';') throw new Error('only one statement can be run at a time')
    ended ||= token === ';' && !/^\s*create\s+(?:temp\w*\s+)?trigger/i.test(sql)
    if (/^[:@$]$/.test(token)) throw new Error('parameters are written $1, $2 and so on')
    if (!/^[$?]/.test(token)) return token
    count = token === '?' ? count + 1 : Math.max(count, Number(token.slice(1)))
    return `?${token.slice(1)}`
  })
  return { text, count }
}

/** libsql binds every number as a float, and aborts the process on a boolean. */
function bound(value: unknown): unknown {
  if (typeof value === 'boolean' || (Number.isSafeInteger(value) && !Object.is(value, -0)))
    return BigInt(value as number)
  if (typeof value === 'number' && !Number.isNaN(value)) return value
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return value
  return value instanceof Uint8Array ? Buffer.from(value) : parameterText(value)
}

function exact(row: unknown): unknown[] {
  return (row as unknown[]).map((value) =>
    typeof value === 'bigint' ? exactInteger(value) : value instanceof ArrayBuffer ? Buffer.from(value) : value,
  )
}

/**
 * libsql cuts text at a NUL, and aborts the process on text that is not UTF-8. So a query gives its text as bytes, and to tell
 * them apart, its blobs as hexadecimal text. The OFFSET keeps SQLite from working a column out once for each mention.
 */
function withTextAsBytes(query: string, width: number): string {
  const names = Array.from({ length: width }, (_, at) => `c${at}`)
  const cells = names.map(
    (name) =>
      `CASE typeof(${name}) WHEN 'text' THEN CAST(${name} AS BLOB) WHEN 'blob' THEN hex(${name}) ELSE ${name} END`,
  )
  const alone = query.replace(TOKENS, (token) => (token === ';' ? '' : token))
  return `WITH "tidemark rows"(${names}) AS (SELECT * FROM (${alone}\n) LIMIT -1 OFFSET 0) SELECT ${cells} FROM "tidemark rows"`
}

function unswapped(row: unknown, decoder: TextDecoder): unknown[] {
  return exact(row).map((value) => {
    if (typeof value === 'string') return Buffer.from(value, 'hex')
    try {
      return value instanceof Uint8Array ? decoder.decode(value) : value
    } catch {
      return new BadValueError(
        `is text that is not valid ${decoder.encoding}. To read its bytes, select CAST(x AS BLOB)`,
      )
    }
  })
}

interface Prepared {
  /** Makes the values of one of the statement's rows. */
  readonly valuesOf: (row: unknown) => unknown[]
  readonly statement: Database.Statement<unknown[]>
  readonly columns: readonly string[]
  readonly count: number
}

export function openSqlite(path: string, create: boolean): Driver {
  if (!create && !existsSync(path)) throw new Error(`there is no file ${path}`)
  // An absolute path is never taken for the address of a server.
  const database = new Database(resolve(path))
  database.defaultSafeIntegers(true)
  database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`)
  // A statement's memory is freed only when the garbage collector gets to it, so those that only write are reused.
  const writers = new Map<string, Prepared>()
  const mustBeOpen = (): void => {
    if (!database.open) throw new Error('the connection is closed')
  }

  const asQuery = (text: string, columns: readonly string[], count: number): Prepared | undefined => {
    const [[encoding]] = database.prepare('PRAGMA encoding').raw().all() as string[][]
    const decoder = new TextDecoder(encoding, { fatal: true, ignoreBOM: true })
    try {
      const statement = database.prepare(withTextAsBytes(text, columns.length))
      return { statement, count, columns, valuesOf: (row) => unswapped(row, decoder) }
    } catch {
      // A PRAGMA, or a statement with RETURNING, cannot be a subquery.
      return undefined
    }
  }
  const prepare = (sql: string, params: readonly unknown[]): Prepared => {
    mustBeOpen()
    let prepared = writers.get(sql)
    if (!prepared) {
      const { text, count } = translated(sql)
      const statement = database.prepare(text)
      const columns = statement.columns().map(({ name }) => name)
      prepared = (columns.length > 0 && asQuery(text, columns, count)) || { statement, count, columns, valuesOf: exact }
      if (writers.size === CACHED_STATEMENTS) writers.clear()
      if (prepared.columns.length === 0) writers.set(sql, prepared)
    }
    if (prepared.count === params.length) return prepared
    throw new Error(`it takes ${prepared.count} parameters, and was given ${params.length}`)
  }

  return {
    dialect: 'sqlite',
    async query(sql, params) {
      const { statement, columns, valuesOf } = prepare(sql, params)
      if (columns.length > 0) return { columns, rows: statement.raw().all(params.map(bound)).map(valuesOf) }
      statement.run(params.map(bound))
      return { columns, rows: [] }
    },
    async execute(script) {
      mustBeOpen()
      database.exec(script)
    },
    async *batches(sql, params, size) {
      const { statement, columns, valuesOf } = prepare(sql, params)
      if (columns.length === 0) throw new Error('it is not a query: it gives no columns')
      const values = params.map(bound)
      let rows: unknown[][] = []
      let read = 0
      let suspended = false
      try {
        for (const row of statement.raw().iterate(values)) {
          rows.push(valuesOf(row))
          if (++read % size !== 0) continue
          suspended = true
          yield { columns, rows }
          await nextTurn()
          mustBeOpen()
          suspended = false
          rows = []
        }
      } finally {
        // Only `get` resets a statement. One that is left half read would keep the file locked.
        if (suspended) statement.get(values)
      }
      if (rows.length > 0 || read === 0) yield { columns, rows }
    },
    async close() {
      if (!database.open) return
      // The file stays open until its statements are collected, and a transaction's locks would stay with it.
      if (database.inTransaction) database.exec('ROLLBACK')
      database.close()
    },
  }
}
