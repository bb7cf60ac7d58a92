/** JSON Lines, and JSON that is an array of objects or objects one after another. Each is cut into texts of one row. */
import { isUtf8 } from 'node:buffer'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { parseSchema } from '../../avro/parse.js'
import { jsonBytesReader } from '../../json/read.js'
import { nameOfFile, notInEncoding } from '../read/chunks.js'
import type { FileSplit, FormatReader, ReadOptions, Receiver } from '../read/contract.js'
import { afterLastLine, afterLine, CR, LF, LineCounter, markLength } from '../read/lines.js'
import { splitPointsAt } from '../read/split-points.js'
import { TextBuffer } from '../read/text-buffer.js'
import { ValueCutter } from './values.js'

const SPACE = 0x20
/** Line ends are sought in so much text at a time. V8 maps fresh memory for a string of over 128 kB, and that costs more than the search. */
const PIECE_BYTES = 32 * 1024

/** What takes the row in `bytes[start, end)`. */
function rowTaker(
  { schema, file }: FileSplit,
  window: TextBuffer,
  { fieldTracker }: ReadOptions,
): (bytes: Buffer, start: number, end: number) => void {
  const read = jsonBytesReader(schema && parseSchema(schema), file.format, fieldTracker)
  let rowEnd = 0
  window.offerRaw(() => rowEnd)
  return (bytes, start, end) => {
    let row: Row
    rowEnd = end
    try {
      row = read(bytes, start, end)
    } catch (error) {
      window.bad(start, end, causeOf(error, bytes.subarray(start, end), file.format.kind))
      return
    }
    window.rows.row(row, window.origin + start)
  }
}

function causeOf(error: unknown, row: Buffer, kind: string): unknown {
  if (!isUtf8(row)) return new BadValueError(`the row ${notInEncoding()}`)
  if (kind !== 'jsonLines' || !/^\s*(?:\[|\{\s*$)/.test(row.toString('latin1', 0, 80))) return error
  return new BadValueError(
    'the line is not one whole object. For an array, or objects over several lines, the format is json',
  )
}

const afterLastRow = (bytes: Buffer, endsAtCr: boolean): number =>
  endsAtCr ? afterLastLine(bytes) : bytes.lastIndexOf(LF) + 1

export const jsonLinesReader: FormatReader = {
  unit: (seekable) => (seekable ? 'byte' : 'line'),

  async cuts(whole, step) {
    const lines = new LineCounter(whole.file)
    const lastStart = (bytes: Buffer, from: number): number =>
      Math.max(from, afterLastRow(bytes, lines.endsAtCr(bytes)))
    return (await splitPointsAt(whole, step, () => ({ first: 0, lastStart }))).map((start) => ({ start }))
  },

  async read(split, receiver, options) {
    const window = new TextBuffer(split, receiver)
    const take = rowTaker(split, window, options)
    await window.slide((bytes, last) => {
      const endsAtCr = window.endsAtCr(bytes)
      const lines = bytes.subarray(0, afterLastRow(bytes, endsAtCr))
      for (let start = window.offset === 0 ? markLength(lines) : 0; start < lines.length; ) {
        const from = start
        const enough = Math.min(from + PIECE_BYTES, lines.length - 1)
        const until = endsAtCr ? afterLine(lines, enough) : lines.indexOf(LF, enough) + 1
        // One character for each byte, so that an index in the one is an index in the other.
        const piece = lines.toString('latin1', from, until)
        const text = endsAtCr ? piece.replaceAll('\r', '\n') : piece
        while (start < until) {
          const end = from + text.indexOf('\n', start - from)
          const hasRow = bytes[start] > SPACE || /[^ \t\r]/.test(text.slice(start - from, end - from))
          if (hasRow) take(bytes, start, bytes[end - 1] === CR ? end - 1 : end)
          else window.emptyLine(bytes, start, last)
          start = end + 1
        }
      }
      return lines.length
    })
  },
}

export const jsonArrayReader: FormatReader = {
  unit: (seekable) => (seekable ? 'byte' : 'record'),

  async read(split: FileSplit, receiver: Receiver, options: ReadOptions) {
    const window = new TextBuffer(split, receiver)
    const take = rowTaker(split, window, options)
    const values = new ValueCutter((at, problem) => window.fatal(at, problem))
    await window.slide((bytes, last) => {
      const used = values.cut(bytes, window.offset === 0 ? markLength(bytes) : 0, (start, end) =>
        take(bytes, start, end),
      )
      if (last && values.expects === 'start' && used === bytes.length) {
        throw new TidemarkError(`${nameOfFile(split.file)} is empty. A JSON file with no rows holds [].`)
      }
      if (last && (used < bytes.length || values.isInArray)) {
        throw window.fatal(
          Math.min(used, bytes.length - 1),
          'the file is cut short: a bracket or a quote is never closed.',
        )
      }
      return used
    })
  },
}
