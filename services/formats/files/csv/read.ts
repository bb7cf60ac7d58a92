import { isUtf8 } from 'node:buffer'
import { BadValueError, TidemarkError } from '../../../engine/errors.js'
import type { Row } from '../../../engine/schema.js'
import type { CsvFormat } from '../formats.js'
import { nameOf, notInEncoding } from '../read/chunks.js'
import type { Cut, FileSplit, FormatReader, ReadOptions, Receiver } from '../read/contract.js'
import { cutsAt } from '../read/cuts.js'
import { afterLastLine } from '../read/lines.js'
import { TextWindow } from '../read/window.js'
import { separatorByte } from './cells.js'
import { lastRowStart } from './cuts.js'
import { generateScanner, type ScanRows } from './generate.js'
import { findLayout, type Layout } from './layout.js'
import { RowBuilder } from './rows.js'

export const csvReader: FormatReader = {
  unit: (seekable) => (seekable ? 'byte' : 'line'),
  cuts,
  read: (split, receiver, options) => readCsv(split, receiver, options, generateScanner),
}

async function cuts(whole: FileSplit, step: number): Promise<Cut[]> {
  let layout: Layout | undefined
  const starts = await cutsAt(whole, step, (bytes) => {
    layout = findLayout(bytes, whole)
    if (!layout) return undefined
    const separator = separatorByte(layout.separator)
    return { first: layout.dataStart, lastStart: (part, from) => lastRowStart(part, from, separator) }
  })
  return starts.map((start) => ({ start, context: start === 0 ? undefined : layout }))
}

/** `scannerFor` gives the fast path. With one that leaves every row, this is the plain path alone. */
export async function readCsv(
  split: FileSplit,
  receiver: Receiver,
  { wanted }: ReadOptions,
  scannerFor: (builder: RowBuilder) => ScanRows,
): Promise<void> {
  const window = new TextWindow(split, receiver)
  let reading: { builder: RowBuilder; scan: ScanRows } | undefined
  await window.slide((bytes, last) => {
    let at = 0
    if (!reading) {
      const layout = (split.context as Layout | undefined) ?? findLayout(bytes, split)
      if (!layout) return last ? noRows(split, bytes) : 0
      if (!split.context) at = layout.dataStart
      const builder = new RowBuilder(split, layout, wanted)
      reading = { builder, scan: scannerFor(builder) }
      window.offerRaw((all, start) => builder.cutter.row(all, start, all.length)?.end ?? start)
    }
    const { builder, scan } = reading
    const end = afterLastLine(bytes)
    const allValid = isUtf8(bytes.subarray(at, end))
    while (at < end) {
      if (allValid) at = scan(bytes, at, end, window.origin, window.rows)
      if (at === end) break
      const cut = builder.cutter.row(bytes, at, end)
      if (!cut) {
        if (last)
          window.bad(
            at,
            end,
            new BadValueError('a quote in this row is never closed, so it runs to the end of the file'),
          )
        break
      }
      let row: Row | undefined
      try {
        if (!allValid && !isUtf8(bytes.subarray(at, cut.end))) throw new BadValueError(`the row ${notInEncoding()}`)
        row = builder.build(cut.cells)
      } catch (error) {
        window.bad(at, cut.end, error)
      }
      if (row) window.rows.row(row, window.origin + at)
      at = cut.end
    }
    return at
  })
}

/** An export that failed leaves an empty file, which must not pass for one with no rows. */
function noRows({ file, schema }: FileSplit, bytes: Buffer): number {
  const { header = true, columns, numbers } = file.format as CsvFormat
  if (bytes.includes('"')) throw new TidemarkError(`${nameOf(file)}: a quote in its first row is never closed.`)
  if (header && (schema || columns || numbers))
    throw new TidemarkError(`${nameOf(file)} is empty: it lacks even a header.`)
  return bytes.length
}
