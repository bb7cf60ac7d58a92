/**
 * A row holds a JSON column's string as text and its null as null. A table would read that text as JSON, and store that
 * null as SQL's, so these tell it where the two came from.
 */
import type { Row } from '../../engine/schema.js'
import { asRecord, type ValueType } from '../../engine/types/value-type.js'

/** A whole JSON document, on its way to a table. */
export class JsonScalar {
  constructor(readonly value: string | null) {}
}

/** A symbol is no field to any step or format, and a function that spreads the row keeps it. */
const AS_READ = Symbol('JSON scalars')

type Noted = Row & { [AS_READ]?: readonly (readonly [name: string, value: unknown])[] }

export function noteJsonScalars(row: Noted, names: readonly string[]): void {
  row[AS_READ] = names.map((name) => [name, row[name]])
}

export function jsonFieldsOf(type: ValueType): string[] {
  return [...asRecord(type).fields].filter(([, held]) => held.kind === 'unknown' && held.json).map(([name]) => name)
}

/** The row's type outlasts a shuffle and its note a function, so both are asked. */
export function withJsonScalars(row: Noted, jsonFields: readonly string[]): Row {
  let marked = row
  const mark = (name: string): void => {
    marked = { ...marked, [name]: new JsonScalar(row[name] as string | null) }
  }
  for (const name of jsonFields) if (typeof row[name] === 'string') mark(name)
  for (const [name, value] of row[AS_READ] ?? []) if (row[name] === value) mark(name)
  return marked
}
