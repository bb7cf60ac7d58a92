import { BadValueError } from '../../engine/errors.js'
import type { ValueType } from '../../engine/types/value-type.js'
import { printAny } from '../text/values.js'

export type Dialect = 'postgres' | 'sqlite'

export interface Batch {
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
  query(sql: string, params: readonly unknown[]): Promise<Batch>
  execute(script: string): Promise<void>
  /** Gives at least one batch. */
  batches(sql: string, params: readonly unknown[], size: number): AsyncIterable<Batch>
  close(): Promise<void>
}

/** A parameter as text, or null. A list or an object is JSON, and a Date is ISO 8601. */
export function parameterText(value: unknown): string | null {
  if (value === undefined)
    throw new BadValueError('A parameter of the statement is undefined. For no value, give null.')
  const text = printAny(value)
  if (text?.includes('\0')) throw new BadValueError('holds a NUL character, which SQL text cannot', undefined, text)
  return text
}
