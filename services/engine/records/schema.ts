import { UsageError } from '../diagnostics/errors.js'
import { LONGS_SETTING } from '../types/logical-types.js'

/**
 * A record whose fields are not known to the compiler, such as one of a source with no schema.
 *
 * @example
 * const isEmpty = (row: Row) => Object.values(row).every((value) => value === null)
 */
export type Row = Record<string, unknown>

/** An Avro schema as JSON. Named types that it uses are defined inside it. */
export type AvroJson = string | readonly AvroJson[] | { readonly [attribute: string]: unknown }

export interface AvroField {
  readonly name: string
  readonly type: AvroJson
  readonly default?: unknown
  readonly [attribute: string]: unknown
}

export interface AvroRecord {
  readonly type: 'record'
  readonly name: string
  readonly namespace?: string
  readonly fields: readonly AvroField[]
  readonly [attribute: string]: unknown
}

declare const types: unique symbol

/**
 * An Avro record schema with its TypeScript types: `Read` is what a source gives, and `Write` what a sink takes (either
 * kind of long, and no need for a field that has a default). It is plain data, and is parsed when a run starts.
 *
 * @example
 * const read = <R>(name: string, type: Schema<R, unknown>) => t.source(name, type)
 */
export interface Schema<Read = Row, Write = Read> {
  readonly avro: AvroRecord
  readonly [types]?: { readonly read: Read; readonly write: Write }
}

export type AnySchema = Schema<unknown, unknown>

/** Where the schema of rows that are one of several records keeps its union. */
const UNION = 'tidemark.union'

/** Where a schema that stands for Protobuf or JSON Schema keeps its text. It is no part of the schema that others see. */
export const ORIGINALS = 'tidemark.originals'

/**
 * Declares a schema by hand: a record, or a union of records. `tidemark schema types` writes these calls from `.avsc`
 * files.
 *
 * @example
 * const Visit = schema<{ page: string }>({ type: 'record', name: 'Visit', fields: [{ name: 'page', type: 'string' }] })
 */
export function schema<Read = Row, Write = Read>(avro: AvroRecord | readonly AvroRecord[]): Schema<Read, Write> {
  return { avro: rowSchemaOf(avro) }
}

/** A union stands as a record with no field that every row must have, so that whatever carries a schema can carry it. */
export function rowSchemaOf(avro: AvroJson): AvroRecord {
  if (!Array.isArray(avro)) return avro as AvroRecord
  if (
    avro.length === 0 ||
    avro.some((branch) =>
      typeof branch === 'string'
        ? /^(null|boolean|int|long|float|double|string|bytes)$/.test(branch)
        : !Array.isArray(branch?.fields),
    )
  )
    throw new UsageError('A schema is a record, or a union of nothing but records.')
  return {
    type: 'record',
    name: avro.map((branch) => branch?.name ?? branch).join(' or '),
    fields: [],
    [UNION]: avro,
    [LONGS_SETTING]: avro[0][LONGS_SETTING],
    [ORIGINALS]: avro[0][ORIGINALS],
  }
}

/** The schema as Avro has it. */
export function declaredBy(avro: AvroJson): AvroJson {
  return Object(avro)[UNION] ?? avro
}

/**
 * How a source or sink is encoded, as plain data. A file format is used when the name is bound to a file, and a message
 * format when it is bound to a topic.
 *
 * @example
 * const format: Format[] = [csv({ nulls: ['NA'] }), json()]
 * t.source('orders', Order, { format })
 */
export interface Format {
  readonly medium: 'file' | 'message'
  readonly kind: string
}

/** An option of a step's formats that holds whichever of them is in use. */
export function statedOption<T>(formats: readonly Format[], name: string): T | undefined {
  return formats.map((format) => Object(format)[name] as T | undefined).find((value) => value !== undefined)
}
