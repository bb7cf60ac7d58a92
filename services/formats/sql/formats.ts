/** A query as a source and a table as a sink, as plain data. A name that is bound to a file uses the file instead. */

import { UsageError } from '../../engine/diagnostics/errors.js'
import type { Format } from '../../engine/records/schema.js'
import { type Duration, toPositiveMillis } from '../../engine/time/duration.js'
import type { IfExists } from '../files/formats.js'
import { checkFormatOptions, TIME_OPTIONS } from '../options.js'
import type { TimeOptions } from '../text/parse-time.js'

export type SqlParameter = string | number | bigint | boolean | null | Date | Uint8Array

/**
 * The options of `sqlQuery()`.
 *
 * @example
 * const paid: SqlQueryOptions = { connection: 'shop', query: 'SELECT * FROM orders WHERE status = $1', params: ['paid'] }
 */
export interface SqlQueryOptions extends TimeOptions {
  /** Its URL is in the variable `TIDEMARK_CONNECTION_<NAME>`. */
  readonly connection: string
  readonly query: string
  /** Bound to `$1`, `$2` and so on. */
  readonly params?: readonly SqlParameter[]
  /**
   * For a table with no time: a live job runs the query at its start and again at this interval, and applies what differs.
   * `sqlQuery({ connection: 'shop', query: 'SELECT id, country FROM customers', refresh: '5m' })`.
   */
  readonly refresh?: Duration
}

/**
 * The options of `sqlTable()`.
 *
 * @example
 * const totals: SqlTableOptions = { connection: 'shop', table: 'totals', upsertBy: ['day', 'shop'] }
 */
export interface SqlTableOptions extends Pick<TimeOptions, 'truncateTimes'> {
  /** Its URL is in the variable `TIDEMARK_CONNECTION_<NAME>`. */
  readonly connection: string
  /** `name` or `schema.name`, in its exact case. If it is missing, it is made from the sink's schema. */
  readonly table: string
  readonly ifExists?: IfExists
  /**
   * A row updates the table's row with the same values in these fields, or else is inserted:
   * `sqlTable({ connection: 'shop', table: 'totals', upsertBy: ['day', 'shop'] })`.
   */
  readonly upsertBy?: string | readonly string[]
}

export type SqlQueryFormat = Format & { readonly kind: 'sqlQuery' } & SqlQueryOptions
export type SqlTableFormat = Format & { readonly kind: 'sqlTable' } & SqlTableOptions

/**
 * A source that is a query's result. A replay runs the query once, and a live job can read a table from it at an
 * interval.
 *
 * @example
 * const format = sqlQuery({ connection: 'shop', query: 'SELECT id, country FROM users', refresh: '5m' })
 * const users = t.table('users', { key: 'id', format })
 */
export function sqlQuery(options: SqlQueryOptions): SqlQueryFormat {
  checkFormatOptions('sqlQuery', options, ['connection', 'query', 'params', 'refresh', ...TIME_OPTIONS])
  if (options.refresh !== undefined) toPositiveMillis(options.refresh, 'The refresh of sqlQuery()')
  return { ...options, medium: 'file', kind: 'sqlQuery' }
}

/**
 * A replay's sink that is a table in a database.
 *
 * @example
 * orders.to('orders', Order, { format: sqlTable({ connection: 'shop', table: 'orders', upsertBy: 'id' }) })
 */
export function sqlTable(options: SqlTableOptions): SqlTableFormat {
  checkFormatOptions('sqlTable', options, ['connection', 'table', 'ifExists', 'upsertBy', 'truncateTimes'])
  const key = [options.upsertBy].flat()
  if (options.upsertBy !== undefined && (key.length === 0 || key.some((name) => typeof name !== 'string')))
    throw new UsageError('The upsertBy of sqlTable() is the name of a field, or a list of them.')
  return { ...options, medium: 'file', kind: 'sqlTable' }
}

/** Whether a source or sink of this format needs no binding. */
export function bindsItself(format: Format | undefined): format is SqlQueryFormat | SqlTableFormat {
  return format?.kind === 'sqlQuery' || format?.kind === 'sqlTable'
}
