import { BadValueError } from '../../engine/errors.js'
import { printAny } from '../text/values.js'

export type Dialect = 'postgres' | 'sqlite'

export interface Batch {
  readonly columns: readonly string[]
  readonly rows: readonly unknown[][]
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

export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value
}

/** A parameter as text, or null. A list or an object is JSON, and a Date is ISO 8601. */
export function parameterText(value: unknown): string | null {
  if (value === undefined)
    throw new BadValueError('A parameter of the statement is undefined. For no value, give null.')
  const text = printAny(value)
  if (text?.includes('\0')) throw new BadValueError('holds a NUL character, which SQL text cannot', undefined, text)
  return text
}
