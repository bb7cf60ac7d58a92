import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import Database from 'libsql'
import { type Driver, exactInteger, parameterText } from './driver.js'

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
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return BigInt(value as number)
  if (typeof value === 'number' && !Number.isNaN(value)) return value
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return value
  return value instanceof Uint8Array ? Buffer.from(value) : parameterText(value)
}

function exact(row: unknown): unknown[] {
  return (row as unknown[]).map((value) =>
    typeof value === 'bigint' ? exactInteger(value) : value instanceof ArrayBuffer ? Buffer.from(value) : value,
  )
}

interface Prepared {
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

  const prepare = (sql: string, params: readonly unknown[]): Prepared => {
    mustBeOpen()
    let prepared = writers.get(sql)
    if (!prepared) {
      const { text, count } = translated(sql)
      const statement = database.prepare(text)
      prepared = { statement, count, columns: statement.columns().map(({ name }) => name) }
      if (writers.size === CACHED_STATEMENTS) writers.clear()
      if (prepared.columns.length === 0) writers.set(sql, prepared)
    }
    if (prepared.count === params.length) return prepared
    throw new Error(`it takes ${prepared.count} parameters, and was given ${params.length}`)
  }

  return {
    dialect: 'sqlite',
    async query(sql, params) {
      const { statement, columns } = prepare(sql, params)
      if (columns.length > 0) return { columns, rows: statement.raw().all(params.map(bound)).map(exact) }
      statement.run(params.map(bound))
      return { columns, rows: [] }
    },
    async execute(script) {
      mustBeOpen()
      database.exec(script)
    },
    async *batches(sql, params, size) {
      const { statement, columns } = prepare(sql, params)
      if (columns.length === 0) throw new Error('it is not a query: it gives no columns')
      const values = params.map(bound)
      let rows: unknown[][] = []
      let read = 0
      let suspended = false
      try {
        for (const row of statement.raw().iterate(values)) {
          rows.push(exact(row))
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
