/** The plain way from cells to a row. It reads every row that can be read, and says what is wrong with the others. */
import { BadValueError } from '../../../engine/errors.js'
import type { Row } from '../../../engine/schema.js'
import { inField, setEntry } from '../../avro/fit.js'
import { parseSchema } from '../../avro/parse.js'
import { type AvroType, isNullable } from '../../avro/types.js'
import { parseDouble } from '../../text/parse-number.js'
import { type TextOptions, takesAnyText, textReader, withoutNull } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import type { FileSplit } from '../read/contract.js'
import { type Cell, CellCutter, isEmpty, separatorByte } from './cells.js'
import { unguardFormula } from './formulas.js'
import type { Layout } from './layout.js'
import { isTotals } from './totals.js'

export interface Column {
  /** Its type without null; `number` and `text` with no schema; undefined if it fills no field. */
  readonly type: AvroType | 'number' | 'text' | undefined
  /** Throws BadValueError. */
  readonly read: (text: string, quoted: boolean) => unknown
}

/** A field of the rows, from a column or from its default. */
export type Member = { readonly name: string } & ({ readonly column: number } | { readonly make: () => unknown })

export class RowBuilder {
  readonly cutter: CellCutter
  readonly columns: readonly Column[]
  readonly members: readonly Member[]
  readonly format: CsvFormat
  readonly options: TextOptions

  constructor(
    { file, schema }: Pick<FileSplit, 'file' | 'schema'>,
    private readonly layout: Layout,
    wanted?: readonly string[],
  ) {
    this.format = file.format as CsvFormat
    this.options = { ...this.format, usualMark: layout.usualMark }
    this.cutter = new CellCutter(separatorByte(layout.separator), this.format.trim)
    const fields = schema && parseSchema(schema).fields
    this.columns = layout.fields.map((name) => {
      if (name === null) return { type: undefined, read: () => null }
      const type = fields?.find((field) => field.name === name)?.type
      if (type)
        return this.column(withoutNull(type), isNullable(type), takesAnyText(type), textReader(type, this.options))
      if (!this.format.numbers?.includes(name)) return this.column('text', true, true, (text) => text)
      return this.column('number', true, false, (text) => parseDouble(text, this.options))
    })
    const members = fields
      ? fields.map(({ name, makeDefault }) => {
          const column = layout.fields.indexOf(name)
          return column < 0 && makeDefault ? { name, make: makeDefault } : { name, column }
        })
      : layout.fields.map((name, column) => ({ name: String(name), column }))
    this.members = members.filter(({ name }) => wanted?.includes(name) ?? true)
  }

  /** Quotes make text of an empty cell or a word for null, in a column that can hold text. */
  private column(type: Column['type'], nullable: boolean, isText: boolean, parse: (text: string) => unknown): Column {
    const { nulls = [], guardFormulas = true } = this.format
    const emptyIsNull = type !== 'text' || nulls.includes('')
    const read = (text: string, quoted: boolean): unknown => {
      const blank = isText ? text === '' : text.trim() === ''
      if (nullable && !(quoted && isText) && (blank ? emptyIsNull : nulls.includes(text))) return null
      if (blank && !isText) throw new BadValueError('is empty, and the schema does not let it be null')
      return parse(guardFormulas ? unguardFormula(text) : text)
    }
    return { type, read }
  }

  /** Undefined for an empty row. Throws BadValueError. */
  build(cells: readonly Cell[]): Row | undefined {
    const { columns, layout } = this
    if (cells.every(isEmpty)) return undefined
    const broken = cells.findIndex((cell) => cell.broken)
    if (broken >= 0) {
      throw new BadValueError(
        'has text after its closing quote. Inside quotes, write a quote twice',
        layout.names[broken],
      )
    }
    if (cells.length < columns.length || cells.slice(columns.length).some(({ text }) => text !== '')) {
      const hint =
        cells.length > columns.length ? `. Put quotes around text that holds ${JSON.stringify(layout.separator)}` : ''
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
    const values = columns.map(({ read }, at) =>
      inField(layout.names[at], () => read(cells[at].text, cells[at].quoted)),
    )
    const row: Row = {}
    for (const member of this.members)
      setEntry(row, member.name, 'column' in member ? values[member.column] : member.make())
    return row
  }
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`
}
