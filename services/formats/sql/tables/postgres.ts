import { randomUUID } from 'node:crypto'
import { type AvroType, isScalar } from '../../avro/types.js'
import { postgresFit, type SqlColumn } from '../column-checks.js'
import { parameterText } from '../driver.js'
import {
  columnList,
  indexColumnsOf,
  type Load,
  onConflict,
  type TableDialect,
  type Target,
  tableName,
} from './dialect.js'

const TYPES: Readonly<Record<string, string>> = {
  ...{ boolean: 'boolean', int: 'integer', long: 'bigint', float: 'real', double: 'double precision' },
  ...{ bytes: 'bytea', fixed: 'bytea', record: 'jsonb', array: 'jsonb', map: 'jsonb' },
  ...{ 'big-decimal': 'numeric', duration: 'jsonb', date: 'date', time: 'time', uuid: 'uuid' },
}

function columnType(type: AvroType): string {
  const logical = isScalar(type) ? type.logical : undefined
  if (logical?.name === 'decimal') return `numeric(${logical.precision}, ${logical.scale})`
  if (logical?.name !== 'timestamp') return TYPES[logical?.name ?? type.kind] ?? 'text'
  return logical.unit === 'nanos' ? 'text' : logical.local ? 'timestamp' : 'timestamptz'
}

const SPECIAL = /[\\\t\n\r]/g
const ESCAPES: Readonly<Record<string, string>> = { '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r' }

/** A value that is not null, as PostgreSQL reads it. */
function literal(value: unknown): string {
  if (typeof value === 'string' && !value.includes('\0')) return value
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`
  if (!Array.isArray(value)) return parameterText(value) as string
  const item = (held: unknown): string =>
    held === null ? 'NULL' : Array.isArray(held) ? literal(held) : `"${literal(held).replace(/[\\"]/g, '\\$&')}"`
  return `{${value.map(item)}}`
}

function copying(target: Target, table: string): Load {
  return (columns, values) => {
    let text = ''
    for (const [at, value] of values.entries()) {
      text += value === null ? '\\N' : literal(value).replace(SPECIAL, (special) => ESCAPES[special])
      text += (at + 1) % columns.length === 0 ? '\n' : '\t'
    }
    return target.connection.copy(`COPY ${table} (${columnList(target, columns)}) FROM STDIN`, text)
  }
}

/** `COPY` cannot update, and does not go by a view, a rule, a row's policy or a column that is always generated. */
async function loader(target: Target): Promise<Load> {
  const { connection, key } = target
  const table = tableName(target)
  const [{ direct }] = await connection.query<{ direct: boolean }>(
    `SELECT relkind <> 'v' AND NOT relhasrules AND NOT relrowsecurity
       AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = pg_class.oid AND attidentity = 'a') AS direct
     FROM pg_class WHERE oid = to_regclass($1)`,
    [table],
  )
  if (direct && key.length === 0) return copying(target, table)
  const staged = `pg_temp."tidemark ${randomUUID()}"`
  await connection.execute(`CREATE TEMPORARY TABLE ${staged} ON COMMIT DROP AS SELECT * FROM ${table} WITH NO DATA;
    ALTER TABLE ${staged} ADD "tidemark row" bigint GENERATED ALWAYS AS IDENTITY`)
  const stage = copying(target, staged)
  const keys = columnList(target, key)
  return async (columns, values) => {
    await stage(columns, values)
    const list = columnList(target, columns)
    // One statement may change a row only once.
    const rows =
      key.length === 0
        ? `${list} FROM ${staged} ORDER BY "tidemark row"`
        : `DISTINCT ON (${keys}) ${list} FROM ${staged} ORDER BY ${keys}, "tidemark row" DESC`
    await connection.execute(
      `INSERT INTO ${table} (${list}) SELECT ${rows} ${onConflict(target, columns)}; TRUNCATE ${staged}`,
    )
  }
}

export const postgresTables: TableDialect = {
  valuesAtOnce: 100_000,
  columnType,
  columns: (target) =>
    target.connection.query<SqlColumn>(
      `SELECT attname AS name, format_type(atttypid, atttypmod) AS type, typcategory AS category,
         typoutput::text IN ('json_out', 'jsonb_out') AS json
       FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
       WHERE attrelid = to_regclass($1) AND attnum > 0 ORDER BY attnum`,
      [tableName(target)],
    ),
  async uniqueKeys(target) {
    const query = `SELECT indexrelid AS id, attname AS name FROM pg_index
      JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
      WHERE indrelid = to_regclass($1) AND indisunique AND indimmediate AND indpred IS NULL AND indexprs IS NULL`
    return indexColumnsOf(await target.connection.query(query, [tableName(target)]))
  },
  fit: postgresFit,
  // Readers are not held up.
  lock: (target) => target.connection.execute(`LOCK TABLE ${tableName(target)} IN EXCLUSIVE MODE`),
  loader,
}
