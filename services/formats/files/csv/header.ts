/** Finds the separator, the quoting and the header in the top of a file, under any title. */

import { matchNames } from '../../text/names.js'
import type { CsvFormat } from '../formats.js'
import { afterLine } from '../read/lines.js'
import type { Cell, CutRow, Quoting } from './cells.js'
import { CellCutter, isEmptyCell, isNullWord, separatorByte } from './cells.js'
import { DUMP_NULL, DUMP_QUOTING, showsDump } from './postgres-copy.js'

const SEPARATORS = [',', ';', '\t', '|']
const HEADER_WITHIN_ROWS = 30
const SAMPLE_ROWS = 200

export interface Top {
  readonly separator: string
  readonly quoting: Quoting
  /** Undefined if the format says that there is none, or the file has no rows. */
  readonly header: CutRow | undefined
  /** Where the header starts. */
  readonly headerStart: number
  /** The first rows of data. */
  readonly sample: readonly CutRow[]
  /** Why the header is not certain, and what settles it. */
  readonly doubt?: string
}

/** `bytes` are whole lines. `names` are the columns that are looked for, if any are known. */
export function findTop(bytes: Buffer, format: CsvFormat, names: readonly string[]): Top {
  const { separator: stated, likelySeparator } = format
  const separators = stated === undefined ? [...new Set([likelySeparator ?? ',', ...SEPARATORS])] : [stated]
  const tops = separators.map((separator) => {
    const top = topWith(bytes, format, names, separator, { quote: format.quote, escape: format.escape })
    return { top, merits: meritsOf(top, names, likelySeparator) }
  })
  const isBetter = (a: number[], b: number[]): boolean => (a.map((merit, at) => merit - b[at]).find(Boolean) ?? 0) > 0
  const { top } = tops.reduce((best, next) => (isBetter(next.merits, best.merits) ? next : best))
  if (format.quote !== undefined || format.escape !== undefined) return top
  const isQuoted = isFlawless(top) && [top.header, ...top.sample].some((row) => row?.cells.some(({ quoted }) => quoted))
  if (top.separator === '\t' && !isQuoted && !format.nulls?.includes(DUMP_NULL) && showsDump(bytes)) {
    const dump = topWith(bytes, format, names, top.separator, DUMP_QUOTING)
    if (isFlawless(dump)) return dump
  }
  return (
    otherQuotings(bytes, top)
      .map((quoting) => topWith(bytes, format, names, top.separator, quoting))
      .find(isFlawless) ?? top
  )
}

function topWith(bytes: Buffer, format: CsvFormat, names: readonly string[], separator: string, quoting: Quoting): Top {
  const rows = topRowsOf(bytes, { separator, quoting }, format.comment, SAMPLE_ROWS)
  const { index, doubt } = format.header === false ? { index: -1 } : findHeader(rows, names)
  const sample = rows.slice(index + 1).filter((row) => filled(row) > 0)
  return { separator, quoting, header: rows[index], headerStart: rows[index - 1]?.end ?? 0, sample, doubt }
}

/** A comment is a row with no cells. */
export function topRowsOf(
  bytes: Buffer,
  { separator, quoting }: Pick<Top, 'separator' | 'quoting'>,
  comment: string | undefined,
  most: number,
): CutRow[] {
  const cutter = new CellCutter(separatorByte(separator), true, quoting)
  const rows: CutRow[] = []
  for (let at = 0; at < bytes.length && rows.length < most; ) {
    const row = isComment(bytes, at, comment)
      ? { cells: [], end: afterLine(bytes, at) }
      : cutter.row(bytes, at, bytes.length)
    if (!row) break
    rows.push(row)
    at = row.end
  }
  return rows
}

export function isComment(bytes: Buffer, at: number, comment: string | undefined): boolean {
  return Boolean(comment) && bytes.toString('utf8', at, at + Buffer.byteLength(comment as string)) === comment
}

/** Where usual quoting breaks rows: the others that the file shows signs of. */
function otherQuotings(bytes: Buffer, top: Top): Quoting[] {
  if (isFlawless(top) && (top.sample.length > 0 || !bytes.includes('"'))) return []
  const quoted = [top.header, ...top.sample].flatMap((row) => row?.cells.filter((cell) => cell.quoted) ?? [])
  const mostlyBroken = quoted.filter(({ broken }) => broken).length * 2 >= quoted.length
  return [
    ...(bytes.includes('\\"') ? [{ escape: '\\' as const }] : []),
    ...(top.separator === '\t' && mostlyBroken && bytes.includes('"') ? [{ quote: false as const }] : []),
  ]
}

function isFlawless({ header, sample }: Top): boolean {
  const width = (header ?? sample[0])?.cells.length
  return sample.length > 0 && sample.every(({ cells }) => cells.length === width && !cells.some(({ broken }) => broken))
}

function filled(row: CutRow): number {
  return row.cells.filter((cell) => !isEmptyCell(cell)).length
}

function matched(row: CutRow, names: readonly string[]): number {
  const texts = row.cells.map(({ text }) => text)
  return matchNames(names, texts).filter((match) => match.length > 0).length
}

interface Found {
  readonly index: number
  readonly doubt?: string
}

function findHeader(rows: readonly CutRow[], names: readonly string[]): Found {
  const top = rows.slice(0, HEADER_WITHIN_ROWS)
  const counts = names.length === 0 ? [] : top.map((row) => matched(row, names))
  const most = Math.max(0, ...counts)
  if (most > 0) return { index: counts.indexOf(most) }
  const first = rows.findIndex((row) => filled(row) > 0)
  if (first < 0) return { index: rows.length }
  const underTitle = top.map((_, index) => (index > first ? asUnderTitle(rows, index) : undefined)).find(Boolean)
  return underComments(rows) ?? underTitle ?? { index: first }
}

const isName = ({ text }: Cell): boolean => /\p{L}/u.test(text)

const isLabel = (cell: Cell): boolean => isName(cell) || /^\d{4}$/.test(cell.text)

/** A row, and those with content before and after it. */
function around(
  rows: readonly CutRow[],
  index: number,
): { above: CutRow[]; below: CutRow[]; isTable: boolean; headsNumbers: boolean } {
  const [above, below] = [rows.slice(0, index), rows.slice(index + 1)].map((part) =>
    part.filter((row) => filled(row) > 0),
  )
  const { cells } = rows[index]
  const fitting = below.filter((row) => row.cells.length === cells.length)
  return {
    above,
    below,
    isTable: fitting[0] === below[0] && fitting.length * 2 > below.length - Number(below.length === 0),
    // A name above nothing but numbers or dates is no value of that column.
    headsNumbers:
      fitting.length > 0 &&
      cells.every(isLabel) &&
      cells.some(
        (cell, at) =>
          isName(cell) &&
          !isNullWord(cell.text) &&
          /\d/.test(fitting[0].cells[at].text) &&
          !fitting.some((row) => /^\p{L}/u.test(row.cells[at].text)),
      ),
  }
}

/** Lines that start with `#` above a table. The last of them may instead be its header, as in `#id,name`. */
function underComments(rows: readonly CutRow[]): Found | undefined {
  const index = rows.findIndex((row) => filled(row) > 0 && (row.cells[0].quoted || !row.cells[0].text.startsWith('#')))
  if (index < 0 || rows[index].cells.length < 2) return undefined
  const { above, isTable, headsNumbers } = around(rows, index)
  if (above.length === 0 || !isTable) return undefined
  const mayBeHeader = above[above.length - 1].cells.length === rows[index].cells.length
  if (!mayBeHeader || headsNumbers) return { index }
  return above.length === 1
    ? undefined
    : {
        index,
        doubt:
          "its last line that starts with # may be a comment or the header. Set the format's comment to '#', or its skipLines",
      }
}

/** With no names to go by, a title must be plain to see, or rows could be taken for one and dropped. */
function asUnderTitle(rows: readonly CutRow[], index: number): Found | undefined {
  const { cells } = rows[index]
  const width = filled(rows[index])
  const { above, below, isTable, headsNumbers } = around(rows, index)
  if (!isTable || width <= Math.max(...above.map(filled)) || !cells.slice(0, width).some(isName)) return undefined
  if (!cells.slice(0, width).every(isLabel)) return undefined
  const afterEmptyRow = filled(rows[index - 1]) === 0
  if (afterEmptyRow) return below.length > 0 || above.length === 1 ? { index } : undefined
  // A header whose first name alone is blank is that of a table with an index, as pandas writes.
  if (above.length === 1 && isEmptyCell(above[0].cells[0]) && filled(above[0]) === width - 1) return undefined
  // A spreadsheet fills a title's line, or that of headings over several columns, with separators.
  if (above.every((row) => row.cells.length === cells.length))
    return headsNumbers || (width > 2 && above.every((row) => filled(row) === 1)) ? { index } : undefined
  // Two lines of one cell are a file of one column, whatever its later lines hold.
  if (above.length > 1 || filled(above[0]) > 1 || below.length === 0) return undefined
  if (width > 2 || headsNumbers) return { index }
  return {
    index,
    doubt:
      "its first line may be a title above two columns, or the header of one. Set the format's skipLines to 1, or for one column its separator to a character that the file lacks",
  }
}

/** What speaks for a separator, weightiest first. */
function meritsOf({ header, sample, separator }: Top, names: readonly string[], likely: string | undefined): number[] {
  const width = (header ?? sample[0])?.cells.length ?? 0
  const fitting = sample.filter((row) => row.cells.length === width).length
  const named = header ? matched(header, names) : Number(width === names.length)
  // One known column with no header is a line of text, in which any other separator may turn up.
  if (!header && names.length === 1) return [0]
  return [
    named,
    Number(width > 1 && separator === likely),
    Number(width > 1),
    Number(width > 1 && fitting * 2 >= sample.length),
    width,
  ]
}
