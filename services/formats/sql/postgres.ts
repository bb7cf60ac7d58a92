import { pipeline } from 'node:stream/promises'
import pg from 'pg'
import Cursor from 'pg-cursor'
import type { ValueType } from '../../engine/types/value-type.js'
import { orNull, UNKNOWN } from '../../engine/types/value-type.js'
import { Decimal } from '../../engine/values/decimal.js'
import { exactInteger } from '../../engine/values/numeric.js'
import { parseJson } from '../json/parse.js'
import { type Driver, parameterText, parseCells, type RowBatch } from './driver.js'
import { type Attempt, attemptsFor, refusesWay } from './postgres-tls.js'

type Parse = (text: string) => unknown

const CONNECT_TIMEOUT_MS = 10_000
const TEXT_ARRAY = 1009

const pgParser = pg.types.getTypeParser as (oid: number) => Parse
const asText: Parse = (text) => text
const asTime: Parse = (text) => text.replace(/^(\d{4}-\d\d-\d\d) /, '$1T').replace(/\+00$/, 'Z')

/** By the ids of a type and of its array. pg's own would round longs, decimals and times, or use the machine's zone. */
const SCALARS: readonly (readonly [id: number, arrayId: number, parse: Parse])[] = [
  [16, 1000, (text) => text === 't'],
  [17, 1001, pgParser(17)],
  [20, 1016, (text) => (text.length < 16 ? Number(text) : exactInteger(BigInt(text)))],
  [21, 1005, Number],
  [23, 1007, Number],
  [700, 1021, Number],
  [701, 1022, Number],
  [1700, 1231, (text) => (/\d/.test(text) ? Decimal.from(text) : Number(text))],
  [1114, 1115, asTime],
  [1184, 1185, asTime],
  [114, 199, parseJson],
  [3802, 3807, parseJson],
  [25, TEXT_ARRAY, asText],
  [1042, 1014, asText],
  [1043, 1015, asText],
  [1082, 1182, asText],
  [2950, 2951, asText],
]

const TYPES = new Map<number, ValueType>([
  [16, { kind: 'boolean' }],
  [17, { kind: 'bytes' }],
  [20, { kind: 'long' }],
  [21, { kind: 'integer' }],
  [23, { kind: 'integer' }],
  [700, { kind: 'double' }],
  [701, { kind: 'double' }],
  [1700, { kind: 'decimal' }],
  ...[114, 3802].map((id) => [id, { kind: 'unknown', json: true }] as const),
  ...[25, 1042, 1043, 2950].map((id) => [id, { kind: 'text' }] as const),
  [1082, { kind: 'text', spells: { kind: 'date' } }],
  [1083, { kind: 'text', spells: { kind: 'time', unit: 'micros' } }],
  [1114, { kind: 'text', spells: { kind: 'timestamp', unit: 'micros', local: true } }],
  [1184, { kind: 'text', spells: { kind: 'timestamp', unit: 'micros' } }],
])

function arrayOf(parse: Parse): Parse {
  const deep = (item: unknown): unknown =>
    Array.isArray(item) ? item.map(deep) : item === null ? null : parse(item as string)
  return (text) => deep(pgParser(TEXT_ARRAY)(text))
}

const PARSERS = new Map(
  SCALARS.flatMap(([id, arrayId, parse]) => [[id, parse] as const, [arrayId, arrayOf(parse)] as const]),
)

/** Cells arrive as text and are parsed afterwards, since pg does not catch what a parser throws within a cursor. */
const types = { getTypeParser: () => asText } as pg.CustomTypesConfig

function batchOf(fields: readonly pg.FieldDef[], rows: unknown[][]): RowBatch {
  return {
    columns: fields.map(({ name }) => name),
    rows,
    jsonScalars: parseCells(
      rows,
      fields.map(({ dataTypeID }) => PARSERS.get(dataTypeID)),
    ),
    types: fields.map(({ dataTypeID }) => orNull(TYPES.get(dataTypeID) ?? UNKNOWN)),
  }
}

function bound(value: unknown): unknown {
  return Array.isArray(value) ? value.map(bound) : value instanceof Uint8Array ? value : parameterText(value)
}

export async function openPostgres(url: string): Promise<Driver> {
  const [first, second] = attemptsFor(url)
  return connect(first).catch((error) => (second && refusesWay(error) ? connect(second) : Promise.reject(error)))
}

async function connect(attempt: Attempt): Promise<Driver> {
  const client = new pg.Client({
    ...attempt,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    fallback_application_name: 'tidemark',
    types,
  })
  // The statement in progress, or the next, reports a lost connection. With no listener it would end the process.
  client.on('error', () => {})
  const ended = new Promise<void>((resolve) => client.once('end', resolve))
  try {
    await client.connect()
    await client.query("SET TIME ZONE 'UTC'; SET DateStyle = 'ISO'; SET extra_float_digits = 3")
  } catch (error) {
    await client.end()
    throw error
  }
  return {
    dialect: 'postgres',
    async query(text, params) {
      const config = { text, values: params.map(bound), rowMode: 'array', queryMode: 'extended' } as const
      const { fields, rows } = await client.query(config)
      return batchOf(fields, rows)
    },
    async execute(script) {
      const { command } = await client.query(script)
      // PostgreSQL answers so, with no error, when a failed statement's error was caught and the work went on.
      if (script === 'COMMIT' && command === 'ROLLBACK')
        throw new Error('the transaction was rolled back after an earlier error')
    },
    async *batches(text, params, size) {
      const cursor = client.query(new Cursor<unknown[]>(text, params.map(bound), { rowMode: 'array', types }))
      let fields: readonly pg.FieldDef[] = []
      const next = (): Promise<RowBatch> =>
        new Promise<unknown[][]>((resolve, reject) =>
          cursor.read(size, (error, rows, result) => {
            fields = result?.fields ?? fields
            return error ? reject(error) : resolve(rows)
          }),
        ).then((rows) => batchOf(fields, rows))
      let failed = false
      cursor.on('error', () => {
        failed = true
      })
      try {
        for (let more = true; more; ) {
          const batch = await next()
          more = batch.rows.length === size
          yield batch
        }
      } finally {
        // A cursor's close waits for an answer, which a failed cursor or a lost connection never gives.
        if (!failed) await Promise.race([cursor.close(), ended])
      }
    },
    async copy(statement, text) {
      const { from } = await import('pg-copy-streams')
      await pipeline([text], client.query(from(statement)))
    },
    close: () => client.end(),
  }
}
