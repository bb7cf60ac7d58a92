/** The places that rows come from and go to. Each is filled and read back by another program than ours. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import Database from 'libsql'
import mysql from 'mysql2/promise'
import pg from 'pg'
import { avro, csv, json, sqlQuery, sqlTable } from 'tidemark'
import { vi } from 'vitest'
import { Outbox } from '../../services/kafka/index.js'
import { uniqueName } from '../support/kafka.js'
import type { useKafka } from '../support/kafka-layer.js'
import type { MockRegistry } from '../support/registry-mock.js'
import { KINDS, peer, schemaOf } from './kinds.js'

export interface End {
  readonly format: unknown
  /** None for a database. */
  readonly binding?: string
}

export interface Sink extends End {
  /** A file for Python or DuckDB to read, or the rows. */
  written(): Promise<string | any[]>
}

export interface Place {
  /** Its values have their types with no schema of ours. */
  readonly isTyped?: boolean
  /** As a sink. */
  readonly needsSchema?: boolean
  source(folder: string, rows: any[]): Promise<End>
  /** `hasBytes` is false if the rows hold bytes as their text. */
  sink(folder: string, isTyped: boolean, hasBytes: boolean): Promise<Sink>
}

const NAMES = Object.keys(KINDS)
const SCHEMA = schemaOf(NAMES, 'type')

function written(folder: string, extension: string, rows: any[]): string {
  const path = join(folder, `in.${extension}`)
  peer({ write: [[path, SCHEMA, rows]] })
  return path
}

const format = csv({ guardFormulas: false })

export const file = (extension: string): Place => ({
  isTyped: extension === 'avro',
  needsSchema: extension === 'avro',
  source: async (folder, rows) => ({ format, binding: written(folder, extension, rows) }),
  async sink(folder) {
    const binding = join(folder, `${uniqueName()}.${extension}`)
    return { format, binding, written: async () => binding }
  },
})

export const sqlite: Place = {
  async source(folder, rows) {
    vi.stubEnv('TIDEMARK_CONNECTION_IN', `sqlite:${written(folder, 'db', rows)}`)
    return { format: sqlQuery({ connection: 'in', query: 'SELECT * FROM t' }) }
  },
  async sink(folder, isTyped) {
    const path = join(folder, `${uniqueName()}.db`)
    vi.stubEnv('TIDEMARK_CONNECTION_OUT', `sqlite:${path}`)
    if (!isTyped) new Database(path).exec(`CREATE TABLE t (${NAMES.map((name) => `"${name}"`)})`)
    return { format: sqlTable({ connection: 'out', table: 't' }), written: async () => path }
  },
}

/** The rest are text. */
const COLUMNS = {
  int: ['integer', 'int'],
  optional: ['integer', 'int'],
  long: ['bigint', 'bigint'],
  double: ['float8', 'double'],
  float: ['real', 'double'],
  decimal: ['numeric(30, 6)', 'decimal(30, 6)'],
  boolean: ['boolean', 'boolean'],
  bytes: ['bytea', 'blob'],
  day: ['date', 'date'],
  clock: ['time', 'time(6)'],
  millis: ['timestamptz', 'datetime(3)'],
  micros: ['timestamptz', 'datetime(6)'],
  ...Object.fromEntries(['list', 'map', 'inner', 'either'].map((name) => [name, ['jsonb', 'json']])),
}

/** Rows go in and come out as the server's own text. */
export function server(url: () => string, isMysql: boolean): Place {
  async function run(sql: string, values: unknown[] = []): Promise<any[]> {
    if (isMysql) {
      const client = await mysql.createConnection({
        uri: url(),
        dateStrings: true,
        jsonStrings: true,
        supportBigNumbers: true,
      })
      await client.query("SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES'")
      return client
        .execute(sql.replace(/\$\d+/g, '?'), values as any[])
        .then(([rows]) => rows as any[])
        .finally(() => client.end())
    }
    const client = new pg.Client({
      connectionString: url(),
      options: '-c timezone=UTC',
      types: { getTypeParser: (id) => (id === 17 ? pg.types.getTypeParser(id) : String) } as any,
    })
    await client.connect()
    return client
      .query(sql, values)
      .then(({ rows }) => rows)
      .finally(() => client.end())
  }
  const create = (table: string, hasBytes: boolean) =>
    run(
      `CREATE TABLE "${table}" (${NAMES.map((name) => `"${name}" ${((hasBytes || name !== 'bytes') && COLUMNS[name]?.[Number(isMysql)]) || 'text'}`)})`,
    )
  const cell = (name: string, value: any) => {
    if (name === 'bytes') return Buffer.from(value, 'base64')
    if (name === 'boolean') return value === 'true'
    if (isMysql && /^mi/.test(name)) return value.slice(0, -1)
    return typeof value === 'object' && value !== null
      ? JSON.stringify(value).replace(/(?<="cents":)"(.*?)"/, '$1')
      : value
  }
  const text = (name: string, value: any) => {
    if (value instanceof Buffer) return value.toString('base64')
    if (name === 'boolean') return String(value === 't' || value === 1)
    return /^mi/.test(name) ? value.replace(' ', 'T').replace(/\+00$/, '') : value === null ? null : String(value)
  }
  return {
    async source(_, rows) {
      const table = uniqueName()
      await create(table, true)
      const tuples = rows.map((_, row) => `(${NAMES.map((_, at) => `$${row * NAMES.length + at + 1}`)})`)
      await run(
        `INSERT INTO "${table}" VALUES ${tuples}`,
        rows.flatMap((row) => NAMES.map((name) => cell(name, row[name]))),
      )
      vi.stubEnv('TIDEMARK_CONNECTION_IN', url())
      return {
        format: sqlQuery({
          connection: 'in',
          query: isMysql ? `SELECT * FROM \`${table}\`` : `SELECT * FROM "${table}"`,
        }),
      }
    },
    async sink(_, isTyped, hasBytes) {
      const table = uniqueName()
      if (!isTyped) await create(table, hasBytes)
      vi.stubEnv('TIDEMARK_CONNECTION_OUT', url())
      const written = async () =>
        (await run(`SELECT * FROM "${table}"`)).map((row) =>
          Object.fromEntries(Object.entries(row).map(([name, value]) => [name, text(name, value)])),
        )
      return { format: sqlTable({ connection: 'out', table }), written }
    },
  }
}

/** Of Avro in Confluent's framing, or of JSON. */
export function topic(kafka: ReturnType<typeof useKafka>, registry: () => MockRegistry, isAvro: boolean): Place {
  return {
    isTyped: isAvro,
    needsSchema: isAvro,
    async source(folder, rows) {
      const [made, outbox] = [await kafka.topic(), new Outbox()]
      const header = Buffer.alloc(5)
      header.writeInt32BE(registry().add(`${made.name}-value`, SCHEMA), 1)
      for (const line of readFileSync(written(folder, isAvro ? 'hex' : 'jsonl', rows), 'utf8').split('\r\n'))
        outbox.partition(made, 0).add({ value: isAvro ? Buffer.concat([header, Buffer.from(line, 'hex')]) : line })
      await (await kafka.producer()).commit(outbox)
      return { format: isAvro ? avro() : json(), binding: `kafka:${made.name}` }
    },
    async sink(folder) {
      const made = await kafka.topic()
      const written = async () => {
        const values = (await kafka.read(made)).map(({ value }) => value as Buffer)
        const path = join(folder, `${made.name}.${isAvro ? 'hex' : 'jsonl'}`)
        const registered = async () =>
          (await (await fetch(`${registry().url}/schemas/ids/${values[0].readInt32BE(1)}`)).json()) as any
        writeFileSync(
          path,
          (isAvro ? [(await registered()).schema, ...values.map((value) => value.toString('hex', 5))] : values).join(
            '\n',
          ),
        )
        return path
      }
      return { format: isAvro ? avro() : json(), binding: `kafka:${made.name}`, written }
    },
  }
}
