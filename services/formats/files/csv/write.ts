import { ByteWriter } from '../../../engine/bytes/writer.js'
import type { AvroRecord } from '../../../engine/records/schema.js'
import { fieldCode } from '../../../engine/values/codegen.js'
import { Code } from '../../avro/code.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { isScalar, type RecordField, withoutNull } from '../../avro/types.js'
import { within } from '../../avro/value-checks.js'
import { writeDouble, writeNumber, writeTimestamp } from '../../text/print.js'
import { hasEmptyValue, isNumericType, textPrinter } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import type { Encode, FormatWriter } from '../write/contract.js'
import { enclosed } from '../write/frames.js'
import { CellWriter } from './cell-writer.js'
import { schemalessEncoder, schemalessFraming } from './write-schemaless.js'

export const csvWriter: FormatWriter = {
  encoder({ schema, format, tellsEmptyFromNull = false }) {
    const csv = format as CsvFormat
    const cells = new CellWriter(csv, schema !== undefined || tellsEmptyFromNull || (csv.nulls?.includes('') ?? false))
    return Object.assign(schema ? typedEncoder(schema, csv, cells) : schemalessEncoder(cells, tellsEmptyFromNull), {
      takeGuarded: cells.takeGuarded,
    })
  },
  async framings({ schema, format, path }) {
    const csv = format as CsvFormat
    if (!schema) return () => schemalessFraming(csv, path)
    const header = new ByteWriter()
    const cells = new CellWriter(csv, true)
    if (csv.header !== false)
      cells.line(
        schema.fields.map(({ name }) => name),
        header,
      )
    const bytes = header.take()
    return () => enclosed(bytes)
  },
}

/** One function for the schema's fields. A value of its type's usual kind is written at once, and any other by `cellOf`. */
function typedEncoder(schema: AvroRecord, format: CsvFormat, cells: CellWriter): Encode {
  const { fields } = parseRecordSchema(schema)
  const code = new Code()
  const writes = fields.map((field, index) => {
    const [test, write] = usualValue(code, cells, field) ?? ['false', '']
    return `field = ${index}; v = ${fieldCode('row', field.name)};
if (${test}) ${write}; else ${code.bind(cellOf(cells, field))}(out, v);`
  })
  // With no schema, a row of nulls would pass for an empty row. Quotes keep it, but only where they still mean null.
  const marked = fields.findIndex(({ type }) => !hasEmptyValue(type))
  const allNull = fields.map((_, index) => (index === marked ? '""' : '')).join(format.separator ?? ',')
  return code.build(`(row, out) => {
const start = out.length; let field = 0, v;
try { ${writes.join(`\nout.byte(${cells.separator});\n`)} }
catch (error) { throw ${code.bind(within)}(${code.bind(fields)}[field].name, error); }
if (out.length - start === ${fields.length - 1}) { out.length = start; out.utf8(${code.bind(allNull)}); }
out.byte(10); }`)
}

function usualValue(code: Code, cells: CellWriter, field: RecordField): [test: string, write: string] | undefined {
  const type = withoutNull(field.type)
  if (type.kind === 'string') return ["typeof v === 'string'", `${code.bind(cells)}.text(out, v)`]
  if (!isScalar(type) || !cells.plainNumbers) return undefined
  const { kind, logical } = type
  if (logical?.name === 'timestamp' && logical.unit === 'millis' && !logical.local) {
    return ['Number.isSafeInteger(v)', `${code.bind(writeTimestamp)}(out, v)`]
  }
  if (logical) return undefined
  const number = code.bind(writeNumber)
  if (kind === 'double') return ["typeof v === 'number'", `${code.bind(writeDouble)}(out, v)`]
  if (kind === 'int') return ["typeof v === 'number' && (v | 0) === v", `${number}(out, v | 0)`]
  return kind === 'long'
    ? ["Number.isSafeInteger(typeof v === 'bigint' ? Number(v) : v)", `${number}(out, Number(v) + 0)`]
    : undefined
}

function cellOf(cells: CellWriter, { type, makeDefault }: RecordField): (out: ByteWriter, value: unknown) => void {
  const print = textPrinter(type)
  const numeric = isNumericType(withoutNull(type))
  return (out, value) => {
    const text = print(value === undefined && makeDefault ? makeDefault() : value)
    if (text === null) cells.null(out)
    else if (numeric) cells.number(out, text)
    else cells.text(out, text)
  }
}
