/** A sheet of an Excel workbook. A row's position is its number in the sheet. */

import { setImmediate as nextTurn } from 'node:timers/promises'
import { BadValueError, TidemarkError } from '../../../engine/diagnostics/errors.js'
import type { Row } from '../../../engine/records/schema.js'
import type { TemporalShape, ValueType } from '../../../engine/types/value-type.js'
import { recordType, TYPE_FIELD, UNKNOWN } from '../../../engine/types/value-type.js'
import { rowMaker } from '../../../engine/values/codegen.js'
import { matchFields, soughtByName } from '../../adapter/fields.js'
import { typeColumnOf } from '../../adapter/other-types.js'
import { parseRecordSchema } from '../../avro/parse.js'
import { type AvroType, isDecimal, isNullable, isScalar, nameOf, withoutNull } from '../../avro/types.js'
import { inField, misfit, within } from '../../avro/value-checks.js'
import { printJson } from '../../json/print-any.js'
import { parseBigTimestamp } from '../../text/parse-time.js'
import { takesAnyText, textReader } from '../../text/values.js'
import type { ExcelFormat } from '../formats.js'
import { badRow } from '../read/bad-row.js'
import type { FileSplit, FormatReader, InputFile, ReadOptions } from '../read/contract.js'
import { typeInZone } from '../read/local-times.js'
import { columnsOfFields, namesInRows } from '../read/named-columns.js'
import { sizeOf } from '../read/ranges.js'
import { DateCell, type SheetCell, type SheetRow, sheetRowsOf } from './cells.js'
import { headerOf, ROWS_SEARCHED, type SheetHeader } from './header.js'
import type { DateKind } from './values.js'
import { openSheet, type Sheet } from './workbook.js'

const TOTAL = /^\s*(?:grand |sub-?)?totals?:?\s*$/i
const TIMES: Readonly<Record<DateKind, TemporalShape>> = {
  date: { kind: 'date' },
  timestamp: { kind: 'timestamp', unit: 'millis', local: true },
  time: { kind: 'time', unit: 'millis' },
}

export const excelReader: FormatReader = {
  unit: () => 'row',

  async typeOf(whole) {
    const sheet = await sheetOf(whole)
    return typeOfColumns(await surveyed(whole, sheet, findHeader(whole, sheet)))
  },

  async read(split, receiver, options) {
    const { file } = split
    const { keepTotals } = file.format as ExcelFormat
    const sheet = await sheetOf(split)
    const header = findHeader(split, sheet)
    const columns = split.schema ? undefined : await surveyed(split, sheet, header)
    if (columns) receiver.typed?.(typeOfColumns(columns))
    const build = columns ? looseRows(split, columns) : schemaRows(split, sheet.place, header, options)
    let [last, reported] = [0, 0]
    for (const { rows, done } of sheetRowsOf(sheet)) {
      for (const { number, cells } of rows) {
        if (number > last + 1) receiver.passedOver?.('empty', number - last - 1)
        last = number
        if (number <= header.number) {
          receiver.passedOver?.(number === header.number ? 'header' : 'title', 1)
          continue
        }
        let row: Row
        try {
          if (!keepTotals && isTotal(cells, header))
            throw new BadValueError("is a row of totals. If it is data, set the format's keepTotals")
          row = build(cells)
        } catch (error) {
          if (!(error instanceof BadValueError)) throw error
          receiver.bad(badRow(file, number, file.base + number, rawOf(cells), error))
          continue
        }
        receiver.row(row, file.base + number)
      }
      const bytes = Math.round(done * sizeOf(file)) - reported
      reported += bytes
      await receiver.progress?.(bytes)
    }
  },
}

/** A sheet that has every column that is asked for. */
function sheetOf(split: FileSplit): Promise<Sheet> {
  const { file, schema, expected = [] } = split
  const needed = schema
    ? parseRecordSchema(schema).fields.filter(({ makeDefault }) => !makeDefault)
    : soughtByName(expected)
  const hasAll = (sheet: Sheet): boolean =>
    topOf(sheet, file).some(({ cells }) =>
      matchFields(needed, Array.from(cells, String)).every(({ length }) => length > 0),
    )
  return openSheet(file, needed.length > 0 ? hasAll : undefined)
}

/** The rows that may be the header. */
function topOf(sheet: Sheet, { format }: InputFile): SheetRow[] {
  const { headerRow } = format as ExcelFormat
  let top: SheetRow[] = []
  for (const { rows } of sheetRowsOf(sheet)) {
    top = top.concat(rows.filter(({ number }) => number === (headerRow ?? number)))
    if (top.length >= (headerRow ? 1 : ROWS_SEARCHED)) break
  }
  return top.slice(0, ROWS_SEARCHED)
}

function findHeader({ file, schema, expected = [] }: FileSplit, sheet: Sheet): SheetHeader {
  const { headerRow } = file.format as ExcelFormat
  const top = topOf(sheet, file)
  if (top.length === 0)
    throw new TidemarkError(
      `${sheet.place} ${headerRow ? `has nothing in row ${headerRow}` : 'is empty'}: it lacks a header.`,
    )
  const sought = schema ? parseRecordSchema(schema).fields : soughtByName(expected)
  return headerOf(sheet.place, top, sought)
}

/** `Total` with nothing but numbers after it. */
function isTotal(cells: readonly SheetCell[], { named }: SheetHeader): boolean {
  const [label, ...rest] = cells.filter((cell) => cell !== undefined)
  return (
    typeof label === 'string' && TOTAL.test(label) && named.length > 1 && rest.every((cell) => typeof cell === 'number')
  )
}

function rawOf(cells: readonly SheetCell[]): string {
  const plain = (cell: SheetCell): unknown =>
    cell instanceof DateCell ? cell.spelt() : cell instanceof BadValueError ? cell.shown : cell
  return printJson(Array.from(cells, plain))
}

const isNull = (cell: SheetCell, { nulls }: ExcelFormat): boolean =>
  cell === undefined ||
  (nulls?.includes(cell instanceof BadValueError ? (cell.shown ?? '') : (cell as string)) ?? false)

interface LooseColumn {
  readonly name: string
  readonly index: number
  readonly type: ValueType
}

/** A file is surveyed when its input is planned, and again only on another thread. */
const surveys = new WeakMap<InputFile, LooseColumn[]>()

/** With no schema, a column has a type if all its cells agree, and one with no name counts if it has any. */
async function surveyed({ file, expected = [] }: FileSplit, sheet: Sheet, header: SheetHeader): Promise<LooseColumn[]> {
  const format = file.format as ExcelFormat
  const known = surveys.get(file)
  if (known) return known
  const kinds: Set<string>[] = []
  for (const index of header.named) kinds[index] = new Set()
  for (const { rows } of sheetRowsOf(sheet)) {
    for (const { number, cells } of rows) {
      if (number <= header.number || (!format.keepTotals && isTotal(cells, header))) continue
      cells.forEach((cell, index) => {
        kinds[index] ??= new Set()
        if (!isNull(cell, format) && !(cell instanceof BadValueError))
          kinds[index].add(cell instanceof DateCell ? cell.kind : typeof cell)
      })
    }
    await nextTurn()
  }
  const indexes = Object.keys(kinds).map(Number)
  const names = namesInRows(
    expected,
    indexes.map((index) => header.names[index] ?? `column${index + 1}`),
  )
  const columns = indexes.map((index, at) => ({ name: names[at], index, type: typeOfKinds(kinds[index], format) }))
  surveys.set(file, columns)
  return columns
}

/** Times are text in rows, as a database's are, so that a function sees a date. A stated zone makes instants of them. */
function typeOfKinds(kinds: Set<string>, format: ExcelFormat): ValueType {
  if (kinds.has('timestamp')) kinds.delete('date')
  const [kind] = kinds
  if (kinds.size !== 1 || kind === 'number') return UNKNOWN
  if (kind === 'boolean') return { kind, nullable: true }
  if (kind === 'string') return { kind: 'text', nullable: true }
  return { kind: 'text', spells: typeInZone(TIMES[kind as DateKind], format) as TemporalShape, nullable: true }
}

function typeOfColumns(columns: readonly LooseColumn[]): ValueType {
  return recordType(columns.map(({ name, type }) => [name, type]))
}

type BuildRow = (cells: readonly SheetCell[]) => Row

function looseRows({ file }: FileSplit, columns: readonly LooseColumn[]): BuildRow {
  const make = rowMaker(columns.map(({ name }) => name))
  return (cells) =>
    make(
      columns.map(({ name, index, type }) => {
        const cell = cells[index]
        if (isNull(cell, file.format as ExcelFormat)) return null
        if (cell instanceof BadValueError) throw within(name, cell)
        if (!(cell instanceof DateCell)) return cell
        const kind = (type.kind === 'text' && type.spells?.kind) || cell.kind
        if (kind !== 'timestamp' || file.format.zone === undefined) return cell.spelt(kind)
        const instant = inField(name, () => parseBigTimestamp(cell.spelt(kind), 'millis', file.format))
        return `${new DateCell(kind, Number(instant)).spelt()}Z`
      }),
    )
}

function schemaRows(
  { file, schema }: FileSplit,
  place: string,
  header: SheetHeader,
  { fieldTracker }: ReadOptions,
): BuildRow {
  const { fields } = parseRecordSchema(schema as NonNullable<typeof schema>)
  const indexes = columnsOfFields(place, fields, header.names)
  fieldTracker?.noteFile((name) => indexes[fields.findIndex((field) => field.name === name)] !== undefined)
  const readers = fields.map(({ type }) => cellReader(type, file.format as ExcelFormat))
  const make = rowMaker(fields.map(({ name }) => name))
  const typeColumn = typeColumnOf(schema, header.names)
  return (cells) => {
    if (typeColumn) inField(TYPE_FIELD, () => typeColumn.check(cells[typeColumn.index]))
    return make(
      indexes.map((index, at) => {
        if (index === undefined) return fields[at].makeDefault?.()
        try {
          return readers[at](cells[index])
        } catch (error) {
          throw within(header.names[index], error)
        }
      }),
    )
  }
}

function cellReader(type: AvroType, format: ExcelFormat): (cell: SheetCell) => unknown {
  const held = withoutNull(type)
  const logical = isScalar(held) ? held.logical?.name : undefined
  const ofText = textReader(type, format)
  const ofDigits = textReader(type, { ...format, decimal: '.' })
  return (cell) => {
    if (isNull(cell, format)) {
      if (isNullable(type)) return null
      if (cell === undefined && takesAnyText(type)) return ''
      throw new BadValueError(`is empty, and the schema wants ${nameOf(type)}`)
    }
    if (cell instanceof BadValueError) throw cell
    if (cell instanceof DateCell) {
      if (!takesAnyText(type) && !/^(?:date|time)/.test(logical ?? '')) throw misfit(nameOf(type), cell.spelt())
      const text = cell.spelt()
      return ofText(logical === 'date' ? text.replace('T00:00:00.000', '') : text)
    }
    if (typeof cell !== 'number') return ofText(String(cell))
    if (held.kind === 'double') return cell
    // A sheet shows 15 digits, and beyond them is only the noise of its sums, as in 0.30000000000000004.
    const isExact = isScalar(held) && !isDecimal(held) && Number.isSafeInteger(cell)
    if (!isExact && Math.abs(cell) >= 1e15 && held.kind !== 'float')
      throw new BadValueError(
        'has more digits than a cell keeps of a number. Store it as text',
        undefined,
        String(cell),
      )
    return ofDigits(String(isExact ? cell : Number(cell.toPrecision(15))))
  }
}
