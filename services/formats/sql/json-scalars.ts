/**
 * A row holds a JSON column's string as text and its null as null. A table would read that text as JSON, and store that
 * null as SQL's, so these tell it where the two came from, or that this is no longer known.
 */
import type { Row } from '../../engine/records/schema.js'
import { asRecord, type ValueType } from '../../engine/types/value-type.js'

/** A null or a text on its way to a table, with what it is to a JSON column. */
export class JsonScalar {
  constructor(
    readonly value: string | null,
    /** False if it may be a whole JSON document or not. */
    readonly isCertain = true,
  ) {}
}

/** Whether a run's queries have given JSON's null, and a JSON string whose text is JSON too. Its threads share it. */
export type JsonSeen = Uint8Array
const NULL = 0
const STRING = 1

export const newJsonSeen = (): JsonSeen => new Uint8Array(new SharedArrayBuffer(2))

/** Other text is refused by a JSON column, and so is never changed in silence. */
function readsAsJson(text: string): boolean {
  try {
    return text === '' || JSON.parse(text) !== undefined
  } catch {
    return false
  }
}

/** A symbol is no field to any step or format, and a function that spreads the row keeps it. */
const AS_READ = Symbol('JSON columns')

type Noted = Row & { [AS_READ]?: ReadonlyMap<string, readonly [value: unknown, isScalar: boolean]> }

/** `scalars` are those of the JSON `columns` that hold a string or JSON's null. With a schema, null is null. */
export function noteJsonScalars(
  row: Noted,
  columns: readonly string[],
  scalars: readonly string[],
  seen: JsonSeen,
  hasSchema: boolean,
): void {
  for (const value of scalars.map((name) => row[name])) {
    if (value === null && !hasSchema) seen[NULL] = 1
    else if (typeof value === 'string' && readsAsJson(value)) seen[STRING] = 1
  }
  const isScalar = (name: string): boolean => scalars.includes(name) && !(hasSchema && row[name] === null)
  if (scalars.length > 0 || seen.includes(1))
    row[AS_READ] = new Map(columns.map((name) => [name, [row[name], isScalar(name)]]))
}

export function jsonFieldsOf(type: ValueType): string[] {
  return [...asRecord(type).fields].filter(([, held]) => held.kind === 'unknown' && held.json).map(([name]) => name)
}

/** The row's type outlasts a shuffle and its note a function, so both are asked. */
export function withJsonScalars(row: Noted, jsonFields: readonly string[], seen: JsonSeen): Row {
  const noted = row[AS_READ]
  if (noted === undefined && jsonFields.length === 0 && !seen.includes(1)) return row
  const marked = { ...row }
  for (const [name, value] of Object.entries(row)) {
    if (value !== null && typeof value !== 'string') continue
    const [read, isScalar] = noted?.get(name) ?? []
    if (read === value) marked[name] = isScalar ? new JsonScalar(value) : value
    else if (value !== null && jsonFields.includes(name)) marked[name] = new JsonScalar(value)
    else if (seen[value === null ? NULL : STRING]) marked[name] = new JsonScalar(value, false)
  }
  return marked
}
