/** A query's rows as an input. Their position is their number. */
import { BadValueError, TidemarkError } from '../../engine/errors.js'
import type { Row } from '../../engine/schema.js'
import { heldScalar, misfit, setEntry, within } from '../avro/fit.js'
import { parseSchema } from '../avro/parse.js'
import { type AvroType, isNullable, isScalar, nameOf } from '../avro/types.js'
import { badRow } from '../files/read/bad-row.js'
import type { Receiver, SqlSplit } from '../files/read/contract.js'
import { printJson } from '../json/print-any.js'
import { matchNames } from '../text/names.js'
import { printAny, textReader, withoutNull } from '../text/values.js'
import { connect, rowsOf } from './connection.js'
import type { SqlQueryFormat } from './formats.js'

export async function readQuery(split: SqlSplit, receiver: Receiver): Promise<void> {
  const { format, name } = split
  const connection = await connect(format.connection)
  try {
    let position = 0
    let rowOf: ((values: readonly unknown[]) => Row) | undefined
    for await (const { columns, rows } of connection.batches(format.query, format.params)) {
      rowOf ??= rowMaker(split, columns)
      for (const values of rows) {
        let row: Row
        position++
        try {
          row = rowOf(values)
        } catch (error) {
          if (!(error instanceof BadValueError)) throw error
          receiver.bad(badRow({ path: name, base: 0, format }, null, position, printJson(values), error))
          continue
        }
        receiver.row(row, position)
      }
      await receiver.progress?.(0)
    }
  } finally {
    await connection.close()
  }
}

function rowMaker(
  { schema, expected = [], format, name: query }: SqlSplit,
  columns: readonly string[],
): (values: readonly unknown[]) => Row {
  const fields = schema && parseSchema(schema).fields
  const sought = fields?.map(({ name }) => name) ?? expected
  const matches = matchNames(sought, columns)
  for (const [index, match] of matches.entries()) {
    if (match.length === 1 || (match.length === 0 && fields?.[index].makeDefault)) continue
    const problem = match.length === 0 ? 'no column' : 'more than one column'
    throw new TidemarkError(`${query} has ${problem} ${sought[index]}. Its columns are ${columns.join(', ')}.`)
  }
  if (!fields) {
    const names = columns.map((column, at) => sought[matches.findIndex(([match]) => match === at)] ?? column)
    return (values) => rowsOf({ columns: names, rows: [values as unknown[]] })[0]
  }
  const converters = fields.map(({ type }) => converter(type, format))
  return (values) => {
    const row: Row = {}
    for (const [index, { name, makeDefault }] of fields.entries()) {
      const [column] = matches[index]
      try {
        setEntry(row, name, column === undefined ? makeDefault?.() : converters[index](values[column]))
      } catch (error) {
        throw within(columns[column], error)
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
    if (value === null && isNullable(type)) return null
    if (typeof value === 'number' && held.kind === 'double') return value
    if (value instanceof Uint8Array && isScalar(held)) return heldScalar(held, value)
    const text = printAny(value)
    if (text === null) throw misfit(nameOf(type), null)
    return read(text)
  }
}
