import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { parseJson } from '../json/parse.js'
import { printAny } from '../text/values.js'

export type Dialect = 'postgres' | 'sqlite' | 'mysql'

export interface RowBatch {
  readonly columns: readonly string[]
  /** A cell that cannot be read is a BadValueError, so that only its own row is bad. */
  readonly rows: readonly unknown[][]
  /** Of the columns, where the database has them. A time is ISO 8601 text. */
  readonly types?: readonly ValueType[]
  /** For the rows that have any, the columns whose value is a JSON string or JSON's null. */
  readonly jsonScalars?: ReadonlyMap<readonly unknown[], readonly number[]>
}

/** What differs between databases. It throws the database's own errors. */
export interface Driver {
  readonly dialect: Dialect
  query(sql: string, params: readonly unknown[]): Promise<RowBatch>
  execute(script: string): Promise<void>
  /** Gives at least one batch. */
  batches(sql: string, params: readonly unknown[], size: number): AsyncIterable<RowBatch>
  /** Runs PostgreSQL's `COPY … FROM STDIN`. */
  copy?(statement: string, text: string): Promise<void>
  close(): Promise<void>
}

/** Turns cells into values in place. `parsers` has one for each column that needs it. */
export function parseCells(
  rows: readonly unknown[][],
  parsers: readonly (((cell: never) => unknown) | undefined)[],
): RowBatch['jsonScalars'] {
  let jsonScalars: Map<unknown[], number[]> | undefined
  for (const [index, parse] of parsers.entries()) {
    if (parse === undefined) continue
    for (const row of rows) {
      if (row[index] === null) continue
      const value = parse(row[index] as never)
      row[index] = value
      if (parse !== parseJson || (value !== null && typeof value !== 'string')) continue
      jsonScalars ??= new Map()
      jsonScalars.set(row, [...(jsonScalars.get(row) ?? []), index])
    }
  }
  return jsonScalars
}

/** A parameter as text, or null. A list or an object is JSON, and a Date is ISO 8601. */
export function parameterText(value: unknown): string | null {
  if (value === undefined)
    throw new BadValueError('A parameter of the statement is undefined. For no value, give null.')
  const text = printAny(value)
  if (text?.includes('\0')) throw new BadValueError('holds a NUL character, which SQL text cannot', undefined, text)
  return text
}
