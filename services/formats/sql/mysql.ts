/** MySQL and MariaDB. Statements are prepared, so values are bound, and numbers come back in binary, exactly. */
import { once } from 'node:events'
import mysql, { type ConnectionOptions, type ExecuteValues, type FieldPacket } from 'mysql2'
import type { ValueType } from '../../engine/types/value-type.js'
import { orNull, UNKNOWN } from '../../engine/types/value-type.js'
import { Decimal } from '../../engine/values/decimal.js'
import { exactInteger } from '../../engine/values/numeric.js'
import { parseJson } from '../json/parse.js'
import { formatFloat32 } from '../text/print.js'
import { type Driver, parameterText, parseCells, type RowBatch } from './driver.js'
import { mysqlAttempts } from './mysql-url.js'

const SETTINGS: ConnectionOptions = {
  connectTimeout: 10_000,
  enableKeepAlive: true,
  multipleStatements: true,
  maxPreparedStatements: 50,
  rowsAsArray: true,
  // The defaults would round longs, times and the numbers in JSON, and use the machine's zone.
  ...{ supportBigNumbers: true, bigNumberStrings: true, dateStrings: true, jsonStrings: true },
}
/** By default the server hangs up on a reader that pauses for a minute. */
const SESSION = "SET time_zone = '+00:00', net_write_timeout = 86400"
const BINARY_CHARSET = 63

type Reading = readonly [type: ValueType, parse?: (cell: never) => unknown]

/** As PostgreSQL spells it. */
const asTime = (text: string): string => text.replace(' ', 'T').replace(/(?:(\.\d*[1-9])0*|\.0*)$/, '$1')
const spelling = (spells: Extract<ValueType, { kind: 'text' }>['spells']): ValueType => ({ kind: 'text', spells })

function readingOf({ columnType, characterSet, extendedFormat }: FieldPacket): Reading {
  const { Types } = mysql
  if (columnType === Types.JSON || extendedFormat === 'json') return [{ kind: 'unknown', json: true }, parseJson]
  switch (columnType) {
    case Types.TINY:
    case Types.SHORT:
    case Types.INT24:
    case Types.LONG:
    case Types.YEAR:
      return [{ kind: 'integer' }]
    case Types.LONGLONG:
      return [{ kind: 'long' }, (text: string) => (text.length < 16 ? Number(text) : exactInteger(BigInt(text)))]
    case Types.BIT:
      return [{ kind: 'long' }, (bits: Buffer) => exactInteger(BigInt(`0x0${bits.toString('hex')}`))]
    case Types.FLOAT:
      return [{ kind: 'double' }, (float: number) => Number(formatFloat32(float))]
    case Types.DOUBLE:
      return [{ kind: 'double' }]
    case Types.NEWDECIMAL:
      return [{ kind: 'decimal' }, (text: string) => Decimal.from(text)]
    case Types.DATE:
      return [spelling({ kind: 'date' })]
    case Types.TIME:
      return [spelling({ kind: 'time', unit: 'micros' }), asTime]
    case Types.DATETIME:
      return [spelling({ kind: 'timestamp', unit: 'micros', local: true }), asTime]
    case Types.TIMESTAMP:
      return [spelling({ kind: 'timestamp', unit: 'micros' }), (text: string) => `${asTime(text)}Z`]
    case Types.NULL:
    case Types.GEOMETRY:
    case Types.VECTOR:
      return [UNKNOWN]
    default:
      return [{ kind: characterSet === BINARY_CHARSET ? 'bytes' : 'text' }]
  }
}

function batchOf(fields: readonly FieldPacket[], rows: unknown[][]): RowBatch {
  const readings = fields.map(readingOf)
  return {
    columns: fields.map(({ name }) => name),
    rows,
    types: readings.map(([type]) => orNull(type)),
    jsonScalars: parseCells(
      rows,
      readings.map(([, parse]) => parse),
    ),
  }
}

function bound(value: unknown): unknown {
  if (typeof value === 'boolean' || Number.isFinite(value)) return value
  if (typeof value === 'bigint' && BigInt.asIntN(64, value) === value) return mysql.TypedParameter.BIGINT(value)
  if (value instanceof Decimal) return mysql.TypedParameter.NEWDECIMAL(String(value))
  if (value instanceof Date) return value.toISOString().replace('T', ' ').replace('Z', '')
  return value instanceof Uint8Array ? Buffer.from(value) : parameterText(value)
}

/** Quotes and comments, in which nothing counts, and parameters. */
const TOKENS = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|(?:#|--\s)[^\n]*|\/\*.*?\*\/|(?<![\w$])\$\d+|\?/gs

/** The server has only `?`, so a parameter is bound once for each mention. */
function translated(sql: string, params: readonly unknown[]): [sql: string, values: ExecuteValues] {
  const values: unknown[] = []
  let count = 0
  const text = sql.replace(TOKENS, (token) => {
    if (!/^[$?]/.test(token)) return token
    const number = token === '?' ? count + 1 : Number(token.slice(1))
    count = Math.max(count, number)
    values.push(params[number - 1])
    return '?'
  })
  if (count !== params.length) throw new Error(`it takes ${count} parameters, and was given ${params.length}`)
  return [text, values.map(bound) as ExecuteValues]
}

export async function openMysql(url: string): Promise<Driver> {
  const [first, second] = mysqlAttempts(url)
  return connect(first).catch((error) =>
    second && error.code === 'HANDSHAKE_NO_SSL_SUPPORT' ? connect(second) : Promise.reject(error),
  )
}

async function connect(attempt: ConnectionOptions): Promise<Driver> {
  const client = mysql.createConnection({ ...attempt, ...SETTINGS })
  const promised = client.promise()
  // A statement that is being streamed is told of neither a lost connection nor a closed one.
  const ending = new AbortController()
  client.on('error', (error) => ending.abort(error))
  let isBusy = false
  const untilEnd = async <T>(work: () => Promise<T>): Promise<T> => {
    const { signal } = ending
    signal.throwIfAborted()
    const working = work()
    const done = new AbortController()
    const ended = once(signal, 'abort', done).then(() => Promise.reject(signal.reason))
    isBusy = true
    try {
      return await Promise.race([working, ended])
    } finally {
      isBusy = false
      done.abort()
    }
  }
  /** Only another connection can stop a statement. */
  const interrupt = async (): Promise<void> => {
    const other = mysql.createConnection({ ...attempt, ...SETTINGS }).on('error', () => {})
    await other
      .promise()
      .query(`KILL QUERY ${client.threadId}`)
      .finally(() => other.end())
  }
  try {
    await untilEnd(() => promised.query(SESSION))
  } catch (error) {
    client.destroy()
    throw error
  }
  return {
    dialect: 'mysql',
    async query(sql, params) {
      const [rows, fields] = await untilEnd(() => promised.execute(...translated(sql, params)))
      // A procedure gives a list of results.
      if (Array.isArray(fields?.[0])) return batchOf(fields[0], (rows as unknown as unknown[][][])[0])
      return fields ? batchOf(fields, rows as unknown[][]) : { columns: [], rows: [] }
    },
    async execute(script) {
      await untilEnd(() => promised.query(script))
    },
    async *batches(sql, params, size) {
      ending.signal.throwIfAborted()
      let fields: FieldPacket[] | undefined
      let isOver = false
      const command = client.execute(...translated(sql, params))
      command.on('fields', (given: FieldPacket[]) => (fields ??= given)).on('end', () => (isOver = true))
      // What is left of a query that is given up goes nowhere.
      command.on('error', () => (isOver = true))
      const stream = command.stream({ highWaterMark: size })
      const source = stream[Symbol.asyncIterator]()
      const next = async (): Promise<unknown[][]> => {
        const rows: unknown[][] = []
        while (rows.length < size) {
          const { done, value } = await source.next()
          if (done) break
          if (Array.isArray(value)) rows.push(value)
        }
        return rows
      }
      try {
        for (let more = true; more; ) {
          const rows = await untilEnd(next)
          if (fields === undefined) throw new Error('it is not a query: it gives no columns')
          more = rows.length === size
          yield batchOf(fields, rows)
        }
      } finally {
        stream.destroy()
        if (!isOver && !ending.signal.aborted) await interrupt()
      }
    },
    async close() {
      if (ending.signal.aborted) return
      const wasBusy = isBusy
      ending.abort(new Error('the connection is closed'))
      if (wasBusy) await interrupt().finally(() => client.destroy())
      else client.end()
    },
  }
}
