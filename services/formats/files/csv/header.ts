/** Finds the separator and the header in the top of a file, under any title. */
import { matchNames } from '../../text/names.js'
import { CellCutter, type CutRow, isEmpty, separatorByte } from './cells.js'

const SEPARATORS = [',', ';', '\t', '|']
const HEADER_WITHIN_ROWS = 30
const SAMPLE_ROWS = 200

export interface Top {
  readonly separator: string
  /** Undefined if the format says that there is none, or the file has no rows. */
  readonly header: CutRow | undefined
  /** The first rows of data. */
  readonly sample: readonly CutRow[]
}

/** `bytes` are whole lines. `names` are the columns that are looked for, if any are known. */
export function findTop(bytes: Buffer, hasHeader: boolean, names: readonly string[], stated?: string): Top {
  const tops = (stated === undefined ? SEPARATORS : [stated]).map((separator) => {
    const rows = rowsOf(bytes, separator)
    const index = hasHeader ? headerIndex(rows, names) : -1
    const top = { separator, header: rows[index], sample: rows.slice(index + 1).filter((row) => filled(row) > 0) }
    return { top, merits: meritsOf(top, names) }
  })
  const isBetter = (a: number[], b: number[]): boolean => (a.map((merit, at) => merit - b[at]).find(Boolean) ?? 0) > 0
  return tops.reduce((best, next) => (isBetter(next.merits, best.merits) ? next : best)).top
}

function rowsOf(bytes: Buffer, separator: string): CutRow[] {
  const cutter = new CellCutter(separatorByte(separator))
  const rows: CutRow[] = []
  for (let at = 0; at < bytes.length && rows.length < SAMPLE_ROWS; ) {
    const row = cutter.row(bytes, at, bytes.length)
    if (!row) break
    rows.push(row)
    at = row.end
  }
  return rows
}

function filled(row: CutRow): number {
  return row.cells.filter((cell) => !isEmpty(cell)).length
}

function matched(row: CutRow, names: readonly string[]): number {
  const texts = row.cells.map(({ text }) => text)
  return matchNames(names, texts).filter((match) => match.length > 0).length
}

function headerIndex(rows: readonly CutRow[], names: readonly string[]): number {
  const top = rows.slice(0, HEADER_WITHIN_ROWS)
  const counts = names.length === 0 ? [] : top.map((row) => matched(row, names))
  const most = Math.max(0, ...counts)
  if (most > 0) return counts.indexOf(most)
  const first = rows.findIndex((row) => filled(row) > 0)
  if (first < 0) return rows.length
  const underTitle = top.findIndex((_, index) => index > first && isUnderTitle(rows, index))
  return underTitle < 0 ? first : underTitle
}

/** With no names to go by, a title must be plain to see, or a short header could be taken for one and dropped. */
function isUnderTitle(rows: readonly CutRow[], index: number): boolean {
  const { cells } = rows[index]
  const width = filled(rows[index])
  const above = Math.max(...rows.slice(0, index).map(filled))
  const next = rows.slice(index + 1).find((row) => filled(row) > 0)
  const setApart = filled(rows[index - 1]) === 0 || (above === 1 && width > 2)
  const allNames = cells.slice(0, width).every((cell) => /\p{L}/u.test(cell.text))
  return width > above && setApart && allNames && (next ?? rows[index]).cells.length === cells.length
}

/** What speaks for a separator, weightiest first. */
function meritsOf({ header, sample }: Top, names: readonly string[]): number[] {
  const width = (header ?? sample[0])?.cells.length ?? 0
  const fitting = sample.filter((row) => row.cells.length === width).length
  const named = header ? matched(header, names) : Number(width === names.length)
  // One known column with no header is a line of text, in which any other separator may turn up.
  if (!header && names.length === 1) return [0]
  return [named, Number(width > 1), Number(width > 1 && fitting * 2 >= sample.length), width]
}
