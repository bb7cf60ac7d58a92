/**
 * CSV with no schema. The file's columns are those of its first row, and no thread that encodes knows which row that
 * will be. So each row is labelled with its own columns, and the thread that writes compares them.
 */
import { ByteWriter } from '../../../engine/bytes/writer.js'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import { within } from '../../avro/value-checks.js'
import type { CsvFormat } from '../formats.js'
import { LF } from '../read/lines.js'
import type { Encode, FileFraming } from '../write/contract.js'
import { beginPart, endPart, forEachLabelled, writeLabel } from '../write/labels.js'
import { CellWriter } from './cell-writer.js'
import { CellCutter } from './cells.js'

export function schemalessEncoder(cells: CellWriter, tellsEmptyFromNull: boolean): Encode {
  let columns: readonly string[] = []
  let label = Buffer.alloc(0)
  return (row, out) => {
    const names = Object.keys(row)
    if (names.length === 0) throw new BadValueError('the row has no fields to write')
    if (names.length !== columns.length || names.some((name, index) => name !== columns[index])) {
      columns = names
      label = Buffer.from(JSON.stringify(names))
    }
    writeLabel(out, label)
    const start = beginPart(out)
    for (let index = 0; index < names.length; index++) {
      if (index > 0) out.byte(cells.separator)
      try {
        cells.any(out, row[names[index]])
      } catch (error) {
        throw within(names[index], error)
      }
    }
    // Without quotes, a row of empty cells would pass for an empty row. But they would make text of a null.
    if (!tellsEmptyFromNull && out.length - start === names.length - 1) out.utf8('""')
    out.byte(LF)
    endPart(out, start)
  }
}

export function schemalessFraming(format: CsvFormat, path: string): FileFraming {
  const cells = new CellWriter(format, false)
  const cutter = new CellCutter(cells.separator)
  let columns = format.columns
  let fitting: string | undefined
  let written = 0
  const header = (out: ByteWriter): void => {
    if (written === 0 && columns && format.header !== false) cells.line(columns, out)
  }
  const reorder = (row: Buffer, names: readonly string[], order: readonly string[], out: ByteWriter): void => {
    if (names.length !== order.length || !order.every((name) => names.includes(name))) {
      throw new TidemarkError(
        `Row ${written + 1} of ${path === '-' ? 'the output' : path} has the columns ${names.join(', ')}, and the file has ${order.join(', ')}. Give every row the same fields, give the sink a schema, or write JSON Lines.`,
      )
    }
    const starts = [0]
    for (const _ of names) starts.push(cutter.cut(row, starts[starts.length - 1], row.length) + 1)
    for (const [index, name] of order.entries()) {
      const from = names.indexOf(name)
      out.append(row, starts[from], starts[from + 1] - 1)
      out.byte(index === order.length - 1 ? LF : cells.separator)
    }
  }
  return {
    block(rows) {
      const out = new ByteWriter(rows.length)
      forEachLabelled(rows, (label, start, end) => {
        if (fitting === undefined) {
          columns ??= JSON.parse(label)
          fitting = JSON.stringify(columns)
          header(out)
        }
        if (label === fitting) out.append(rows, start, end)
        else reorder(rows.subarray(start, end), JSON.parse(label), columns ?? [], out)
        written++
      })
      return [out.bytes.subarray(0, out.length)]
    },
    end() {
      const out = new ByteWriter()
      header(out)
      return [out.take()]
    },
  }
}
