/** A query's rows as an input. Their position is their number. */

import { BadValueError } from '../../engine/diagnostics/errors.js'
import type { FieldTracker } from '../../engine/plan/field-tracker.js'
import type { AvroRecord, Row } from '../../engine/records/schema.js'
import { recordType, TYPE_FIELD, UNKNOWN, type ValueType } from '../../engine/types/value-type.js'
import { matchFields, soughtByName } from '../adapter/fields.js'
import { typeColumnOf } from '../adapter/other-types.js'
import { parseRecordSchema } from '../avro/parse.js'
import { type AvroType, isNullable, isScalar, nameOf, withoutNull } from '../avro/types.js'
import { heldScalar, inField, misfit, setEntry, within } from '../avro/value-checks.js'
import { badRow } from '../files/read/bad-row.js'
import type { ReadOptions, Receiver, SqlSplit } from '../files/read/contract.js'
import { columnsOfFields, soughtColumns } from '../files/read/named-columns.js'
import { printJson } from '../json/print-any.js'
import { printAny, textReader } from '../text/values.js'
import { connect, rowsOf, SqlError } from './connection.js'
import type { SqlQueryFormat } from './formats.js'
import { jsonFieldsOf, noteJsonScalars } from './json-scalars.js'

/** The types of a query's columns, without running it. SQLite's columns have none, as any may hold any value. */
export async function typeOfQuery(split: SqlSplit): Promise<ValueType | undefined> {
  const { connection: name, query, params } = split.format
  const connection = await connect(name)
  try {
    if (connection.dialect === 'sqlite') return undefined
    for await (const { columns, types = [] } of connection.batches(
      `SELECT * FROM (${query.replace(/;\s*$/, '')}\n) AS q LIMIT 0`,
      params,
    )) {
      return recordType(namesInRows(split, columns).map((column, at) => [column, types[at]]))
    }
  } catch (error) {
    // Not every statement that gives rows can be a subquery. One that is wrong is reported when it is run.
    if (!(error instanceof SqlError)) throw error
  } finally {
    await connection.close()
  }
  return undefined
}

export async function readQuery(
  split: SqlSplit,
  receiver: Receiver,
  { fieldTracker }: ReadOptions = {},
): Promise<void> {
  const { format, name } = split
  const connection = await connect(format.connection)
  try {
    let position = 0
    let rowOf: ((values: readonly unknown[]) => Row) | undefined
    for await (const { columns, rows, types = [], jsonScalars } of connection.batches(format.query, format.params)) {
      rowOf ??= rowMaker(split, columns, fieldTracker)
      const names = split.schema ? fieldsFilled(split.schema, columns) : namesInRows(split, columns)
      if (!split.schema && position === 0) receiver.typed?.(recordType(names.map((column) => [column, UNKNOWN])))
      const jsonColumns = jsonFieldsOf(recordType(types.map((type, at) => [names[at], type])))
      for (const values of rows) {
        let row: Row
        position++
        try {
          row = rowOf(values)
        } catch (error) {
          if (!(error instanceof BadValueError)) throw error
          receiver.bad(
            badRow(
              { path: name, base: 0, format },
              null,
              position,
              printJson(values.map((value) => (value instanceof BadValueError ? null : value))),
              error,
            ),
          )
          continue
        }
        if (split.jsonSeen && jsonColumns.length > 0) {
          const scalars = jsonScalars?.get(values)?.map((at) => names[at]) ?? []
          noteJsonScalars(row, jsonColumns, scalars, split.jsonSeen, split.schema !== undefined)
        }
        receiver.row(row, position)
      }
      await receiver.progress?.(0)
    }
  } finally {
    await connection.close()
  }
}

/** A column that a field or a path of the plan's starts at goes by the plan's spelling. */
function namesInRows({ expected = [], name: query }: SqlSplit, columns: readonly string[]): string[] {
  const sought = soughtColumns(expected, columns)
  const matches = columnsOfFields(query, soughtByName(sought), columns)
  return columns.map((column, at) => sought[matches.indexOf(at)] ?? column)
}

/** For each column, the field that it fills, or empty text. */
function fieldsFilled(schema: AvroRecord, columns: readonly string[]): string[] {
  const { fields } = parseRecordSchema(schema)
  const matches = matchFields(fields, columns)
  return columns.map((_, at) => fields[matches.findIndex(([match]) => match === at)]?.name ?? '')
}

function rowMaker(
  split: SqlSplit,
  columns: readonly string[],
  fieldTracker: FieldTracker | undefined,
): (values: readonly unknown[]) => Row {
  const { schema, format } = split
  if (!schema) {
    const names = namesInRows(split, columns)
    return (values) => rowsOf({ columns: names, rows: [values as unknown[]] })[0]
  }
  const { fields } = parseRecordSchema(schema)
  const matches = columnsOfFields(split.name, fields, columns)
  fieldTracker?.noteFile((name) => matches[fields.findIndex((field) => field.name === name)] !== undefined)
  const converters = fields.map(({ type }) => converter(type, format))
  const typeColumn = typeColumnOf(schema, columns)
  return (values) => {
    if (typeColumn) inField(TYPE_FIELD, () => typeColumn.check(values[typeColumn.index]))
    const row: Row = {}
    for (const [index, { name, makeDefault }] of fields.entries()) {
      const column = matches[index]
      try {
        setEntry(row, name, column === undefined ? makeDefault?.() : converters[index](values[column]))
      } catch (error) {
        throw within(columns[column as number], error)
      }
    }
    return row
  }
}

/** A value goes by way of its exact text, since SQLite keeps times, decimals and booleans in whatever way it is given. */
function converter(type: AvroType, options: SqlQueryFormat): (value: unknown) => unknown {
  const held = withoutNull(type)
  const read = textReader(type, { ...options, decimal: '.' })
  return (value) => {
    if (value instanceof BadValueError) throw value
    if (value === null && isNullable(type)) return null
    if (typeof value === 'number' && held.kind === 'double') return value
    if (value instanceof Uint8Array && isScalar(held)) return heldScalar(held, value)
    const text = printAny(value)
    if (text === null) throw misfit(nameOf(type), null)
    return read(text)
  }
}
