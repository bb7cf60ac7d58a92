/** What the top of a file says about the rest: its separator, which column is which field, and how its values are spelt. */
import { isUtf8 } from 'node:buffer'
import { messageOf, TidemarkError, UsageError } from '../../../engine/diagnostics/errors.js'
import type { Sought } from '../../adapter/fields.js'
import { matchFields } from '../../adapter/fields.js'
import { parseRecordSchema } from '../../avro/parse.js'
import type { AvroType } from '../../avro/types.js'
import { withoutNull } from '../../avro/types.js'
import { takesAnyText } from '../../text/values.js'
import type { CsvFormat } from '../formats.js'
import { nameOfFile, notInEncoding } from '../read/chunks.js'
import type { FileSplit } from '../read/contract.js'
import { afterLastLine, beforeLastLines, markLength } from '../read/lines.js'
import type { Quoting } from './cells.js'
import { type CutRow, isEmptyCell, isNullWord } from './cells.js'
import type { Conventions } from './conventions.js'
import { checkUnit, conventionsOf } from './conventions.js'
import { unguardFormula } from './formulas.js'
import { findTop, type Top, topRowsOf } from './header.js'

export interface CsvLayout {
  readonly separator: string
  /** For each column, the field that it fills, or null. */
  readonly fields: readonly (string | null)[]
  /** For each column, its name in the file. */
  readonly names: readonly string[]
  readonly quoting: Quoting
  readonly conventions: readonly Conventions[]
  /** Every cell is in quotes, so that they do not tell empty text from null. */
  readonly allQuoted: boolean
  /** The header's bytes, without its line end, as Latin-1. */
  readonly headerLine: string
  /** Some column's name is no value of that column, so a line that equals the header is no row. */
  readonly headerIsNoRow: boolean
  readonly headerStart: number
  /** Where the rows begin. */
  readonly dataStart: number
}

interface SoughtColumn extends Sought {
  readonly required: boolean
  readonly type: AvroType | 'number' | undefined
}

/** Undefined until `bytes` holds a whole row. */
export function findLayout(bytes: Buffer, split: FileSplit): CsvLayout | undefined {
  const format = split.file.format as CsvFormat
  const sought = soughtIn(split, format)
  const end = beforeLastLines(bytes, afterLastLine(bytes), wholeNumber(format, 'skipLastLines'))
  const { start, separator } = preamble(bytes, end, format)
  const ordered = format.columns ?? (split.schema ? sought.map(({ name }) => name) : [])
  const top = findTop(
    bytes.subarray(start, end),
    { ...format, separator },
    format.header === false ? ordered : sought.flatMap(({ name, aliases }) => [name, ...aliases]),
  )
  const first = top.header ?? top.sample[0]
  if (!first) return undefined
  const dataStart = start + (top.header?.end ?? 0)
  if (!isUtf8(bytes.subarray(start, dataStart)))
    throw new TidemarkError(`${nameOfFile(split.file)} ${notInEncoding()}.`)
  if (top.doubt) throw new TidemarkError(`${nameOfFile(split.file)}: ${top.doubt}.`)
  const names = top.header
    ? headerNames(top, top.header, format)
    : ordered.length > 0
      ? ordered
      : first.cells.map((_, at) => `column${at + 1}`)
  const fields = assign(sought, names, split)
  const types = fields.map((field) => sought.find(({ name }) => name === field)?.type)
  for (const [at, type] of format.epochUnit ? [] : types.entries()) {
    try {
      checkUnit(
        type,
        top.sample.map(({ cells }) => cells[at]?.text ?? ''),
      )
    } catch (error) {
      throw new TidemarkError(`${nameOfFile(split.file)}, column ${names[at]}: ${messageOf(error)}.`)
    }
  }
  let all: readonly CutRow[] | undefined
  const rows = (wantsAll: boolean): readonly CutRow[] => {
    if (wantsAll) all ??= topRowsOf(bytes.subarray(dataStart, end), top, format.comment, Infinity)
    return (wantsAll && all) || top.sample
  }
  const headerStart = start + top.headerStart
  const isQuoted = ({ cells }: CutRow): boolean => cells.slice(0, names.length).every(({ quoted }) => quoted)
  return {
    separator: top.separator,
    quoting: top.quoting,
    fields,
    names,
    conventions: conventionsOf(types, top.separator, rows),
    allQuoted: top.header !== undefined && isQuoted(top.header) && top.sample.every(isQuoted),
    headerLine: top.header ? bytes.toString('latin1', headerStart, dataStart).replace(/[\r\n]+$/, '') : '',
    headerIsNoRow: names.some((name, at) =>
      isNoValue(
        name,
        types[at],
        top.sample.map(({ cells }) => cells[at]?.text ?? ''),
      ),
    ),
    headerStart,
    dataStart,
  }
}

/** A word is no value of a column that is not for text, or that holds nothing but numbers or dates. */
function isNoValue(name: string, type: SoughtColumn['type'], cells: readonly string[]): boolean {
  if (!/\p{L}/u.test(name) || isNullWord(name)) return false
  if (typeof type === 'object' && type.kind === 'enum') return !type.symbols.includes(name)
  if (type === 'number' || (type !== undefined && !takesAnyText(type))) return true
  const others = cells.filter((text) => text !== name && text !== '' && !isNullWord(text))
  return others.length > 0 && others.every((text) => /^\P{L}*\d/u.test(text))
}

function wholeNumber(format: CsvFormat, option: 'skipLines' | 'skipLastLines'): number {
  const count = format[option] ?? 0
  if (Number.isInteger(count) && count >= 0) return count
  throw new UsageError(`${option} must be a whole number, 0 or more.`)
}

function soughtIn({ schema, expected = [] }: FileSplit, { columns = [], numbers = [] }: CsvFormat): SoughtColumn[] {
  if (schema) {
    return parseRecordSchema(schema).fields.map(({ name, aliases, type, makeDefault }) => {
      return { name, aliases, required: !makeDefault, type: withoutNull(type) }
    })
  }
  const names = [...new Set([...columns, ...numbers, ...expected])]
  return names.map((name) => ({
    name,
    aliases: [],
    required: true,
    type: numbers.includes(name) ? 'number' : undefined,
  }))
}

/** Passes the byte-order mark, the lines to skip, and the `sep=;` line by which Excel is told the separator. */
function preamble(bytes: Buffer, end: number, format: CsvFormat): { start: number; separator?: string } {
  const skipLines = wholeNumber(format, 'skipLines')
  let start = markLength(bytes)
  const lineEnds = skipLines > 0 ? bytes.toString('latin1', 0, end).matchAll(/\r\n?|\n/g) : []
  let skipped = 0
  for (const { index, 0: lineEnd } of lineEnds) {
    start = index + lineEnd.length
    if (++skipped === skipLines) break
  }
  const [line = '', hinted] = /^sep=([,;|\t])(?:\r\n?|\n)/.exec(bytes.toString('latin1', start, start + 7)) ?? []
  return { start: start + line.length, separator: format.separator ?? hinted }
}

function headerNames({ sample }: Top, { cells }: CutRow, { guardFormulas = true }: CsvFormat): string[] {
  // A separator at the end of each line makes no column.
  const isUsed = (at: number): boolean =>
    cells[at].text.trim() !== '' ||
    sample.some((row) => row.cells.length === cells.length && !isEmptyCell(row.cells[at]))
  const width = cells.findLastIndex((_, at) => isUsed(at)) + 1
  return cells
    .slice(0, Math.max(width, 1))
    .map(({ text }, at) => (guardFormulas ? unguardFormula(text) : text).trim() || `column${at + 1}`)
}

function assign(
  sought: readonly SoughtColumn[],
  names: readonly string[],
  { file, schema }: FileSplit,
): (string | null)[] {
  const fields: (string | null)[] = names.map(() => null)
  for (const [index, [column, other]] of matchFields(sought, names).entries()) {
    const field = sought[index]
    if (column === undefined) continue
    if (other !== undefined) {
      throw new TidemarkError(
        `${nameOfFile(file)}: columns ${column + 1} and ${other + 1} are both named ${field.name}. Rename one.`,
      )
    }
    fields[column] = field.name
  }
  const missing = sought.filter(({ name, required }) => required && !fields.includes(name)).map(({ name }) => name)
  if (missing.length > 0)
    throw new TidemarkError(
      `${nameOfFile(file)} has no column ${missing.join(', ')}. ${whatWasFound(names, missing.length === sought.length)}`,
    )
  if (schema && sought.length > 0 && fields.every((field) => field === null))
    throw new TidemarkError(
      `${nameOfFile(file)} has none of the columns of ${schema.name}. ${whatWasFound(names, true)}`,
    )
  return schema ? fields : withOwnNames(fields, names)
}

function whatWasFound(names: readonly string[], nothingMatched: boolean): string {
  const shown = names
    .slice(0, 50)
    .map((name) => JSON.stringify(name.slice(0, 60)))
    .join(', ')
  const hint = nothingMatched
    ? " If it has no header, or another separator or encoding, say so in the format: csv({ header: false, separator: ' ' })."
    : ''
  return `Its columns are ${shown}${names.length > 50 ? ' and more' : ''}.${hint}`
}

/** With no schema every column is a field. A name that is taken gains a number. */
function withOwnNames(fields: readonly (string | null)[], names: readonly string[]): string[] {
  const taken = new Set(fields)
  const inHeader = new Set(names)
  return fields.map((field, at) => {
    if (field !== null) return field
    let name = names[at]
    for (let copy = 2; taken.has(name) || (name !== names[at] && inHeader.has(name)); copy++)
      name = `${names[at]}_${copy}`
    taken.add(name)
    return name
  })
}
