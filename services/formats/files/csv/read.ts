import { isUtf8 } from 'node:buffer'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { recordType, UNKNOWN } from '../../../engine/types/value-type.js'
import type { CsvFormat } from '../formats.js'
import { nameOfFile, notInEncoding } from '../read/chunks.js'
import type { FileSplit, FormatReader, LineKind, ReadOptions, Receiver, SplitPoint } from '../read/contract.js'
import { afterLastLine, afterLine, beforeLastLines, markLength } from '../read/lines.js'
import { splitPointsAt } from '../read/split-points.js'
import { TextBuffer } from '../read/text-buffer.js'
import { isUsualQuoting, separatorByte } from './cells.js'
import { generateScanner, type ScanRows } from './fast-scanner.js'
import { isComment } from './header.js'
import { type CsvLayout, findLayout } from './layout.js'
import { lastRowStart } from './row-starts.js'
import { RowBuilder } from './rows.js'

export const csvReader: FormatReader = {
  unit: (seekable) => (seekable ? 'byte' : 'line'),
  cuts,
  read: (split, receiver, options) => readCsv(split, receiver, options, generateScanner),
}

async function cuts(whole: FileSplit, step: number): Promise<SplitPoint[]> {
  const { comment, skipLastLines } = whole.file.format as CsvFormat
  // A quote in a comment opens nothing, and only the last split would know that it is the last.
  if (comment || skipLastLines) return []
  let layout: CsvLayout | undefined
  const starts = await splitPointsAt(whole, step, (bytes) => {
    layout = findLayout(bytes, whole)
    if (!layout) return undefined
    const separator = separatorByte(layout.separator)
    return {
      first: layout.dataStart,
      lastStart: (part, from) =>
        isUsualQuoting(layout?.quoting ?? {}) ? lastRowStart(part, from, separator) : part.length,
    }
  })
  return (isUsualQuoting(layout?.quoting ?? {}) ? starts : []).map((start) => ({
    start,
    context: layout,
  }))
}

/** `scannerFor` gives the fast path. With one that leaves every row, this is the plain path alone. */
export async function readCsv(
  split: FileSplit,
  receiver: Receiver,
  { wanted, fieldTracker }: ReadOptions,
  scannerFor: (builder: RowBuilder) => ScanRows,
): Promise<void> {
  const window = new TextBuffer(split, receiver)
  let reading: { builder: RowBuilder; scan: ScanRows } | undefined
  const { comment, skipLastLines = 0 } = split.file.format as CsvFormat
  const passOver = (bytes: Buffer, from: number, to: number, kind: LineKind, last: boolean): void => {
    for (let at = from === 0 ? markLength(bytes) : from; at < to; at = afterLine(bytes, at)) {
      if (/^[\s,;|]*$/.test(bytes.toString('latin1', at, afterLine(bytes, at)))) window.emptyLine(bytes, at, last)
      else receiver.passedOver?.(isComment(bytes, at, comment ?? '#') ? 'comment' : kind, 1)
    }
  }
  await window.slide((bytes, last) => {
    let at = 0
    if (!reading) {
      const layout = (split.context as CsvLayout | undefined) ?? findLayout(bytes, split)
      if (!layout && last) passOver(bytes, 0, noRows(split, bytes), 'title', last)
      if (!layout) return last ? bytes.length : 0
      if (split.start === 0) {
        if (bytes.length <= layout.dataStart && !last) return 0
        passOver(bytes, 0, layout.headerStart, 'title', last)
        if (layout.headerLine !== '') receiver.passedOver?.('header', headerLines(layout))
        at = layout.dataStart
      }
      fieldTracker?.noteFile((field) => layout.fields.includes(field))
      if (!split.schema) receiver.typed?.(recordType(layout.fields.map((name) => [String(name), UNKNOWN])))
      const builder = new RowBuilder(split, layout, wanted)
      reading = { builder, scan: scannerFor(builder) }
      window.offerRaw((all, start) => builder.cutter.row(all, start, all.length)?.end ?? start)
    }
    const { builder, scan } = reading
    const end = Math.max(at, beforeLastLines(bytes, afterLastLine(bytes), skipLastLines))
    const allValid = isUtf8(bytes.subarray(at, end))
    while (at < end) {
      if (allValid) at = scan(bytes, at, end, window.origin, window.rows)
      if (at === end) break
      const other = builder.otherLine(bytes, at)
      if (other !== undefined && other !== 'header or row') {
        receiver.passedOver?.(other, other === 'comment' ? 1 : headerLines(builder.layout))
        at = other === 'comment' ? afterLine(bytes, at) : (builder.cutter.row(bytes, at, end)?.end ?? end)
        continue
      }
      const cut = builder.cutter.row(bytes, at, end)
      if (!cut) {
        if (last)
          window.bad(
            at,
            end,
            new BadValueError(
              "a quote in this row is never closed, so it runs to the end of the file. If cells are never quoted, set the format's quote to false",
            ),
          )
        break
      }
      let row: Row | undefined
      try {
        if (!allValid && !isUtf8(bytes.subarray(at, cut.end))) throw new BadValueError(`the row ${notInEncoding()}`)
        if (other !== undefined) {
          throw new BadValueError(
            "the row is the same as the header. Set the format's repeatsHeader to true if files were joined here, or to false if it is data",
          )
        }
        if (window.startsLine(bytes, at, last)) row = builder.build(cut.cells)
        if (!row) window.emptyLine(bytes, at, last)
      } catch (error) {
        window.bad(at, cut.end, error)
      }
      if (row) window.rows.row(row, window.origin + at)
      at = cut.end
    }
    if (last) passOver(bytes, end, bytes.length, 'trailer', last)
    return at
  })
}

/** A name in quotes may hold line ends. */
function headerLines({ headerLine }: CsvLayout): number {
  return headerLine.split(/\r\n?|\n/).length
}

/** An export that failed leaves an empty file, which must not pass for one with no rows. */
function noRows({ file, schema }: FileSplit, bytes: Buffer): number {
  const { header = true, columns, numbers } = file.format as CsvFormat
  if (bytes.includes('"')) throw new TidemarkError(`${nameOfFile(file)}: a quote in its first row is never closed.`)
  if (header && (schema || columns || numbers))
    throw new TidemarkError(`${nameOfFile(file)} is empty: it lacks even a header.`)
  return bytes.length
}
