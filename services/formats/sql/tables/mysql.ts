import { TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import { type AvroType, isDecimal, isScalar } from '../../avro/types.js'
import { mysqlFit, type SqlColumn } from '../column-checks.js'
import { quoteIdentifier, type SqlError } from '../connection.js'
import { indexColumnsOf, inserting, type Load, type TableDialect, type Target, tableName } from './dialect.js'

const TYPES: Readonly<Record<string, string>> = {
  ...{ boolean: 'boolean', int: 'int', long: 'bigint', float: 'float', double: 'double' },
  ...{ duration: 'json', date: 'date', time: 'time(6)', uuid: 'char(36)' },
}

function holdsDecimal(type: AvroType, seen = new Set<AvroType>()): boolean {
  if (isScalar(type)) return isDecimal(type)
  if (type.kind === 'enum' || seen.has(type)) return false
  seen.add(type)
  const inner =
    type.kind === 'record'
      ? type.fields.map((field) => field.type)
      : type.kind === 'union'
        ? type.branches
        : [type.items]
  return inner.some((held) => holdsDecimal(held, seen))
}

/** A `timestamp` ends in 2038, so a time is a `datetime`, in UTC. MySQL's `json` would round a decimal. */
function columnType(type: AvroType, isKey: boolean): string {
  const text = isKey ? 'varchar(255)' : 'longtext'
  const logical = isScalar(type) ? type.logical : undefined
  if (logical?.name === 'decimal')
    return logical.precision <= 65 && logical.scale <= 30 ? `decimal(${logical.precision}, ${logical.scale})` : text
  if (logical?.name === 'timestamp') return { millis: 'datetime(3)', micros: 'datetime(6)', nanos: text }[logical.unit]
  if (logical) return TYPES[logical.name] ?? text
  if (type.kind === 'bytes' || type.kind === 'fixed') return isKey ? 'varbinary(255)' : 'longblob'
  return /record|array|map/.test(type.kind) && !holdsDecimal(type) ? 'json' : (TYPES[type.kind] ?? text)
}

async function columns(target: Target): Promise<SqlColumn[]> {
  const { connection, table } = target
  const [name, schema = null] = table.split('.').reverse()
  const where = 'WHERE table_name = $1 AND table_schema = COALESCE($2, DATABASE())'
  const [found] = await connection.query<{ engine: string; transactions: string | null }>(
    `SELECT engine AS engine, transactions AS transactions
     FROM information_schema.tables LEFT JOIN information_schema.engines USING (engine) ${where}`,
    [name, schema],
  )
  if (found === undefined) return []
  if (found.transactions === 'NO')
    throw new UsageError(
      `The table ${table} has the engine ${found.engine}, which cannot undo a failed run. Change it to InnoDB.`,
    )
  const declared = await connection.query<{ name: string; type: string }>(
    `SELECT column_name AS name, CAST(column_type AS CHAR) AS type FROM information_schema.columns ${where} ORDER BY ordinal_position`,
    [name, schema],
  )
  // MariaDB's JSON is text with a check, which only a query's columns tell.
  const json: string[] = []
  for await (const { columns, types = [] } of connection.batches(`SELECT * FROM ${tableName(target)} LIMIT 0`))
    json.push(...columns.filter((_, at) => 'json' in types[at]))
  return declared.map(({ name, type }) => ({ name, type: type.replace(/ \/\*.*/, ''), json: json.includes(name) }))
}

/** Any unique index sets the update off, so one that another than the key has set off is made to fail. */
function onDuplicate({ key }: Target, columns: readonly string[]): string {
  if (key.length === 0) return ''
  const quoted = (names: readonly string[]): string[] => names.map((name) => quoteIdentifier(name, 'mysql'))
  const [first] = quoted(key)
  const isSame = quoted(key).map((name) => `${name} = VALUES(${name})`)
  const updates = quoted(columns.filter((name) => !key.includes(name))).map((name) => `${name} = VALUES(${name})`)
  const guard = `${first} = IF(${isSame.join(' AND ')}, ${first}, (SELECT NULL UNION ALL SELECT NULL))`
  return `ON DUPLICATE KEY UPDATE ${[guard, ...updates]}`
}

async function loader(target: Target): Promise<Load> {
  // Otherwise a value that does not fit is cut to size, and an id of 0 is replaced by the next.
  await target.connection.execute(
    "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO')",
  )
  const insert = inserting(target, (names) => onDuplicate(target, names))
  return (names, values) =>
    insert(names, values).catch((error: SqlError) => {
      if (error.code !== 'ER_SUBQUERY_NO_1_ROW') throw error
      throw new TidemarkError(
        `A row breaks a unique index of ${target.table} other than that on ${target.key.join(', ')}.`,
      )
    })
}

export const mysqlTables: TableDialect = {
  valuesAtOnce: 10_000,
  createCommits: true,
  columnType,
  /** The usual collations would take `a` and `A`, or `a` and `a `, for one key. */
  async tableOptions(connection) {
    const [{ version }] = await connection.query<{ version: string }>('SELECT VERSION() AS version')
    return `ENGINE = InnoDB COLLATE = ${version.includes('MariaDB') ? 'utf8mb4_nopad_bin' : 'utf8mb4_0900_bin'}`
  },
  columns,
  async uniqueKeys(target) {
    const rows = await target.connection.query(`SHOW INDEX FROM ${tableName(target)} WHERE Non_unique = 0`)
    return indexColumnsOf(rows.map((row) => ({ id: row.Key_name, name: row.Column_name as string })))
  },
  fit: mysqlFit,
  async lock(target) {
    await target.connection.query(`SELECT 1 FROM ${tableName(target)} LIMIT 1 FOR UPDATE`)
  },
  loader,
}
