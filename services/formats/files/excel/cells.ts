/** A sheet's rows, as cells. */
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import { DAY_MILLIS } from '../../text/calendar.js'
import { DAYS_TO_1904, type DateKind, FIRST_SURE_SERIAL, unescapedText, wallTimeOf } from './values.js'
import { type Sheet, visitXml, type XmlAttributes } from './workbook.js'

export const MOST_ROWS = 1_048_576
const MOST_COLUMNS = 16_384

export class DateCell {
  constructor(
    readonly kind: DateKind,
    private readonly wallTime: number,
  ) {}

  /** ISO 8601 with no offset, since a sheet has no zone. It ends as a database's time does, so that the two are one key. */
  spelt(kind = this.kind): string {
    const text = new Date(this.wallTime).toISOString()
    return kind === 'date' ? text.slice(0, 10) : text.slice(kind === 'time' ? 11 : 0).replace(/\.?0{0,3}Z$/, '')
  }
}

/** A BadValueError stands for a cell such as `#DIV/0!`, and undefined for an empty one. */
export type SheetCell = string | number | boolean | DateCell | BadValueError | undefined

export interface SheetRow {
  /** As the sheet shows it. */
  readonly number: number
  readonly cells: readonly SheetCell[]
}

/** The rows that hold anything, some at a time, with the share of the sheet that is done. */
export function* sheetRowsOf(sheet: Sheet): Generator<{ rows: SheetRow[]; done: number }> {
  let rows: SheetRow[] = []
  let cells: SheetCell[] = []
  let cell: XmlAttributes = {}
  let text: string | undefined
  let [number, column, isValue, isGuide, hasFormula] = [0, -1, false, false, false]
  const open = (name: string, attributes: XmlAttributes): void => {
    isGuide ||= name === 'rPh'
    isValue = name === 'v' || (name === 't' && !isGuide)
    if (name === 'f') hasFormula = true
    else if (name === 'row') [number, column, cells] = [Number(attributes.r ?? number + 1), -1, []]
    else if (name === 'c') {
      column = attributes.r === undefined ? column + 1 : columnOf(attributes.r)
      cell = attributes
      text = undefined
      hasFormula = false
    }
    if (!(number <= MOST_ROWS && column < MOST_COLUMNS))
      throw new TidemarkError(`${sheet.place} has a cell past row ${MOST_ROWS} or column ${MOST_COLUMNS}, the limits.`)
  }
  const close = (name: string): void => {
    isValue = false
    if (name === 'rPh') isGuide = false
    else if (name === 'row' && cells.length > 0) rows.push({ number, cells })
    else if (name === 'c') {
      const value =
        text === undefined ? (hasFormula && cell.t !== 'str' ? notComputed() : '') : cellOf(sheet, cell, text)
      if (value !== '') cells[column] = value
    }
  }
  const onText = (part: string): void => {
    if (isValue) text = (text ?? '') + part
  }
  for (const bytes of visitXml(sheet.place, sheet.xml, { open, close, text: onText })) {
    yield { rows, done: bytes / sheet.xml.length }
    rows = []
  }
}

function notComputed(): BadValueError {
  return new BadValueError('is a formula that was saved with no result. Open the file in a spreadsheet, and save it')
}

function columnOf(reference: string): number {
  let column = 0
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + (reference.charCodeAt(at) & 31)
  return column - 1
}

function cellOf(
  { strings, dateKinds, countsFrom1904 }: Sheet,
  { t: type = 'n', s: style }: XmlAttributes,
  text: string,
): SheetCell {
  if (type === 's') return strings[Number(text)] ?? new BadValueError('refers to text that the file lacks')
  if (type === 'b') return text === '1' || text === 'true'
  if (type === 'e') return new BadValueError('is an error of the spreadsheet', undefined, text)
  if (type !== 'n') return unescapedText(text)
  const number = Number(text)
  if (!Number.isFinite(number)) return new BadValueError('is not a number', undefined, text)
  const kind = dateKinds[Number(style ?? 0)]
  if (kind === undefined) return number
  if (kind !== 'date' && number >= 0 && number < 1) return new DateCell('time', Math.round(number * DAY_MILLIS))
  const serial = number + (countsFrom1904 ? DAYS_TO_1904 : 0)
  const wallTime = wallTimeOf(serial)
  if (serial < FIRST_SURE_SERIAL || wallTime >= Date.UTC(10_000, 0))
    return new BadValueError('is shown as a date, and is none from March 1900 to the year 9999', undefined, text)
  // A format may hide a time of day, or a date, that the cell still holds.
  return new DateCell(kind === 'date' && wallTime % DAY_MILLIS === 0 ? 'date' : 'timestamp', wallTime)
}
