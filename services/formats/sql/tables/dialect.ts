/** What differs between databases when a table is written. */
import type { AvroType } from '../../avro/types.js'
import type { ColumnFit, SqlColumn } from '../column-checks.js'
import { quoteIdentifier, quoteTable, type SqlConnection } from '../connection.js'

export interface Target {
  readonly connection: SqlConnection
  /** `name` or `schema.name`. */
  readonly table: string
  /** The columns to upsert by. With none, rows are inserted. */
  readonly key: readonly string[]
}

/** Writes rows, whose values stand one after another. Of two with one key, the later stays. */
export type Load = (columns: readonly string[], values: readonly unknown[]) => Promise<void>

export interface TableDialect {
  readonly valuesAtOnce: number
  /** Whether making a table ends the transaction. */
  readonly createCommits?: boolean
  /** The type of a new column that holds the field's values exactly. It is given the field's type without null. */
  columnType(type: AvroType, isKey: boolean): string
  /** What follows the columns of a new table. */
  tableOptions?(connection: SqlConnection): Promise<string>
  /** None if the table is missing. Throws UsageError for one that cannot be written in a transaction. */
  columns(target: Target): Promise<SqlColumn[]>
  /** The columns of each unique index that covers every row. */
  uniqueKeys(target: Target): Promise<string[][]>
  fit(column: SqlColumn): ColumnFit
  /** Keeps another run from finding the table empty too. */
  lock?(target: Target): Promise<void>
  loader(target: Target): Promise<Load>
}

export function columnList({ connection }: Target, columns: readonly string[]): string {
  return columns.map((name) => quoteIdentifier(name, connection.dialect)).join(', ')
}

export function tableName({ connection, table }: Target): string {
  return quoteTable(table, connection.dialect)
}

/** `ending` gives the clause that makes an upsert of it. */
export function inserting(target: Target, ending: (columns: readonly string[]) => string): Load {
  return async (columns, values) => {
    const tuples = Array(values.length / columns.length).fill(`(${columns.map(() => '?')})`)
    const insert = `INSERT INTO ${tableName(target)} (${columnList(target, columns)}) VALUES ${tuples}`
    await target.connection.query(`${insert} ${ending(columns)}`, values)
  }
}

/** In PostgreSQL and SQLite. */
export function onConflict(target: Target, columns: readonly string[]): string {
  if (target.key.length === 0) return ''
  const others = columns.filter((name) => !target.key.includes(name)).map((name) => quoteIdentifier(name))
  const action = others.length === 0 ? 'NOTHING' : `UPDATE SET ${others.map((name) => `${name} = excluded.${name}`)}`
  return `ON CONFLICT (${columnList(target, target.key)}) DO ${action}`
}

/** From a row for each column of each index. */
export function indexColumnsOf(rows: readonly { id: unknown; name: string }[]): string[][] {
  return [...new Set(rows.map(({ id }) => id))].map((index) =>
    rows.filter(({ id }) => id === index).map(({ name }) => name),
  )
}
