/** JSON Lines, and JSON that is an array of objects or objects one after another. Each is cut into texts of one row. */
import { isUtf8 } from 'node:buffer'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { parseSchema } from '../../avro/parse.js'
import { jsonBytesReader } from '../../json/read.js'
import { nameOfFile, notInEncoding } from '../read/chunks.js'
import type { FileSplit, FormatReader, ReadOptions, Receiver } from '../read/contract.js'
import { afterLastLine, afterLine, markLength } from '../read/lines.js'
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

export const jsonLinesReader: FormatReader = {
  unit: (seekable) => (seekable ? 'byte' : 'line'),

  async cuts(whole, step) {
    const lastStart = (bytes: Buffer, from: number): number => Math.max(from, afterLastLine(bytes))
    return (await splitPointsAt(whole, step, () => ({ first: 0, lastStart }))).map((start) => ({ start }))
  },

  async read(split, receiver, options) {
    const window = new TextBuffer(split, receiver)
    const take = rowTaker(split, window, options)
    await window.slide((bytes, last) => {
      const lines = bytes.subarray(0, afterLastLine(bytes))
      for (let start = window.offset === 0 ? markLength(lines) : 0; start < lines.length; ) {
        const from = start
        const until = afterLine(lines, Math.min(from + PIECE_BYTES, lines.length))
        // One character for each byte, so that an index in the one is an index in the other.
        const text = lines.toString('latin1', from, until).replaceAll('\r', '\n')
        while (start < until) {
          const end = from + text.indexOf('\n', start - from)
          if (bytes[start] > SPACE || /[^ \t]/.test(text.slice(start - from, end - from))) take(bytes, start, end)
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
