/** The plain way from cells to a row. It reads every row that can be read, and says what is wrong with the others. */

import { BadValueError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import { TYPE_FIELD } from '../../../engine/types/value-type.js'
import { type TypeColumn, typeColumnOf } from '../../adapter/other-types.js'
import type { ReadText, TextOptions } from '../../adapter/scalars.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { type AvroType, isNullable, withoutNull } from '../../avro/types.js'
import { inField, setEntry } from '../../avro/value-checks.js'
import type { DecimalMark } from '../../text/parse-number.js'
import { parseDouble, provenMark } from '../../text/parse-number.js'
import { hasEmptyValue, textReader } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import type { FileSplit } from '../read/contract.js'
import { CR, LF, markLength } from '../read/lines.js'
import { type Cell, CellCutter, isEmptyCell, isNullWord, separatorByte, swallowsRows } from './cells.js'
import { unguardFormula } from './formulas.js'
import { isComment } from './header.js'
import type { CsvLayout } from './layout.js'
import { DUMP_NULL, doubtfulNull, dumpReader, isDump } from './postgres-copy.js'
import { isTotals } from './totals-row.js'

export interface CsvColumn {
  /** Its type without null; `number` and `text` with no schema; undefined if it fills no field. */
  readonly type: AvroType | 'number' | 'text' | undefined
  /** The format's, and what the file's first rows show of this column. */
  readonly options: TextOptions
  /** It fills no field, and says of which type the row is. */
  readonly namesType?: boolean
  /** Throws BadValueError. */
  readonly read: (text: string, quoted: boolean) => unknown
}

/** A field of the rows, from a column or from its default. */
export type CsvMember = { readonly name: string } & ({ readonly column: number } | { readonly make: () => unknown })

export class RowBuilder {
  readonly cutter: CellCutter
  readonly columns: readonly CsvColumn[]
  readonly members: readonly CsvMember[]
  readonly format: CsvFormat
  /**
   * A row of separators alone, which in one column is an empty line, is a row of nulls, as every column may be null.
   * Otherwise it is a spreadsheet's empty row.
   */
  private readonly takesNullRows: boolean
  private readonly header: Buffer
  private readonly typeColumn: TypeColumn | undefined

  constructor(
    { file, schema }: Pick<FileSplit, 'file' | 'schema'>,
    readonly layout: CsvLayout,
    wanted?: readonly string[],
  ) {
    this.format = file.format as CsvFormat
    this.cutter = new CellCutter(separatorByte(layout.separator), this.format.trim, layout.quoting)
    // In one column of text, a value may well be the same word as the header.
    const mayRepeat = this.format.repeatsHeader ?? (layout.headerIsNoRow || layout.fields.length > 1)
    this.header = Buffer.from(mayRepeat ? layout.headerLine : '', 'latin1')
    const fields = schema && parseRecordSchema(schema).fields
    const typeColumn = typeColumnOf(schema, layout.names)
    this.typeColumn = typeColumn
    this.columns = layout.fields.map((name, at) => {
      const { decimal, dateOrder, usualMark, assumedMark } = layout.conventions[at]
      const options = {
        ...this.format,
        decimal: this.format.decimal ?? decimal,
        dateOrder: this.format.dateOrder ?? dateOrder,
        usualMark,
        unitsChecked: true,
      }
      const column = (type: CsvColumn['type'], nullable: boolean, isText: boolean, parse: ReadText): CsvColumn => ({
        type,
        options,
        read: this.reader(
          type,
          nullable,
          isText,
          assumedMark && !options.decimal ? keepingMark(assumedMark, parse) : parse,
        ),
      })
      if (at === typeColumn?.index)
        return { type: undefined, options, namesType: true, read: (text) => typeColumn.check(text) ?? null }
      if (name === null) return { type: undefined, options, read: () => null }
      const type = fields?.find((field) => field.name === name)?.type
      if (type) return column(withoutNull(type), isNullable(type), hasEmptyValue(type), textReader(type, options))
      if (!this.format.numbers?.includes(name)) return column('text', true, true, (text) => text)
      return column('number', true, false, (text) => parseDouble(text, options))
    })
    this.takesNullRows = fields?.every(({ name, type }) => isNullable(type) || !layout.fields.includes(name)) ?? false
    const members = fields
      ? fields.map(({ name, makeDefault }) => {
          const column = layout.fields.indexOf(name)
          return column < 0 && makeDefault ? { name, make: makeDefault } : { name, column }
        })
      : layout.fields.map((name, column) => ({ name: String(name), column }))
    this.members = members.filter(({ name }) => wanted?.includes(name) ?? true)
  }

  /** Whether `\N` may be a database's null, though nothing has shown or said so. */
  get mayHoldDumpNull(): boolean {
    const { separator, quoting } = this.layout
    return separator === '\t' && quoting.quote === undefined && !this.format.nulls?.includes(DUMP_NULL)
  }

  /** Quotes make text of an empty cell or a word for null, in a column that can hold text. */
  private reader(type: CsvColumn['type'], nullable: boolean, isText: boolean, parse: ReadText): CsvColumn['read'] {
    const { nulls = [], guardFormulas = true } = this.format
    const emptyIsNull = type !== 'text' || nulls.includes('')
    const quotesMakeText = isText && !this.layout.allQuoted
    if (isDump(this.layout.quoting)) return dumpReader(nullable, nulls, parse)
    const doubtsNull = isText && this.mayHoldDumpNull
    return (text, quoted) => {
      if (doubtsNull && !quoted && text === DUMP_NULL) throw doubtfulNull()
      const blank = isText ? text === '' : text.trim() === ''
      if (nullable && !(quoted && quotesMakeText) && (blank ? emptyIsNull : nulls.includes(text))) return null
      if (blank && !isText) throw new BadValueError('is empty, and the schema does not let it be null')
      try {
        return parse(guardFormulas ? unguardFormula(text) : text)
      } catch (error) {
        if (!(error instanceof BadValueError && isNullWord(text))) throw error
        const remedy = nulls.includes(text)
          ? 'It means null, which the schema does not allow'
          : `If it means null, list it in the format's nulls${nullable ? '' : ', and let the field be null'}`
        throw new BadValueError(`${error.reason}. ${remedy}`, error.field, error.shown)
      }
    }
  }

  /** What the line at `at` is, if it is no row whatever its cells: a comment, or the header again where files were joined. */
  otherLine(bytes: Buffer, at: number): 'comment' | 'repeated header' | 'header or row' | undefined {
    if (isComment(bytes, at, this.format.comment)) return 'comment'
    const { header } = this
    const start = at + markLength(bytes.subarray(at, at + 3))
    const next = bytes[start + header.length]
    const isHeader =
      header.length > 0 && (next === LF || next === CR) && header.equals(bytes.subarray(start, start + header.length))
    if (!isHeader) return undefined
    // A byte-order mark stands only at the top of a file.
    return this.format.repeatsHeader || this.layout.headerIsNoRow || start > at ? 'repeated header' : 'header or row'
  }

  /** Code that is false only if `otherLine` would give nothing for the row at `row`. */
  get mayBeOtherLine(): string {
    const { header } = this
    const tests =
      header.length > 0
        ? [
            `(bytes[row] === ${header[0]} && ${header.length === 1 || `bytes[row + 1] === ${header[1]}`})`,
            'bytes[row] === 0xef',
          ]
        : []
    if (this.format.comment) tests.push(`bytes[row] === ${Buffer.from(this.format.comment)[0]}`)
    return tests.join(' || ') || 'false'
  }

  /** Undefined for an empty row. Throws BadValueError. */
  build(cells: readonly Cell[]): Row | undefined {
    const { columns, layout, typeColumn } = this
    const isNullRow = this.takesNullRows && cells.length === columns.length
    if (!isNullRow && cells.every((cell) => isEmptyCell(cell) || (layout.allQuoted && cell.text === '')))
      return undefined
    const broken = cells.findIndex((cell) => cell.broken)
    if (broken >= 0) {
      throw new BadValueError(
        "has text after its closing quote. Inside quotes, write a quote twice. Or set the format's escape to '\\\\' if a backslash comes before it, or its quote to false if cells are never quoted",
        layout.names[broken],
      )
    }
    if (layout.separator === '\t' && layout.quoting.quote === undefined && swallowsRows(cells)) {
      throw new BadValueError(
        `a quote here is closed on a later line, and each line between could be a row. Set the format's quote to false if they are, or else to '"'`,
      )
    }
    if (cells.length < columns.length || cells.slice(columns.length).some(({ text }) => text !== '')) {
      const hint =
        cells.length > columns.length
          ? `. Put quotes around text that holds ${JSON.stringify(layout.separator)}${columns.length === 1 ? ", or if the lines above are a title, set the format's skipLines" : ''}`
          : cells[0].text.startsWith('#')
            ? ". If it is a comment, set the format's comment to '#'"
            : cells.length === 1
              ? ". If the file ends in such lines, set the format's skipLastLines"
              : ''
      throw new BadValueError(
        `the row has ${count(cells.length, 'cell')}, and the file has ${count(columns.length, 'column')}${hint}`,
        layout.names[cells.length],
      )
    }
    if (!this.format.keepTotals && isTotals(cells.slice(0, columns.length))) {
      throw new BadValueError(
        "the row looks like a spreadsheet's totals. Delete it, or if it is data, set the format's keepTotals",
      )
    }
    // A row of another type need not fit the other columns.
    if (typeColumn) inField(TYPE_FIELD, () => typeColumn.check(cells[typeColumn.index].text))
    const values = columns.map(({ read }, at) =>
      inField(layout.names[at], () => read(cells[at].text, cells[at].quoted)),
    )
    const row: Row = {}
    for (const member of this.members)
      setEntry(row, member.name, 'column' in member ? values[member.column] : member.make())
    return row
  }
}

/** Numbers such as `1.234` have been read with a mark that nothing proved, so one that proves the other must not pass. */
function keepingMark(mark: DecimalMark, parse: ReadText): ReadText {
  return (text) => {
    if ((provenMark(text) ?? mark) === mark) return parse(text)
    throw new BadValueError(
      `has another decimal mark than "${mark}", with which the rows above were read: set the format's decimal`,
      undefined,
      text,
    )
  }
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`
}
