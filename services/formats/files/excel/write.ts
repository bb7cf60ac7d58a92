/** A workbook of one sheet. Text is always written as text, so no value can become a formula. */
import { Zip, ZipDeflate } from 'fflate'
import { BadValueError, TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import { NANOS_IN } from '../../../engine/time/epoch.js'
import { zoneNamed } from '../../../engine/time/zone.js'
import type { TemporalShape, ValueType } from '../../../engine/types/value-type.js'
import { EPOCH_MILLIS, isTemporal, recordType } from '../../../engine/types/value-type.js'
import { Decimal } from '../../../engine/values/decimal.js'
import { fieldOf, within } from '../../avro/value-checks.js'
import { rowSpeller } from '../../conversion/rows.js'
import { timeConverter, timeSpeller } from '../../conversion/times.js'
import { DAY_MILLIS } from '../../text/calendar.js'
import { formatFloat32 } from '../../text/print.js'
import { printAny } from '../../text/values.js'
import type { ExcelFormat } from '../formats.js'
import type { FileFraming, FileOutputPlan, FormatWriter } from '../write/contract.js'
import { TypedRows, typedRowEncoder } from '../write/typed-rows.js'
import { MOST_ROWS } from './cells.js'
import { otherParts, SHEET_END, SHEET_PART, STYLE, sheetStart } from './parts.js'
import { EPOCH_SERIAL, escapedText, FIRST_SURE_SERIAL } from './values.js'

const LONGEST_TEXT = 32_767
/** What a spreadsheet keeps of a number. */
const MOST_DIGITS = 15
const DEFLATE_STEP = 256 * 1024

/** The rest of a cell's element, after `<c r="A1"`. */
type CellWriter = (value: unknown) => string

export const excelWriter: FormatWriter = {
  encoder: typedRowEncoder,

  async framings(plan) {
    const { sheet = 'Sheet1' } = plan.format as ExcelFormat
    if (!/^(?!')[^\\/?*[\]:\p{Cc}]{1,31}(?<!')$/u.test(sheet))
      throw new UsageError(
        `A sheet's name has from 1 to 31 characters, and none of \\ / ? * [ ] : . ${sheet} is not one.`,
      )
    const rows = new TypedRows(plan)
    const checkCount = (count: number): void => {
      if (count < MOST_ROWS) return
      throw new TidemarkError(
        `${plan.path} would have more than the ${MOST_ROWS - 1} rows that a sheet holds. Write CSV or Parquet, or split it by a field.`,
      )
    }
    return Object.assign(() => new Workbook(plan, sheet, rows), { survey: rows.survey, checkCount })
  },
}

class Workbook implements FileFraming {
  private output: Uint8Array[] = []
  private readonly zip = new Zip((error, bytes) => {
    if (error) throw error
    this.output.push(bytes)
  })
  private sheet: { readonly part: ZipDeflate; readonly columns: readonly Column[] } | undefined
  private text = ''
  private written = 0

  constructor(
    private readonly plan: FileOutputPlan,
    private readonly name: string,
    private readonly rows: TypedRows,
  ) {}

  block(bytes: Buffer, count: number): Uint8Array[] {
    const { part, columns } = this.begun()
    this.rows.decode(bytes, count, this.written, (row) => {
      const number = ++this.written + 1
      this.text += `<row r="${number}">`
      for (const { name, letters, write } of columns) {
        const value = fieldOf(row, name)
        try {
          if (value !== null && value !== undefined) this.text += `<c r="${letters}${number}"${write(value)}`
        } catch (error) {
          throw within(name, error)
        }
      }
      this.text += '</row>'
      if (this.text.length < DEFLATE_STEP) return
      part.push(Buffer.from(this.text))
      this.text = ''
    })
    return this.output.splice(0)
  }

  end(): Uint8Array[] {
    this.begun().part.push(Buffer.from(this.text + SHEET_END), true)
    this.zip.end()
    return this.output.splice(0)
  }

  private begun(): NonNullable<Workbook['sheet']> {
    if (this.sheet) return this.sheet
    for (const [name, xml] of otherParts(this.name)) this.part(name).push(Buffer.from(xml), true)
    const { zone } = this.plan.format
    const columns = [...this.rows.type.fields].map(([name, type], at) => columnOf(name, type, at, zone))
    const names = columns.map(({ name, letters }) => `<c r="${letters}1" s="${STYLE.header}"${textCell(name)}`)
    this.text = `${sheetStart(columns.map(({ width }) => width))}<row r="1">${names.join('')}</row>`
    this.sheet = { part: this.part(SHEET_PART), columns }
    return this.sheet
  }

  private part(name: string): ZipDeflate {
    // With a fixed time, the same rows give the same bytes.
    const part = Object.assign(new ZipDeflate(name, { level: 3 }), { mtime: new Date(2000, 0, 1) })
    this.zip.add(part)
    return part
  }
}

interface Column {
  readonly name: string
  readonly letters: string
  /** In characters. A date in a column that is too narrow shows as `###`. */
  readonly width: number
  readonly write: CellWriter
}

function lettersOf(index: number): string {
  return (index < 26 ? '' : lettersOf(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26))
}

function columnOf(name: string, type: ValueType, at: number, zone: string | undefined): Column {
  const time = isTemporal(type) ? type : type.kind === 'text' ? type.spells : undefined
  const width = Math.min(60, Math.max(name.length + 2, time?.kind === 'timestamp' ? 24 : 14))
  const spell = rowSpeller(recordType([['', type]]))
  const write: CellWriter = time
    ? timeCells(time, zone)
    : type.stored?.type === 'FLOAT'
      ? (value) => plainCell(Number(formatFloat32(value as number)))
      : (value) => plainCell(spell ? spell({ '': value }, Number.NaN)[''] : value)
  return { name, letters: lettersOf(at), width, write }
}

function textCell(text: string): string {
  if (text.length > LONGEST_TEXT)
    throw new BadValueError(`is longer than the ${LONGEST_TEXT} characters that a cell holds`)
  return ` t="inlineStr"><is><t xml:space="preserve">${escapedText(text)}</t></is></c>`
}

/** A number that a spreadsheet would round is written as text. */
function plainCell(value: unknown): string {
  if (typeof value === 'boolean') return ` t="b"><v>${Number(value)}</v></c>`
  const text = printAny(value) as string
  const isExact = typeof value === 'bigint' || value instanceof Decimal || Number.isSafeInteger(value)
  const isNumber = isExact
    ? text.replace(/\.(\d*?)0*$/, '$1').replace(/^-?0*/, '').length <= MOST_DIGITS
    : Number.isFinite(value)
  return isNumber ? `><v>${text}</v></c>` : textCell(text)
}

/** So is a time that is finer than a millisecond, or earlier than a sheet's calendar. */
function timeCells(type: TemporalShape, zone: string | undefined): CellWriter {
  const ofText = timeConverter(type, type, {})
  const ofDate = timeConverter(EPOCH_MILLIS as TemporalShape, type, {})
  const spell = timeSpeller(type)
  const nanos = BigInt(NANOS_IN[type.kind === 'date' ? 'days' : type.unit])
  const clock = type.kind === 'timestamp' && !type.local && zone !== undefined ? zoneNamed(zone) : undefined
  return (value) => {
    const count = value instanceof Date ? ofDate(Number(value), Number.NaN) : ofText(value, Number.NaN)
    const exact = BigInt(count as number) * nanos
    const millis = Number(exact / 1_000_000n)
    const serial = (clock?.wallTimeAt(millis) ?? millis) / DAY_MILLIS + (type.kind === 'time' ? 0 : EPOCH_SERIAL)
    if (exact % 1_000_000n !== 0n || (type.kind !== 'time' && serial < FIRST_SURE_SERIAL))
      return textCell(spell(count, Number.NaN) as string)
    const style = STYLE[type.kind] + (millis % 1000 === 0 ? 0 : 1)
    return ` s="${style}"><v>${serial}</v></c>`
  }
}
